"""The logs that coding agents keep of their own sessions."""

import pytest

from tests.ingest import kit, samples

TASK = "Capital of France?"


def claude(second, role, content, *, stop=None, **more):
    message = {"role": role, "content": content}
    if role == "assistant":
        usage = {"input_tokens": 5, "cache_read_input_tokens": 10, "output_tokens": 2}
        message |= {"id": f"m{second}", "model": "big", "stop_reason": stop, "usage": usage}
    line = {"parentUuid": f"u{second - 1}" if second else None, "sessionId": "s", "type": role, "message": message}
    return line | {"timestamp": f"2026-01-01T00:00:0{second}Z"} | more


def uses(name):
    return [{"type": "tool_use", "id": "c1", "name": name, "input": {}}]


RESULT = [{"type": "tool_result", "tool_use_id": "c1", "content": "Paris is."}]
SESSION = [
    claude(0, "user", TASK),
    claude(1, "assistant", uses("search")),
    claude(2, "user", RESULT),
    claude(5, "assistant", [{"type": "thinking", "thinking": "Rome?"}]),
    claude(5, "assistant", [{"type": "text", "text": "Paris"}]),
]
DELEGATING = [
    SESSION[0],
    claude(1, "assistant", uses("Agent")),
    claude(4, "user", RESULT, toolUseResult={"agentId": "a1"}),
    SESSION[-1],
]
SUBAGENT = [
    claude(2, "user", "Look it up.", isSidechain=True, agentId="a1", parentUuid=None),
    claude(3, "assistant", [*uses("Bash"), {"type": "text", "text": "Rome"}], isSidechain=True, agentId="a1"),
]


@pytest.mark.parametrize(
    "opening",
    [
        {"type": "summary", "summary": "Capitals", "leafUuid": "u5"},
        {"type": "file-history-snapshot", "messageId": "u0", "snapshot": {}},
        {"type": "queue-operation", "operation": "enqueue", "sessionId": "s"},
        claude(0, "user", "Caveat: local commands follow.", isMeta=True),
    ],
)
def test_a_claude_code_session_among_its_bookkeeping(opening):
    leaving = claude(6, "user", "<command-name>/exit</command-name>")
    trace = kit.one(kit.lines(opening, *SESSION, {"type": "system", "subtype": "turn_duration"}, leaving))
    assert kit.gist(trace) == ("Paris", ["search"], 30, 4)
    facts = {"task": trace.task, "ms": trace.duration_ms, "failure": trace.failure, "unread": trace.unread}
    assert facts == {"task": TASK, "ms": 5000, "failure": None, "unread": None}


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        (SESSION[:2], "TRACE_COLLECT_FAILED"),
        (SESSION[:4], "TRACE_COLLECT_FAILED"),
        ([*SESSION, claude(6, "user", "[Request interrupted by user]")], "TRACE_COLLECT_FAILED"),
        ([SESSION[0], claude(1, "assistant", "Par", stop="max_tokens")], "AGENT_EXITED"),
        ([SESSION[0], claude(1, "assistant", "API Error: 429", isApiErrorMessage=True)], "RATE_LIMITED"),
    ],
)
def test_a_claude_code_session_that_ends_badly(lines, code):
    assert kit.one(kit.lines(*lines)).failure.code == code


def test_a_subagents_log_joins_its_session():
    trace = kit.one(kit.lines(*SUBAGENT), kit.lines(*DELEGATING))
    assert kit.gist(trace)[:2] == ("Paris", ["Agent", "Bash"])
    assert trace.unread is None


def test_a_session_without_its_subagents_log_says_so():
    assert "subagents" in kit.one(kit.lines(*DELEGATING)).unread[0]


def test_sessions_in_one_file_stay_apart():
    other = [line | {"sessionId": "t"} for line in SESSION]
    assert [trace.trace_id for trace in kit.read(kit.lines(*SESSION, *other))] == ["s", "t"]


def codex(kind, **payload):
    return {"timestamp": "2026-01-01T00:00:00.000Z", "type": kind, "payload": payload}


def says(role, text, **more):
    return codex("response_item", type="message", role=role, content=[{"type": "input_text", "text": text}], **more)


def used(total, last):
    info = {"total_token_usage": {"input_tokens": total}, "last_token_usage": last}
    return codex("event_msg", type="token_count", info=info)


ROLLOUT = [
    codex("session_meta", id="s"),
    says("developer", "Be careful."),
    says("user", "# AGENTS.md instructions for /w"),
    says("user", "<environment_context></environment_context>"),
    says("user", TASK),
    codex("turn_context", model="big"),
    codex("event_msg", type="token_count", info=None),
    codex("response_item", type="reasoning", summary=[{"type": "summary_text", "text": "Rome?"}]),
    codex("response_item", type="custom_tool_call", call_id="c1", name="search", input="capital"),
    *[used(10, {"input_tokens": 10, "output_tokens": 2})] * 2,
    codex("response_item", type="custom_tool_call_output", call_id="c1", output="Paris is."),
    says("assistant", "Paris"),
    used(30, {"input_tokens": 20, "output_tokens": 3}),
]
STARTED = codex("event_msg", type="task_started")


@pytest.mark.parametrize(
    "lines",
    [
        ROLLOUT,
        [ROLLOUT[0], STARTED, *ROLLOUT[1:], codex("event_msg", type="task_complete", last_agent_message="Paris")],
    ],
    ids=["old", "new"],
)
def test_a_codex_session(lines):
    trace = kit.one(kit.lines(*lines))
    assert kit.gist(trace) == kit.GIST
    facts = {"task": trace.task, "model": trace.model, "failure": trace.failure, "unread": trace.unread}
    assert facts == {"task": TASK, "model": "big", "failure": None, "unread": None}


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        (ROLLOUT[:-2], "TRACE_COLLECT_FAILED"),
        ([STARTED, *ROLLOUT], "TRACE_COLLECT_FAILED"),
        ([*ROLLOUT, codex("event_msg", type="turn_aborted")], "TRACE_COLLECT_FAILED"),
        ([*ROLLOUT[:5], says("assistant", "Paris?", phase="commentary")], "TRACE_COLLECT_FAILED"),
        ([*ROLLOUT, codex("event_msg", type="error", message="You've hit your usage limit.")], "HARNESS_RUN_FAILED"),
    ],
)
def test_a_codex_session_that_ends_badly(lines, code):
    assert kit.one(kit.lines(*lines)).failure.code == code


@pytest.mark.parametrize("item", [{"type": "teleport"}, {"type": "function_call", "name": "spawn_agent"}])
def test_a_codex_session_with_work_that_it_does_not_show(item):
    assert kit.one(kit.lines(ROLLOUT[0], codex("response_item", **item), *ROLLOUT[1:])).unread


def test_a_line_of_an_unknown_type_is_reported_if_it_holds_a_message():
    assert kit.one(kit.lines(SESSION[0], SESSION[1] | {"type": "draft"}, *SESSION[2:])).unread
    assert kit.one(kit.lines(*ROLLOUT, codex("draft", type="function_call", name="delete"))).unread
    assert kit.one(kit.lines(*ROLLOUT, codex("settings", theme="dark"))).unread is None


STATS = {"tokens_sent": 30, "tokens_received": 5, "instance_cost": 0.5}
INFO = {"exit_status": "submitted", "submission": "Paris", "model_stats": STATS}
STEP = {"action": "search capital\n", "observation": "Paris is.", "thought": "Let me look."}
IN_TEXT = [
    {"role": "user", "content": "An example.", "is_demo": True},
    {"role": "assistant", "content": "Like so.", "action": "delete all", "is_demo": True},
    {"role": "user", "content": TASK},
    {"role": "assistant", "content": "Let me look.", "action": STEP["action"]},
    {"role": "user", "content": "Paris is."},
]


@pytest.mark.parametrize("history", [IN_TEXT, samples.MESSAGES[:3], []], ids=["text", "functions", "no history"])
def test_a_swe_agent_trajectory(history):
    trace = kit.one({"trajectory": [STEP], "history": history, "info": INFO})
    assert kit.gist(trace) == kit.GIST
    assert [result.output for result in kit.of_kind(trace, "tool_result")] == ["Paris is."]


@pytest.mark.parametrize(
    ("status", "code"),
    [("submitted (exit_cost)", "AGENT_EXITED"), ("exit_api", "UPSTREAM_ERROR"), (None, "TRACE_COLLECT_FAILED")],
)
def test_a_swe_agent_run_that_ends_badly(status, code):
    assert kit.one({"trajectory": [STEP], "info": INFO | {"exit_status": status}}).failure.code == code


def test_the_commands_of_mini_swe_agent_are_calls_of_bash():
    messages = [{"role": "user", "content": TASK}, {"role": "assistant", "content": "Hm.\n```bash\nrm -r x\n```"}]
    record = {"info": {"exit_status": "Submitted"}, "messages": messages, "trajectory_format": "mini-swe-agent-1"}
    [call] = kit.of_kind(kit.one(record), "tool_call")
    assert {call.name: call.args} == {"bash": {"command": "rm -r x"}}


@pytest.mark.parametrize("output", ["Paris", '"Paris"', {"answer": "Paris"}])
def test_langfuses_download_has_the_trace_beside_its_observations(output):
    times = {"startTime": "2026-01-01T00:00:01Z", "endTime": "2026-01-01T00:00:02Z"}
    own = {"id": "t", "timestamp": times["startTime"], "input": TASK, "output": output}
    trace = kit.one({"trace": own, "observations": [{"id": "o", "type": "TOOL", "name": "search", **times}]})
    assert kit.gist(trace)[:2] == ("Paris", ["search"])
    assert trace.task == TASK
