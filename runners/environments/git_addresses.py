"""Git makes its own connections, so the outbound rules are applied before it starts."""

import socket
from urllib.parse import urlsplit

from everdict.outbound.addresses import port_of
from everdict.outbound.policy import configured_policy
from runners.failures import TrialError


def pinned_address(url: str) -> str | None:
    """HOST:PORT:ADDRESS, so that git connects to the very address that was checked."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        return None
    host, port = parts.hostname or "", port_of(parts)
    # Git's URL parser must not be able to read another host out of it than Python's does.
    if not (host.isascii() and host.strip("abcdefghijklmnopqrstuvwxyz0123456789.-_:") == "" and "%" not in host):
        raise TrialError("ENVIRONMENT_SETUP_FAILED", f"env.source.git: {host!r} is not a plain host name.")
    try:
        addresses = dict.fromkeys(str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        raise TrialError("REPO_UNAVAILABLE", f"The name {host} does not resolve.") from None
    for address in addresses:
        if refusal := configured_policy().refusal(host, port, address):
            raise TrialError("ENVIRONMENT_SETUP_FAILED", f"env.source.git: {refusal}")
    spelled = ",".join(f"[{address}]" if ":" in address else address for address in addresses)
    return "" if ":" in host else f"{host}:{port}:{spelled}"
