"""This module decides which addresses everdict may connect to, and whether through the operator's proxy."""

import socket
from collections.abc import Iterable
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Literal, NamedTuple
from urllib.parse import SplitResult, urlsplit

from everdict.errors import BadRequest

Cause = Literal["refused", "too_large", "timeout", "unreachable", "stopped"]
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
_DEFAULT_PORTS = {"http": 80, "https": 443}
# Clouds hand out the machine's own credentials here, so "private addresses are fine" never covers them.
METADATA = [
    ip_network(text)
    for text in ("169.254.0.0/16", "fe80::/10", "fd00:ec2::/32", "fd20:ce::254", "100.100.100.200", "168.63.129.16")
]
_NAT64 = ip_network("64:ff9b::/96")


class OutboundError(Exception):
    """No whole response came. `refused` is everdict's own refusal, of an address, a URL or a redirect."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause
        self.message = message

    @property
    def retryable(self) -> bool:
        return self.cause in ("timeout", "unreachable")


def origin_of(url: str) -> str:
    """Returns the scheme, host and port, always spelled the same way."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError as error:
        raise BadRequest(f"This is not a valid URL: {error}.") from None
    if parts.scheme not in _DEFAULT_PORTS or not host:
        raise BadRequest("A URL must start with http:// or https:// and name a host.")
    if "@" in parts.netloc:
        raise BadRequest(f"The URL for {host} has a user or a password in it. Use a secret instead.")
    suffix = "" if port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{port}"
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{suffix}"


def port_of(url: SplitResult) -> int:
    return url.port or _DEFAULT_PORTS[url.scheme]


@dataclass(frozen=True)
class AddressPolicy:
    """With no arguments, only public addresses pass."""

    private: bool = False
    allowed: tuple[str, ...] = ()
    """Each is a host, `*.domain`, either with `:port`, an address or a network."""
    hint: str = ""
    proxy: str = field(default="", repr=False)
    """This is the URL of the operator's proxy for public addresses. It may hold a password."""

    def refusal(self, host: str, port: int, resolved: str) -> str | None:
        """Returns why `host`, which resolved to this address, is out of bounds, or None if it is not."""
        address = _unwrapped(ip_address(resolved))
        if any(address in network for network in METADATA):
            named = _in_networks(address, (entry for entry in self.allowed if "/" not in entry))
            return None if named else f"{host} is a link-local or cloud metadata address."
        if address.is_multicast or (address.is_reserved and not address.is_loopback):
            return f"{host} is not the address of a server."
        if is_public(resolved) or self.private or _in_networks(address, self.allowed) or self.names(host, port):
            return None
        return f"{host} is a private address. {self.hint}".strip()

    def names(self, host: str, port: int) -> bool:
        host = host.lower().rstrip(".")
        return any(
            spelling == entry or (entry.startswith("*.") and spelling.endswith(entry[1:]))
            for entry in (entry.lower().replace("[", "").replace("]", "") for entry in self.allowed)
            for spelling in (host, f"{host}:{port}")
        )


def is_public(resolved: str) -> bool:
    address = _unwrapped(ip_address(resolved))
    if address.is_multicast or any(address in network for network in METADATA):
        return False
    return address.is_global and not (isinstance(address, IPv6Address) and address.is_site_local)


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """IPv6 has several ways to spell an IPv4 address."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(int(address) & 0xFFFFFFFF)
    return address.ipv4_mapped or address.sixtofour or address


def _in_networks(address: IPv4Address | IPv6Address, entries: Iterable[str]) -> bool:
    for entry in entries:
        try:
            if address in ip_network(entry, strict=False):
                return True
        except ValueError:
            continue
    return False


class Route(NamedTuple):
    target: str
    """This is an address that was checked, or a name that the operator vouches for."""
    through_proxy: bool = False


def resolve(host: str, port: int) -> list[str]:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def routes_to(host: str, port: int, addresses: list[str], policy: AddressPolicy) -> list[Route]:
    """Returns the routes to try, in order, and raises OutboundError if there is none.

    The proxy is given the address that was checked, since it might resolve the name to another. It is given the name
    only if the operator lists that name. Private addresses that are allowed are reached without it.
    """
    if policy.proxy and policy.names(host, port) and all(map(is_public, addresses)):
        return [Route(host, through_proxy=True)]
    if not addresses:
        hint = " If only the proxy can resolve it, an operator can list it in EVERDICT_OUTBOUND_ALLOW."
        raise OutboundError("unreachable", f"The name {host} does not resolve.{hint if policy.proxy else ''}")
    refusals = {address: policy.refusal(host, port, address) for address in addresses}
    if all(refusals.values()):
        raise OutboundError("refused", str(refusals[addresses[0]]))
    allowed = [address for address, refusal in refusals.items() if refusal is None]
    return [Route(address, bool(policy.proxy) and is_public(address)) for address in allowed]
