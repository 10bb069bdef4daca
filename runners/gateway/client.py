"""This module sends a call to its upstream, over connections that stay open, to addresses that were checked."""

import asyncio
import os
import time
from urllib.parse import urlsplit

import aiohttp
from yarl import URL

from everdict.outbound.addresses import AddressPolicy, OutboundError, Route, port_of, resolve, routes_to
from everdict.outbound.http import environment_proxy, ssl_context
from runners.gateway.calls import Call

_KEY_HEADERS = ("authorization", "x-api-key", "api-key")
_CONNECT_SEC = 10
_RESOLVED_SEC = 30
# Providers close a connection that has been idle for about a minute, and uvicorn does after five seconds.
_IDLE_SEC = 4
_Routes = asyncio.Future[list[Route]]


class Client:
    def __init__(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SEC),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SEC),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("User-Agent", "Accept", "Content-Type"),
        )
        self._routes: dict[tuple[str, AddressPolicy], tuple[float, _Routes]] = {}

    async def send(self, call: Call, body: bytes, policy: AddressPolicy) -> aiohttp.ClientResponse:
        """Returns once the headers have come. Raises OutboundError."""
        origin, problem = call.upstream.origin, ""
        routes = await self._routes_to(origin, policy)
        for route in routes[:]:
            try:
                return await self._follow(route, call, body, policy)
            except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
                problem = _why_no_connection(error)
                # The calls after this one try another address first.
                routes.sort(key=route.__eq__)
            except aiohttp.ClientHttpProxyError as error:
                raise OutboundError("unreachable", f"The proxy answered {error.status} for {origin}.") from None
            except ValueError:
                # The library's own message would quote the header, which may be a key.
                raise OutboundError("refused", f"A header or the path for {origin} is not valid in HTTP.") from None
            except aiohttp.ClientError as error:
                raise OutboundError("unreachable", f"Cannot reach {origin}: {type(error).__name__}.") from None
        raise OutboundError("unreachable", f"Cannot reach {origin}: {problem}.")

    async def _follow(self, route: Route, call: Call, body: bytes, policy: AddressPolicy) -> aiohttp.ClientResponse:
        upstream = urlsplit(call.upstream.origin)
        host = f"[{route.target}]" if ":" in route.target else route.target
        secure = upstream.scheme == "https"
        headers = [(name, _with_key(value, call) if name in _KEY_HEADERS else value) for name, value in call.headers]
        return await self._session.request(
            call.method,
            URL(f"{upstream.scheme}://{host}:{port_of(upstream)}{call.target}", encoded=True),
            headers=[*headers, ("host", upstream.netloc), ("accept-encoding", "identity")],
            data=body or None,
            allow_redirects=False,
            proxy=(policy.proxy or environment_proxy(call.upstream.origin)) if route.through_proxy else None,
            ssl=ssl_context() if secure else True,
            server_hostname=upstream.hostname if secure else None,
        )

    async def _routes_to(self, origin: str, policy: AddressPolicy) -> list[Route]:
        until, routes = self._routes.get((origin, policy), (0, None))
        if routes is None or until < time.monotonic() or (routes.done() and routes.exception()):
            routes = asyncio.get_running_loop().run_in_executor(None, _look_up, origin, policy)
            self._routes[origin, policy] = (time.monotonic() + _RESOLVED_SEC, routes)
        return routes.result() if routes.done() else await asyncio.shield(routes)


def _look_up(origin: str, policy: AddressPolicy) -> list[Route]:
    url = urlsplit(origin)
    host, port = url.hostname or "", port_of(url)
    if policy.private and not policy.proxy and environment_proxy(origin):
        return [Route(host, through_proxy=True)]
    return routes_to(host, port, resolve(host, port), policy)


def _why_no_connection(error: aiohttp.ClientError) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return str(error.certificate_error)
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return "the proxy does not answer"
    if isinstance(error, aiohttp.ClientSSLError):
        return "it does not speak TLS"
    return os.strerror(error.errno) if isinstance(error, OSError) and error.errno else "it does not answer"


def _with_key(value: str, call: Call) -> str:
    scheme, space, sent = value.rpartition(" ")
    return scheme + space + call.upstream.keys.get(sent, sent)
