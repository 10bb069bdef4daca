import gzip
import itertools
import shutil
import socket
import ssl
import time
from contextlib import closing

import pytest

from everdict.outbound import http
from everdict.outbound.addresses import AddressPolicy, OutboundError
from everdict.outbound.http import Credential, Outbound
from everdict.workspaces.outbound_policy import configured_policy, policy_inside_traces
from tests.support.mock_model import MockModel, Raw, with_tls

SERVER, EMBEDDED = AddressPolicy(), AddressPolicy(private=True)
PRIVATE = ["127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.0.1", "100.64.0.1", "0.0.0.0", "::1", "fd12::1"]
PRIVATE += ["::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "fec0::1"]


def passes(policy, address, host="host.example", port=80):
    return policy.refusal(host, port, address) is None


def fetch(url, policy=EMBEDDED, credential=None, method="GET", **options):
    with closing(Outbound(policy, credential)) as outbound:
        return outbound.request(method, url, **options)


def failure(*arguments, **options):
    with pytest.raises(OutboundError) as caught:
        fetch(*arguments, **options)
    return caught.value


@pytest.mark.parametrize("address", PRIVATE)
def test_private_addresses_pass_only_embedded(address):
    assert passes(EMBEDDED, address)
    assert not passes(SERVER, address)
    assert not passes(policy_inside_traces("http://host.example", None), address)


@pytest.mark.parametrize("address", ["169.254.169.254", "::ffff:169.254.169.254", "fd00:ec2::254", "224.0.0.1"])
def test_metadata_and_multicast_addresses_pass_neither_embedded_nor_by_a_broad_entry(address):
    assert not passes(AddressPolicy(private=True, allowed=("0.0.0.0/0", "::/0", "host.example")), address)


def test_the_allow_list_takes_networks_hosts_domains_and_ports():
    policy = AddressPolicy(allowed=("10.0.0.0/8", "LLM.internal", "*.svc", "jaeger:16686"))
    assert passes(SERVER, "8.8.8.8")
    assert passes(policy, "10.9.9.9")
    hosts = [("llm.internal", 80), ("a.b.svc", 80), ("jaeger", 16686), ("jaeger", 80), ("xsvc", 80)]
    assert [passes(policy, "192.168.0.1", *host) for host in hosts] == [True, True, True, False, False]


def test_a_url_in_a_trace_reaches_only_its_own_source(model):
    model.say(Raw(200, b"own"))
    source, own = f"{model.origin}/api", f"{model.origin}/artifact"
    assert fetch(own, policy_inside_traces(own, source)).body == b"own"
    with MockModel() as other:
        policy = policy_inside_traces(other.origin, source)
        assert failure(other.origin, policy).cause == "refused"
        assert not other.requests


def test_a_server_needs_the_operators_list(settings, model):
    model.say(Raw(204))
    settings.FLEET = True
    assert "private address" in failure(f"http://localhost:{model.server_port}", configured_policy()).message
    assert not model.requests
    settings.OUTBOUND_ALLOW = ["127.0.0.1"]
    assert fetch(model.origin, configured_policy()).status == 204


def test_a_name_is_resolved_once_and_that_address_is_used(model, monkeypatch):
    model.say(Raw(204))
    asked, resolve = [], socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *a, **k: asked.append(host) or resolve("127.0.0.1", *a, **k)
    )
    fetch(f"http://model.example:{model.server_port}", AddressPolicy(allowed=("127.0.0.1",)))
    assert asked == ["model.example", "127.0.0.1"]
    assert model.requests[0].headers["host"] == f"model.example:{model.server_port}"


def test_credentials_and_redirects_stay_within_one_origin(model):
    credential = Credential(model.origin, {"authorization": "secret"})
    with MockModel(Raw(204)) as other:
        model.say(Raw(302, headers={"location": "/b"}), Raw(307, headers={"location": other.origin}))
        assert "another origin" in failure(model.origin, credential=credential).message
        assert [(sent.path, sent.headers["authorization"]) for sent in model.requests] == [
            ("/", "secret"),
            ("/b", "secret"),
        ]
        fetch(other.origin, credential=credential)
        [request] = other.requests
        assert "authorization" not in request.headers
    model.say(Raw(302, headers={"location": "/"}))
    assert "more than 3 times" in failure(model.origin).message
    assert fetch(model.origin, method="POST", body=b"{}").status == 302


def test_size_and_time_are_capped_while_reading(model):
    packed = Raw(200, gzip.compress(bytes(5_000_000)), {"content-encoding": "gzip"})
    for reply in (Raw(200, itertools.repeat(bytes(4096))), packed):
        model.say(reply)
        assert failure(model.origin, most_bytes=100_000).cause == "too_large"
    assert len(fetch(model.origin).body) == 5_000_000
    model.say(Raw(200, (time.sleep(0.01) or b"." for _ in itertools.count())))
    assert failure(model.origin, timeout_sec=0.2).cause == "timeout"


def test_a_bad_url_or_header_is_refused_without_being_quoted(model):
    port = model.server_port
    for url in ("file:///x", "http://", "http://[", f"http://a:hidden@127.0.0.1:{port}", "http://127.0.0.1:99999"):
        error = failure(url)
        assert error.cause == "refused"
        assert "hidden" not in error.message
    assert "hidden" not in failure(model.origin, headers={"x": "hidden\r\ny: z"}).message
    assert not model.requests


def test_embedded_https_goes_through_the_users_proxy(model, monkeypatch):
    for name, value in {"https_proxy": model.origin, "no_proxy": ""}.items():
        monkeypatch.setenv(name, value)
    with MockModel() as target:
        # The mock knows no CONNECT. 127.1 is loopback too, but not one of the spellings that skip the proxy.
        assert "501" in failure(f"https://127.1:{target.server_port}").message


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_tls_checks_the_certificate_against_the_name(tmp_path, monkeypatch):
    # Slower than one look at the stop signal, so that a TLS read is resumed.
    server, certificate = with_tls(MockModel(lambda request: time.sleep(0.3) or Raw(200, b"safe")), tmp_path)
    with server:
        assert "CERTIFICATE_VERIFY_FAILED" in failure(f"https://localhost:{server.server_port}").message
        monkeypatch.setattr(http, "ssl_context", lambda: ssl.create_default_context(cafile=certificate))
        assert fetch(f"https://localhost:{server.server_port}").body == b"safe"
        assert "CERTIFICATE_VERIFY_FAILED" in failure(f"https://127.0.0.1:{server.server_port}").message
