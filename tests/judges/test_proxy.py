"""The operator's proxy. The rules are a pure function, and the mock proxy answers by itself and forwards nothing."""

import base64
import socket
import threading
from contextlib import closing
from socketserver import StreamRequestHandler, TCPServer

import pytest

from everdict.outbound.addresses import AddressPolicy, OutboundError, Route, routes_to
from everdict.outbound.http import Outbound
from everdict.schemas.environments import RepoSource
from everdict.workspaces.outbound_policy import configured_policy
from runners.environments import checkouts
from runners.environments.checkouts import check_out
from runners.failures import TrialError

POLICY = AddressPolicy(allowed=("listed.example", "10.1.0.0/16"), proxy="http://proxy.example:3128")


@pytest.mark.parametrize(
    ("host", "addresses", "route"),
    [
        ("other.example", ["8.8.8.8", "10.9.9.9"], Route("8.8.8.8", through_proxy=True)),
        ("other.example", ["10.1.2.3"], Route("10.1.2.3")),
        ("listed.example", [], Route("listed.example", through_proxy=True)),
        ("listed.example", ["8.8.8.8"], Route("listed.example", through_proxy=True)),
        ("listed.example", ["10.9.9.9"], Route("10.9.9.9")),
    ],
)
def test_the_proxy_gets_a_checked_address_or_a_listed_name(host, addresses, route):
    assert routes_to(host, 443, addresses, POLICY) == [route]


@pytest.mark.parametrize(
    ("host", "addresses", "why"),
    [
        ("other.example", ["10.9.9.9"], "private address"),
        ("other.example", [], "an operator can list it"),
        ("listed.example", ["169.254.169.254"], "metadata"),
    ],
)
def test_the_address_rules_hold_behind_it(host, addresses, why):
    with pytest.raises(OutboundError, match=why):
        routes_to(host, 443, addresses, POLICY)


class MockProxy(StreamRequestHandler):
    def handle(self):
        for reply in self.server.replies:
            self.server.heads.append(b"".join(iter(self.rfile.readline, b"\r\n")).decode())
            self.wfile.write(reply)


@pytest.fixture
def proxy(settings, monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *a, **k: resolve(host, *a, **k) if host[0] == "1" else [])
    with TCPServer(("127.0.0.1", 0), MockProxy) as server:
        server.heads = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        settings.FLEET, settings.OUTBOUND_ALLOW = True, ["listed.example"]
        settings.OUTBOUND_PROXY = f"http://ops:made%40up@127.0.0.1:{server.server_address[1]}"
        yield server
        server.shutdown()


def fetch(url):
    with closing(Outbound(configured_policy())) as outbound:
        return outbound.request("GET", url)


def test_a_request_goes_through_the_tunnel_without_the_proxys_password(proxy):
    proxy.replies = [b"HTTP/1.1 200 OK\r\n\r\n", b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi"]
    assert fetch("http://listed.example:8000/v1").body == b"hi"
    connect, inside = proxy.heads
    login = base64.b64encode(b"ops:made@up").decode()
    assert connect.startswith("CONNECT listed.example:8000 ")
    assert login in connect
    assert login not in inside


def test_a_refusal_by_the_proxy_is_named(proxy):
    proxy.replies = [b"HTTP/1.1 407 Who\r\n\r\n"]
    with pytest.raises(OutboundError, match="the proxy answered 407"):
        fetch("https://listed.example/")


def test_a_private_address_never_gets_to_the_proxy(proxy):
    with pytest.raises(OutboundError, match="private address"):
        fetch(f"http://127.0.0.1:{proxy.server_address[1]}/")
    assert proxy.heads == []


def test_git_goes_through_it_for_a_listed_host_only(proxy, monkeypatch):
    proxy.replies = [b"HTTP/1.1 403 No\r\n\r\n"]
    url = "https://listed.example/repo"
    with pytest.raises(TrialError, match="403"):
        check_out(RepoSource(git=url), checkouts.checked_remote(url, None))
    assert proxy.heads[0].startswith("CONNECT listed.example:443 ")
    monkeypatch.setattr(checkouts, "resolve", lambda *_: ["8.8.8.8"])
    with pytest.raises(TrialError, match=r"must list other\.example"):
        checkouts.checked_remote("https://other.example/repo", None)
