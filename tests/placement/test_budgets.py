import json
from datetime import timedelta

import pytest
from django.db.models import F

from everdict.errors import BudgetExceeded
from scorecards.models import Run, Scorecard, Step
from tests.support.api import Api
from tests.support.evals import an_eval, held_at, starts
from tests.support.mock_model import MockModel, a_judge
from tests.support.services import until

CALL = {"kind": "llm_call", "model": "m", "cost": {"inputTokens": 7, "outputTokens": 3, "usd": 0.25}}


def costly(rows, **options):
    command = f"echo '{json.dumps([CALL])}' > trace.json; echo {{{{task}}}}"
    return an_eval(command, rows, harness={"trace": {"kind": "file", "path": "trace.json"}}, **options)


def test_agents_and_judges_are_metered_apart_and_deleting_refunds_nothing(api):
    with MockModel() as model:
        api.run(costly(4, judges=[a_judge(model)]))
    usage = api.get("/usage")
    assert usage["runs"] == 4
    assert usage["agents"] == {"usd": 1, "tokens": 40}
    assert usage["judges"]["tokens"] == 440
    assert usage["tokens"] == 480
    assert usage["judgeCalls"] == 4
    Scorecard.objects.all().delete()
    assert api.get("/usage") == usage
    assert api.get("/usage", to="2000-01-01")["runs"] == Api("others").get("/usage")["runs"] == 0


def test_a_limit_on_runs_is_exact_over_scorecards_and_keeps_what_finished(api):
    api.put("/budget", {"runs": 30})
    cards = [api.post("/scorecards", an_eval("sleep 0.3; echo {{task}}", 20, concurrency=6)) for _ in range(2)]
    cards = [api.settled(card["id"]) for card in cards]
    assert sum(card["casePass"]["pass"] for card in cards) == 30
    [stopped, *_] = [card for card in cards if card["status"] == "failed"]
    assert "The workspace has used 30 of its 30 runs." in stopped["error"]["message"]
    with pytest.raises(BudgetExceeded, match="PUT /budget"):
        api.client.retry(stopped["id"])
    api.put("/budget", {})
    assert api.settled(api.client.retry(stopped["id"]).id)["casePass"] == {"pass": 20, "total": 20}


@pytest.mark.parametrize("limit", [{"usd": 0.5}, {"tokens": 20}])
def test_spending_stops_at_the_workspaces_limit(api, limit):
    api.put("/budget", limit)
    card = api.run(costly(50, concurrency=1))
    assert card["error"]["code"] == "BUDGET_EXCEEDED"
    assert card["casePass"]["pass"] == 2
    assert api.http.post("/scorecards", json=an_eval()).status_code == 402
    assert api.get("/budget")["exceeded"]


def test_the_estimate_comes_from_history_and_counts_trials(api):
    assert api.post("/scorecards/plan", costly(4))["forecast"] == {"basis": {"scorecards": 0, "samples": 0}}
    api.run(costly(4))
    Run.objects.update(finished_at=F("created_at") + timedelta(seconds=10))
    found = api.get("/scorecards/estimate", dataset="words", harness="agent", trials=3, concurrency=5)
    assert found["perCase"] == {"usdMedian": 0.25, "durationSecMedian": 10}
    assert found["estimate"]["usd"] == 3
    assert found["estimate"]["wallSeconds"] == 30
    assert api.post("/scorecards/plan", costly(4, trials=3, concurrency=5))["forecast"] == found


def test_the_eta_follows_its_own_finished_trials(api, tmp_path):
    gate = tmp_path / "gate"
    card = api.post("/scorecards", an_eval(held_at(gate, 1), 3, trials=2, concurrency=1))["id"]
    until(lambda: len(starts(gate)) == 3 and Run.objects.filter(status="succeeded").count() == 2)
    Run.objects.filter(status="succeeded").update(finished_at=F("created_at") + timedelta(seconds=25))
    assert api.get(f"/scorecards/{card}/progress")["etaSeconds"] == api.get(f"/scorecards/{card}")["etaSeconds"] == 100
    Step.objects.update(ts=F("ts") - timedelta(seconds=200))
    assert "etaSeconds" not in api.get(f"/scorecards/{card}/progress")
    gate.touch()
    assert "etaSeconds" not in api.settled(card)


def test_the_estimate_counts_a_few_dear_trials(api):
    api.run(costly(4))
    Run.objects.exclude(pk=Run.objects.first().pk).update(usage=None)
    assert api.post("/scorecards/plan", costly(4))["forecast"]["estimate"]["usd"] == 0.25


def test_a_gate_that_the_workspace_cannot_afford_says_so(api):
    baseline = api.run(an_eval(rows=10, trials=8))["id"]
    api.put("/budget", {"runs": 91})
    card = api.run(an_eval("[ {{case_id}} = c0 ] || echo {{task}}", 10, gate={"baseline": baseline}))
    assert card["gates"][0]["decision"] == "blocked_missing"
    assert card["gates"][0]["reasons"][0]["kind"] == "budget_exhausted"
