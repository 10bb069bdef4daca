"""A scheduled pull finds the baseline that `everdict ingest` and `everdict baseline set` made."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from everdict.client.ingests import load_ingest
from everdict.errors import BadRequest
from tests.ingest import kit

GRADED = {"graders": [{"id": "answer-match", "config": {"mode": "contains"}}]}
WRITTEN_OUT = GRADED | {"dataset": {"cases": [{"id": "france", "task": "Capital of France?", "expected": "Paris"}]}}
WITHOUT_CASES = {"graders": [{"id": "latency", "config": {"max": 1e6}}]}


@pytest.fixture
def promote(api, tmp_path):
    start = int((datetime.now(UTC) - timedelta(minutes=5)).timestamp()) * 10**9
    api.http.post("/v1/traces", json=kit.export(kit.agent(zero=start, root={"everdict.case_id": "france"})))
    api.put("/secrets/HOOK", {"value": "made-up", "origins": ["http://127.0.0.1:9"]})

    def promote(name, grading):
        (tmp_path / name).write_text(json.dumps(grading))
        request, _ = load_ingest([], tmp_path / name, source={"name": "everdict"})
        card = api.settled(api.client.ingest(request, {}).id)
        return api.client.set_baseline(card["id"], force="It has one case.").scorecard

    return promote


def baseline_of_a_fire(api, template):
    body = {
        "name": "hourly",
        "cron": "0 0 1 1 *",
        "runTemplate": template | {"pull": {"source": "everdict", "windowHours": 1}},
        "watch": {"webhook": {"url": "http://127.0.0.1:9", "secret": "HOOK"}},
    }
    fire = api.post(f"/schedules/{api.post('/schedules', body)['id']}/fire")
    assert "scorecardId" in fire, fire["message"]
    return api.settled(fire["scorecardId"])["gate"]["baseline"]


@pytest.mark.parametrize("grading", [WRITTEN_OUT, WITHOUT_CASES])
def test_a_watched_window_finds_the_ingest_that_was_promoted(api, promote, grading):
    baseline = promote("support.yaml", grading)
    assert baseline_of_a_fire(api, grading) == baseline


def test_among_several_baselines_the_schedule_must_name_its_harness(api, promote):
    support = promote("support.yaml", WITHOUT_CASES)
    promote("billing.yaml", WITHOUT_CASES)
    with pytest.raises(BadRequest, match="billing on _traces, support on _traces"):
        baseline_of_a_fire(api, WITHOUT_CASES)
    assert baseline_of_a_fire(api, WITHOUT_CASES | {"harness": {"id": "support"}}) == support
