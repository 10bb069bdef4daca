"""Conversations whose user is a script."""

import json

import pytest

from everdict.client import load_eval
from everdict.errors import BadRequest
from everdict.schemas.cases import EvalCase
from everdict.schemas.harnesses import HarnessSpec
from everdict.schemas.scorecards import Tracing
from everdict.schemas.trace import ToolCall
from runners.conversation import converse
from runners.job import AgentRun, Job
from tests.conversations.kit import COUNTING, conversation, dialogue, replies
from tests.docs.kit import ROOT
from tests.gating.test_regrading import changes, gated, promoted
from tests.support.mock_model import MockModel, Raw, a_judge

MATCH = {"id": "answer-match", "config": {"mode": "contains"}}
TURNS = ["two", "three"]


def test_a_command_runs_once_a_turn_in_one_folder(api):
    result = api.only_result(conversation(turns=TURNS))
    assert replies(result) == ["1 one", "2 two", "3 three"]
    assert result["conversation"] == {"turns": 3, "endedBy": "script"}
    times = [event["t"] for event in result["trace"]]
    assert times == sorted(times)


def test_a_chat_endpoint_gets_the_messages_so_far_and_every_call_is_counted(api):
    with MockModel("Pick one.", "B") as model:
        harness = {"kind": "service", "url": model.origin, "model": "m"}
        body = conversation(graders=[{"id": "answer-match"}], turns=["Sure?"], choices=["No", "Yes"], expected="Yes")
        result = api.only_result(body | {"harness": harness})
    assert model.requests[-1].body["messages"] == [
        {"role": "user", "content": "one\n\nA. No\nB. Yes"},
        {"role": "assistant", "content": "Pick one."},
        {"role": "user", "content": "Sure?"},
    ]
    assert result["outcome"] == "passed"
    assert api.get(f"/runs/{result['runId']}")["usage"]["calls"] == 2


def test_a_service_that_keeps_the_conversation_gets_one_thread_for_each_trial(api):
    def service(template):
        harness = {"kind": "service", "url": agent.origin, "frontDoor": {"request": {"bodyTemplate": template}}}
        return conversation(turns=TURNS) | {"harness": harness, "trials": 2}

    with MockModel(Raw(200, {"answer": "ok"})) as agent:
        with pytest.raises(BadRequest, match="could not tell that they belong together"):
            api.post("/scorecards", service({"q": "{{task}}"}))
        api.run(service({"q": "{{task}}", "session": "{{thread_id}}"}))
    threads = {}
    for request in agent.requests:
        threads.setdefault(request.body["session"], []).append(request.body["q"])
    assert list(threads.values()) == [["one", "two", "three"]] * 2


def test_every_turn_must_give_its_own_expected_answer(api):
    rows = {
        "right": {"firstExpected": "1", "turns": [{"content": "two", "expected": "2"}, "three"], "expected": "3"},
        "first": {"firstExpected": "9", "turns": TURNS, "expected": "3"},
        "middle": {"turns": [{"content": "two", "expected": "3"}, "three"], "expected": "3"},
        "last": {"turns": [{"content": "two", "expected": "2"}, "three"], "expected": "2"},
        "only turns": {"turns": [{"content": "two", "expected": "2"}, "three"]},
    }
    body = conversation(graders=[MATCH])
    body["dataset"]["cases"] = [{"id": name, "task": "one"} | case for name, case in rows.items()]
    results = api.run(body)["scorecard"]["results"]
    failed = {one["caseId"]: one["scores"][0]["detail"].get("turn") for one in results if one["outcome"] != "passed"}
    assert failed == {"first": 1, "middle": 2, "last": None}
    assert api.run(body | {"harness": {"id": "oracle"}})["outcomes"]["passed"] == len(rows)


def test_an_expected_answer_that_nothing_would_check_is_refused(idle_api):
    body = conversation(graders=[{"id": "latency"}], turns=[{"content": "two", "expected": "2"}])
    with pytest.raises(BadRequest, match="nothing here would check"):
        idle_api.post("/scorecards", body)


def test_graders_and_judges_see_every_turn(api):
    check = """[ $(wc -l < runs) = 3 ]; grep -q '1 one.*two.*3 three' {{messages_file}}"""
    graders = [
        {"id": "command", "config": {"cmd": check}},
        {"id": "text-check", "config": {"type": "contains", "value": "2 two", "not": True}},
    ]
    with MockModel() as model:
        templated = a_judge(model, "templated") | {"promptTemplate": "{final_answer}\n{verdict_instruction}"}
        body = conversation(graders=graders, turns=[{"content": "two", "expected": "the key"}, "three"])
        result = api.only_result(body | {"judges": [a_judge(model), templated]})
    assert {score["metric"]: score["pass"] for score in result["scores"][:2]} == {"command": True, "text_check": False}
    assert result["scores"][1]["detail"]["turn"] == 2
    line = json.dumps({"role": "assistant", "content": "2 two\n", "expected": "the key"})
    assert [line in request.prompt for request in model.requests] == [True, True]


@pytest.mark.parametrize(
    ("in_second_turn", "outcome", "code"),
    [("exit 1", "failed", "AGENT_EXITED"), ("exit 75", "error", "UPSTREAM_ERROR"), ("sleep 9", "failed", "TIMEOUT")],
)
def test_a_turn_that_goes_wrong_ends_the_conversation(api, in_second_turn, outcome, code):
    command = f"if [ {{{{task}}}} = two ]; then {in_second_turn}; fi; echo {{{{task}}}}"
    result = api.only_result(conversation(command, [MATCH], turns=TURNS, expected="one", timeoutSec=1))
    assert result["outcome"] == outcome
    assert result["failure"]["code"] == code
    assert "turn 2" in result["failure"]["message"]
    assert result["conversation"] == {"turns": 2, "endedBy": "failure"}


def test_the_time_limit_is_for_all_turns_together(api):
    result = api.only_result(conversation("sleep 0.3; echo {{task}}", turns=["again"] * 5, timeoutSec=1))
    assert result["failure"]["code"] == "TIMEOUT"


def test_the_trace_of_an_earlier_turn_never_stands_in_for_a_missing_one(api):
    trace = json.dumps([{"kind": "message", "role": "assistant", "text": "right"}])
    command = f"if [ {{{{task}}}} = one ]; then echo '{trace}' > everdict-trace.json; fi"
    body = conversation(command, [MATCH], turns=TURNS, expected="right")
    body["harness"]["trace"] = {"kind": "file"}
    assert api.only_result(body)["outcome"] == "error"


def test_the_same_step_in_each_turn_counts_each_time(api):
    step = json.dumps({"kind": "tool_call", "name": "search"})
    body = conversation(f"echo '{step}' >> steps.jsonl; {COUNTING}", [{"id": "steps"}], turns=TURNS)
    body["harness"]["trace"] = {"kind": "file", "path": "steps.jsonl"}
    assert api.only_result(body)["scores"][0]["value"] == 3


def test_a_gate_grades_an_edited_answer_again_and_sets_a_reworded_turn_aside(api):
    def rows(said="two", expected="two"):
        turn = {"content": said, "expected": expected}
        same = [{"id": f"c{n}", "task": "one", "turns": [{"content": "two", "expected": "two"}]} for n in range(5)]
        return [{"id": "a", "task": "first", "turns": [turn]}, *same]

    promoted(api, rows=rows(), trials=1)
    edited = gated(api, rows=rows(expected="other"))
    assert changes(edited) == {"edited": 1}
    assert edited["outcome"]["result"] == "pass"
    assert changes(gated(api, rows=rows(said="two!"))) == {"reworded": 1}


def test_the_support_agent_example_passes(api):
    card = api.settled(api.client.submit(load_eval(ROOT / "examples/support-agent/eval.yaml")).id)
    assert card["casePass"] == {"pass": 4, "total": 4}
    assert len(dialogue(card["scorecard"]["results"][0])) == 6


@pytest.mark.parametrize(("arrived", "calls", "ending"), [([1, 2], 2, "script"), ([1, 1], 1, "failure")])
def test_spans_that_a_platform_returns_again_count_once_and_are_no_new_answer(arrived, calls, ending):
    def run_turn(job):
        spans = [ToolCall(kind="tool_call", name="search", span_id=str(n)) for n in range(arrived[job.turn - 1])]
        return AgentRun(spans, "An answer")

    case = EvalCase(id="a", task="one", turns=[{"content": "two"}])
    tracing = Tracing(pulled=True, source={"kind": "otel", "endpoint": "http://127.0.0.1:9"})
    run = converse(Job("", 0, case, HarnessSpec(command="true"), None, 9, None, {}, tracing=tracing), run_turn, None)
    assert sum(event.kind == "tool_call" for event in run.trace) == calls
    assert run.conversation.ended_by == ending
