"""A delete that meets a gate, a promotion, a retry or a label. One of them wins, and the other is told why."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from django.db import connection

from scorecards.gate import baselines, promotion, stored
from scorecards.models.locks import kept_from_deletion
from scorecards.records import labels
from scorecards.submission import retry
from tests.support import services
from tests.support.evals import an_eval

GOOD, BROKEN = an_eval(rows=1), an_eval("exit 127", 1, retries=0)


def request_for(action, old, new):
    """Returns the module that writes, the path and the body."""
    return {
        "gate": (stored, "/scorecards/gate", {"baseline": old, "candidate": new}),
        "gated": (stored, "/scorecards/gate", {"baseline": new, "candidate": old}),
        "promote": (promotion, "/baselines", {"scorecard": old}),
        "submit": (baselines, "/scorecards", GOOD | {"gate": {"baseline": old}}),
        "retry": (retry, f"/scorecards/{old}/retry", {}),
        "label": (labels, f"/scorecards/{old}/labels", {"labels": [{"caseId": "c0", "pass": True}]}),
    }[action]


def delete(api, scorecard_id):
    with closing(connection):
        return api.http.delete(f"/scorecards/{scorecard_id}").status_code


def is_waiting_for_a_lock():
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted")
        return cursor.fetchone()


@pytest.mark.parametrize("action", ["gate", "gated", "promote", "submit", "retry", "label"])
def test_a_delete_that_comes_first_makes_the_other_a_404(api, monkeypatch, action):
    if action == "submit" and not services.ON_POSTGRES:
        pytest.skip("SQLite lets no delete in during a submit's transaction")
    old, new = api.run(BROKEN if action == "retry" else GOOD)["id"], api.run(GOOD)["id"]
    module, path, body = request_for(action, old, new)

    def after_a_delete(*cards):
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(delete, api, old).result() == 204
        return kept_from_deletion(*cards)

    monkeypatch.setattr(module, "kept_from_deletion", after_a_delete)
    reply = api.http.post(path, json=body)
    assert reply.status_code == 404
    assert "has just been deleted" in reply.text


@pytest.mark.skipif(not services.ON_POSTGRES, reason="SQLite has one writer at a time")
@pytest.mark.parametrize("action", ["gate", "promote", "submit"])
def test_a_delete_that_comes_second_waits_and_is_refused(api, monkeypatch, action):
    old, new = api.run(GOOD)["id"], api.run(GOOD)["id"]
    module, path, body = request_for(action, old, new)
    deletes = []

    @contextmanager
    def before_a_delete(*cards):
        with kept_from_deletion(*cards):
            deletes.append(pool.submit(delete, api, old))
            services.until(is_waiting_for_a_lock)
            yield

    monkeypatch.setattr(module, "kept_from_deletion", before_a_delete)
    with ThreadPoolExecutor(1) as pool:
        assert api.http.post(path, json=body).is_success
    assert deletes[0].result() == 409
