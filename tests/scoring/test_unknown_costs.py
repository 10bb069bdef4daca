import json

import pytest

from tests.support.evals import an_eval, held_at, starts
from tests.support.mock_model import PASS, Raw, a_judge
from tests.support.services import until

TRACED = {"trace": {"kind": "file"}}


def calling(*costs, **options):
    calls = json.dumps([{"kind": "llm_call", "cost": cost} for cost in costs], indent=0)
    harness = TRACED | {"params": {"calls": calls}}
    return an_eval("echo {{calls}} > everdict-trace.json; echo {{task}}", harness=harness, **options)


@pytest.mark.parametrize("whose", ["scorecard", "workspace"])
def test_a_judge_with_no_price_cannot_spend_past_a_budget(api, model, whose):
    budget = {"budget": {"usd": 5}} if whose == "scorecard" else api.put("/budget", {"usd": 5}) and {}
    card = api.run(an_eval(rows=20, judges=[a_judge(model)], concurrency=1, **budget))
    assert card.get("error", {}).get("code") == "COST_UNKNOWN"
    assert len(model.requests) == 1
    assert "prices" in card["error"]["message"]


def test_a_free_model_and_a_refused_call_are_not_unknown(api, model):
    model.say(Raw(500), PASS)
    card = api.run(an_eval(judges=[a_judge(model, prices={"input": 0, "output": 0})], budget={"usd": 5}))
    assert card["status"] == "succeeded"
    assert card["spent"] == {"runs": 2, "usd": 0}


def test_a_code_judge_that_is_given_a_model_has_an_unknown_cost(api, model):
    judge = {"id": "j", "kind": "code", "code": "print('{\"pass\": true}')", "model": model.spec()}
    assert api.run(an_eval(rows=1, judges=[judge]))["spent"].get("unpriced") == 1


def test_an_agent_with_no_price_cannot_spend_past_the_workspaces_limit(api):
    api.put("/budget", {"usd": 5})
    card = api.run(calling({"inputTokens": 9}, rows=20, concurrency=1))
    assert card.get("error", {}).get("code") == "COST_UNKNOWN"
    assert card["spent"]["runs"] == 1


def test_a_total_says_what_it_leaves_out(api, model):
    card = api.run(calling({"usd": 0.25}, None, judges=[a_judge(model)]))
    assert card["spent"] == {"runs": 2, "usd": 0.5, "unpriced": 4}
    usage = api.get("/usage")
    assert usage["unpriced"] == 4
    assert usage["agents"]["unpriced"] == 2
    assert usage["judges"]["unpriced"] == 2
    assert api.post("/scorecards/plan", calling())["forecast"]["estimate"]["atLeast"]
    assert "0.25," not in api.http.get(f"/scorecards/{card['id']}/export?format=csv").text


@pytest.mark.parametrize(("harness", "unpriced"), [(TRACED, 1), ({}, None)])
def test_a_cancelled_trial_is_not_taken_to_be_free(api, tmp_path, harness, unpriced):
    card = api.post("/scorecards", an_eval(held_at(tmp_path / "gate"), 1, harness=harness))
    until(lambda: starts(tmp_path / "gate"))
    api.client.cancel(card["id"])
    assert api.settled(card["id"])["spent"].get("unpriced") == unpriced


def test_agents_that_time_out_cannot_spend_past_a_budget(api):
    card = api.run(an_eval("sleep 9", 5, harness=TRACED, timeoutSec=0.05, concurrency=1, budget={"usd": 5}))
    assert card.get("error", {}).get("code") == "COST_UNKNOWN"
    assert card["spent"]["runs"] == 1
