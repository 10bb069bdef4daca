"""This module is the HTTP client for URLs that users supply."""

import ssl
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cache, lru_cache
from typing import NamedTuple
from urllib.parse import urljoin
from urllib.request import getproxies, proxy_bypass

import httpcore2
import httpx2

from everdict.core.limits import MIB
from everdict.errors import BadRequest
from everdict.outbound.addresses import LOOPBACK_HOSTS, AddressPolicy, OutboundError, origin_of
from everdict.outbound.connections import GuardedNetwork, Tunnel

_REDIRECTS = 3
_IDLE_SEC = 30.0
_ALWAYS = {"user-agent": "everdict", "accept-encoding": "identity"}


@dataclass(frozen=True)
class Credential:
    """These headers go to the origin of `url`, and nowhere else."""

    url: str
    headers: Mapping[str, str] = field(repr=False)


class Response(NamedTuple):
    status: int
    headers: dict[str, str]
    """Names are in lower case."""
    body: bytes


Reader = Callable[[dict[str, str], Iterator[bytes]], None]
"""A reader takes a successful response's headers, and its body as it comes. The request ends when it returns."""


class _Connection(NamedTuple):
    network: GuardedNetwork
    pool: httpcore2.ConnectionPool


class Outbound:
    """This client is thread-safe, and keeps connections alive.

    Each request borrows a pool of one connection, so that its own deadline and stop signal reach the socket.
    """

    def __init__(
        self, policy: AddressPolicy, credential: Credential | None = None, tunnel: Tunnel | None = None
    ) -> None:
        self._tunnel = tunnel
        self._policy = policy
        self._credentials = {origin_of(credential.url): credential.headers} if credential else {}
        self._idle: dict[str, list[_Connection]] = {}

    def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        most_bytes: int = 16 * MIB,
        timeout_sec: float = 30,
        stop: threading.Event | None = None,
        reader: Reader | None = None,
    ) -> Response:
        """Returns a response of any status, or raises OutboundError. The timeout covers all of it, redirects too."""
        deadline = time.monotonic() + timeout_sec
        origin, target = _parsed(url)
        sent = {"host": origin.partition("://")[2]} if origin.isascii() else {}
        sent |= _ALWAYS | {name.lower(): value for name, value in (headers or {}).items()}
        sent |= {name.lower(): value for name, value in self._credentials.get(origin, {}).items()}
        connection = self._borrow(origin)
        connection.network.deadline, connection.network.stop = deadline, stop
        try:
            for _ in range(_REDIRECTS + 1):
                with connection.pool.stream(method, target, headers=list(sent.items()), content=body) as stream:
                    response = _read(stream, most_bytes, origin, reader)
                follows = (301, 302, 303, 307, 308) if method in ("GET", "HEAD") else (307, 308)
                if response.status not in follows or "location" not in response.headers:
                    return response
                url = urljoin(url, response.headers["location"])
                elsewhere, target = _parsed(url)
                if elsewhere != origin:
                    raise OutboundError("refused", f"{origin} redirects to another origin, {elsewhere}.")
            raise OutboundError("refused", f"{origin} redirects more than {_REDIRECTS} times.")
        except httpcore2.TimeoutException:
            raise OutboundError("timeout", f"{origin} did not answer within {timeout_sec:g} s.") from None
        except (httpcore2.LocalProtocolError, ValueError, TypeError):
            # The library's own message would quote the header, which may be a key.
            raise OutboundError("refused", f"A header or a redirect for {origin} is not valid in HTTP.") from None
        except (httpcore2.NetworkError, httpcore2.ProtocolError, httpcore2.ProxyError, zlib.error) as error:
            raise OutboundError("unreachable", f"Cannot reach {origin}: {str(error).rstrip('.')}.") from None
        finally:
            self._idle.setdefault(origin, []).append(connection)

    def close(self) -> None:
        """Closes idle connections. A later request opens its own."""
        idle, self._idle = self._idle, {}
        for connections in list(idle.values()):
            for connection in connections:
                connection.pool.close()

    def _borrow(self, origin: str) -> _Connection:
        try:
            return self._idle[origin].pop()
        except (KeyError, IndexError):
            network = GuardedNetwork(self._policy, self._tunnel)
        pool = httpcore2.ConnectionPool(
            ssl_context=ssl_context() if origin.startswith("https") else None,
            # HTTPS_PROXY hides the real address, so it is used only where any address would do.
            proxy=_proxy(origin) if self._policy.private and not self._policy.proxy else None,
            keepalive_expiry=_IDLE_SEC,
            network_backend=network,
        )
        return _Connection(network, pool)


@cache
def ssl_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def environment_proxy(origin: str) -> str | None:
    target = httpx2.URL(origin)
    url = getproxies().get("https") if target.scheme == "https" else None
    if not url or target.host in LOOPBACK_HOSTS or proxy_bypass(target.netloc.decode()):
        return None
    return url if "://" in url else f"http://{url}"


def _proxy(origin: str) -> httpcore2.Proxy | None:
    if (url := environment_proxy(origin)) is None:
        return None
    proxy = httpx2.Proxy(url)
    return httpcore2.Proxy(str(proxy.url), auth=proxy.raw_auth)


@lru_cache(maxsize=256)
def _parsed(url: str) -> tuple[str, httpcore2.URL]:
    try:
        origin, parts = origin_of(url), httpx2.URL(url)
        agrees = httpx2.URL(origin).netloc == parts.netloc
    except (BadRequest, httpx2.InvalidURL, ValueError) as error:
        raise OutboundError("refused", str(error)) from None
    if not agrees:
        raise OutboundError("refused", f"The URL for {origin} can be read in two ways.")
    return origin, httpcore2.URL(scheme=parts.raw_scheme, host=parts.raw_host, port=parts.port, target=parts.raw_path)


def _read(stream: httpcore2.Response, most: int, origin: str, reader: Reader | None) -> Response:
    headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in stream.headers}
    pieces = _pieces(stream, headers, most, origin)
    if reader is None or not 200 <= stream.status < 300:
        return Response(stream.status, headers, b"".join(pieces))
    reader(headers, pieces)
    return Response(stream.status, headers, b"")


def _pieces(stream: httpcore2.Response, headers: dict[str, str], most: int, origin: str) -> Iterator[bytes]:
    packed = headers.get("content-encoding", "").lower() in ("gzip", "deflate")
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32) if packed else None
    received = unpacked = 0
    for chunk in stream.iter_stream():
        piece = unpacker.decompress(chunk, most + 1 - unpacked) if unpacker else chunk
        received, unpacked = received + len(chunk), unpacked + len(piece)
        if max(received, unpacked) > most:
            raise OutboundError("too_large", f"The response of {origin} is over the limit of {most:,} bytes.")
        yield piece


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Returns the wait that a response asks for, in seconds."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if (seconds := float(headers[name]) * unit) >= 0:
                return seconds
    with suppress(KeyError, ValueError, OverflowError):
        return max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0)
    return None
