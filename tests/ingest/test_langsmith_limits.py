"""LangSmith refuses large scores, old runs, and feedback that names another project than its run's."""

from datetime import datetime, timedelta

import pytest

from ingest.sinks.export import export
from tests.ingest import kit
from tests.ingest.platform_kit import at_time, faked, seed

pytestmark = pytest.mark.usefixtures("team", "waits")


@pytest.mark.parametrize(
    ("score", "sent"),
    [
        ({"value": 99_999.9999}, {"score": 99_999.9999, "value": None}),
        ({"value": 99_999.99996}, {"score": None, "value": 100_000}),
        ({"value": -250_000}, {"score": None, "value": -250_000}),
        ({"value": 250_000, "pass": False}, {"score": None, "value": "fail (250000.0)"}),
    ],
)
def test_a_number_too_large_for_a_score_is_sent_as_the_value(score, sent):
    with faked("langsmith") as fake:
        export("team", fake.sink, [kit.item(scores=[{"graderId": "latency", "metric": "latency"} | score])])
    [feedback] = fake.feedback.values()
    assert {key: feedback[key] for key in sent} == sent


def test_an_old_run_is_moved_into_the_last_day_and_keeps_its_true_time():
    with faked("langsmith") as fake:
        [outcome] = export("team", fake.sink, [kit.item()])
    root = fake.runs[outcome.external_id]
    assert fake.now - datetime.fromisoformat(root["start_time"]) < timedelta(days=1)
    assert root["extra"]["metadata"]["everdict.started_at"] == kit.START.isoformat()


@pytest.mark.parametrize("current", [True, False])
def test_a_rescore_days_later_sends_only_the_scores(current):
    with faked("langsmith", current) as fake:
        seed(fake)
        fake.requests.clear()
        with at_time(fake, kit.START + timedelta(days=3)):
            export("team", fake.sink, [kit.item("key-0", value=0.0)])
    assert not [request for request in fake.requests if request.path.endswith("/runs/batch")]
    assert ("answer_match", 0) in fake.copies()[1]


def test_scores_of_a_pulled_trace_go_to_its_own_project():
    with faked("langsmith") as fake:
        [theirs] = export("team", fake.sink, [kit.item("theirs", scores=[])])
        elsewhere = fake.sink.model_copy(update={"project": "results"})
        [outcome] = export("team", elsewhere, [kit.item(attachTo=theirs.external_id, attachProject="evals")])
    assert outcome.url == theirs.url
    assert len(fake.feedback) == 2
