"""This module reaches a container through its engine, since a worker often has no route to it and no port is open."""

import secrets
import time
from contextlib import closing

from runners.sandboxes.base import Connection
from runners.sandboxes.containers.container import STDOUT, Container, Stream, Unreachable

# Debian's images have bash, and Alpine's have nc. Each ends when either side closes.
_BASH_RELAY = 'exec 3<>"/dev/tcp/127.0.0.1/$0" 4<&0; cat <&4 >&3 & a=$!; cat <&3 & wait -n; kill $a $!; wait'
_RELAY = 'command -v bash >/dev/null && exec bash -c "$1" "$0"; exec nc 127.0.0.1 "$0"'
_LEAST_SEC = 0.001
_SCRIPT_SEC = 60


def dial(container: Container, port: int) -> Connection:
    """A port on which nothing listens reads as a connection that was closed."""
    return _Relayed(container.execute(["/bin/sh", "-c", _RELAY, str(port), _BASH_RELAY]))


def printed_by(container: Container, script: str, *arguments: str) -> bytes:
    """Runs beside the container's first process, so any worker may call it. For a script that prints little."""
    mark = secrets.token_hex(12)
    # It waits for a line first, because Docker's SDK loses output that arrives together with the reply's headers.
    argv = ["/bin/sh", "-c", f"read -r _; ({script}) </dev/null 2>&1; printf {mark}", "sh", *arguments]
    printed, deadline = b"", time.monotonic() + _SCRIPT_SEC
    with closing(container.execute(argv)) as stream:
        stream.send(b"\n")
        while mark.encode() not in printed:
            if time.monotonic() > deadline:
                raise Unreachable("A command in the container gave no reply.")
            channel, data = stream.receive(1) or (STDOUT, b"")
            printed += data if channel == STDOUT else b""
    return printed.partition(mark.encode())[0]


class _Relayed:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._timeout: float | None = None
        self._unread = memoryview(b"")

    def send(self, data: bytes) -> int:
        try:
            self._stream.send(data)
        except Unreachable as error:
            raise ConnectionError(str(error)) from error
        return len(data)

    def recv(self, most: int) -> bytes:
        while not self._unread:
            try:
                frame = self._stream.receive(_SCRIPT_SEC if self._timeout is None else max(self._timeout, _LEAST_SEC))
            except Unreachable:
                return b""
            if frame is None:
                raise TimeoutError
            self._unread = memoryview(frame[1] if frame[0] == STDOUT else b"")
        piece, self._unread = self._unread[:most], self._unread[most:]
        return bytes(piece)

    def settimeout(self, seconds: float | None) -> None:
        self._timeout = seconds

    def gettimeout(self) -> float | None:
        return self._timeout

    def close(self) -> None:
        self._stream.close()
