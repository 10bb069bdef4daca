"""The relay's three programs and the allowlist's proxy, with a local process in place of a container."""

import os
import random
import select
import shutil
import socket
import socketserver
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from everdict.outbound.addresses import AddressPolicy
from runners.failures import TrialError
from runners.sandboxes.containers.allowlist import Proxy
from runners.sandboxes.containers.container import STDOUT, Unreachable
from runners.sandboxes.containers.relay import Relay
from tests.support.mock_model import MockModel, Raw
from tests.support.services import until


class Image:
    """It has only the given programs, and is its own stream."""

    def __init__(self, folder, *programs):
        self._folder = folder
        for name in programs:
            os.symlink(os.path.realpath(sys.executable if name == "python3" else shutil.which(name)), folder / name)

    def execute(self, argv):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(argv, env={"PATH": str(self._folder)}, **pipes)
        return self

    def send(self, data):
        try:
            self.process.stdin.write(data)
            self.process.stdin.flush()
        except (OSError, ValueError) as error:
            raise Unreachable(str(error)) from error

    def receive(self, wait_sec):
        if not select.select([self.process.stdout], [], [], wait_sec)[0]:
            return None
        if data := os.read(self.process.stdout.fileno(), 5000):
            return STDOUT, data
        raise Unreachable("It has ended.")

    def close(self):
        self.process.stdout.close()
        with suppress(OSError):
            self.process.stdin.close()
        self.process.wait()


class Echo(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(self.rfile.read(int(self.rfile.readline() or 0)))


@pytest.fixture
def echo():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_address
        server.shutdown()


def relay_in(image, connect):
    return closing(Relay(image, connect, lambda seconds: None))


def send(port, data):
    connection = socket.create_connection(("127.0.0.1", port), 30)
    connection.sendall(b"%d\n" % len(data) + data)
    return connection


def read_all(connection):
    with connection, connection.makefile("rb") as reply:
        return reply.read()


@pytest.mark.parametrize("program", ["perl", "python3", "node"])
def test_connections_keep_their_bytes_and_one_that_is_not_read_holds_up_no_other(tmp_path, needs, echo, program):
    needs(program)
    draws = random.Random(1)
    large, *others = [draws.randbytes(size) for size in (8_000_000, 0, 1, 7, 8, 65_536, 65_537, 300_000)]
    image = Image(tmp_path, program)
    with relay_in(image, lambda: socket.create_connection(echo)) as relay, ThreadPoolExecutor(8) as threads:
        unread = send(relay.port, large)
        assert list(threads.map(lambda data: read_all(send(relay.port, data)), others)) == others
        assert read_all(unread) == large
    until(lambda: image.process.poll() is not None)
    assert not relay.broken


def test_a_relay_that_dies_says_so(tmp_path):
    image = Image(tmp_path, "python3")
    with relay_in(image, socket.socket) as relay:
        image.process.kill()
        assert until(lambda: relay.broken)


def test_nothing_follows_a_frame_that_was_lost(tmp_path, monkeypatch):
    service, workers_side = socket.socketpair()
    image, tried = Image(tmp_path, "python3"), []

    def lose(frame):
        tried.append(frame)
        service.sendall(b"second")
        service.shutdown(socket.SHUT_WR)
        raise Unreachable("It timed out.")

    with service, relay_in(image, lambda: workers_side) as relay:
        monkeypatch.setattr(image, "send", lose)
        service.sendall(b"first")
        with socket.create_connection(("127.0.0.1", relay.port)):
            until(lambda: workers_side.fileno() < 0)
        assert relay.broken
        image.process.kill()
    assert [frame[8:] for frame in tried] == [b"first"]


def test_an_image_with_none_of_the_languages_is_told_which_it_needs(tmp_path):
    with pytest.raises(TrialError, match="needs perl, python3 or node"):
        relay_in(Image(tmp_path), socket.socket)


def through(proxy, request):
    connection = proxy.connect()
    connection.sendall(request.encode())
    return read_all(connection).decode()


@pytest.mark.parametrize(
    ("listed", "private", "said"),
    [
        (["127.0.0.1"], True, "hello"),
        (["other.test", "127.0.0.1:{port}"], True, "hello"),
        (["127.0.0.1:1", "localhost", "*.0.0.2"], True, "not among network.allowedHosts"),
        (["127.0.0.1"], False, "is a private address"),
    ],
)
def test_the_proxy_reaches_only_listed_hosts_that_the_workers_policy_allows(listed, private, said):
    with MockModel(Raw(200, b"hello", {"connection": "close"})) as site:
        proxy = Proxy([host.format(port=site.server_port) for host in listed], AddressPolicy(private=private))
        plain = through(proxy, f"GET {site.origin}/a?b HTTP/1.1\r\nHost: other.test\r\nProxy-Connection: x\r\n\r\n")
        host = site.origin.removeprefix("http://")
        tunnelled = through(proxy, f"CONNECT {host} HTTP/1.1\r\n\r\nGET /a?b HTTP/1.1\r\nHost: {host}\r\n\r\n")
    assert said in plain
    assert said in tunnelled
    arrived = [("/a?b", host)] * 2 if said == "hello" else []
    assert [(request.path, request.headers["host"]) for request in site.requests] == arrived


@pytest.mark.parametrize("line", ["GET / HTTP/1.1", "GET http://a@127.0.0.1/ HTTP/1.1", "CONNECT a:b HTTP/1.1", "é"])
def test_what_is_no_request_for_a_proxy_is_refused(line):
    assert through(Proxy(["127.0.0.1"], AddressPolicy()), f"{line}\r\n\r\n").startswith("HTTP/1.1 400")
