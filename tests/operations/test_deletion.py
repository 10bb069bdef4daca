from datetime import timedelta

import pytest
from django.core.files.storage import default_storage
from django.utils import timezone

from everdict.errors import BadRequest, Conflict, Forbidden
from everdict.models import Blob, Case, Entry
from ingest.models import ReceivedSpan, Trajectory
from scorecards.commands.upkeep import prune
from scorecards.models import DiscardedObject, Label, OutboxEntry, Run, Scorecard, Step, Trial
from scorecards.operations import backlog, chores, deletion
from tests.ingest import kit
from tests.support.api import Api
from tests.support.evals import an_eval
from tests.support.services import until

LONG_AGO = timezone.now() - timedelta(days=40)


@pytest.fixture(autouse=True)
def _only_the_tests_prune(monkeypatch):
    monkeypatch.setattr(chores, "_next_prune", float("inf"))


def delete(api, card):
    api.client.request("DELETE", f"/scorecards/{card['id']}")


def published():
    until(lambda: not backlog.owed().exists())


def age_everything():
    published()
    Scorecard.objects.update(settled_at=LONG_AGO, updated_at=LONG_AGO)
    Entry.objects.update(created_at=LONG_AGO)
    Blob.objects.update(used_at=LONG_AGO)


def test_deleting_takes_the_gates_trials_and_the_bundles_but_never_a_baseline_in_use(api, monkeypatch):
    former = api.run(an_eval(trials=8))
    api.client.set_baseline(former["id"])
    card = api.run(an_eval("echo no", gate={}))
    with pytest.raises(Conflict, match="present baseline"):
        delete(api, former)
    with pytest.raises(Conflict, match="goes with"):
        delete(api, {"id": card["gate"]["scorecards"][0]})
    present = api.run(an_eval(trials=8))
    api.client.set_baseline(present["id"], "A forced promotion has no older anchor.")
    with pytest.raises(Conflict, match=f"{card['id']} was gated"):
        delete(api, former)
    published()
    bundles = [f"analyses/{card['id']}.json", Scorecard.objects.get(pk=card["id"]).scoring.get().analysis_key]
    with monkeypatch.context() as away:
        away.setattr(default_storage, "delete", lambda key: (_ for _ in ()).throw(OSError("away")))
        delete(api, card)
    assert all(map(default_storage.exists, bundles))
    delete(api, former)
    assert not any(map(default_storage.exists, bundles))
    assert not DiscardedObject.objects.exists()
    for model in (Trial, Run, Step, OutboxEntry):
        assert set(model.objects.values_list("scorecard_id", flat=True)) == {present["id"]}


def test_who_may_delete(api):
    creator = Api(role="member")
    running = creator.post("/scorecards", an_eval("sleep 60"))
    with pytest.raises(Conflict, match="Cancel it first"):
        delete(creator, running)
    creator.client.cancel(running["id"])
    with pytest.raises(Forbidden, match="its creator"):
        delete(Api(role="member"), running)
    delete(creator, running)
    forced = creator.run(an_eval())
    creator.client.set_baseline(forced["id"], "because")
    with pytest.raises(Forbidden, match="audit"):
        delete(creator, forced)


def test_an_ingests_traces_and_prompts_go_with_the_last_scorecard_that_needs_them(api):
    said = [{"kind": "message", "role": "assistant", "text": "no"}]
    body = {"traces": [{"task": "private", "expected": "yes", "trace": said}], "graders": [{"id": "answer-match"}]}
    card = api.run(body, "/scorecards/ingest")
    again = api.settled(api.client.retry(card["id"], "agent").id)
    delete(api, card)
    assert Trajectory.objects.count() == 1
    assert Case.objects.count() == 1
    delete(api, again)
    assert Trajectory.objects.count() == 0
    assert Case.objects.count() == 0


def test_retention_deletes_nothing_by_default_and_then_only_what_nothing_needs(api, settings):
    def run(name):
        file = api.upload("agent.sh", f"echo $1 # {name}".encode())
        return api.run(an_eval("sh agent.sh {{task}}", harness={"files": [file]}))["id"], file["blob"]

    cards, blobs = zip(*map(run, ["old", "baseline", "labelled", "owing", "recent"]), strict=True)
    api.client.set_baseline(cards[1])
    Label.objects.create(trial=Trial.objects.filter(scorecard=cards[2]).first(), passed=True)
    scheduled, asked_for, _ = (api.upload("a", text) for text in (b"scheduled", b"asked for", b"stray"))
    api.post("/schedules", {"name": "s", "cron": "0 0 1 1 *", "runTemplate": an_eval(harness={"files": [scheduled]})})
    for trace, started in (("aa", LONG_AGO), ("bb", timezone.now())):
        api.http.post("/v1/traces", json=kit.export(kit.agent(trace=trace * 16, zero=int(started.timestamp()) * 10**9)))
    age_everything()
    OutboxEntry.objects.filter(scorecard=cards[3]).update(published_at=None, due_at=timezone.now().replace(year=9000))
    Scorecard.objects.filter(pk=cards[4]).update(updated_at=timezone.now())
    api.post("/blobs/missing", {"blobs": [asked_for["blob"]]})
    keys = dict(Blob.objects.values_list("sha256", "object_key"))

    chores._prune_a_while()
    with pytest.raises(BadRequest, match="All is kept"):
        prune(dry_run=False)
    settings.KEEP_DAYS = dict.fromkeys(settings.KEEP_DAYS, 30)
    assert prune(dry_run=True) == "Would delete 1 scorecard, 1 trace, 1 inline version, 2 uploads."
    assert prune(dry_run=False) == "Deleted 1 scorecard, 1 trace, 1 inline version, 2 uploads."

    assert set(Scorecard.objects.values_list("pk", flat=True)) == set(cards[1:])
    assert set(ReceivedSpan.objects.values_list("trajectory__key", flat=True)) == {"bb" * 16}
    kept = {digest for digest, key in keys.items() if default_storage.exists(key)}
    assert kept == {*blobs[1:], scheduled["blob"], asked_for["blob"]} == {blob.sha256 for blob in Blob.objects.all()}
    assert prune(dry_run=False) == "Deleted nothing."


def test_a_failure_half_way_deletes_nothing(api, monkeypatch):
    card = api.run({"traces": [{"task": "t", "trace": []}]}, "/scorecards/ingest")
    monkeypatch.setattr(deletion, "discard", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        deletion.erase(card["id"])
    assert api.get(f"/scorecards/{card['id']}")["caseRuns"] == card["caseRuns"]


def test_a_dry_run_counts_what_only_other_deletions_set_free(api, settings):
    old = api.run(an_eval(rows=1, trials=8))
    assert api.run(an_eval("echo no", 1, gate={"baseline": old["id"]}))["gate"]["scorecards"]
    for prompt in ("one", "two"):
        api.run({"task": {"prompt": prompt}, "harness": {"id": "agent", "command": "true"}}, "/groups")
    until(lambda: not backlog.owed().exists())
    Scorecard.objects.update(settled_at=LONG_AGO, updated_at=LONG_AGO)
    Entry.objects.update(created_at=LONG_AGO)
    settings.KEEP_DAYS = dict.fromkeys(settings.KEEP_DAYS, 30)
    assert prune(dry_run=True) == "Would delete 4 scorecards, 2 inline versions."
    assert prune(dry_run=False) == "Deleted 4 scorecards, 2 inline versions."
