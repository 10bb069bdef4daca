"""These sockets reach only vetted addresses, and give up at a deadline however slowly the other side talks."""

import base64
import re
import ssl
import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urlsplit

import httpcore2

from everdict.outbound.addresses import AddressPolicy, OutboundError, Route, port_of, resolve, routes_to

_CONNECT_SEC = 10.0
_STOP_POLL_SEC = 0.25

Tunnel = Callable[[int], httpcore2.NetworkStream]
"""A tunnel opens a port inside one of everdict's own containers, whatever host a URL names."""
_LONGEST_REPLY = 65536


class GuardedNetwork(httpcore2.NetworkBackend):
    """Serves one request at a time, whose deadline and stop signal it holds."""

    def __init__(self, policy: AddressPolicy, tunnel: Tunnel | None = None) -> None:
        self._policy = policy
        self._tunnel = tunnel
        self.deadline = 0.0
        self.stop: threading.Event | None = None

    def seconds_left(self) -> float:
        if self.stop and self.stop.is_set():
            raise OutboundError("stopped", "The request was stopped.")
        if (left := self.deadline - time.monotonic()) <= 0:
            raise httpcore2.TimeoutException
        return left

    def connect_tcp(self, host: str, port: int, *args: Any, **kwargs: Any) -> httpcore2.NetworkStream:
        """Connects to the very address that it checked, so a second answer from DNS cannot change it."""
        if self._tunnel:
            return _Stream(self._tunnel(port), self)
        problem = ""
        for route in routes_to(host, port, resolve(host, port), self._policy):
            try:
                return self._follow(route, port)
            except (httpcore2.ConnectError, httpcore2.ConnectTimeout) as error:
                problem = str(error)
        raise httpcore2.ConnectError(problem)

    def _follow(self, route: Route, port: int) -> httpcore2.NetworkStream:
        if not route.through_proxy:
            return self._open(route.target, port)
        proxy = urlsplit(self._policy.proxy)
        try:
            stream = self._open(proxy.hostname or "", port_of(proxy))
        except (httpcore2.ConnectError, httpcore2.ConnectTimeout) as error:
            raise httpcore2.ConnectError(f"the proxy does not answer ({error})") from error
        try:
            open_tunnel(stream, self._policy.proxy, route.target, port)
        except BaseException:
            stream.close()
            raise
        return stream

    def _open(self, host: str, port: int) -> httpcore2.NetworkStream:
        return _Stream(httpcore2.SyncBackend().connect_tcp(host, port, min(self.seconds_left(), _CONNECT_SEC)), self)


class _Stream(httpcore2.NetworkStream):
    def __init__(self, inner: httpcore2.NetworkStream, network: GuardedNetwork) -> None:
        self._inner = inner
        self._network = network

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        while True:
            try:
                return self._inner.read(max_bytes, min(self._network.seconds_left(), _STOP_POLL_SEC))
            except httpcore2.ReadTimeout:
                continue

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        # It is sent in pieces, because the timeout starts again each time the other side takes a few bytes.
        for start in range(0, len(buffer), 65536):
            self._inner.write(buffer[start : start + 65536], self._network.seconds_left())

    def close(self) -> None:
        self._inner.close()

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore2.NetworkStream:
        seconds = min(self._network.seconds_left(), _CONNECT_SEC)
        return _Stream(self._inner.start_tls(ssl_context, server_hostname, seconds), self._network)

    def get_extra_info(self, info: str) -> Any:
        return self._inner.get_extra_info(info)


def open_tunnel(stream: httpcore2.NetworkStream, proxy_url: str, target: str, port: int) -> None:
    """After this, `stream` leads to the target instead of the proxy.

    The library's own proxy support would send the URL's host, and not the address that was checked.
    """
    authority = f"[{target}]:{port}" if ":" in target else f"{target}:{port}"
    lines = [f"CONNECT {authority} HTTP/1.1", f"Host: {authority}"]
    if (proxy := urlsplit(proxy_url)).username:
        login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
        lines.append(f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}")
    stream.write("\r\n".join([*lines, "", ""]).encode())
    reply = b""
    while b"\r\n\r\n" not in reply:
        more = stream.read(_LONGEST_REPLY)
        if not more or len(reply) > _LONGEST_REPLY:
            raise httpcore2.ConnectError("the proxy gave no whole reply")
        reply += more
    status = re.match(rb"HTTP/1\.\d (\d{3})", reply)
    if status is None:
        raise httpcore2.ConnectError("the proxy does not speak HTTP")
    if not status[1].startswith(b"2"):
        raise httpcore2.ConnectError(f"the proxy answered {status[1].decode()} to CONNECT {authority}")
