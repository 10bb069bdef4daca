"""This module lets one thread read from an engine's connection while another writes to it, as a relay does.

OpenSSL keeps one state for both directions. If two calls overlap, a read reports the end of a connection that is open.
"""

import select
import ssl
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

ResultT = TypeVar("ResultT")


def duplex(connection: Any) -> Any:
    """Returns a socket that one reader and one writer may use at once. Only a TLS socket needs help with that."""
    return _TlsSocket(connection) if isinstance(connection, ssl.SSLSocket) else connection


class _TlsSocket:
    def __init__(self, connection: ssl.SSLSocket) -> None:
        self._connection = connection
        self._timeout = connection.gettimeout()
        self._in_openssl = threading.Lock()
        connection.setblocking(False)

    def recv(self, most: int) -> bytes:
        return self._when_ready(lambda: self._connection.recv(most))

    def send(self, data: bytes | memoryview) -> int:
        return self._when_ready(lambda: self._connection.send(data))

    def sendall(self, data: bytes) -> None:
        unsent = memoryview(data)
        while unsent:
            unsent = unsent[self.send(unsent) :]

    def settimeout(self, seconds: float | None) -> None:
        self._timeout = seconds

    def gettimeout(self) -> float | None:
        return self._timeout

    def close(self) -> None:
        with self._in_openssl:
            self._connection.close()

    @property
    def _closed(self) -> bool:
        """The WebSocket library reads this before it closes a socket."""
        return self._connection.fileno() < 0

    def _when_ready(self, call: Callable[[], ResultT]) -> ResultT:
        """Waits without the lock, since the other side may take no more bytes until some of its own are read."""
        timeout, began = self._timeout, time.monotonic()
        while True:
            poller = select.poll()
            with self._in_openssl:
                try:
                    return call()
                except ssl.SSLWantReadError:
                    poller.register(self._connection, select.POLLIN)
                except ssl.SSLWantWriteError:
                    poller.register(self._connection, select.POLLOUT)
            left_ms = None if timeout is None else max(began + timeout - time.monotonic(), 0) * 1000
            if not poller.poll(left_ms):
                raise TimeoutError("timed out")
