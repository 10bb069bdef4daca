"""Whether a connection goes straight to its address or through the operator's proxy."""

import socket
from typing import NamedTuple

from everdict.outbound.addresses import AddressPolicy, is_public
from everdict.outbound.errors import OutboundError


class Route(NamedTuple):
    target: str
    """An address that was checked, or a name that the operator vouches for."""
    through_proxy: bool = False


def resolve(host: str, port: int) -> list[str]:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def routes_to(host: str, port: int, addresses: list[str], policy: AddressPolicy) -> list[Route]:
    """The ways to try, in order. It raises OutboundError if there is none.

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
