"""One thread reads from a TLS connection while another writes to it, as under a Docker engine with TLS."""

import random
import socket
import socketserver
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from runners.sandboxes.containers.duplex import duplex
from tests.support.mock_model import with_tls


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError):
            while data := self.request.recv(1 << 16):
                self.request.sendall(data)


@pytest.fixture
def connection(tmp_path):
    server, certificate = with_tls(socketserver.TCPServer(("127.0.0.1", 0), Echo), tmp_path)
    threading.Thread(target=server.handle_request, daemon=True).start()
    context = ssl.create_default_context(cafile=certificate)
    plain = socket.create_connection(server.server_address, 30)
    with server, closing(duplex(context.wrap_socket(plain, server_hostname="localhost"))) as shared:
        yield shared


@pytest.mark.parametrize(("count", "size"), [(20_000, 1), (1, 30_000_000)], ids=["many", "past-every-buffer"])
def test_what_one_thread_sends_another_receives(connection, count, size):
    draws = random.Random(1)
    pieces = [draws.randbytes(size) for _ in range(count)]
    received = bytearray()
    with ThreadPoolExecutor(1) as writer:
        sent = writer.map(connection.sendall, pieces)
        while len(received) < count * size and (more := connection.recv(1 << 16)):
            received += more
        assert len(list(sent)) == count
    assert received == b"".join(pieces)


def test_a_read_that_times_out_leaves_the_connection_usable(connection):
    connection.settimeout(0.01)
    with pytest.raises(TimeoutError):
        connection.recv(1)
    connection.settimeout(30)
    connection.sendall(b"a")
    assert connection.recv(1) == b"a"
