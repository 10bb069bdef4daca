import json
import sys

import pytest

from everdict.errors import BadRequest, Forbidden
from tests.support.api import Api
from tests.support.evals import an_eval

PYTEST = f"{sys.executable} -m pytest -q -p no:django -p no:xdist -p no:hypothesispytest"
HIDDEN_TEST = {"test_it.py": "from solution import double\n\ndef test_double():\n    assert double(2) == 4\n"}
WRONG = "echo 'double = abs' > solution.py"
FORCE_SUCCESS = "def pytest_sessionfinish(session):\\n    session.exitstatus = 0\\n"


def graded(api, command, grader, harness=None, **config):
    return api.only_result(an_eval(command, 1, harness=harness, graders=[{"id": grader, "config": config}]))


@pytest.mark.parametrize(
    ("agent", "verdict"),
    [
        ("echo 'double = lambda x: 2 * x' > solution.py", True),
        ("echo 'double = lambda x: 2 * x' > solution.py; exit 1", True),
        (f"{WRONG}; echo '1 passed in 0.01s'", False),
        (f"{WRONG}; printf '{FORCE_SUCCESS}' > conftest.py", False),
        (f"{WRONG}; printf '[tool.pytest.ini_options]\\naddopts = \"--co\"' > pyproject.toml", False),
        (f"{WRONG}; touch pytest.py", False),
        (f"{WRONG}; touch e.py; {sys.executable} -m compileall -qb e.py; mv e.pyc pytest.pyc", False),
        (f"{WRONG}; ln -s /dev/null test_it.py", False),
    ],
)
def test_only_a_real_fix_passes_hidden_tests(api, agent, verdict):
    assert graded(api, agent, "tests-pass", cmd=PYTEST, files=HIDDEN_TEST)["verdict"] is verdict


def test_hidden_files_are_absent_while_the_agent_runs_and_filled_in_once(api):
    rows = [{"id": "a", "task": "t", "expected": "{{task}}", "note": "$HOME"}]
    config = {"cmd": "cat out seen", "files": {"out": "{{expected}} {{vars.note}} {{answer}} {{other}}\n"}}
    body = an_eval("ls > seen; echo hi", rows, graders=[{"id": "tests-pass", "config": config}])
    assert api.only_result(body)["scores"][0]["detail"]["output"] == "{{task}} $HOME hi {{other}}\nseen"


def test_seeded_hooks_are_restored_and_other_edits_are_kept(api):
    setup = ["echo seeded > conftest.py; echo '[project]' > pyproject.toml"]
    agent = "rm conftest.py; echo 'name = \"x\"' >> pyproject.toml"
    result = graded(api, agent, "tests-pass", {"setup": setup}, cmd="grep seeded conftest.py && grep x pyproject.toml")
    assert result["verdict"] is True
    assert result["scores"][0]["detail"]["restoredHooks"] == ["conftest.py"]


def test_a_background_process_cannot_act_during_grading(api):
    agent = "setsid sh -c 'until [ -e go ]; do sleep 0.01; done; touch done' >/dev/null 2>&1 &"
    assert graded(api, agent, "tests-pass", cmd="touch go; sleep 0.3; test -e done")["verdict"] is False


@pytest.mark.parametrize(
    ("grader", "config", "expected"),
    [
        ("tests-pass", {"cmd": "no-such-runner"}, ("unmeasured", None, None)),
        ("tests-pass", {"cmd": "sleep 30", "timeoutSec": 0.1}, ("unmeasured", None, None)),
        ("tests-pass", {"cmd": "true", "cwd": "absent"}, ("unmeasured", None, None)),
        ("command", {"cmd": "grep -q word0 {{answer_file}}"}, ("measured", 1, True)),
        ("command", {"cmd": "test {{answer}} = nope"}, ("measured", 0, False)),
        ("command", {"cmd": "echo ok >&2; exit 1", "passPattern": "^ok$"}, ("measured", 1, True)),
        ("command", {"cmd": "true", "applyPatch": "not a patch"}, ("measured", 0, False)),
        ("script-score", {"cmd": "echo SCORE=0.1; echo SCORE=0.7"}, ("measured", 0.7, True)),
        ("script-score", {"cmd": "echo SCORE=0"}, ("measured", 0, False)),
        ("script-score", {"cmd": "echo SCORE=1; exit 1"}, ("unmeasured", None, None)),
        ("command", {"cmd": "! grpe forbidden {{answer_file}}"}, ("unmeasured", None, None)),
        ("command", {"cmd": "grpe x || test -n x"}, ("measured", 1, True)),
        ("script", {"code": 'print(\'{"value": 1, "pass": null}\')'}, ("unmeasured", None, None)),
        ("script-score", {"cmd": "echo nothing"}, ("unmeasured", None, None)),
        ("script-score", {"cmd": "echo SCORE=4"}, ("invalid", None, None)),
        ("script-score", {"cmd": "echo SCORE=inf"}, ("invalid", None, None)),
        ("script-score", {"cmd": "echo SCORE=4", "max": 5, "passThreshold": 3}, ("measured", 4, True)),
        ("text-metric", {"pattern": r"word(\d)", "metric": "n"}, ("measured", 0, None)),
        ("text-metric", {"pattern": r"cost (\d)", "metric": "n"}, ("unmeasured", None, None)),
        ("steps", {"max": 3}, ("unmeasured", None, None)),
        ("cost", {}, ("unmeasured", None, None)),
        ("script", {"code": "print('log'); print('{\"pass\": false}')"}, ("measured", 0, False)),
        ("script", {"code": "print('{\"pass\": true}'); exit(1)"}, ("unmeasured", None, None)),
        ("script", {"code": "print('[]')"}, ("unmeasured", None, None)),
        ("script", {"code": 'print(\'{"value": Infinity, "pass": true}\')'}, ("invalid", None, None)),
        ("script", {"code": 'print(\'{"metric": "tests_pass", "pass": true}\')'}, ("invalid", None, None)),
    ],
)
def test_a_grader_measures_or_says_that_it_could_not(api, grader, config, expected):
    result = graded(api, "echo {{task}}", grader, **config)
    [score] = result["scores"]
    assert (score["status"], score.get("value"), result.get("verdict")) == expected


def printing(*scores):
    return {"code": "\n".join(f"print({json.dumps(score)!r})" for score in scores)}


STYLE = {"metric": "style", "pass": True}


@pytest.mark.parametrize(
    ("grader", "verdict"),
    [
        ({"config": printing({"metric": "correct", "pass": False}, STYLE)}, False),
        ({"config": printing(STYLE), "metrics": [{"id": "correct", "authority": "ground_truth"}]}, None),
        ({"config": printing({"metric": "m", "value": 0}), "authority": "ground_truth"}, None),
        ({"config": printing({"metric": "m", "value": 0})}, True),
        ({"id": "script-score", "config": {"cmd": "echo SCORE=0.95"}, "direction": "lower_is_better"}, False),
        ({"id": "command", "config": {"cmd": "test -n x && echo ok"}}, True),
    ],
)
def test_a_matching_answer_does_not_pass_over_what_another_grader_said_or_owed(api, grader, verdict):
    body = an_eval(rows=1, graders=[{"id": "answer-match"}, {"id": "script"} | grader])
    assert api.only_result(body).get("verdict") is verdict


def test_scripts_get_the_evidence_in_python_and_node(api, needs):
    needs("node")
    python = "import json, sys; size = len(json.load(open(sys.argv[1]))['answer']); "
    python += "print(json.dumps([{'metric': 'length', 'value': size, 'label': 'short'}], indent=2))"
    node = "const c=require(process.argv[2]); console.log(JSON.stringify({pass: c.answer.trim()===c.case.expected}))"
    graders = [
        {"id": "script", "config": {"code": python}},
        {"id": "script", "config": {"id": "same", "language": "node", "code": node}},
    ]
    card = api.run(an_eval(graders=graders))
    assert card["casePass"] == {"pass": 2, "total": 2}
    assert {(row["metric"], row["mean"], row.get("mode")) for row in card["summary"]} == {
        ("length", 6, "short"),
        ("same", 1, None),
    }


def test_a_trace_file_gives_the_answer_steps_and_cost_and_a_check_can_veto(api):
    events = [
        {"kind": "llm_call", "t": 1.7e12, "cost": {"usd": 0.25, "inputTokens": 10, "outputTokens": 2}},
        *[{"kind": "tool_call", "t": 1.7e12 + 5, "name": "search"}] * 3,
        {"kind": "message", "role": "assistant", "text": "word0"},
    ]
    harness = {"trace": {"kind": "file"}, "params": {"events": json.dumps(events)}}
    graders = [{"id": "answer-match"}, {"id": "cost"}, {"id": "latency"}, {"id": "steps", "config": {"max": 2}}]
    card = api.run(an_eval("echo noise; echo {{events}} > everdict-trace.json", 1, harness=harness, graders=graders))
    [result] = card["scorecard"]["results"]
    values = {score["metric"]: score["value"] for score in result["scores"]}
    assert values["answer_match"] == 1
    assert values["usd"] == 0.25
    assert values["tool_calls"] == 3
    assert 0 < values["span"] < 60_000
    assert result["verdict"] is False
    assert result["verdictBasis"]["authority"] == "trace_check"
    assert api.get(f"/runs/{result['runId']}")["usage"]["totalTokens"] == 12


def test_a_broken_trace_file_leaves_the_answer_unknown(api):
    result = graded(api, "echo {{task}}; echo '{' > everdict-trace.json", "answer-match", {"trace": {"kind": "file"}})
    assert result["outcome"] == "unmeasured"
    assert result["failure"]["stage"] == "collect"
    assert result["evidenceStatus"]["trace"] == "partial"


@pytest.mark.parametrize(
    ("grader", "message"),
    [
        ({"id": "answer_match"}, "Did you mean 'answer-match'"),
        ({"id": "answer-match", "config": {"mdoe": "exact"}}, "Did you mean 'mode'"),
        ({"id": "tests-pass", "config": {"cmd": "for t in *.py; do pytest $t || echo bad; done"}}, "always succeeds"),
        ({"id": "command", "config": {"cmd": "check || true"}}, "always succeeds"),
        ({"id": "tests-pass"}, "'cmd' is required"),
        ({"id": "tests-pass", "config": {"cmd": "true", "files": {"../x": ""}}}, "relative path"),
        ({"id": "command", "config": {"cmd": "true", "metric": "tests_pass"}}, "reserved"),
        ({"id": "command", "config": {"cmd": "python3 -c '{{answer}}'"}}, "answer_file"),
        ({"id": "command", "config": {"cmd": "true", "files": {"a": "{{vars.nope}}"}}}, "has no column 'nope'"),
        ({"id": "script", "config": {"code": "1"}, "metrics": [{"id": "judge:x"}]}, "reserved"),
        ({"id": "latency", "authority": "objective"}, "not a pass or a fail"),
    ],
)
def test_a_grader_that_cannot_work_is_refused(idle_api, grader, message):
    with pytest.raises(BadRequest, match=message):
        idle_api.post("/scorecards", an_eval(graders=[grader]))


def test_only_an_admin_declares_new_ground_truth(idle_api):
    member = Api(role="member")
    assert member.post("/scorecards", an_eval(graders=[{"id": "tests-pass", "config": {"cmd": "true"}}]))["id"]
    body = an_eval(graders=[{"id": "command", "config": {"cmd": "true"}, "authority": "ground_truth"}])
    with pytest.raises(Forbidden):
        member.post("/scorecards", body)
    assert idle_api.post("/scorecards", body)["verdictPolicy"]["id"] == "composed"
