"""Which addresses everdict may connect to. Pure functions."""

from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Self
from urllib.parse import SplitResult, urlsplit

from everdict.errors import BadRequest

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
_DEFAULT_PORTS = {"http": 80, "https": 443}
# Clouds hand out the machine's own credentials here, so "private addresses are fine" never covers them.
_METADATA = [
    ip_network(text)
    for text in ("169.254.0.0/16", "fe80::/10", "fd00:ec2::/32", "fd20:ce::254", "100.100.100.200", "168.63.129.16")
]
_NAT64 = ip_network("64:ff9b::/96")


def origin_of(url: str) -> str:
    """Scheme, host and port, spelled one way."""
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

    @classmethod
    def inside_traces(cls, source_url: str | None = None) -> Self:
        """An agent may have written these URLs, so nothing private is in reach but the trace's own source."""
        hint = "A URL inside a trace must be public."
        if source_url is None:
            return cls(hint=hint)
        source = urlsplit(origin_of(source_url))
        return cls(allowed=(f"{source.hostname}:{port_of(source)}",), hint=hint)

    def refusal(self, host: str, port: int, resolved: str) -> str | None:
        """Why `host`, which resolved to this address, is out of bounds."""
        address = _unwrapped(ip_address(resolved))
        if any(address in network for network in _METADATA):
            named = _in_networks(address, (entry for entry in self.allowed if "/" not in entry))
            return None if named else f"{host} is a link-local or cloud metadata address."
        if address.is_multicast or (address.is_reserved and not address.is_loopback):
            return f"{host} is not the address of a server."
        public = address.is_global and not (isinstance(address, IPv6Address) and address.is_site_local)
        if public or self.private or _in_networks(address, self.allowed) or self._names(host, port):
            return None
        return f"{host} is a private address. {self.hint}".strip()

    def _names(self, host: str, port: int) -> bool:
        host = host.lower().rstrip(".")
        return any(
            spelling == entry or (entry.startswith("*.") and spelling.endswith(entry[1:]))
            for entry in (entry.lower().replace("[", "").replace("]", "") for entry in self.allowed)
            for spelling in (host, f"{host}:{port}")
        )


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
