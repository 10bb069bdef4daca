import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from hypothesis import given
from hypothesis import strategies as st

from everdict.pages.transcript import transcript_of
from everdict.schemas.trace import ToolCall, ToolResult
from scorecards.gate import stored
from scorecards.models import Scorecard
from scorecards.pages.charts import round_bounds
from scorecards.records.grid import case_grid
from tests.analytics.kit import scored
from tests.support.evals import an_eval, held_at
from tests.support.mock_model import FAIL, MockModel, a_judge

HOSTILE = '"><svg onload=alert(1)>'


def test_agents_text_stays_text_on_every_page(api, admin):
    trace = [
        {"kind": "llm_call", "model": HOSTILE},
        {"kind": "tool_call", "name": HOSTILE, "args": {HOSTILE: HOSTILE}},
        {"kind": "tool_result", "output": HOSTILE, "ok": False},
        {"kind": "log", "stream": "stderr", "text": HOSTILE},
        {"kind": "error", "message": HOSTILE},
        {"kind": "artifact", "name": HOSTILE, "ref": "javascript:alert(1)"},
    ]
    snapshots = [
        {"kind": "repo", "diff": f"@@ @@\n+{HOSTILE}"},
        {"kind": "browser", "url": HOSTILE, "dom": HOSTILE, "screenshot": "iVBORw0K" + HOSTILE},
    ]

    def ingest(*answers):
        traces = [
            {
                "caseId": HOSTILE,
                "trace": [*trace, {"kind": "message", "role": "assistant", "text": text}],
                "snapshot": s,
            }
            for text, s in zip(answers, snapshots, strict=True)
        ]
        dataset = {"id": HOSTILE, "cases": [{"id": HOSTILE, "task": HOSTILE, "expected": "yes"}]}
        body = {"dataset": dataset, "harness": {"id": HOSTILE, "version": HOSTILE}, "graders": [{"id": "answer-match"}]}
        return api.run(body | {"traces": traces}, "/scorecards/ingest")

    baseline, card = ingest("yes", "yes"), ingest(HOSTILE, "yes")
    paths = [f"runs/{run['runId']}" for run in card["caseRuns"]]
    paths += [f"scorecards/{card['id']}{rest}" for rest in ("", "/report", "/calibration")]
    paths += [f"scorecards/compare?baseline={baseline['id']}&candidate={card['id']}", f"runs?scorecardId={card['id']}"]
    paths += ["scorecards", "runs", "leaderboard", "trend", "flakes", "pivot", "pivot?viz=line", "library/datasets"]
    for path in [*paths, f"library/datasets/{HOSTILE}", "scorecards/new", "judges/new"]:
        page = admin.html(path)
        assert "&lt;svg onload" in page, path
        assert "<svg onload" not in page, path
        assert 'href="javascript' not in page, path


def test_errors_stand_apart_from_failures_and_a_subset_is_marked(api, admin):
    card = scored(api, "PP PF FF ?P", rows=5)
    assert "partial 4/5" in admin.text("scorecards")
    page = admin.text(f"scorecards/{card}")
    assert "Pass rate 57.1%" in page
    assert "Failed 3" in page
    assert "Errors 1 1 could not be graded" in page
    for outcome, cases in {"failed": ["c1", "c2"], "unmeasured": ["c3"], "flaky": ["c1"], "error": []}.items():
        assert [row.case_id for row in admin.get(f"scorecards/{card}?outcome={outcome}").context["page"].rows] == cases


def test_withheld_verdicts_show_on_no_page(api, admin):
    card = Scorecard.objects.get(pk=scored(api, "P P"))
    card.policy_stamp.digest = "sha256:" + "0" * 64
    card.save()
    for path in (
        "scorecards",
        f"scorecards/{card.id}",
        f"scorecards/{card.id}/report",
        "runs",
        f"runs/{card.runs.first()}",
    ):
        # A grader's own score is still shown, and is no verdict.
        page = re.split(r'<aside|class="items ruled"', admin.html(path).partition("<main")[2])[0]
        assert "withheld" in page.lower(), path
        assert not re.search(r'100\.0%|(cell|badge) passed"', page), path


def test_the_grids_pages_hold_each_case_once_and_whole(api):
    marks = ["PFP", "PP", "F", "FFF"] * 30
    card = Scorecard.objects.get(pk=scored(api, " ".join(marks)))
    for outcome, letter in ((None, ""), ("failed", "F"), ("passed", "P")):
        rows, cursor = [], ""
        while cursor is not None:
            page, cursor = case_grid(card, outcome=outcome, cursor=cursor)
            rows += [(row.case_id, "".join(cell.outcome[0].upper() for cell in row.cells)) for row in page]
        assert rows == [(f"c{number}", word) for number, word in enumerate(marks) if letter in word]


def test_compare_says_what_the_gate_says_and_follows_a_new_revision(api, admin, settings, monkeypatch):
    baseline, candidate = scored(api, "PPPPPPPP PPPPPFFF FFFFFFFF"), scored(api, "FFFFFFFF PPPPFFFF PPPPPPPP")
    path = f"scorecards/compare?baseline={baseline}&candidate={candidate}"
    shown = admin.get(path).context
    assert [(group.ids, group.flaky) for group in shown["groups"]] == [(["c0"], False), (["c1"], True), (["c2"], False)]
    with monkeypatch.context() as patch:
        patch.delattr(stored, "load_pair")
        assert "Not recorded" in admin.text(path)
    gate = api.post("/scorecards/gate", {"baseline": baseline, "candidate": candidate})
    assert gate["decision"] == "block"
    assert gate["summary"] == shown["ruling"].decision.summary

    api.post("/scorecards/gate", {"baseline": baseline, "candidate": candidate, "policy": {"maxRegressions": 5}})
    assert "Another gate on this pair said: Blocked" in admin.text(path)

    settings.OUTBOUND_ALLOW = ["127.0.0.1"]
    with MockModel(FAIL) as model:
        api.post("/judges", a_judge(model) | {"version": "1"})
        api.settled(admin.started(f"scorecards/{candidate}/score", judge="right"))
    assert "Left out, measured only in the candidate: judge:right" in admin.text(path)
    assert "Not recorded" in admin.text(path)
    assert "No gate has seen these scores" in admin.text(f"scorecards/{candidate}")


def test_cancel_and_retry(api, admin, tmp_path):
    held = api.post("/scorecards", an_eval(held_at(tmp_path / "never")))["id"]
    assert api.settled(admin.started(f"scorecards/{held}/cancel"))["status"] == "cancelled"

    failed = api.run(an_eval(f"test -e {tmp_path}/up || exit 75; echo {{{{task}}}}", retries=0))["id"]
    assert "2 could not run" in admin.text(f"scorecards/{failed}")
    (tmp_path / "up").touch()
    assert api.settled(admin.started(f"scorecards/{failed}/retry"))["casePass"] == {"pass": 2, "total": 2}


def test_a_harness_from_the_form_runs_and_its_next_version_keeps_what_was_not_changed(api, admin):
    script = SimpleUploadedFile("agent.sh", b'#!/bin/sh\necho "$PREFIX$1"\n')
    fields = {"id": "mine", "command": "./agent.sh {{task}}"}
    more = {"more": "env: {PREFIX: '00'}", "mapping": "model: [app.model]"}
    admin.started("harnesses/register", version="1", files=script, **fields, **more)
    form = admin.get("harnesses/new?from=mine").context
    admin.started("harnesses/register", version="2", more=form["more"], mapping=form["editor"].text, **fields)
    assert api.get("/harnesses/mine/2") == api.get("/harnesses/mine/1")
    admin.started("harnesses/mapping/save", id="mine", mapping="toolName: [app.tool]")
    stored = api.get("/harnesses/mine/span-attr-mapping")["mapping"]
    assert stored["model"] == ["app.model"]
    assert stored["toolName"] == ["app.tool"]

    api.post("/datasets", {"id": "agents", "version": "1", "cases": [{"task": "7", "expected": "007"}]})
    run = {"dataset": "agents", "harness": "mine", "match": "exact", "trials": "2", "once": "one-form"}
    card = admin.started("scorecards/submit", **run)
    assert api.settled(card)["casePass"] == {"pass": 2, "total": 2}
    assert admin.started("scorecards/submit", **run) == card


def test_pushed_traces_are_scored(api, admin):
    chat = {"expected": "4", "messages": [{"role": "user", "content": "2+2"}, {"role": "assistant", "content": "4"}]}
    pasted = [{"task": "3+3", "expected": "6", "trace": [{"kind": "message", "role": "assistant", "text": "7"}]}]
    file = SimpleUploadedFile("chat.jsonl", json.dumps(chat).encode())
    card = admin.started("scorecards/push", files=file, pasted=json.dumps(pasted), match="final", label_id="bot")
    assert api.settled(card)["casePass"] == {"pass": 1, "total": 2}


def test_a_reused_tool_call_id_pairs_in_order():
    call, result = (lambda name: ToolCall(kind="tool_call", id="1", name=name)), ToolResult(kind="tool_result", id="1")
    events = [call("a"), call("b"), *(result.model_copy(update={"output": name}) for name in "AB"), call("c")]
    turns = transcript_of(events).turns
    assert [(turn.event.name, turn.result and turn.result.output) for turn in turns] == [
        ("a", "A"),
        ("b", "B"),
        ("c", None),
    ]


@given(st.lists(st.integers(-(10**9), 10**9).map(lambda whole: whole / 1000), min_size=1))
def test_an_axis_takes_in_every_value(values):
    ticks = round_bounds(values)
    assert 2 <= len(ticks) <= 7
    assert ticks[0] < ticks[-1]
    assert (min(ticks[0], *values), max(ticks[-1], *values)) == pytest.approx((ticks[0], ticks[-1]))


def test_calibration_follows_each_new_label(api, admin, settings):
    settings.OUTBOUND_ALLOW = ["127.0.0.1"]
    with MockModel(FAIL) as model:
        card = api.run(an_eval(judges=[a_judge(model)]))
    path, run = f"scorecards/{card['id']}/calibration", card["caseRuns"][0]["runId"]
    assert "No run has a label yet" in admin.text(path)
    for passed, finding in (("true", "false fail Case c0"), ("false", "They agree on every labelled run")):
        assert admin.post(f"runs/{run}/label", **{"pass": passed}).status_code == 200
        assert finding in admin.text(path)
