"""Git makes its own connections, so the outbound rules are applied before it starts."""

from urllib.parse import urlsplit

from everdict.outbound.addresses import OutboundError, port_of, resolve, routes_to
from everdict.workspaces.outbound_policy import configured_policy
from runners.environments.checkouts import Remote
from runners.failures import TrialError


def checked_remote(url: str, token: str | None) -> Remote:
    """Git connects to the very address that was checked, or to the operator's proxy."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        return Remote(url, None, token)
    host, port = parts.hostname or "", port_of(parts)
    # Git's URL parser must not be able to read another host out of it than Python's does.
    if not (host.isascii() and host.strip("abcdefghijklmnopqrstuvwxyz0123456789.-_:") == "" and "%" not in host):
        raise TrialError("ENVIRONMENT_SETUP_FAILED", f"env.source.git: {host!r} is not a plain host name.")
    policy = configured_policy()
    try:
        routes = routes_to(host, port, resolve(host, port), policy)
    except OutboundError as error:
        code = "REPO_UNAVAILABLE" if error.retryable else "ENVIRONMENT_SETUP_FAILED"
        raise TrialError(code, f"env.source.git: {error.message}") from None
    if direct := [route.target for route in routes if not route.through_proxy]:
        spelled = ",".join(f"[{address}]" if ":" in address else address for address in direct)
        # HTTPS_PROXY hides the real address, so it is used only where any address would do.
        proxy = None if policy.private and not policy.proxy else ""
        return Remote(url, "" if ":" in host else f"{host}:{port}:{spelled}", token, proxy)
    # Git gives the proxy a name, whatever address was checked.
    if routes[0].target != host:
        message = f"env.source.git: behind the proxy, an operator must list {host} in EVERDICT_OUTBOUND_ALLOW."
        raise TrialError("ENVIRONMENT_SETUP_FAILED", message)
    return Remote(url, "", token, policy.proxy)
