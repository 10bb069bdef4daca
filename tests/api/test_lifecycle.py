import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from everdict.errors import BadRequest, Conflict, NotFound
from scorecards.models import OutboxEntry, Receipt
from scorecards.workers.embedded import workers_in_process
from tests.support.evals import an_eval, held_at, starts
from tests.support.processes import processes_with
from tests.support.services import until


def done(api, card):
    return api.get(f"/scorecards/{card['id']}/progress")["done"]


def test_cancel_keeps_what_finished_stops_the_agents_and_publishes_nothing(api, tmp_path):
    card = api.post("/scorecards", an_eval(held_at(tmp_path / "gate", 3, "61.5"), 20, concurrency=2))
    until(lambda: done(api, card) == 3 and len(processes_with("61.5")) == 2)
    cancelled = api.post(f"/scorecards/{card['id']}/cancel")
    assert cancelled["status"] == "cancelled"
    assert cancelled["casePass"] == {"pass": 3, "total": 3}
    assert cancelled["outcomes"]["cancelled"] >= 2
    until(lambda: not processes_with("61.5"))
    assert len(starts(tmp_path / "gate")) == 5
    assert OutboxEntry.objects.count() == 0
    assert "running" not in {run.status for run in api.client.runs(card["id"])}
    with pytest.raises(Conflict):
        api.post(f"/scorecards/{card['id']}/cancel")
    with pytest.raises(NotFound):
        api.get(f"/scorecards/{card['id']}/analysis")


def test_pause_and_resume_repeat_only_the_trials_that_were_cut_short(api, tmp_path):
    gate = tmp_path / "gate"
    card = api.post("/scorecards", an_eval(held_at(gate, 4), 6, concurrency=1, retries=0))
    until(lambda: len(starts(gate)) == 5)
    assert api.client.pause(card["id"]).interrupted
    until(lambda: "running" not in {run.status for run in api.client.runs(card["id"])})
    gate.touch()
    api.client.resume(card["id"])
    api.client.resume(card["id"])
    assert api.settled(card["id"])["casePass"] == {"pass": 6, "total": 6}
    assert starts(gate) == ["c0", "c1", "c2", "c3", "c4", "c4", "c5"]


def test_a_new_push_supersedes_only_the_same_eval_of_the_same_pull_request(idle_api):
    def push(repo="Org/App", pr=7, **options):
        return idle_api.post("/scorecards", an_eval(origin={"repo": repo, "prNumber": pr}, **options))["id"]

    old, *others = push(), push(pr=8), push(repo="org/other"), push(harness={"id": "second"})
    new = push(repo="org/app", command="echo changed")
    cards = {card.id: card for card in idle_api.client.scorecards()}
    assert cards[old].status == "superseded"
    assert cards[old].superseded_by == new
    assert {cards[other].status for other in [*others, new]} == {"queued"}


@pytest.mark.parametrize("headers", [{}, {"Idempotency-Key": "same"}])
def test_of_simultaneous_pushes_one_goes_on(idle_api, headers):
    barrier = threading.Barrier(4)

    def push(_):
        barrier.wait()
        reply = idle_api.http.post("/scorecards", json=an_eval(origin={"repo": "r", "prNumber": 1}), headers=headers)
        connection.close()
        return reply.status_code

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(push, range(4))) == [202] * 4
    statuses = sorted(card.status for card in idle_api.client.scorecards())
    assert statuses == ["queued"] + ["superseded"] * (0 if headers else 3)


def test_retry_runs_only_errors_under_the_sealed_versions(api, tmp_path):
    gate = tmp_path / "gate"
    agent = "me={{case_id}}.{{trial}}; echo $me >> GATE.log; "
    agent += "[ -e GATE ] || case $me in c0.1) exit 75;; c1.*) exit 1;; esac; echo {{task}}"
    agent = agent.replace("GATE", str(gate))
    api.post("/harnesses", {"id": "agent", "version": "1.0.0", "command": agent})
    first = api.run(an_eval(trials=2, retries=0) | {"harness": {"id": "agent"}})
    api.post("/harnesses", {"id": "agent", "version": "2.0.0", "command": "false"})
    gate.touch()

    second = api.settled(api.client.retry(first["id"]).id)
    assert starts(gate)[4:] == ["c0.1"]
    assert second["casePass"] == {"pass": 2, "total": 4}
    assert second["origin"]["retryOf"] == first["id"]
    assert ("replacedVerdicts" in second["origin"]) is False
    assert second["manifest"] == first["manifest"]
    assert Receipt.objects.filter(trial__scorecard_id=second["id"], kind="inherited").count() == 3
    assert api.get(f"/scorecards/{first['id']}") == first
    with pytest.raises(BadRequest, match="nothing to retry"):
        api.client.retry(second["id"])

    third = api.settled(api.client.retry(second["id"], "agent").id)
    assert third["casePass"]["pass"] == 4
    assert third["origin"]["replacedVerdicts"] == 2


def test_a_budget_of_runs_is_exact_and_retry_takes_up_the_rest(api, tmp_path):
    card = api.run(an_eval(held_at(tmp_path / "gate", 99), 12, concurrency=4, budget={"runs": 7}))
    assert card["status"] == "failed"
    assert card["error"]["code"] == "BUDGET_EXCEEDED"
    assert card["error"]["phase"] == "dispatch"
    assert card["casePass"]["total"] == 7
    assert len(starts(tmp_path / "gate")) == 7
    assert api.settled(api.client.retry(card["id"]).id)["casePass"] == {"pass": 12, "total": 12}


def test_a_budget_in_dollars_stops_new_cases(api):
    agent = """echo '{"kind": "llm_call", "cost": {"usd": 0.1}}' > everdict-trace.json; echo {{task}}"""
    card = api.run(an_eval(agent, 20, harness={"trace": {"kind": "file"}}, concurrency=1, budget={"usd": 0.8}))
    assert card["spent"] == {"runs": 8, "usd": 0.8}
    assert card["casePass"]["total"] == 8


def test_a_budget_in_dollars_stops_when_a_cost_is_unknown(api):
    card = api.run(an_eval(rows=20, harness={"trace": {"kind": "file"}}, concurrency=1, budget={"usd": 1}))
    assert card["error"]["code"] == "COST_UNKNOWN"
    assert card["spent"]["runs"] == 1


def test_a_worker_that_cannot_run_a_scorecard_fails_it_with_the_phase(idle_api):
    idle_api.put("/secrets/TOKEN", {"value": "made-up"})
    card = idle_api.post("/scorecards", an_eval(harness={"env": {"KEY": {"secretRef": "TOKEN"}}}))
    idle_api.client.request("DELETE", "/secrets/TOKEN")
    with workers_in_process():
        error = idle_api.settled(card["id"])["error"]
    assert error["phase"] == "dispatch"
    assert ("TOKEN is not set" in error["message"]) is True


def test_concurrency_is_reached_and_never_passed_across_slices(api, monkeypatch, tmp_path):
    monkeypatch.setattr("scorecards.workers.slices._LONG_SLICE_SEC", 0)
    agent = f"mkdir {tmp_path}/{{{{case_id}}}}; sleep 0.1; ls {tmp_path} | wc -l; rmdir {tmp_path}/{{{{case_id}}}}"
    graders = [{"id": "text-metric", "config": {"pattern": r"\d+", "metric": "at_once"}}]
    card = api.run(an_eval(agent, 24, concurrency=3, graders=graders))
    assert max(result["scores"][0]["value"] for result in card["scorecard"]["results"]) == 3


def test_quick_results_are_stored_and_claims_are_given_up_while_a_slow_trial_runs(api, tmp_path):
    card = api.post("/scorecards", an_eval(held_at(tmp_path / "gate", 30), 60, concurrency=1))
    until(lambda: done(api, card) == 30)
    until(lambda: [run.case_id for run in api.client.runs(card["id"]) if run.status == "running"] == ["c30"])
    (tmp_path / "gate").touch()
    assert api.settled(card["id"])["spent"]["runs"] == 60


@pytest.mark.parametrize(
    ("pushes", "statuses"),
    [
        ([("old", None), ("new", None), ("old", None)], ["superseded", "queued", "queued"]),
        ([("old", None), ("new", None), ("old", None), ("new", None)], ["superseded"] * 3 + ["queued"]),
        ([("new", 30_000_000_002), ("old", 30_000_000_001)], ["queued", "queued"]),
        ([("old", 1), ("new", 2), ("old", 3)], ["superseded", "superseded", "queued"]),
    ],
    ids=["run again", "both run again", "started late", "pushed back"],
)
def test_only_a_later_push_supersedes(idle_api, pushes, statuses):
    origins = [{"repo": "r", "prNumber": 1, "sha": sha, "pipelineId": pipeline} for sha, pipeline in pushes]
    ids = [idle_api.post("/scorecards", an_eval(origin=origin))["id"] for origin in origins]
    assert [idle_api.get(f"/scorecards/{id}")["status"] for id in ids] == statuses
