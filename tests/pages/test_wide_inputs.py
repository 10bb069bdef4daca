"""Long traces, large outputs and many judges: what is read and sent stays bounded, and says the same."""

import json
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from everdict.core import limits
from everdict.pages.transcript import Extent, transcript_of
from everdict.schemas.calibration import NewLabel
from everdict.schemas.trace import Message
from everdict.storage.paging import heavy_batches
from everdict.wording.explanations import in_one_line
from scorecards.models import Scorecard, Trial
from scorecards.pages import report
from tests.support.evals import an_eval
from tests.support.mock_model import FAIL, PASS, MockModel, a_judge


@pytest.fixture
def model():
    with MockModel(FAIL) as mock:
        yield mock


def statements(act):
    with CaptureQueriesContext(connection) as captured:
        act()
    return [query["sql"] for query in captured]


def test_stored_evidence_is_served_as_parsed_evidence_is_and_verdicts_need_none(api):
    tasks = {"odd": '"},{ \\ é 🎲', "crash": "x", "missing": "x"}
    rows = [{"id": id, "task": task, "expected": "y"} for id, task in tasks.items()]
    card = api.run(an_eval("case {{case_id}} in crash) exit 3;; missing) exit 127;; esac; echo {{task}}", rows))
    path, parsed = f"/scorecards/{card['id']}", card["scorecard"]["results"]
    assert [result["outcome"] for result in parsed] == ["failed", "failed", "error"]
    assert api.get(f"{path}/results") == {"items": parsed, "nextCursor": None}
    exported = [json.loads(line) for line in api.http.get(f"{path}/export?format=jsonl").iter_lines()]
    assert all(result.pop("cause") for result in exported)
    assert exported == parsed

    for verdict, result in zip(api.get(f"{path}/verdicts")["items"], parsed, strict=True):
        assert verdict.pop("traceMs") == result["trace"][-1]["t"] - result["trace"][0]["t"]
        assert verdict.items() < result.items()
        assert {"scores", "outcome"} < verdict.keys()
    assert not any('"evidence"' in sql for sql in statements(lambda: api.get(f"{path}/verdicts")))


def test_heavy_results_come_a_few_at_a_time_and_none_is_lost(api, monkeypatch):
    card = api.run(an_eval("seq 2000; [ {{case_id}} != c0 ] && echo {{task}}", 5, trials=2))
    monkeypatch.setattr(limits, "PAGE_BYTES", 45_000)
    path, trials = f"/scorecards/{card['id']}/results", Scorecard.objects.get().trials.all()
    page = api.http.get(path)
    assert 1 < len(page.json()["items"]) < 10
    assert len(page.content) < 50_000
    assert list(api.client.items(path)) == card["scorecard"]["results"]
    assert [(item["caseId"], item["trial"]) for item in api.get(path, caseId="c3", trial=1)["items"]] == [("c3", 1)]

    for room, sizes in ((1, [1] * 10), (10**9, [4, 4, 2])):
        monkeypatch.setattr(limits, "PAGE_BYTES", room)
        batches = list(heavy_batches(trials, "number", size=Trial.SIZE, at_once=4))
        assert [len(batch) for batch in batches] == sizes
        assert [row for batch in batches for row in batch] == list(trials.order_by("pk").values_list("pk", "number"))

    monkeypatch.setattr(limits, "PAGE_BYTES", 45_000)
    again = api.settled(api.client.retry(card["id"], "agent").id)
    assert again["casePass"] == card["casePass"]
    assert {check.status for check in api.client.verify(again["id"]).checks} == {"match"}


def test_a_report_stops_at_its_size_and_links_only_to_what_it_holds(api, monkeypatch):
    card = api.run(an_eval("seq 9000", 4))
    monkeypatch.setattr(report, "TRANSCRIPTS_CHARS", 4000)
    page = api.http.get(f"/scorecards/{card['id']}/report").text
    held = re.findall(r'id="(run-\w+)"', page)
    assert 0 < len(held) < 4
    assert f"(the first {len(held)})" in page
    assert "characters left out" in page
    assert re.findall(r'href="#(run-\w+)"', page) == held


def test_pages_of_a_wordy_transcript_are_short_and_skip_nothing():
    trace = [Message(kind="message", role="assistant", t=number, text="x" * 5000) for number in range(10)]
    pages, first = [], 0
    while first is not None:
        page = transcript_of(trace, first, Extent(turns=150, text_chars=1000, chars=4000))
        pages.append([turn.event.t for turn in page.turns])
        first = page.following
    assert pages == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]


def test_every_interface_gives_the_reason_that_decided(api, admin, admin_client, model):
    card = api.run(an_eval("echo other", 6, judges=[a_judge(model)]))
    [why] = {in_one_line(verdict) for verdict in api.client.verdicts(card["id"], case_id="c0")}
    assert why == "expected: word0; actual: other"
    listing = "/admin/scorecards/run/?q="
    export = api.http.get(f"/scorecards/{card['id']}/export").text
    grid = " ".join(re.findall(r'<td class="why.*', admin.html(f"scorecards/{card['id']}")))
    for text in (grid, admin_client.get(listing).text, export):
        assert why in text
        assert "It is wrong" not in text
    assert len(statements(lambda: admin_client.get(listing))) == len(
        statements(lambda: admin_client.get(listing + "c0"))
    )


def test_a_new_label_rereads_no_judgments_and_a_new_revision_does(api, model):
    id = api.run(an_eval(rows=3, judges=[a_judge(model)]))["id"]
    api.client.label(id, [NewLabel(case_id="c0", passed=False)])
    assert api.client.calibration(id).confusion.both_fail == 1
    api.client.label(id, [NewLabel(case_id="c1", passed=False)])
    assert not any("scorecards_judgment" in sql for sql in statements(lambda: api.client.calibration(id)))
    assert api.client.calibration(id).confusion.both_fail == 2

    model.say(PASS)
    api.post(f"/scorecards/{id}/score", {"judges": [a_judge(model)]})
    api.settled(id)
    after = api.client.calibration(id)
    assert after.judged == 3
    assert after.confusion.false_pass == 2
    assert [(item.case_id, item.reason) for item in after.disagreements] == [
        ("c0", "It is right."),
        ("c1", "It is right."),
    ]


def test_a_poll_can_leave_out_the_estimate(idle_api):
    path = f"/scorecards/{idle_api.post('/scorecards', an_eval())['id']}/progress"
    assert any("scorecards_run" in sql for sql in statements(lambda: idle_api.get(path)))
    assert not any("scorecards_run" in sql for sql in statements(lambda: idle_api.get(path, eta=False)))
