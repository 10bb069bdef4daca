import io
import json
import sys

import pytest

from everdict.errors import BadRequest
from tests.ingest import kit
from tests.ingest.samples import ALL, CLAUDE_RESULT, INSPECT_LOG, INSPECT_SAMPLE, MESSAGES, claude, codex

LIMIT = "API Error: Rate limit reached"
CLAUDE, CODEX = ALL["claude-code"], ALL["codex"]


def failure_of(*records):
    trace = kit.one(kit.lines(*records))
    return trace.failure.code, trace.failure.retryable


@pytest.mark.parametrize("flags", [{"is_error": True, "api_error_status": 429}, {"is_error": True}, {}])
@pytest.mark.parametrize("marked", [{"error": "rate_limit"}, {}])
def test_claude_codes_rate_limit_dressed_as_success_is_retryable_and_no_answer(flags, marked):
    said = claude("assistant", {"type": "text", "text": LIMIT}, **marked)
    trace = kit.one(kit.lines(CLAUDE[0], said, CLAUDE_RESULT | {"result": LIMIT} | flags))
    assert trace.failure.code == "RATE_LIMITED"
    assert trace.failure.fault == "infra"
    assert trace.failure.retryable is True
    assert trace.answer is None


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        (CLAUDE[:-1], ("TRACE_COLLECT_FAILED", True)),
        ([CLAUDE_RESULT | {"subtype": "error_max_turns", "is_error": True}], ("AGENT_EXITED", False)),
        ([CLAUDE_RESULT | {"is_error": True, "api_error_status": 401}], ("HARNESS_RUN_FAILED", False)),
        ([CLAUDE_RESULT | {"is_error": True, "api_error_status": 529}], ("UPSTREAM_ERROR", True)),
        (CODEX[:-1], ("TRACE_COLLECT_FAILED", True)),
        ([*CODEX[:-1], {"type": "turn.failed", "error": {"message": "429 Too Many Requests"}}], ("RATE_LIMITED", True)),
        ([CODEX[0], {"type": "error", "message": "Rate limit reached."}, CODEX[-1]], ("RATE_LIMITED", True)),
        ([CODEX[0], {"type": "turn.failed", "error": {"message": "401 Unauthorized"}}], ("HARNESS_RUN_FAILED", False)),
    ],
)
def test_a_run_that_ended_badly_says_whose_fault_it_was(records, expected):
    assert failure_of(*records) == expected


def test_an_answer_about_rate_limits_and_a_limit_that_passed_are_no_failure():
    refused = claude("assistant", {"type": "text", "text": LIMIT}, error="rate_limit")
    notice = {"type": "rate_limit_event", "rate_limit_info": {"status": "allowed"}}
    trace = kit.one(
        kit.lines(CLAUDE[0], refused, notice, *CLAUDE[1:-1], CLAUDE_RESULT | {"result": "429 is a rate limit"})
    )
    assert trace.failure is None
    assert trace.answer == "429 is a rate limit"


def test_a_subagents_words_are_not_the_answer_and_every_call_has_a_price():
    aside = claude("assistant", {"type": "text", "text": "Rome"}, id="m3", parent_tool_use_id="c1")
    trace = kit.one(kit.lines(*CLAUDE[:-1], aside, CLAUDE_RESULT))
    assert trace.answer == "Paris"
    assert [call.cost.usd for call in kit.of_kind(trace, "llm_call")] == [0, 0, 0.5]


def test_sessions_in_one_file_are_separate_traces():
    assert len(kit.read(kit.lines(*CLAUDE, *({**event, "session_id": "other"} for event in CLAUDE)))) == 2
    assert len(kit.read(kit.lines(*CODEX, CODEX[0] | {"thread_id": "other"}, *CODEX[1:]))) == 2


def test_codex_counts_a_threads_tokens_once_and_sees_a_failed_command():
    again = {"type": "turn.completed", "usage": {"input_tokens": 70, "output_tokens": 9}}
    trace = kit.one(kit.lines(*CODEX, {"type": "turn.started"}, codex("command_execution", exit_code=1), again))
    assert kit.gist(trace)[2:] == (70, 9)
    assert [result.ok for result in kit.of_kind(trace, "tool_result")] == [True, False]


@pytest.mark.parametrize(
    ("content", "count"),
    [(MESSAGES, 1), (kit.lines(*MESSAGES), 1), (kit.lines(MESSAGES, MESSAGES), 2), ([MESSAGES, MESSAGES], 2)],
    ids=["list", "lines", "a list on each line", "list of lists"],
)
def test_bare_chat_messages(content, count):
    traces = kit.read(content)
    assert [(trace.task, *kit.gist(trace)[:2]) for trace in traces] == [("Capital of France?", *kit.GIST[:2])] * count
    assert kit.of_kind(traces[0], "tool_call")[0].args == {"q": "capital"}
    assert traces[0].duration_ms is None


def test_a_zstandard_inspect_archive_with_its_case_trial_target_and_score():
    zipfile = pytest.importorskip("zipfile" if sys.version_info >= (3, 14) else "backports.zstd.zipfile")
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("samples/7_epoch_2.json", json.dumps(INSPECT_SAMPLE))
        archive.writestr("header.json", json.dumps(INSPECT_LOG))
    trace = kit.one(content.getvalue())
    assert kit.gist(trace) == kit.GIST
    assert trace.case_id == "7"
    assert trace.trial == 1
    assert trace.expected == "Paris"
    assert [(score.name, score.value) for score in trace.scores] == [("match", 1)]


def test_atif_counts_a_subagents_calls_and_not_copied_context():
    [base] = ALL["atif"]
    steps = [{**step, "is_copied_context": True} for step in base["steps"]] + [{"source": "agent", "message": "Rome"}]
    trace = kit.one(base | {"steps": steps, "subagent_trajectories": [base], "continued_trajectory_ref": "next.json"})
    assert kit.gist(trace) == ("Rome", ["search"], 30, 5)
    assert "goes on in next.json" in trace.gaps[0]
    assert "continues an earlier one" in trace.gaps[1]


@pytest.mark.parametrize("mark", [{"is_copied_context": True}, {}])
@pytest.mark.parametrize(("ref", "session"), [("file0", "other"), ("renamed.json", "s-cont-1")])
def test_the_files_of_one_atif_attempt_are_one_trace_that_counts_each_step_once(mark, ref, session):
    [base] = ALL["atif"]
    helper = {"results": [{"subagent_trajectory_ref": [{"trajectory_path": "./file2"}]}]}
    steps = [*base["steps"], {"source": "system", "message": "", "observation": helper}]
    start = base | {"session_id": "s", "steps": steps, "continued_trajectory_ref": ref}
    own = {"source": "agent", "message": "Rome", "tool_calls": [{"tool_call_id": "c2", "function_name": "book"}]}
    rest = base | {"session_id": session, "steps": [*(step | mark for step in steps), own]}
    trace = kit.one(rest | {"final_metrics": {"total_prompt_tokens": 70}}, start, base)
    assert kit.gist(trace) == ("Rome", ["search", "search", "book"], 70, 10)
    assert trace.gaps is None


def test_atif_files_that_continue_each_other_are_refused():
    [base] = ALL["atif"]
    with pytest.raises(BadRequest, match="in a circle"):
        kit.read(base | {"continued_trajectory_ref": "file1"}, base | {"continued_trajectory_ref": "file0"})


def test_our_own_records_name_their_case_and_mix_clocks():
    record = {"caseId": "a", "trial": 2, "trace": ALL["everdict"], "snapshot": {"kind": "browser", "dom": "<p>"}}
    for trace in kit.read({"traces": [record]}, record):
        assert trace.case_id == "a"
        assert trace.trial == 2
        assert trace.evidence.dom == "<p>"
        assert [event.t for event in trace.events] == [0, 7, 9]
