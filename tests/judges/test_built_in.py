"""Built-in judges, and judges of some cases only. The model and the embeddings endpoint are mocks."""

import json

import pytest

from everdict.errors import BadRequest
from tests.support.evals import an_eval
from tests.support.mock_model import MockModel, Raw, failing

SOURCED = json.dumps({"answer": "30 days", "documents": [{"id": "a", "text": "Returns take 30 days."}]})


@pytest.fixture
def model():
    with MockModel() as model:
        yield model


def outcomes(card):
    return {result["caseId"]: result["outcome"] for result in card["scorecard"]["results"]}


def judged_by(judge, rows, **more):
    return an_eval(rows=rows, judges=[judge]) | {"graders": []} | more


def test_a_built_in_judge_fails_a_trial_that_a_grader_passed(api, model):
    model.say(failing("word1"))
    card = api.run(an_eval(judges=[{"builtin": "correctness", "model": model.spec()}]))
    assert outcomes(card) == {"c0": "passed", "c1": "failed"}


def test_faithfulness_is_shown_the_context_and_not_the_expected_answer(api, model):
    rows = [
        {"id": "answer", "task": SOURCED, "expected": "THE KEY"},
        {"id": "column", "task": "Free", "context": "Shipping is free."},
        {"id": "none", "task": "Free"},
    ]
    card = api.run(judged_by({"builtin": "faithfulness", "model": model.spec()}, rows, concurrency=1))
    assert outcomes(card) == {"answer": "passed", "column": "passed", "none": "unmeasured"}
    prompts = "".join(request.prompt for request in model.requests)
    assert "[1] Returns take 30 days." in prompts
    assert "[1] Shipping is free." in prompts
    assert "THE KEY" not in prompts


def test_similarity_is_the_cosine_to_the_nearest_reference(api, model):
    vectors = {"near": [4, 3], "far": [0, 1], "east": [1, 0], "west": [-1, 0], "zero": [0, 0]}

    def embed(request):
        data = [{"index": index, "embedding": vectors[text]} for index, text in enumerate(request.body["input"])]
        return Raw(200, {"data": data[::-1], "usage": {"prompt_tokens": 3}})

    model.say(embed)
    rows = [{"id": task, "task": task, "expected": ["west", "east"]} for task in ("near", "far", "zero")]
    card = api.run(judged_by({"builtin": "similarity", "model": model.spec()}, rows))
    found = {one["caseId"]: (one["outcome"], one["scores"][0].get("value")) for one in card["scorecard"]["results"]}
    assert found == {"near": ("passed", 0.8), "far": ("failed", 0), "zero": ("unmeasured", None)}
    assert {request.path for request in model.requests} == {"/v1/embeddings"}


def test_a_judge_sees_only_its_own_cases_and_a_gate_does_not_miss_the_others(api, model):
    model.say(failing("word1"))
    rows = [{"id": f"c{number}", "task": f"word{number}", "expected": f"word{number}"} for number in range(4)]
    rows[1]["tags"] = ["harmful"]
    body = an_eval(rows=rows, judges=[{"builtin": "refusal", "model": model.spec(), "cases": {"tags": ["harmful"]}}])
    first, second = api.run(body), api.run(body)
    assert outcomes(first) == {"c0": "passed", "c1": "failed", "c2": "passed", "c3": "passed"}
    assert len(model.requests) == 2
    assert api.client.gate(baseline=first["id"], candidate=second["id"]).decision == "pass"


@pytest.mark.parametrize(
    ("judge", "cause"),
    [
        ({"builtin": "correctness"}, "has no expected answer"),
        ({"builtin": "faithfulness", "context": "{{vars.notes}}"}, "no column 'notes'"),
        ({"builtin": "faithfulness", "context": "{{notes}}"}, "not a placeholder"),
        ({"builtin": "refusal", "cases": {"tags": ["harmfull"]}}, "no case of the dataset has the tag 'harmfull'"),
        ({"builtin": "relevance", "rubric": "Be kind."}, "has its own rubric"),
    ],
)
def test_a_judge_that_could_not_work_is_refused_before_anything_runs(idle_api, model, judge, cause):
    with pytest.raises(BadRequest, match=cause):
        idle_api.post("/scorecards", judged_by(judge | {"model": model.spec()}, [{"task": "a"}]))
