"""Required judges, and a case's columns in a rubric."""

import pytest

from everdict.errors import BadRequest
from tests.support.evals import an_eval
from tests.support.mock_model import FAIL, PASS, Raw, a_judge, failing


def outcomes(card):
    return [result["outcome"] for result in card["scorecard"]["results"]]


def test_a_judge_that_cannot_decide_counts_the_passed_trials_that_it_failed(api, model):
    model.say(failing("word1"))
    card = api.run(an_eval(judges=[a_judge(model)]))
    assert outcomes(card) == ["passed", "passed"]
    assert {metric["metric"]: metric.get("overruled") for metric in card["summary"]} == {
        "answer_match": None,
        "judge:right": 1,
    }


def test_a_required_judge_fails_a_trial_but_never_passes_one(api, model):
    model.say(failing("word1"))
    agent = "[ {{case_id}} = c2 ] && echo wrong || echo {{task}}"
    card = api.run(an_eval(agent, 3, judges=[a_judge(model) | {"required": True}]))
    assert outcomes(card) == ["passed", "failed", "failed"]
    assert card["scorecard"]["results"][1]["verdictBasis"]["authority"] == "judge"


def test_a_registered_judge_is_required_by_one_eval_and_by_its_rerun(api, model):
    model.say(FAIL)
    api.post("/judges", a_judge(model) | {"version": "1.0.0"})
    assert outcomes(api.run(an_eval(rows=1, judges=[{"id": "right"}]))) == ["passed"]
    card = api.run(an_eval(rows=1, judges=[{"id": "right", "required": True}]))
    assert outcomes(card) == ["failed"]
    assert outcomes(api.run({}, f"/scorecards/{card['id']}/rerun")) == ["failed"]


def test_a_required_judge_that_gives_no_score_leaves_no_verdict_until_a_retry(api, model):
    model.say(Raw(400, {"error": {"message": "no"}}))
    card = api.run(an_eval(rows=1, judges=[a_judge(model) | {"required": True}]))
    assert outcomes(card) == ["unmeasured"]
    model.say(PASS)
    assert outcomes(api.run(None, f"/scorecards/{card['id']}/retry")) == ["passed"]


def test_an_agent_cannot_escape_a_required_judge_by_crashing(api, model):
    model.say(FAIL)
    tests = [{"id": "tests-pass", "config": {"cmd": "test {{case_id}} = c0"}}]
    card = api.run(an_eval("echo done; exit 1", graders=tests, judges=[a_judge(model) | {"required": True}]))
    assert outcomes(card) == ["failed", "failed"]
    assert len(model.requests) == 1


def test_scoring_again_can_add_a_required_judge(api, model):
    model.say(failing("word0"))
    card = api.run(an_eval())
    api.post(f"/scorecards/{card['id']}/score", {"judges": [a_judge(model) | {"required": True}]})
    assert outcomes(api.settled(card["id"])) == ["failed", "passed"]


@pytest.mark.parametrize(
    "asked",
    [
        {"rubric": "Is it {{vars.tone}}?"},
        {"criteria": [{"id": "tone", "description": "Is it {{ vars.tone }}?"}]},
        {"promptTemplate": "Is it {{vars.tone}}? {final_answer} {verdict_instruction}"},
    ],
)
def test_a_column_is_filled_in_what_a_judge_is_asked(api, model, asked):
    api.run(an_eval(rows=[{"task": "a", "expected": "a", "tone": "warm {task}"}], judges=[a_judge(model) | asked]))
    assert "Is it warm {task}?" in model.requests[0].prompt


@pytest.mark.parametrize(
    ("rubric", "message"), [("Is it {{vars.mood}}?", "no column 'mood'"), ("Is it {{tone}}?", "write {{vars.tone}}")]
)
def test_a_rubric_that_cannot_be_filled_is_refused_before_any_call(api, model, rubric, message):
    body = an_eval(rows=[{"task": "a", "expected": "a", "tone": "warm"}])
    judges = {"judges": [a_judge(model) | {"rubric": rubric}]}
    with pytest.raises(BadRequest, match=message):
        api.post("/scorecards", body | judges)
    with pytest.raises(BadRequest, match=message):
        api.post(f"/scorecards/{api.run(body)['id']}/score", judges)
    assert not model.requests
