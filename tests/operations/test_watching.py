from datetime import timedelta

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from everdict.cli.administering import rotate_secrets
from everdict.errors import BadRequest, Conflict
from everdict.workspaces.keys import caller_for_key, export_token
from everdict.workspaces.secrets import sandbox_secrets
from scorecards.models import OutboxEntry, Scorecard, Trial
from scorecards.operations.doctor import examine
from scorecards.trials.context import TrialContext
from tests.support.api import Api
from tests.support.evals import an_eval


def troubles():
    return {finding.subject: finding.status for finding in examine() if finding.status != "ok"}


def test_metrics_need_their_own_token_and_name_no_tenant(idle_api, settings):
    assert idle_api.http.get("/metrics").status_code == 403
    settings.METRICS_TOKEN = "made-up"
    assert idle_api.http.get("/metrics").status_code == 401
    other = Api("others")
    card = idle_api.post("/scorecards", an_eval(rows=9, concurrency=4))
    other.post("/scorecards", an_eval(rows=2))
    other.client.pause(other.post("/scorecards", an_eval(rows=50))["id"])
    text = idle_api.http.get("/metrics", headers={"Authorization": "Bearer made-up"}).text
    families = text_string_to_metric_families(text)
    values = {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}
    assert values["everdict_queue_waiting", "cases"] == 11
    assert values["everdict_queue_demand", "cases"] == 6
    assert not any(word in text for word in ("team", "others", card["id"]))
    view = idle_api.get("/queue")
    assert view["queues"][0] == {"name": "cases", "waiting": 9, "running": 0, "demand": 4}
    assert [listed["id"] for listed in view["scorecards"]] == [card["id"]]


def test_stuck_trials_and_failing_deliveries_reach_the_admin_and_the_doctor(idle_api, admin_client):
    card = idle_api.post("/scorecards", an_eval(rows=3))
    assert troubles() == {}
    for case, minutes in (("c0", -5), ("c1", 1)):
        due = timezone.now() + timedelta(minutes=minutes)
        Trial.objects.filter(case__key=case).update(state=Trial.LEASED, due_at=due)
    owed = {"scorecard_id": card["id"], "kind": "webhook", "due_at": timezone.now()}
    entries = [OutboxEntry.objects.create(revision=n, last_error=text, **owed).pk for n, text in enumerate(["", "500"])]
    assert troubles() == {"work": "warning"}
    stuck = admin_client.get("/admin/scorecards/stucktrial/").context["cl"].result_list
    assert [trial.case.key for trial in stuck] == ["c0"]
    assert card["id"] in admin_client.get("/admin/scorecards/queue/").text
    admin_client.post("/admin/scorecards/outboxentry/?state=owed", {"action": "drop", "_selected_action": entries})
    assert OutboxEntry.objects.get().pk == entries[0]


def test_rotating_the_key_loses_no_secret_token_or_running_agent(idle_api, settings):
    idle_api.put("/secrets/TOKEN", {"value": "made-up"})
    idle_api.post("/scorecards", an_eval(harness={"env": {"KEY": {"secretRef": "TOKEN"}}}))
    old, token, [seal] = (
        settings.SECRET_KEY,
        export_token("team", 60),
        TrialContext(Scorecard.objects.get()).secrets_seals,
    )
    settings.SECRET_KEY = "another made-up key, and a long one"
    assert troubles() == {"secrets": "broken"}
    with pytest.raises(Conflict, match="team/TOKEN"):
        rotate_secrets()
    settings.SECRET_KEY_FALLBACKS = [old]
    assert troubles() == {"secrets": "warning"}
    assert caller_for_key(token).workspace == "team"
    assert seal in TrialContext(Scorecard.objects.get()).secrets_seals
    assert rotate_secrets().startswith("Encrypted 1 secret again.")
    settings.SECRET_KEY_FALLBACKS = []
    assert troubles() == {}
    assert sandbox_secrets("team", ["TOKEN"]) == {"TOKEN": "made-up"}
    settings.SECRET_KEY = old
    with pytest.raises(BadRequest, match="another EVERDICT_SECRET_KEY"):
        sandbox_secrets("team", ["TOKEN"])


def test_a_server_is_ready_only_with_its_database(client, db, monkeypatch):
    from django.db import OperationalError, connection

    assert client.get("/readyz").status_code == 200
    with monkeypatch.context() as away:
        away.setattr(connection, "cursor", lambda: (_ for _ in ()).throw(OperationalError("private detail")))
        ready, alive = client.get("/readyz"), client.get("/healthz")
    assert ready.status_code == 503
    assert ("private" in ready.text) is False
    assert alive.status_code == 200
