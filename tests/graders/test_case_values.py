"""A case's columns in graders' configs, and its own graders beside the eval's."""

import json

import pytest

from everdict.errors import BadRequest
from everdict.schemas.cases import EvalCase
from everdict.schemas.scores import GraderSpec
from judges.graders.columns import filled_for
from tests.support.evals import an_eval

CALLS_DELETE = json.dumps(
    [
        {"kind": "tool_call", "id": "1", "name": "delete", "args": {}},
        {"kind": "message", "role": "assistant", "text": "a"},
    ]
)
TRACED = {"trace": {"kind": "file"}, "env": {"TRACE": CALLS_DELETE}}
WRITES_TRACE = 'echo "$TRACE" > everdict-trace.json; echo a'
NEVER = {"id": "trace-check", "config": {"never": ["{{vars.tool}}"]}}
SAYS_BYE = {"id": "answer-match", "config": {"mode": "contains", "expect": "bye"}}


def outcomes(card):
    return {result["caseId"]: result["outcome"] for result in card["scorecard"]["results"]}


@pytest.mark.parametrize(
    ("config", "value", "filled"),
    [
        ({"expect": "Dear {{ vars.x }}"}, "{{task}}", {"expect": "Dear {{task}}"}),
        ({"never": ["{{vars.x}}", "rm"]}, '["a", "b"]', {"never": ["a", "b", "rm"]}),
        ({"pattern": "/orders/{{vars.x}}$"}, "1.5", {"pattern": r"/orders/1\.5$"}),
        ({"pattern": "{{vars.x}}"}, "1.5", {"pattern": "1.5"}),
        ({"env": {"A": "{{vars.x}}"}, "cmd": "t {{vars.x}}"}, "", {"env": {"A": ""}, "cmd": "t {{vars.x}}"}),
        ({"code": "f'{{task}}' {{vars.x}}"}, "1", {"code": "f'{{task}}' 1"}),
        ({"used": ["{{expected}}"], "max": 3}, "", {"used": ["search"], "max": 3}),
    ],
)
def test_every_text_of_a_config_is_filled_once(config, value, filled):
    case = EvalCase(id="c", task="t", expected="search", vars={"x": value})
    assert filled_for(GraderSpec(id="any", config=config), case).config == filled


def test_a_column_names_the_forbidden_tool(api):
    tools = {"one": "delete", "other": "refund", "several": "refund, delete", "none": ""}
    rows = [{"id": name, "task": name, "expected": "a", "tool": tool} for name, tool in tools.items()]
    card = api.run(an_eval(WRITES_TRACE, rows, harness=TRACED, graders=[{"id": "answer-match"}, NEVER]))
    assert outcomes(card) == {"one": "failed", "other": "passed", "several": "failed", "none": "passed"}


def test_a_column_sets_a_number(api):
    rows = [{"id": "tight", "task": "a", "most": 0}, {"id": "loose", "task": "b", "most": 1}]
    steps = {"id": "steps", "config": {"max": "{{vars.most}}"}}
    card = api.run(an_eval(WRITES_TRACE, rows, harness=TRACED, graders=[steps]))
    assert outcomes(card) == {"tight": "failed", "loose": "passed"}


@pytest.mark.parametrize(
    ("grader", "message"),
    [
        (NEVER, "has no column 'tool'"),
        ({"id": "trace-check", "config": {"never": ["{{tool}}"]}}, "is not a placeholder"),
        ({"id": "command", "config": {"cmd": "true", "passPattern": "{{vars.blank}}"}}, "has an empty value"),
        ({"id": "steps", "config": {"max": "{{vars.word}}"}}, "The case 'c': .*max"),
        ({"id": "swe-bench", "config": {"failToPass": ["t"], "testCmd": "run {{vars.word}}"}}, "cannot stand inside"),
    ],
)
def test_a_value_that_cannot_be_filled_is_refused(idle_api, grader, message):
    rows = [{"id": "c", "task": "a", "blank": "", "word": "many"}]
    with pytest.raises(BadRequest, match=message):
        idle_api.post("/scorecards", an_eval(rows=rows, graders=[grader]))


OWN_GRADERS = [
    {"id": "plain", "task": "hello", "expected": "hello"},
    {"id": "own fails", "task": "hello there", "expected": "hello there", "graders": [SAYS_BYE]},
    {"id": "common fails", "task": "bye now", "expected": "hello", "graders": [SAYS_BYE]},
    {"id": "own alone", "task": "bye", "graders": [SAYS_BYE]},
]
BESIDE = {"plain": "passed", "own fails": "failed", "common fails": "failed", "own alone": "passed"}


def test_a_cases_graders_apply_beside_the_evals_and_in_a_rerun(api):
    card = api.run(an_eval(rows=OWN_GRADERS))
    assert outcomes(card) == BESIDE
    checks = api.post(f"/scorecards/{card['id']}/verify-manifest")["checks"]
    assert {check["status"] for check in checks} == {"match"}
    assert outcomes(api.run({}, f"/scorecards/{card['id']}/rerun")) == BESIDE


def test_the_evals_graders_replace_those_of_a_registered_dataset_and_say_so(api):
    api.post("/datasets", {"id": "shared", "version": "1.0.0", "cases": OWN_GRADERS[:3]})
    body = an_eval(dataset={"id": "shared"})
    card = api.run(body)
    assert outcomes(card)["own fails"] == "passed"
    assert card["orchestration"]["replacedGraders"] == {"answer-match": 2}
    assert outcomes(api.run(body | {"caseGraders": "add"}))["own fails"] == "failed"


@pytest.mark.parametrize("written", ["{{var.word}}", "{vars.word}", "{{vars['word']}}", "{{ word | lower }}"])
def test_a_misspelt_placeholder_is_refused(idle_api, written):
    in_a_value = {"id": "text-check", "config": {"type": "contains", "value": written, "not": True}}
    in_a_command = {"id": "command", "config": {"cmd": f'! grep -q "{written}" log'}}
    for grader in (in_a_value, in_a_command):
        with pytest.raises(BadRequest, match="is not a placeholder"):
            idle_api.post("/scorecards/plan", an_eval(graders=[grader]))
