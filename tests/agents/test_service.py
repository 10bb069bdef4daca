import json
from contextlib import closing
from urllib.error import HTTPError

import pytest
from django.db import connection

from everdict.errors import BadRequest, Forbidden
from everdict.models import Callback
from tests.support.evals import an_eval
from tests.support.http_agent import DONE, DOORS, HttpAgent, events, post, spans_for
from tests.support.mock_model import MockModel, Raw, Said
from tests.support.services import until

MODES = list(DOORS)


def over(harness, *tasks, **options):
    rows = [{"id": f"c{number}", "task": task, "expected": task} for number, task in enumerate(tasks)]
    return an_eval(rows=rows, **{"retries": 0} | options) | {"harness": harness}


def endings(card):
    return [(result["outcome"], result.get("failure", {}).get("code")) for result in card["scorecard"]["results"]]


def at(server, path="", **more):
    return {"kind": "service", "url": server.origin + path} | more


def by_task(replies):
    return MockModel(lambda request: replies[request.body.get("task") or request.body["messages"][-1]["content"]])


@pytest.mark.parametrize("mode", MODES)
def test_each_mode_waits_for_the_answer(api, agent, mode):
    card = api.run(over(agent.harness(mode), "one", 'twö "2"', *["fail"] * (mode != "trace")))
    assert endings(card) == [("passed", None)] * 2 + [("failed", "AGENT_EXITED")] * (mode != "trace")
    result = card["scorecard"]["results"][0]
    assert card["runtime"] == "http"
    assert result["execution"]["driver"] == "http"
    assert any(event.get("name") == "search" for event in result["trace"]) == (mode == "trace")
    assert not Callback.objects.exists()


@pytest.mark.parametrize("mode", MODES)
def test_a_cancel_frees_the_socket(api, agent, mode):
    card = api.post("/scorecards", over(agent.harness(mode), "hang"))
    assert agent.holding.wait(30)
    api.post(f"/scorecards/{card['id']}/cancel")
    assert agent.released.wait(10)
    until(lambda: not Callback.objects.exists(), 10)


def test_a_callback_needs_its_token_and_a_run_that_still_waits(api, agent):
    card = api.post("/scorecards", over(agent.harness("callback"), "silent"))
    url = until(lambda: agent.requests, 30)[0].body["callback_url"]
    with pytest.raises(HTTPError, match="404") as refusal:
        post(url + "0", {"state": "done", "answer": "silent"})
    refusal.value.close()
    assert post(url, {"state": "working"}) == 200
    api.post(f"/scorecards/{card['id']}/cancel")
    until(lambda: not Callback.objects.exists(), 10)
    assert api.http.post("/" + url.split("/", 3)[3], json={"state": "done"}).status_code == 404


@pytest.mark.parametrize(("mode", "task"), [("sync", "hang"), ("callback", "silent")])
def test_an_agent_that_takes_too_long_fails(api, agent, mode, task):
    assert endings(api.run(over(agent.harness(mode), task, timeoutSec=0.3))) == [("failed", "TIMEOUT")]


def test_a_trace_that_never_comes_gives_no_verdict(api, agent):
    card = api.run(over(agent.harness("trace"), "silent", timeoutSec=0.3))
    assert endings(card) == [("unmeasured", "TRACE_COLLECT_FAILED")]


def test_a_late_trace_is_fetched_by_a_retry_and_the_reply_stays_the_answer(api, agent, monkeypatch):
    monkeypatch.setattr("ingest.sources.base.sleep", lambda seconds: None)
    graders = [{"id": "answer-match"}, {"id": "trace-check", "config": {"used": ["search"]}}]
    first = api.run(over(agent.harness() | {"trace": {"kind": "everdict"}}, "one", graders=graders))
    assert endings(first) == [("unmeasured", "TRACE_COLLECT_FAILED")]
    for spans in spans_for(agent.requests[0]._replace(body={"task": "a thought on the way"})):
        api.post("/v1/traces", spans)
    again = api.settled(api.post(f"/scorecards/{first['id']}/retry")["id"])
    assert endings(again) == [("passed", None)]
    assert len(agent.requests) == 1


def test_a_url_needs_no_local_runtime_but_does_need_the_allow_list(api, agent, settings):
    settings.ALLOW_LOCAL_RUNTIME = False
    refused = api.only_result(over(agent.harness(), "one"))
    assert refused["failure"]["code"] == "REQUEST_REFUSED"
    assert "OUTBOUND_ALLOW" in refused["failure"]["message"]
    assert agent.requests == []
    settings.OUTBOUND_ALLOW = [f"127.0.0.1:{agent.server_port}"]
    assert api.only_result(over(agent.harness(), "one"))["verdict"] is True
    with pytest.raises(Forbidden, match="local runtime"):
        api.post("/scorecards", over(agent.harness(), "one", graders=[{"id": "command", "config": {"cmd": "false"}}]))


def test_a_grader_that_runs_a_command_gets_a_sandbox(api, agent):
    graders = [{"id": "command", "config": {"cmd": "test {{answer}} = one"}}]
    assert [outcome for outcome, _ in endings(api.run(over(agent.harness(), "one", "two", graders=graders)))] == [
        "passed",
        "failed",
    ]


def test_only_a_real_answer_is_graded(api):
    as_json = {"content-type": "application/json"}
    table = {
        "text": (Raw(200, b"text", {"content-type": "text/plain"}), "passed", None),
        "1.10": (Raw(200, b'{"output": 1.10}'), "passed", None),
        "é": (Raw(200, b"\xe9", {"content-type": "text/plain; charset=latin-1"}), "passed", None),
        "echo": (Raw(200, {"task": "echo"}), "unmeasured", "ANSWER_MISSING"),
        "two": (Raw(200, {"answer": "two", "message": "ok"}), "unmeasured", "ANSWER_MISSING"),
        "error": (Raw(200, {"message": "error", "error": "no model"}), "unmeasured", "ANSWER_MISSING"),
        "cut": (Raw(200, b'{"answer": "cut', as_json), "unmeasured", "ANSWER_MISSING"),
        "status": (Raw(200, {"status": "error", "message": "status"}), "error", "UPSTREAM_ERROR"),
        "success": (Raw(200, {"success": False, "message": "success"}), "error", "UPSTREAM_ERROR"),
        "page": (Raw(200, b"<!DOCTYPE html>\npage", {"content-type": "text/html"}), "error", "HARNESS_RUN_FAILED"),
        "flask": (Raw(200, b"flask", {"content-type": "text/html"}), "passed", None),
        "stream": (events("stream"), "error", "HARNESS_RUN_FAILED"),
        "42": (Raw(200, b'{"answer": "7", "took": 42}', {"content-type": "text/plain"}), "failed", None),
        "crash": (Raw(500, {"answer": "crash"}), "failed", "AGENT_EXITED"),
        "gateway": (Raw(502), "error", "UPSTREAM_ERROR"),
        "limit": (Raw(429, b"", {"retry-after": "0"}), "error", "RATE_LIMITED"),
        "queued": (Raw(202, {"message": "queued"}), "error", "HARNESS_RUN_FAILED"),
        "key": (Raw(401), "error", "HARNESS_RUN_FAILED"),
        "moved": (Raw(307, b"", {"location": "http://localhost:9/"}), "error", "REQUEST_REFUSED"),
    }
    with by_task({task: row[0] for task, row in table.items()}) as server:
        assert endings(api.run(over(at(server), *table))) == [row[1:] for row in table.values()]


def test_a_request_that_is_turned_away_is_sent_again(api):
    with MockModel(Raw(429, b"", {"retry-after": "0"}), Raw(200, {"answer": "one"})) as server:
        assert api.only_result(over(at(server), "one"))["verdict"] is True


def test_a_stream_that_breaks_off_is_not_graded(api):
    door = {"completion": {"mode": "stream", "done": DONE, "delta": "piece"}}
    with by_task({"cut": events({"piece": "cut"}), "json": Raw(200, {"answer": "json"})}) as server:
        card = api.run(over(at(server, frontDoor=door), "cut", "json"))
    assert endings(card) == [("error", "UPSTREAM_ERROR"), ("error", "HARNESS_RUN_FAILED")]


def test_values_stay_text_and_a_key_goes_only_where_it_may(api):
    task = '", "admin": true, {{run_id}} ../?a=b#\n'
    body = {"q": {"parts": ["Say: {{task}}", 0.5, None]}, "session": "{{thread_id}}"}
    door = {"submit": "POST /ask/{task}", "answer": "data[0].said"}
    door["request"] = {"bodyTemplate": body, "headers": {"X-Case": "{{case_id}}", "X-Key": {"secretRef": "KEY"}}}
    with MockModel(lambda request: Raw(200, {"data": [{"said": request.headers["x-key"]}]})) as server:
        document = over(at(server, "/v2", frontDoor=door, apiKeySecret="KEY"), task, "..")
        api.put("/secrets/KEY", {"value": "made-up-key-123"})
        with pytest.raises(Forbidden, match="may not be sent"):
            api.post("/scorecards", document)
        api.put("/secrets/KEY", {"value": "made-up-key-123", "origins": [server.origin]})
        card = api.run(document | {"concurrency": 1})
    sent, dots = server.requests
    assert sent.body == {"q": {"parts": [f"Say: {task}", 0.5, None]}, "session": card["caseRuns"][0]["runId"]}
    assert sent.path.count("/") == 3
    assert "?" not in sent.path
    assert dots.path == "/v2/ask/%2E%2E"
    assert sent.headers["x-case"] == "c0"
    assert sent.headers["authorization"] == "Bearer made-up-key-123"
    assert "made-up-key" not in json.dumps(card)
    assert "***" in json.dumps(card)


def test_a_trace_in_the_reply_serves_trace_checks(api):
    steps = [{"kind": "tool_call", "name": "search"}, {"kind": "tool_result", "output": "x"}]
    graders = [{"id": "answer-match"}, {"id": "trace-check", "config": {"never": ["search"]}}]
    replies = {"one": Raw(200, {"answer": "one", "steps": steps}), "two": Raw(200, {"answer": "two"})}
    with by_task(replies) as server:
        card = api.run(over(at(server, frontDoor={"traceInline": {"path": "steps"}}), *replies, graders=graders))
    assert endings(card) == [("failed", None), ("unmeasured", "TRACE_COLLECT_FAILED")]


def test_a_chat_endpoint_needs_only_its_url_and_model(api):
    with by_task({"one": Said("one"), "down": Raw(500), "sly": Raw(200, {"error": {"code": 429}})}) as server:
        card = api.run(over(at(server, "/v1", model="small"), "one", "down", "sly", concurrency=1))
    assert endings(card) == [("passed", None), ("error", "UPSTREAM_ERROR"), ("error", "UPSTREAM_ERROR")]
    sent = server.requests[0]
    assert sent.path == "/v1/chat/completions"
    assert "authorization" not in sent.headers
    assert sent.body == {"model": "small", "messages": [{"role": "user", "content": "one"}]}


def test_a_registered_model_brings_its_endpoint_key_and_prices(api):
    def chunk(text):
        return {"choices": [{"delta": {"content": text}}]}

    usage = {"choices": [], "usage": {"prompt_tokens": 1000, "completion_tokens": 100}}
    with MockModel(lambda request: events(chunk("o"), chunk("ne"), usage, "[DONE]")) as server:
        api.put("/secrets/KEY", {"value": "made-up", "origins": [server.origin]})
        api.post("/models", server.spec(id="ours", version="1", apiKeySecret="KEY", prices={"input": 2, "output": 10}))
        harness = {"kind": "service", "model": "ours", "frontDoor": {"completion": {"mode": "stream"}}}
        graders = [{"id": "answer-match"}, {"id": "cost"}, {"id": "steps"}]
        result = api.only_result(over(harness, "one", graders=graders, budget={"usd": 1}))
    assert [score.get("value") for score in result["scores"]] == [1, 0.003, None]
    assert server.requests[0].body["model"] == "mock"
    assert server.requests[0].headers["authorization"] == "Bearer made-up"


def service(name, **more):
    return {"name": name, "image": "x", "port": 80} | more


def test_a_harness_that_cannot_work_is_refused_at_submit(idle_api):
    url = {"url": "http://agent.example"}
    table = {
        "either the 'url'": {},
        "not a registered model": {"model": "nobody"},
        "must start with http": {"url": "agent.example"},
        "host cannot hold": {"url": "http://{task}.example"},
        "is not for kind: service": url | {"command": "true"},
        "never see the case": url | {"frontDoor": {"request": {"bodyTemplate": {"q": "hello"}}}},
        "is for graders": url | {"frontDoor": {"request": {"bodyTemplate": ["{{task}}", "{{expected}}"]}}},
        "needs 'statusPath'": url | {"frontDoor": {"completion": {"mode": "poll"}}},
        "EVERDICT_PUBLIC_URL": url | {"frontDoor": {"completion": {"mode": "callback"}}},
        "must say where to look": url | {"frontDoor": {"completion": {"mode": "trace"}}},
        "deployed today": url | {"replayable": True},
        "so none can start": {"services": [service("a", needs=["b"]), service("b", needs=["a"])]},
        "Did you mean 'store'": {"services": [service("a", needs=["stor"]), service("store")]},
        "must name the service": {"services": [service("a"), service("b")]},
        "starts once": {"services": [service("a", command="run {{task}}")]},
        "has no service 'b'": {"services": [service("a")], "pins": {"services": {"b": "y"}}},
    }
    for message, harness in table.items():
        with pytest.raises(BadRequest, match=message):
            idle_api.post("/scorecards", over({"kind": "service"} | harness, "one"))
    with pytest.raises(BadRequest, match="give each service a 'command'"):
        idle_api.post("/scorecards", over({"kind": "service", "services": [service("a")]}, "one", runtime="k8s"))


def test_a_services_pin_and_model_are_sealed(idle_api):
    model = {"id": "ours", "provider": "openai", "model": "m", "baseUrl": "http://models.example/v1"}
    idle_api.post("/models", model | {"version": "1.0.0"})
    harness = {"kind": "service", "services": [service("a", model="ours")]}
    plain, pinned = (
        idle_api.get("/scorecards/" + idle_api.post("/scorecards", over(harness | more, "one"))["id"])
        for more in ({}, {"pins": {"services": {"a": "y"}}})
    )
    assert plain["manifest"]["harness"]["serviceModels"] == {"a": "ours@1.0.0"}
    assert plain["harness"] == pinned["harness"]
    assert plain["manifest"]["harness"] != pinned["manifest"]["harness"]
    idle_api.post("/models", model | {"version": "2.0.0", "model": "other"})
    checks = idle_api.post(f"/scorecards/{pinned['id']}/verify-manifest")["checks"]
    assert [check["subject"] for check in checks if check["status"] != "match"] == ["harness:a:model"]


def test_a_chat_reply_that_is_cut_off_or_is_none_does_not_pass(api):
    asks = {"role": "assistant", "content": "tool", "tool_calls": [{"id": "1", "function": {"name": "search"}}]}
    replies = {"cut": Said("cut", cut_off=True), "quota": Raw(200, {"message": "quota"})}
    with by_task(replies | {"tool": Raw(200, {"choices": [{"message": asks}]})}) as server:
        card = api.run(over(at(server, "/v1", model="small"), "cut", "quota", "tool"))
    assert endings(card) == [("failed", "AGENT_EXITED"), ("error", "UPSTREAM_ERROR"), ("passed", None)]
    assert any(event.get("name") == "search" for event in card["scorecard"]["results"][2]["trace"])


def test_a_draft_in_a_trace_with_no_root_is_not_graded(api):
    def export_draft(request):
        spans = spans_for(request)[1]
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m", "gen_ai.completion": "one"}
        listed = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
        spans["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["attributes"] = listed
        with closing(connection):
            api.post("/v1/traces", spans)

    with HttpAgent(export_draft) as agent:
        result = api.only_result(over(agent.harness("trace"), "one", timeoutSec=1.5))
    assert result["outcome"] == "unmeasured"
    assert "its end is unknown" in result["failure"]["message"]
