"""Under the network mode `allowlist`, a container has no network, and reaches the listed hosts through this proxy."""

import re
import socket
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace
from urllib.parse import urlsplit

import httpcore2

from everdict.outbound.addresses import AddressPolicy, OutboundError
from everdict.outbound.connections import GuardedNetwork
from everdict.outbound.http import environment_proxy

# The port is fixed, so that an agent's variables stay true when another worker adopts its container.
PORT = 47128
_URL, _DIRECT = f"http://127.0.0.1:{PORT}", "localhost,127.0.0.1,::1"
VARIABLES = {
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), _URL),
    **dict.fromkeys(("NO_PROXY", "no_proxy"), _DIRECT),
    "NODE_USE_ENV_PROXY": "1",
}
_PIECE_BYTES = 1 << 16
_CONNECT_SEC = 30
_OF_THIS_HOP = re.compile(rb"(?im)^(connection|proxy-[\w-]+|host):[^\n]*\n")


class Proxy:
    def __init__(self, hosts: list[str], policy: AddressPolicy) -> None:
        """A listed host must also pass `policy`, since the worker makes the connection."""
        self._listed = AddressPolicy(allowed=tuple(hosts))
        self._policy = policy

    def connect(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        threading.Thread(target=self._serve, args=[ours], name="allowlist", daemon=True).start()
        return theirs

    def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError):
            try:
                self._pass_on(client)
            except (ValueError, UnicodeError):
                _refuse(client, "400 Bad Request", "This is not a request for a proxy.")
            except OutboundError as error:
                _refuse(client, "502 Bad Gateway" if error.retryable else "403 Forbidden", error.message)
            except (httpcore2.NetworkError, httpcore2.TimeoutException) as error:
                _refuse(client, "502 Bad Gateway", f"The host cannot be reached: {error}.")

    def _pass_on(self, client: socket.socket) -> None:
        head, rest = _head_of(client)
        line, _, headers = head.partition(b"\r\n")
        method, target, version = line.decode("ascii").split(" ")
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        if not url.hostname or "@" in url.netloc or url.scheme not in ("", "http"):
            raise ValueError(target)
        with closing(self._open(url.hostname, url.port or 80)) as server:
            if method == "CONNECT":
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                # A client would send its next request on the same connection, whichever host it is for.
                path = target.partition(url.netloc)[2] or "/"
                start = f"{method} {path} {version}\r\nHost: {url.netloc}\r\nConnection: close\r\n"
                server.sendall(start.encode() + _OF_THIS_HOP.sub(b"", headers) + b"\r\n")
            server.sendall(rest)
            threading.Thread(target=_copy, args=[client, server], name="allowlist", daemon=True).start()
            _copy(server, client)

    def _open(self, host: str, port: int) -> socket.socket:
        if not self._listed.names(host, port):
            raise OutboundError("refused", f"{host} is not among network.allowedHosts.")
        policy = self._policy
        if policy.private and not policy.proxy and (proxy := environment_proxy(f"https://{host}")):
            policy = replace(policy, proxy=proxy, allowed=(*policy.allowed, f"{host}:{port}"))
        network = GuardedNetwork(policy)
        network.deadline = time.monotonic() + _CONNECT_SEC
        server: socket.socket = network.connect_tcp(host, port).get_extra_info("socket")
        server.settimeout(None)
        return server


def _head_of(client: socket.socket) -> tuple[bytes, bytes]:
    received = b""
    while b"\r\n\r\n" not in received:
        more = client.recv(_PIECE_BYTES)
        if not more or len(received) > _PIECE_BYTES:
            raise ValueError("The request has no end.")
        received += more
    head, _, rest = received.partition(b"\r\n\r\n")
    return head + b"\r\n", rest


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(_PIECE_BYTES):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def _refuse(client: socket.socket, status: str, message: str) -> None:
    client.sendall(f"HTTP/1.1 {status}\r\nConnection: close\r\nContent-Type: text/plain\r\n\r\n{message}\n".encode())
