import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.utils import timezone

from everdict.errors import BadRequest, Conflict, Forbidden, NoBaseline, NotFound, Unavailable
from everdict.models import ApiKey
from ingest.sinks.webhooks import signature
from scorecards.lifecycle import outbox
from scorecards.models import Fire, OutboxEntry, Schedule, Scorecard
from scorecards.operations import chores
from scorecards.schedules import firing, templates
from tests.ingest import kit
from tests.support.api import Api
from tests.support.evals import an_eval
from tests.support.services import until

YEARLY = "0 0 1 1 *"


@pytest.fixture(autouse=True)
def _only_the_tests_tick(monkeypatch):
    monkeypatch.setattr(chores, "do_chores", lambda: None)


def make(api, template=None, **more):
    return api.post("/schedules", {"name": "nightly", "cron": YEARLY, "runTemplate": template or an_eval()} | more)[
        "id"
    ]


def come_due(minutes_ago=0):
    Schedule.objects.update(next_fire_at=timezone.now() - timedelta(minutes=minutes_ago, seconds=1))


def fire(api, id):
    return api.post(f"/schedules/{id}/fire")


def change(api, id, **changes):
    return api.client.request("PATCH", f"/schedules/{id}", changes)


def statuses(api, id):
    return [item["status"] for item in api.get(f"/schedules/{id}/fires")["items"]][::-1]


def test_a_due_schedule_runs_the_version_that_is_latest_then(api):
    api.post("/harnesses", {"id": "agent", "version": "1.0.0", "command": "echo old"})
    id = make(api, an_eval() | {"harness": {"id": "agent"}}, timezone="Asia/Tokyo")
    assert api.get(f"/schedules/{id}")["nextFireTimes"][0].endswith("-12-31T15:00:00Z")
    firing.tick()
    assert statuses(api, id) == []
    api.post("/harnesses", {"id": "agent", "version": "1.1.0", "command": "echo {{task}}"})
    api.post("/scorecards", an_eval())
    come_due()
    firing.tick()
    [listed] = api.get("/scorecards", schedule=id)["items"]
    card = api.settled(listed["id"])
    assert card["origin"] == {"source": "schedule", "scheduleId": id}
    assert card["casePass"]["pass"] == 2
    firing.tick()
    schedule = api.get(f"/schedules/{id}")
    assert schedule["lastStatus"] == "succeeded"
    assert schedule["lastScorecardId"] == card["id"]


def test_workers_that_tick_together_fire_once_for_a_whole_outage(idle_api):
    id = make(idle_api, cron="0 * * * *", overlapPolicy="allowAll")
    come_due(minutes_ago=600)
    together = threading.Barrier(4)

    def tick(_):
        with closing(connection):
            together.wait()
            firing.tick()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(tick, range(4)))
    [only] = idle_api.get(f"/schedules/{id}/fires")["items"]
    assert Scorecard.objects.get().id == only["scorecardId"]
    assert ("missed since" in only["message"]) is True


@pytest.mark.parametrize("submitted", [False, True])
def test_a_fire_whose_worker_died_starts_one_scorecard(idle_api, monkeypatch, submitted):
    id, launch = make(idle_api), templates.launch

    def die(*arguments):
        if submitted:
            launch(*arguments)
        raise SystemExit

    come_due()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(templates, "launch", die)
        firing.tick()
    change(idle_api, id, runTemplate=an_eval(rows=5))
    Fire.objects.update(retry_at=timezone.now() - timedelta(seconds=1))
    firing.tick()
    assert Fire.objects.get().scorecard == Scorecard.objects.get()
    assert Scorecard.objects.get().requested == 2


@pytest.mark.parametrize(
    ("policy", "at_first", "once_it_ends"),
    [
        ("skip", ["running", "skipped", "skipped"], ["cancelled", "skipped", "skipped"]),
        ("bufferOne", ["running", "waiting", "skipped"], ["cancelled", "running", "skipped"]),
        ("allowAll", ["running"] * 3, ["cancelled", "running", "running"]),
    ],
)
def test_the_overlap_policy(idle_api, policy, at_first, once_it_ends):
    id = make(idle_api, overlapPolicy=policy)
    fires = [fire(idle_api, id) for _ in range(3)]
    firing.tick()
    assert statuses(idle_api, id) == at_first
    idle_api.client.cancel(fires[0]["scorecardId"])
    firing.tick()
    assert statuses(idle_api, id) == once_it_ends


def test_anyone_may_pause_but_it_runs_only_as_whoever_wrote_it(idle_api):
    owner, other = Api(role="member"), Api(role="member")
    id = make(owner)
    assert change(other, id, enabled=False)["nextFireTimes"] == []
    for method, path, body in [("PATCH", "", {"enabled": True}), ("POST", "/fire", None), ("DELETE", "", None)]:
        with pytest.raises(Forbidden):
            other.client.request(method, f"/schedules/{id}{path}", body)
    assert change(idle_api, id, enabled=True)["createdBy"] == owner.get("/me")["subject"]
    ApiKey.objects.filter(role="member").delete()
    assert "no longer member" in fire(idle_api, id)["message"]
    assert not idle_api.get(f"/schedules/{id}")["enabled"]
    resumed = change(idle_api, id, enabled=True)
    assert resumed["createdBy"] == idle_api.get("/me")["subject"]
    assert ("disabledReason" in resumed) is False
    assert Api("others").get("/schedules")["items"] == []


def test_a_bad_template_is_refused_and_one_that_goes_bad_disables_its_schedule(idle_api):
    with pytest.raises(BadRequest, match="answer-mach"):
        make(idle_api, an_eval(graders=[{"id": "answer-mach"}]))
    with pytest.raises(NoBaseline):
        make(idle_api, an_eval(gate={}))
    with pytest.raises(BadRequest, match="windowHours"):
        make(idle_api, {"pull": {"source": "everdict", "windowHours": 721}})
    with pytest.raises(NotFound, match="absent"):
        make(idle_api, {"pull": {"source": "everdict", "windowHours": 1}, "judges": [{"id": "absent"}]})
    idle_api.put("/secrets/TOKEN", {"value": "made-up"})
    id = make(idle_api, an_eval(harness={"env": {"KEY": {"secretRef": "TOKEN"}}}))
    with pytest.raises(BadRequest, match="cron"):
        change(idle_api, id, cron=None)
    idle_api.client.request("DELETE", "/secrets/TOKEN")
    assert fire(idle_api, id)["status"] == "failed"
    assert "TOKEN is not set" in idle_api.get(f"/schedules/{id}")["disabledReason"]


def test_an_outage_is_tried_again_and_disables_nothing(idle_api, monkeypatch):
    def away(*_):
        raise Unavailable("The platform is away.")

    id = make(idle_api)
    monkeypatch.setattr(templates, "launch", away)
    assert fire(idle_api, id)["status"] == "starting"
    for _ in range(6):
        Fire.objects.update(retry_at=timezone.now() - timedelta(seconds=1))
        firing.tick()
    assert statuses(idle_api, id) == ["failed"]
    assert Fire.objects.get().attempts == 5
    assert idle_api.get(f"/schedules/{id}")["enabled"]


def test_a_rolling_window_scores_only_its_own_hours(api):
    id = make(api, {"pull": {"source": "everdict", "windowHours": 1, "delayMinutes": 10}})
    assert fire(api, id)["status"] == "empty"
    for minutes in (5, 15, 65, 75):
        zero = int((datetime.now(UTC) - timedelta(minutes=minutes)).timestamp()) * 10**9
        api.http.post("/v1/traces", json=kit.export(kit.agent(trace=f"{minutes:032d}", zero=zero)))
    card = api.settled(fire(api, id)["scorecardId"])
    assert sorted(int(run["caseId"]) for run in card["caseRuns"]) == [15, 65]
    assert card["origin"]["scheduleId"] == id


def test_a_watch_tells_of_a_regression_of_not_knowing_and_of_recovery(api, tmp_path):
    state = tmp_path / "state"
    state.write_text("true")
    api.put("/secrets/TOKEN", {"value": "made-up"})
    body = an_eval(f". {state} && echo {{{{task}}}}", 3, harness={"env": {"KEY": {"secretRef": "TOKEN"}}}, retries=0)
    baseline = api.run(body | {"trials": 8})["id"]
    with kit.Server(lambda request: (200, {})) as receiver:
        api.put("/secrets/HOOK", {"value": "made-up", "origins": [receiver.url]})
        id = make(api, body, watch={"baseline": baseline, "webhook": {"url": receiver.url, "secret": "HOOK"}})
        with pytest.raises(Conflict, match="baseline of the schedule"):
            api.client.request("DELETE", f"/scorecards/{baseline}")
        receiver.faults["/"] = [(500, {})]
        for behaviour in ("true", "false", "exit 127", "true", "true"):
            state.write_text(behaviour)
            api.settled(fire(api, id)["scorecardId"])
            firing.tick()
            firing.tick()
        api.client.request("DELETE", "/secrets/TOKEN")
        fire(api, id)
        owed = OutboxEntry.objects.filter(kind="watch", published_at=None)
        until(lambda: (outbox.retry_now(owed), outbox.drain()) and not owed.exists())
    sent = {request.headers["webhook-id"]: request for request in receiver.requests}
    assert len(receiver.requests) == 5
    assert len(sent) == 4
    for event, request in sent.items():
        timestamp = int(request.headers["webhook-timestamp"])
        assert request.headers["webhook-signature"] == signature("made-up", event, timestamp, request.body)
    events = sorted((request.json() for request in sent.values()), key=lambda event: event["data"]["fire"]["id"])
    assert [event["type"] for event in events] == [
        f"watch.{what}" for what in ("regressed", "undecided", "recovered", "undecided")
    ]
    assert events[0]["data"]["gate"]["decision"] == "block"
    assert events[3]["data"]["schedule"]["enabled"] is False


def test_a_watch_speaks_once_when_its_scorecard_never_ends(api):
    api.client.set_baseline(api.run(an_eval())["id"])
    with kit.Server(lambda request: (200, {})) as receiver:
        api.put("/secrets/HOOK", {"value": "made-up", "origins": [receiver.url]})
        id = make(api, an_eval("sleep 60"), watch={"webhook": {"url": receiver.url, "secret": "HOOK"}})
        stalled, _ = fire(api, id), fire(api, id)
        notices = OutboxEntry.objects.filter(kind="watch")
        assert not notices.exists()
        Fire.objects.filter(pk=stalled["id"]).update(due_at=timezone.now() - timedelta(hours=2))
        assert [fire(api, id)["status"] for _ in range(2)] == ["skipped"] * 2
        assert notices.get().notice.event == "watch.undecided"
        outbox.drain()
        until(lambda: receiver.requests)


def test_the_admin_shows_fires_and_pauses(idle_api, admin_client):
    id = make(idle_api, name="<b>nightly")
    card = fire(idle_api, id)["scorecardId"]
    page = admin_client.get(f"/admin/scorecards/schedule/{id}/change/").text
    assert (card in page) is True
    assert ("<b>nightly" in page) is False
    admin_client.post("/admin/scorecards/schedule/", {"action": "pause", "_selected_action": id})
    assert not idle_api.get(f"/schedules/{id}")["enabled"]
