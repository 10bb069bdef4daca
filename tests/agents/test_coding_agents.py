"""A script stands in for the programs here, and prints its task as the stream. `live/` runs the real ones."""

import json

import pytest

from everdict.errors import BadRequest
from tests.support.evals import an_eval

INIT = {"type": "system", "subtype": "init", "session_id": "s"}
SAID = {"type": "assistant", "message": {"id": "1", "model": "m", "content": [{"type": "text", "text": "right"}]}}
RESULT = {"type": "result", "subtype": "success", "result": "right", "total_cost_usd": 0.5}
PROGRAM = b'echo "$@" "$ANTHROPIC_API_KEY" "$CLAUDE_CONFIG_DIR" >&2; cat; sleep "$(cat wait)"; exit "$(cat code)"'


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def replay(api, kind, *rows, graders=({"id": "answer-match"},), **harness):
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        api.put(f"/secrets/{name}", {"value": "made-up-key"})
    own = {"kind": kind, "files": [api.upload("program", PROGRAM)]}
    own["setup"] = ["echo {{vars.code}} >code; echo {{vars.wait}} >wait"]
    usual = {"expected": "right", "code": 0, "wait": 0}
    rows = [usual | {"id": f"c{number}"} | row for number, row in enumerate(rows)]
    card = api.run(an_eval("sh program", rows, harness=own | harness, retries=0, graders=list(graders)))
    return card["scorecard"]["results"]


def test_the_stream_and_the_exit_together_say_whose_fault_it_was(api):
    limited = RESULT | {"is_error": True, "api_error_status": 429}
    retrying = {"type": "system", "subtype": "api_retry", "error": "overloaded"}
    stuck = {"wait": 30, "timeoutSec": 0.5}
    bulk = [{"type": "stream_event", "text": "x" * 500_000}] * 5
    table = [
        ({"task": "A warning.\n" + lines(INIT, SAID, *bulk, RESULT)}, "passed", None),
        ({"task": lines(INIT, SAID, limited)}, "error", "RATE_LIMITED"),
        ({"task": lines(INIT, SAID, limited), "code": 1}, "error", "RATE_LIMITED"),
        ({"task": lines(INIT, SAID, RESULT | {"subtype": "error_max_turns"}), "code": 1}, "failed", "AGENT_EXITED"),
        ({"task": lines(INIT, SAID)}, "unmeasured", "TRACE_COLLECT_FAILED"),
        ({"task": lines(INIT, SAID) + '{"type": "ass', "code": 139}, "failed", "AGENT_EXITED"),
        ({"task": lines(INIT, SAID)} | stuck, "failed", "TIMEOUT"),
        ({"task": lines(INIT, SAID, retrying)} | stuck, "error", "UPSTREAM_ERROR"),
        ({"task": "right\n", "code": 2}, "error", "HARNESS_RUN_FAILED"),
    ]
    results = replay(api, "claude-code", *(row for row, *_ in table))
    assert [(r["outcome"], r.get("failure", {}).get("code")) for r in results] == [row[1:] for row in table]
    assert results[0]["evidenceStatus"]["trace"] == "complete"


def test_an_agent_at_its_output_limit_has_failed(api):
    stopped = SAID | {"error": "max_output_tokens"}
    [result] = replay(api, "claude-code", {"task": lines(INIT, stopped, RESULT | {"is_error": True}), "code": 1})
    assert result["outcome"] == "failed"


def test_claude_code_is_not_given_a_task_that_it_takes_for_a_command(api):
    program = api.upload("program", b"cat >&2")
    [result] = replay(api, "claude-code", {"task": "/status is down"}, files=[program])
    assert result["failure"]["logTail"] == " /status is down"


@pytest.mark.parametrize(
    ("env", "key"), [({}, "***"), ({"ANTHROPIC_BASE_URL": "http://proxy.example"}, "none")], ids=["own", "proxy"]
)
def test_outside_a_container_it_only_edits_and_its_key_goes_to_no_other_endpoint(api, env, key):
    [result] = replay(api, "claude-code", {"task": lines(INIT, SAID, RESULT)}, model="opus", env=env)
    *options, given, settings = next(event["text"] for event in result["trace"] if event["kind"] == "log").split()
    assert options[-2:] == ["--permission-mode=acceptEdits", "--model=opus"]
    assert given == key
    assert result["runId"] in settings


@pytest.mark.parametrize(
    ("kind", "name"), [("claude-code", "claude_stream_explore_count_files"), ("codex", "codex_exec_multi_command")]
)
def test_a_captured_stream_is_read_as_an_ingest_reads_it(api, real_data, kind, name):
    from ingest.files import read_trace

    stream = (real_data / "transcripts" / f"{name}.jsonl").read_text()
    [result] = replay(api, kind, {"task": stream}, graders=[{"id": "steps"}])
    ingested = read_trace(stream.encode(), name)
    assert result["scores"][0]["value"] == sum(event.kind == "tool_call" for event in ingested.events) > 0
    assert api.get(f"/runs/{result['runId']}")["usage"]["totalTokens"] == ingested.usage.total_tokens > 0


def test_it_can_be_a_judge(api):
    verdict = json.dumps({"reason": "Wrong.", "score": 0, "pass": False})
    program = api.upload("program", f"cat <<'END'\n{lines(INIT, RESULT | {'result': verdict})}END".encode())
    api.put("/secrets/ANTHROPIC_API_KEY", {"value": "made-up-key"})
    critic = {"id": "critic", "version": "1", "kind": "claude-code", "command": "sh program", "files": [program]}
    api.post("/harnesses", critic)
    judge = {"id": "right", "kind": "harness", "harness": {"id": "critic"}, "rubric": "Is it right?"}
    assert api.only_result(an_eval(rows=1, graders=[], judges=[judge]))["verdict"] is False


def test_what_cannot_work_is_refused_at_submit(idle_api):
    idle_api.post("/models", {"id": "ours", "version": "1", "model": "m"})
    table = {
        "ANTHROPIC_API_KEY is not set": {"id": "claude-code"},
        "needs a model with provider: openai": {"kind": "codex", "model": "ours"},
        "only the program": {"kind": "codex", "command": "codex exec {{task}}"},
    }
    for message, harness in table.items():
        with pytest.raises(BadRequest, match=message):
            idle_api.post("/scorecards", an_eval() | {"harness": harness})
