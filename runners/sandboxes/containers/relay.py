"""A relay lets a container reach one service of its worker, although it has no route there and maybe no network.

A small program listens on the container's loopback, and carries every connection over its standard streams. A frame is
a connection's number, a length and that many bytes. A connection's first frame is empty and opens it, and the next
empty one closes it. Before any other comes a frame with the port in place of a number. The program is in three
languages, so that most images can run one.
"""

import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files as package_files

from runners.failures import TrialError
from runners.sandboxes.containers.container import STDOUT, Container, Pause, Unreachable

_HEADER = struct.Struct(">II")
_FRAME_BYTES = 1 << 16
_MOST_CONNECTIONS = 512
# Both directions share one socket and its timeout, so this equals the timeout for sending.
_WAIT_SEC = 60
# It waits for a line first, because Docker's SDK loses output that arrives together with the reply's headers.
_START = """read -r _; cd /
if perl -MIO::Socket::INET -MIO::Select -e1 2>/dev/null; then exec perl -e "$1" "$0"; fi
if command -v python3 >/dev/null; then exec python3 -IS -c "$2" "$0"; fi
if command -v node >/dev/null; then exec node -e "$3" "$0"; fi
printf '\\0\\0\\0\\0\\0\\0\\0\\0'"""


@cache
def _programs() -> list[str]:
    folder = package_files(__package__).joinpath("relays")
    return [folder.joinpath(f"relay.{suffix}").read_text() for suffix in ("pl", "py", "js")]


class Relay:
    def __init__(self, container: Container, connect: Callable[[], socket.socket], pause: Pause, port: int = 0) -> None:
        """Returns once the container listens. `connect` opens the worker's side of one connection."""
        self.broken = False
        """It ended before `close`, so whatever ran in the container may have failed for that."""
        self._connect = connect
        self._unread = bytearray()
        self._open: dict[int, socket.socket] = {}
        self._newest = 0
        self._sending = threading.Lock()
        self._closed = False
        self._stream = container.execute(["/bin/sh", "-c", _START, str(port), *_programs()])
        try:
            self.port = self._await_port(pause)
        except BaseException:
            self._stream.close()
            raise
        threading.Thread(target=self._read, name="relay", daemon=True).start()

    def _await_port(self, pause: Pause) -> int:
        self._stream.send(b"\n")
        deadline = time.monotonic() + _WAIT_SEC
        while (frame := self._next_frame(0.1)) is None:
            pause(0)
            if time.monotonic() > deadline:
                raise Unreachable("The relay in the container did not start.")
        if not frame[0]:
            message = "For the model gateway or the network mode allowlist, the image needs perl, python3 or node."
            raise TrialError("IMAGE_UNUSABLE", message)
        return frame[0]

    def _next_frame(self, wait_sec: float) -> tuple[int, bytes] | None:
        while True:
            if len(self._unread) >= _HEADER.size:
                number, size = _HEADER.unpack_from(self._unread)
                if size > _FRAME_BYTES:
                    raise Unreachable("The relay in the container sent no frame.")
                if len(self._unread) >= (end := _HEADER.size + size):
                    data = bytes(self._unread[_HEADER.size : end])
                    del self._unread[:end]
                    return number, data
            if (received := self._stream.receive(wait_sec)) is None:
                return None
            if received[0] == STDOUT:
                self._unread += received[1]

    def _read(self) -> None:
        try:
            while not (self._closed or self.broken):
                if frame := self._next_frame(_WAIT_SEC):
                    self._deliver(*frame)
        except Unreachable:
            self.broken = not self._closed
        finally:
            for connection in list(self._open.values()):
                _hang_up(connection)
            with self._sending, suppress(OSError):
                self._stream.close()

    def _deliver(self, number: int, data: bytes) -> None:
        if number > self._newest:
            self._newest = number
            self._accept(number)
        elif connection := self._open.get(number):
            try:
                connection.sendall(data)
            except OSError:
                data = b""
            if not data:
                _hang_up(connection)

    def _accept(self, number: int) -> None:
        with suppress(OSError):
            if len(self._open) < _MOST_CONNECTIONS:
                self._open[number] = self._connect()
                threading.Thread(target=self._return_replies, args=[number], name="relay", daemon=True).start()
                return
        self._send(number, b"")

    def _return_replies(self, number: int) -> None:
        with self._open[number] as connection, suppress(OSError):
            while data := connection.recv(_FRAME_BYTES):
                self._send(number, data)
        del self._open[number]
        self._send(number, b"")

    def _send(self, number: int, data: bytes) -> None:
        with self._sending:
            # Anything sent after a lost frame would reach the agent as a reply with a hole in it.
            if self.broken:
                return
            try:
                self._stream.send(_HEADER.pack(number, len(data)) + data)
            except Unreachable:
                self.broken = not self._closed

    def close(self) -> None:
        """The program ends at a frame for connection 0, and the reading thread then closes the stream."""
        self._closed = True
        self._send(0, b"")


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
