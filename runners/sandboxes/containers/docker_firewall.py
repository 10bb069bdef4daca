"""This module keeps a container on a server to public addresses, which Docker has no setting for.

A small container of everdict's own holds the network and sets its rules. The sandbox joins that network afterwards,
without the right to change them, so no code of a user ever runs outside them. The machine's own rules are not touched.

The small container runs the iptables of the engine's machine, which Docker itself needs. So nothing is pulled.
"""

import io
import re
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from ipaddress import IPv4Interface, ip_network
from typing import NamedTuple
from urllib.parse import urlsplit

from docker.errors import APIError, NotFound
from docker.types import LogConfig, Mount

from everdict.core.ids import new_id
from everdict.core.text import decode_output
from everdict.outbound.addresses import METADATA, port_of, resolve
from runners.failures import TrialError
from runners.sandboxes.base import Requirements
from runners.sandboxes.containers.docker_engine import DockerEngine, firewall_name

_IMAGE = "everdict-firewall:1"
_MOUNTS = {"/usr": "/usr", "/bin": "/bin", "/sbin": "/sbin", "/lib": "/lib", "/etc": "/machine/etc"}
_LINKS = {"lib64": "usr/lib64", "etc/alternatives": "/machine/etc/alternatives"}
_VARIABLES = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "XTABLES_LOCKFILE": "/dev/shm/lock"}
# As under the Helm chart, only IPv4 goes out.
_NO_IPV6 = "*filter\n:OUTPUT DROP [0:0]\n-A OUTPUT -o lo -j ACCEPT\nCOMMIT"
_APPLY = 'echo "$1" | iptables-restore && { [ ! -e /proc/net/if_inet6 ] || echo "$2" | ip6tables-restore; }'
_NOT_PUBLIC = (
    *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "172.16.0.0/12", "192.0.0.0/24", "192.0.2.0/24"),
    *("192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3"),
)
_DNS_PORT = 53


class Firewalls:
    def __init__(self, engine: DockerEngine, server_url: str) -> None:
        self._engine = engine
        self._server_url = server_url

    def create(self, sandbox_id: str, wanted: Requirements) -> str:
        """Returns the network mode that joins it. Another worker may have created it first."""
        engine = self._engine
        host_config = engine.api.create_host_config(
            network_mode=engine.network(wanted.group) if wanted.group else None,
            extra_hosts=dict(wanted.hosts) or None,
            mounts=[Mount(inside, outside, "bind", read_only=True) for outside, inside in _MOUNTS.items()],
            cap_drop=["ALL"],
            cap_add=["NET_ADMIN", "NET_RAW"],
            security_opt=["no-new-privileges"],
            log_config=LogConfig(type="none"),
        )
        try:
            engine.api.create_container(
                self._image,
                ["sleep", str(2**31 - 1)],
                name=firewall_name(sandbox_id),
                environment=_VARIABLES,
                labels=engine.labels(sandbox_id, wanted.group),
                host_config=host_config,
                use_config_proxy=False,
            )
        except APIError as error:
            if error.status_code != 409:
                raise _refusal(str(error.explanation)) from error
        return f"container:{firewall_name(sandbox_id)}"

    def start(self, sandbox_id: str, wanted: Requirements) -> None:
        """Returns once the rules hold."""
        api, name = self._engine.api, firewall_name(sandbox_id)
        api.start(name)
        if wanted.group:
            [network] = api.inspect_container(name)["NetworkSettings"]["Networks"].values()
            group = Group(IPv4Interface((network["IPAddress"], network["IPPrefixLen"])), network["Gateway"])
            resolvers = self._engines_resolvers
        else:
            group, resolvers = None, self._resolvers_of(name)
        rules = ipv4_rules(resolvers, _addresses_of(self._server_url), self._engine.spec.private_networks, group)
        self._run(name, ["sh", "-c", _APPLY, "sh", iptables_input(rules), _NO_IPV6])

    @contextmanager
    def spare(self) -> Iterator[str]:
        """Yields the name of a started firewall that belongs to no sandbox."""
        spare_id = new_id(32)
        try:
            self.create(spare_id, Requirements())
            self.start(spare_id, Requirements())
            yield firewall_name(spare_id)
        finally:
            self._engine.remove(spare_id)

    @cached_property
    def _engines_resolvers(self) -> list[str]:
        """On a group's network, resolv.conf names only Docker's own resolver, which asks these from the container."""
        with self.spare() as name:
            return self._resolvers_of(name)

    def _resolvers_of(self, name: str) -> list[str]:
        return re.findall(r"(?m)^nameserver\s+([\d.]+)\s*$", self._run(name, ["cat", "/etc/resolv.conf"]))

    def _run(self, name: str, argv: list[str]) -> str:
        api = self._engine.api
        process = api.exec_create(name, argv)["Id"]
        printed = decode_output(api.exec_start(process))
        if api.exec_inspect(process)["ExitCode"] != 0:
            raise _refusal(printed)
        return printed

    @cached_property
    def _image(self) -> str:
        with suppress(NotFound):
            self._engine.api.inspect_image(_IMAGE)
            return _IMAGE
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for path, target in _LINKS.items():
                link = tarfile.TarInfo(path)
                link.type, link.linkname = tarfile.SYMTYPE, target
                archive.addfile(link)
        self._engine.api.import_image_from_data(packed.getvalue(), *_IMAGE.split(":"))
        return _IMAGE


def _addresses_of(server_url: str) -> list[tuple[str, int]]:
    url = urlsplit(server_url)
    if not url.hostname:
        return []
    return [(address, port_of(url)) for address in resolve(url.hostname, port_of(url)) if ":" not in address]


def _refusal(problem: str) -> TrialError:
    return TrialError(
        "SANDBOX_REFUSED",
        f"Docker cannot keep the container to public addresses: {problem.strip().rstrip('.')}. "
        "Install iptables on the engine's machine, or see privateNetworks.",
    )


class Rule(NamedTuple):
    """The first rule that matches a packet decides, and a packet that none matches goes out."""

    allow: bool
    network: str
    protocol: str | None = None
    port: int | None = None


class Group(NamedTuple):
    """A group is the network that an agent's services share. Its gateway is the engine's machine."""

    member: IPv4Interface
    gateway: str


def ipv4_rules(
    resolvers: Iterable[str], server: Iterable[tuple[str, int]], allowed: list[str], group: Group | None
) -> list[Rule]:
    """`server` is where agents send their spans, and `allowed` holds the networks that the runtime adds."""
    rules = [Rule(True, address, protocol, _DNS_PORT) for address in resolvers for protocol in ("udp", "tcp")]
    rules += [Rule(True, address, "tcp", port) for address, port in server]
    # As with users' URLs, a metadata address must be listed by itself, and a network around it does not open it.
    rules += [Rule(True, network) for network in allowed if ip_network(network).num_addresses == 1]
    rules += [Rule(False, str(network)) for network in METADATA if network.version == 4]
    rules += [Rule(True, network) for network in allowed]
    if group:
        rules += [Rule(False, group.gateway), Rule(True, str(group.member.network))]
    return rules + [Rule(False, network) for network in _NOT_PUBLIC]


def iptables_input(rules: list[Rule]) -> str:
    lines = ["*filter", "-A OUTPUT -o lo -j ACCEPT"]
    for rule in rules:
        port = f" -p {rule.protocol} --dport {rule.port}" if rule.port else ""
        lines.append(f"-A OUTPUT -d {rule.network}{port} -j {'ACCEPT' if rule.allow else 'REJECT'}")
    return "\n".join([*lines, "COMMIT"])
