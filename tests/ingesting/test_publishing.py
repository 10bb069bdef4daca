import pytest
from django.utils import timezone

from everdict.errors import BadRequest
from ingest.sinks.webhooks import signature
from scorecards.models import OutboxEntry
from tests.ingest import kit
from tests.support.evals import an_eval
from tests.support.mock_model import MockModel, a_judge
from tests.support.services import free_port, until


@pytest.fixture
def receiver(api):
    with kit.Server(lambda request: (200, {})) as server:
        api.put("/secrets/HOOK", {"value": "made-up", "origins": [server.url]})
        server.setting = {"url": f"{server.url}/hook", "secret": "HOOK"}
        yield server


def events(receiver):
    return [request.json()["type"] for request in receiver.requests]


def test_a_webhook_is_signed_and_sent_on_settle_and_on_each_new_score(api, receiver):
    card = api.run(an_eval(webhook=receiver.setting))
    [sent] = until(lambda: receiver.requests)
    id, timestamp = sent.headers["webhook-id"], int(sent.headers["webhook-timestamp"])
    assert sent.headers["webhook-signature"] == signature("made-up", id, timestamp, sent.body)
    assert sent.json()["data"]["casePass"] == card["casePass"]
    with MockModel() as model:
        api.post(f"/scorecards/{card['id']}/score", {"judges": [a_judge(model)]})
        until(lambda: len(receiver.requests) == 2)
    api.run(an_eval(webhook=receiver.setting, budget={"runs": 1}))
    until(lambda: len(receiver.requests) == 3)
    assert events(receiver) == ["scorecard.completed", "scorecard.scored", "scorecard.failed"]


def test_a_cancelled_or_superseded_scorecard_publishes_nothing(api, receiver):
    body = an_eval("sleep 60", webhook=receiver.setting, origin={"repo": "r", "prNumber": 1})
    api.post("/scorecards", body)
    api.client.cancel(api.post("/scorecards", body)["id"])
    assert not OutboxEntry.objects.exists()


def test_a_refused_webhook_stays_owed_until_an_operator_tries_again(api, receiver, admin_client):
    receiver.faults["/hook"] = [(500, {})]
    api.run(an_eval(webhook=receiver.setting))
    owed = OutboxEntry.objects.filter(kind="webhook")
    entry = until(lambda: owed.exclude(last_error="").first())
    owed.update(due_at=timezone.now().replace(year=9000))
    admin_client.post("/admin/scorecards/outboxentry/", {"action": "retry", "_selected_action": entry.pk})
    until(lambda: owed.exclude(published_at=None).exists())
    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 1


def test_a_sink_that_is_down_never_fails_the_scorecard(api, monkeypatch):
    monkeypatch.setattr("ingest.connection.sleep", lambda seconds: None)
    api.put("/workspace/trace-sinks", {"name": "team", "kind": "mlflow", "endpoint": f"http://127.0.0.1:{free_port()}"})
    api.put("/harnesses/agent/trace-sink", {"name": "team"})
    card = api.run(an_eval())
    export = until(lambda: (export := api.get(f"/scorecards/{card['id']}")["export"])["status"] != "pending" and export)
    assert card["status"] == "succeeded"
    assert export["status"] == "failed"
    assert bool(export["message"]) is True
    assert "export" not in api.run(an_eval(traceSink="none"))
    with pytest.raises(BadRequest, match="ABSENT"):
        api.post("/scorecards", an_eval(webhook={"url": "https://example.com", "secret": "ABSENT"}))
