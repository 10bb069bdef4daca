"""A command with `gateway: true`, from the submission to the stored result."""

import json

import pytest

from tests.gateway.kit import KEY, USD_A_CALL, gateway_eval
from tests.support.mock_model import MockModel
from tests.support.provider import looks_up, steps_for, steps_in


@pytest.fixture
def model():
    with MockModel(looks_up) as model:
        yield model


def test_each_trace_has_its_own_calls_tools_and_cost(api, model):
    graders = [{"id": "answer-match"}, {"id": "cost"}, {"id": "trace-check", "config": {"never": ["delete"]}}]
    results = api.run(gateway_eval(api, model, 4, graders=graders))["scorecard"]["results"]
    assert [result["outcome"] for result in results] == ["passed"] * 4
    assert [steps_in(result["trace"]) for result in results] == [steps_for(number) for number in range(4)]
    assert results[0]["scores"][1]["value"] == pytest.approx(2 * USD_A_CALL)
    assert results[0]["evidenceStatus"]["trace"] == "complete"
    assert {request.headers["authorization"] for request in model.requests} == {f"Bearer {KEY}"}
    assert KEY not in json.dumps(results)
