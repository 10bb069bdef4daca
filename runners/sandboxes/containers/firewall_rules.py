"""What a container on a server may connect to, as rules for iptables. Pure functions."""

from collections.abc import Iterable
from ipaddress import IPv4Interface, ip_network
from typing import NamedTuple

from everdict.outbound.addresses import METADATA

_NOT_PUBLIC = (
    *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "172.16.0.0/12", "192.0.0.0/24", "192.0.2.0/24"),
    *("192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3"),
)
_DNS_PORT = 53


class Rule(NamedTuple):
    """The first rule that matches a packet decides, and a packet that none matches goes out."""

    allow: bool
    network: str
    protocol: str | None = None
    port: int | None = None


class Group(NamedTuple):
    """The network that an agent's services share. Its gateway is the engine's machine."""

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
