"""This is the container's end of a relay. The module relay.py, one folder up, describes the frames."""

import itertools
import queue
import socket
import struct
import sys
import threading
from contextlib import suppress

HEADER = struct.Struct(">II")
unsent: "dict[int, queue.Queue[bytes]]" = {}
printing = threading.Lock()


def frame(number: int, data: bytes) -> None:
    with printing:
        sys.stdout.buffer.write(HEADER.pack(number, len(data)) + data)
        sys.stdout.buffer.flush()


def carry_out(number: int, client: socket.socket) -> None:
    with suppress(OSError):
        for data in iter(lambda: client.recv(65536), b""):
            frame(number, data)
    frame(number, b"")


def carry_in(number: int, client: socket.socket) -> None:
    for data in iter(unsent[number].get, b""):
        with suppress(OSError):
            client.sendall(data)
    del unsent[number]
    with client, suppress(OSError):
        client.shutdown(socket.SHUT_RDWR)


def accept(server: socket.socket) -> None:
    for number in itertools.count(1):
        client = server.accept()[0]
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        unsent[number] = queue.Queue(1024)
        frame(number, b"")
        for carry in (carry_in, carry_out):
            threading.Thread(target=carry, args=(number, client), daemon=True).start()


def main() -> None:
    server = socket.socket()
    server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    server.bind(("127.0.0.1", int(sys.argv[1])))
    server.listen(512)
    frame(server.getsockname()[1], b"")
    threading.Thread(target=accept, args=(server,), daemon=True).start()
    for header in iter(lambda: sys.stdin.buffer.read(HEADER.size), b""):
        number, size = HEADER.unpack(header)
        if not number:
            return
        data, waiting = sys.stdin.buffer.read(size), unsent.get(number)
        if waiting:
            waiting.put(data)


if __name__ == "__main__":
    main()
