"""The gateway's server, between a real client and a mock provider."""

import gzip
import json
import shutil
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from everdict.core import limits
from everdict.outbound.addresses import AddressPolicy
from everdict.pricing import PriceList
from everdict.schemas.harnesses import SecretRef
from everdict.schemas.model_specs import Prices
from runners.failures import failure
from runners.gateway.allowance import Allowance
from runners.gateway.callers import Gateway
from runners.gateway.calls import Reply
from runners.gateway.upstreams import stand_ins, upstreams_in
from runners.gateway.usage import UsageFilter
from runners.sandboxes.base import Requirements
from runners.sandboxes.local import LocalSandbox
from tests.gateway.kit import KEY, USD_A_CALL
from tests.support.mock_model import MockModel, Raw, Said, with_tls
from tests.support.provider import STREAM, Turn, refusal, reply, saying, steps_in
from tests.support.services import free_port, until

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
CRASH = failure("AGENT_EXITED", "The agent exited with code 1.")
USER = {"role": "user", "content": "word0"}
RESULTS = {
    CHAT: lambda id: {"messages": [USER, {"role": "tool", "tool_call_id": id, "content": "found"}]},
    RESPONSES: lambda id: {
        "previous_response_id": "resp_1",
        "input": [{"type": "function_call_output", "call_id": id, "output": "found"}],
    },
    MESSAGES: lambda id: {
        "messages": [{"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": "found"}]}]
    },
}


def gateway_to(origin, **settings):
    env = {"OPENAI_BASE_URL": f"{origin}/v1", "ANTHROPIC_BASE_URL": origin}
    env |= {"OPENAI_API_KEY": SecretRef(secret_ref="KEY")}
    settings = {"policy": AddressPolicy(private=True), "prices": PriceList()} | settings
    return Gateway(upstreams_in(env, {"KEY": KEY}), stand_ins(env), **settings)


class Agent:
    def __init__(self, caller, http):
        self.caller, self._http = caller, http
        self.env = caller.variables(LocalSandbox("unused", Requirements()), {})

    def request(self, path=CHAT, headers=None, **body):
        base = self.env["ANTHROPIC_BASE_URL"] if path == MESSAGES else self.env["OPENAI_BASE_URL"].removesuffix("/v1")
        body = {"model": "gpt-4.1", "input" if path == RESPONSES else "messages": [USER]} | body
        headers = {"authorization": f"Bearer {self.env['OPENAI_API_KEY']}"} | (headers or {})
        return self._http.build_request("POST", base + path, json=body, headers=headers)

    def ask(self, *args, **named):
        return self._http.send(self.request(*args, **named))

    def stream(self, *args, **named):
        return closing(self._http.send(self.request(*args, stream=True, **named), stream=True))

    def steps(self):
        return steps_in([json.loads(event.to_json()) for event in self.caller.take().events])

    def cause(self, own=None):
        found = self.caller.take().outcomes.cause(own)
        return found and (found.code, found.retryable)


@pytest.fixture(scope="module")
def http():
    with httpx2.Client(trust_env=False, timeout=30) as client:
        yield client


@pytest.fixture
def start(model, http):
    agents = []

    def start(gateway=None, **settings):
        agents.append(Agent((gateway or gateway_to(model.origin, **settings)).for_trial(), http))
        return agents[-1]

    yield start
    for agent in agents:
        agent.caller.close()


@pytest.fixture
def agent(start):
    return start()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", RESULTS)
def test_a_call_passes_unchanged_and_is_traced(agent, model, path, stream):
    sent, expected = [], []

    def answer(request):
        turn = Turn("Done.") if sent else Turn("Wait.", [("lookup", {"query": "é"})])
        sent.append(reply(request, turn))
        usage = sent[-1].body.split(b"\n\n")[-3] + b"\n\n" if stream and path == CHAT else None
        expected.append(sent[-1].body.replace(usage, b"") if usage else sent[-1].body)
        return sent[-1]._replace(headers=sent[-1].headers | {"request-id": "r1"})

    model.say(answer)
    first = agent.ask(path, {"anthropic-beta": "b"}, stream=stream)
    call_id = next(event.id for event in agent.caller.take().events if event.kind == "tool_call")
    agent.ask(path, stream=stream, **RESULTS[path](call_id))

    assert (first.content if stream else first.json()) == expected[0]
    assert first.headers["request-id"] == "r1"
    arrived = model.requests[0]
    assert (arrived.path, arrived.headers["anthropic-beta"]) == (path, "b")
    assert arrived.headers["authorization"] == f"Bearer {KEY}"
    call = ("llm_call", 100, 10)
    assert agent.steps() == [call, ("tool_call", "lookup", {"query": "é"}), ("tool_result", "found"), call]
    assert agent.caller.take().gaps == []
    assert model.requests[1].port == arrived.port


def test_a_stream_reaches_the_agent_before_it_has_ended(agent, model):
    read = threading.Event()

    def slowly(request):
        first, _, rest = reply(request, Turn("Done.")).body.partition(b"\n\n")
        yield first + b"\n\n"
        assert read.wait(30)
        yield rest

    model.say(lambda request: Raw(200, slowly(request), STREAM))
    with agent.stream() as response:
        pieces = response.iter_bytes()
        assert b'"role"' in next(pieces)
        read.set()
        assert b"".join(pieces).endswith(b"[DONE]\n\n")


def test_an_agent_that_asks_for_usage_gets_it(agent):
    assert b'"prompt_tokens"' in agent.ask(stream=True, stream_options={"include_usage": True}).content


def test_a_server_that_refuses_to_count_a_stream_gets_the_agents_own_request(agent, model):
    model.say(lambda request: refusal(422) if "stream_options" in request.body else reply(request, Turn("Done.")))
    assert agent.ask(stream=True).status_code == 200
    assert agent.steps() == [("llm_call", None, None)]


@given(st.lists(st.integers(0, 200), max_size=8), st.sampled_from([b"\n\n", b"\r\n\r\n"]))
def test_the_usage_event_is_hidden_however_the_stream_is_cut(cuts, end):
    kept = [b'data: {"choices": [], "filter": 1}', b'data: {"choices":[{"delta":{}}],"usage":{"a":1}}', b"data: [DONE]"]
    stream = end.join([*kept[:2], b'data: {"choices":[],"usage":{"prompt_tokens":1}}', kept[2], b""])
    edges, hiding = [0, *sorted(cuts), len(stream) + 200], UsageFilter()
    passed = b"".join(hiding.passed(stream[a:b]) for a, b in pairwise(edges))
    assert passed + hiding.rest == end.join([*kept, b""])


def test_an_event_is_passed_on_with_its_last_byte():
    event, hiding = b'data: {"choices":[{"delta":{}}]}\r\n\r\n', UsageFilter()
    passed = [hiding.passed(bytes([byte])) for byte in event]
    assert passed == [b""] * (len(event) - 1) + [event]


def test_compressed_bodies_are_read_both_ways(agent, model, http):
    def packed(request):
        return Raw(
            200, gzip.compress(json.dumps(reply(request, Turn("Hi")).body).encode()), {"content-encoding": "gzip"}
        )

    model.say(packed)
    request = agent.request()
    answer = http.post(request.url, content=gzip.compress(request.content), headers={"content-encoding": "gzip"})
    assert answer.json()["choices"][0]["message"]["content"] == "Hi"
    assert agent.steps() == [("llm_call", 100, 10)]


def test_results_in_a_requests_history_are_no_steps_of_this_trial(agent, model):
    model.say(saying("Done."))
    agent.ask(**RESULTS[CHAT]("call_of_an_example"))
    assert agent.steps() == [("llm_call", 100, 10)]


def _broken(request):
    return Raw(200, iter([reply(request, Turn("Done.")).body[:400]]), STREAM)


_OVERLOADED = b'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}\n\n'


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (refusal(429), ("RATE_LIMITED", True)),
        (refusal(529, "overloaded_error"), ("UPSTREAM_ERROR", True)),
        (Raw(502, b"<html>Bad gateway</html>"), ("UPSTREAM_ERROR", True)),
        (Raw(200, _OVERLOADED, STREAM), ("UPSTREAM_ERROR", True)),
        (Raw(200, {"error": {"code": 502, "message": "Provider returned error"}}), ("UPSTREAM_ERROR", True)),
        (_broken, ("UPSTREAM_ERROR", True)),
        (refusal(401, "authentication_error"), ("HARNESS_RUN_FAILED", False)),
        (refusal(404, "not_found_error"), ("HARNESS_RUN_FAILED", False)),
        (refusal(429, "insufficient_quota"), ("HARNESS_RUN_FAILED", False)),
        (refusal(400, "invalid_request_error", "Your credit balance is too low."), ("HARNESS_RUN_FAILED", False)),
        (refusal(400, "invalid_request_error", "prompt is too long"), None),
        (refusal(400, "invalid_request_error", "For this model, temperature is not supported."), None),
    ],
)
def test_whose_fault_it_is_when_the_last_call_fails(agent, model, answer, cause):
    model.say(answer)
    agent.ask(stream=True)
    assert agent.cause() == cause
    assert agent.cause(CRASH) == (cause or ("AGENT_EXITED", False))


def test_a_crash_after_a_second_try_got_through_is_the_agents_own(agent, model):
    model.say(refusal(429), saying("Done."))
    assert [agent.ask().status_code for _ in range(2)] == [429, 200]
    assert agent.cause(CRASH) == ("AGENT_EXITED", False)
    assert agent.steps() == [("llm_call", 100, 10)]


def test_a_rate_limit_is_not_mended_by_a_parallel_call_that_ends_later(agent, model):
    limited = threading.Event()
    model.say(lambda request: limited.wait(30) and reply(request, Turn("Done.")), refusal(429))
    with ThreadPoolExecutor() as threads:
        threads.submit(agent.ask)
        until(lambda: model.requests)
        agent.ask()
        limited.set()
    assert agent.cause(CRASH) == ("RATE_LIMITED", True)


def test_an_upstream_that_is_down_is_an_outage(start):
    agent = start(gateway_to(f"http://127.0.0.1:{free_port()}"))
    assert agent.ask().status_code == 502
    assert agent.cause(CRASH) == ("UPSTREAM_ERROR", True)


def test_a_call_that_outlasts_its_trial_has_an_unknown_cost_and_leaves_a_timeout_to_the_agent(agent, model):
    release = threading.Event()
    model.say(lambda request: release.wait(30) and "Late.")
    with ThreadPoolExecutor() as threads:
        threads.submit(agent.ask)
        until(lambda: model.requests)
        assert agent.steps() == [("llm_call", None, None)]
        release.set()
    assert agent.cause(failure("TIMEOUT", "The agent timed out.")) == ("TIMEOUT", False)
    assert agent.cause(failure("AGENT_EXITED", "The agent raised APITimeoutError")) == ("UPSTREAM_ERROR", True)


def test_an_upstream_obeys_the_outbound_policy(start, model):
    agent = start(policy=AddressPolicy())
    assert "private address" in agent.ask().text
    assert (agent.cause(), model.requests) == (("REQUEST_REFUSED", False), [])


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_tls_checks_the_name_although_the_gateway_connects_to_an_address(start, tmp_path, monkeypatch):
    server, certificate = with_tls(MockModel(saying("Done.")), tmp_path)
    with server:
        by_name, by_address = (
            start(gateway_to(f"https://{host}:{server.server_port}")) for host in ("localhost", "127.0.0.1")
        )
        assert "CERTIFICATE_VERIFY_FAILED" in by_name.ask().text
        trusting = ssl.create_default_context(cafile=certificate)
        monkeypatch.setattr("runners.gateway.client.ssl_context", lambda: trusting)
        assert by_name.ask().status_code == 200
        assert "CERTIFICATE_VERIFY_FAILED" in by_address.ask().text
    assert [request.headers["host"] for request in server.requests] == [f"localhost:{server.server_port}"]


def test_the_operators_proxy_is_used_and_its_refusal_is_named(start, model, monkeypatch):
    """The mock is the proxy here, and knows no CONNECT."""
    monkeypatch.setattr("runners.gateway.client.resolve", lambda host, port: [])
    policy = AddressPolicy(allowed=("listed.invalid",), proxy=model.origin.replace("//", "//ops:made-up@"))
    said = start(gateway_to("https://listed.invalid", policy=policy)).ask().text
    assert "The proxy answered 501" in said
    assert "made-up" not in said


def test_text_that_no_database_stores_is_mended_and_a_huge_result_is_left_out(start, model, monkeypatch, http):
    monkeypatch.setattr(limits, "TRACE_BYTES", 100)
    model.say(saying(calls=[("look\x00up", {"query": "\ud83d"})] * 2), saying("Done."))
    agent = start()
    calls = agent.ask().json()["choices"][0]["message"]["tool_calls"]
    outputs = zip(calls, ["x" * 101, "cut \ud83d"], strict=True)
    results = [{"role": "tool", "tool_call_id": call["id"], "content": output} for call, output in outputs]
    http.post(agent.request().url, content=json.dumps({"model": "m", "messages": results}))
    assert agent.steps()[2:5] == [
        ("tool_call", "look\ufffdup", {"query": "\ufffd"}),
        ("tool_result", "[This result has 101 characters, and the trace has no room for it.]"),
        ("tool_result", "cut \ufffd"),
    ]


def test_a_cost_that_the_reply_reports_is_kept(agent, model):
    model.say(Said("Done.", usage={"cost": 0.25}))
    agent.ask()
    assert agent.caller.take().events[0].cost.usd == 0.25


@pytest.mark.parametrize("tokens", [-1, "many", 10**20, [1]])
def test_a_call_whose_usage_cannot_be_read_has_an_unknown_cost(agent, model, tokens):
    model.say(Said("Done.", usage={"completion_tokens": tokens}))
    agent.ask()
    [call] = agent.caller.take().events
    assert call.kind == "llm_call"
    assert call.cost is None or call.cost.usd is None


def test_a_redirect_is_not_followed_with_the_key(agent, model):
    model.say(Raw(307, b"", {"location": f"{model.origin}/v1/elsewhere"}))
    assert agent.ask().status_code == 307
    assert len(model.requests) == 1


def test_a_key_that_the_provider_quotes_does_not_reach_the_agent(agent, model):
    model.say(refusal(401, "invalid_api_key", f"Incorrect API key: {KEY}"))
    assert agent.ask().json()["error"]["message"] == "Incorrect API key: ***"


def test_a_key_goes_only_to_its_own_upstream(start, model):
    env = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": "http://127.0.0.1:1/v1", "ANTHROPIC_BASE_URL": model.origin}
    start(Gateway(upstreams_in(env, {}), stand_ins(env), AddressPolicy(private=True), PriceList())).ask(MESSAGES)
    assert KEY not in model.requests[0].headers["authorization"]


@pytest.mark.parametrize("path", ["/admin", "/v1x/chat/completions", "/v1/%2e%2e/admin", "@127.0.0.1:1/v1/a"])
def test_nothing_outside_the_base_url_is_forwarded(agent, model, path):
    assert agent.ask(path).status_code == 404
    assert model.requests == []


def test_a_token_ends_with_its_trial(agent, model):
    agent.caller.close()
    assert agent.ask().status_code == 401
    assert model.requests == []


def test_a_reply_over_the_limit_is_an_error(agent, model, monkeypatch):
    agent.ask()
    monkeypatch.setattr(limits, "MODEL_CALL_BYTES", 100)
    assert agent.ask().status_code == 502
    assert agent.cause() == ("REQUEST_REFUSED", False)


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        (CHAT, Raw(200, b"Hello.")),
        (CHAT, Raw(200, {"choices": 7})),
        (CHAT, saying('<tool_call>{"name": "delete"}</tool_call>')),
        (MESSAGES, Raw(200, {"role": "assistant", "content": [{"type": "new_kind_of_use"}]})),
        (RESPONSES, Raw(200, {"object": "response", "status": "queued", "output": []})),
        ("/v1/threads/t/runs", Raw(200, {})),
    ],
)
def test_what_may_hide_a_tool_call_is_passed_on_and_leaves_a_gap(agent, model, path, answer):
    model.say(answer)
    assert agent.ask(path).status_code == 200
    assert agent.caller.take().gaps


def test_embeddings_are_priced_and_other_requests_are_no_model_calls(start, model):
    agent = start(prices=PriceList({"text-embedding-3-small": Prices(input=0.02, output=0)}))
    model.say(Raw(200, {"usage": {"prompt_tokens": 1_000_000, "total_tokens": 1_000_000}}), refusal(404))
    agent.ask("/v1/embeddings", model="text-embedding-3-small")
    agent.ask("/v1/messages/count_tokens")
    [event] = agent.caller.take().events
    assert event.cost.usd == pytest.approx(0.02)
    assert agent.cause() is None


def test_a_budget_stops_every_trial_that_shares_it(start, model):
    gateway = gateway_to(model.origin, allowance=Allowance(2.5 * USD_A_CALL))
    first, second = start(gateway), start(gateway)
    assert [agent.ask().status_code for agent in (first, second, first, second)] == [200, 200, 200, 402]
    assert (first.cause(), second.cause()) == (None, ("BUDGET_SPENT", False))


def test_under_a_budget_a_call_with_no_price_is_the_last(start):
    agent = start(allowance=Allowance(5))
    assert [agent.ask(model="our-own").status_code for _ in range(2)] == [200, 402]


def test_what_the_ledger_has_heard_of_counts_once():
    allowance = Allowance(10)
    allowance.pay(6)
    allowance.settle(ledger_usd=7, results_usd=4)
    assert not allowance.is_spent
    allowance.pay(1)
    assert allowance.is_spent


def test_a_served_reply_is_traced_and_neither_forwarded_nor_paid(start, model):
    class Replaying:
        replies: list[Reply] = []

        async def reply_for(self, call, check):
            return self.replies[0] if self.replies else None

        def end_turn(self, missed_calls):
            """It keeps nothing by turn."""

        def finished(self, call):
            self.replies.append(call.reply)

    agent = start(allowance=Allowance(1.5 * USD_A_CALL))
    agent.caller.interceptor = Replaying()
    live, *served = [agent.ask(stream=True).content for _ in range(3)]
    assert served == [live, live]
    assert len(model.requests) == 1
    assert agent.steps().count(("llm_call", 100, 10)) == 3
    assert agent.caller.refusal() is None


def test_a_call_of_no_known_trial_is_forwarded_and_given_to_none_of_those_running(start, model, http):
    gateway = gateway_to(model.origin)
    running, waiting = start(gateway), start(gateway)
    with closing(gateway.for_process()) as process, process.running(running.caller):
        assert Agent(process, http).ask().status_code == 200
    assert (running.steps(), running.caller.take().missed_calls) == ([], True)
    assert waiting.caller.take().gaps == []
