"""This module writes a scorecard as one HTML file, which needs no server and runs no script."""

from io import BytesIO
from pathlib import Path

from django.contrib.staticfiles import finders
from django.http import FileResponse
from django.template.loader import render_to_string
from django.utils import timezone

from everdict.api.operations import Routes
from everdict.pages.transcript import Extent
from everdict.wording.figures import case_groups, passes
from everdict.workspaces.access import Caller
from scorecards.models import Scorecard
from scorecards.pages.groups import gate_baseline, report_context
from scorecards.pages.overview import explained, overview_of
from scorecards.pages.results import ResultView
from scorecards.pages.standings import standing_of
from scorecards.records.grid import CaseRow, case_grid
from scorecards.records.runs import find_run, run_record
from scorecards.records.scorecards import record_of
from scorecards.scores.lookup import find_scorecard

CASES = 500
TRIALS = 5000
TRANSCRIPTS = 50
TRANSCRIPTS_CHARS = 3_000_000
_EXCERPT = Extent(turns=60, text_chars=2000, chars=100_000)
_TROUBLE = ("failed", "error", "unmeasured")


def render_report(caller: Caller, card: Scorecard) -> str:
    context = overview_of(record := record_of(card, 0), standing_of(card))
    groups = list(case_groups(context["ruling"].decision.evidence)) if context["ruling"] else []
    named = [case.case_id for _, cases, _ in groups for case in cases]
    found = _cases(card, named, _TROUBLE if record.orchestration.decides else _TROUBLE[:2])
    rows = explained(found)
    opened = [cell.run_id for _, cell, _ in rows if cell.run_id and cell.findings and cell.outcome != "passed"]
    transcripts = _transcripts(caller, opened[:TRANSCRIPTS], {row.case_id: row.task for row in found if row.task})
    context |= report_context(card, gate_baseline(card))
    context |= {
        "standalone": True,
        "styles": Path(finders.find("dashboard/dashboard.css") or "").read_text(encoding="utf-8"),
        "groups": [
            (title, [(c.task or c.case_id, *passes(c)) for c in cases], total) for title, cases, total in groups
        ],
        "rows": rows,
        "transcripts": list(transcripts.values()),
        "opened": set(transcripts),
        "troubled": len(opened),
        "now": timezone.now(),
    }
    return render_to_string("dashboard/report.html", context)


def _transcripts(caller: Caller, run_ids: list[str], tasks: dict[str, str]) -> dict[str, str]:
    """Returns as many as there is room for. Each is written before the next is read, since a result can be large."""
    written: dict[str, str] = {}
    for run_id in run_ids:
        if sum(map(len, written.values())) > TRANSCRIPTS_CHARS:
            break
        if result := run_record(find_run(caller, run_id)).result:
            context = {"view": ResultView(result, extent=_EXCERPT), "first": not written, "tasks": tasks}
            written[run_id] = render_to_string("dashboard/report_run.html", context)
    return written


def _cases(card: Scorecard, named: list[str], outcomes: tuple[str, ...]) -> list[CaseRow]:
    """Those that the gate names come first, in its order, and those that only passed come last."""
    rows: dict[str, CaseRow] = {}
    most = min(CASES, TRIALS // card.orchestration.trials)
    for outcome, only in [(None, named), *((outcome, None) for outcome in (*outcomes, None))]:
        cursor: str | None = ""
        while cursor is not None and len(rows) < min(most, card.case_count):
            found, cursor = case_grid(card, outcome=outcome, only=only, cursor=cursor)
            rows |= {row.case_id: row for row in found}
    place = {case_id: place for place, case_id in enumerate(named)}
    return sorted(rows.values(), key=lambda row: place.get(row.case_id, len(place)))[:most]


routes = Routes()


@routes.add(
    "GET", "/scorecards/{id}/report", needs="scorecards:read", no_tool="It is a page for people. Use get_scorecard."
)
def get_scorecard_report(caller: Caller, id: str) -> FileResponse:
    """One self-contained HTML file, with the totals, the gate's decision and the failures' transcripts."""
    card = find_scorecard(caller, id)
    page = BytesIO(render_report(caller, card).encode())
    return FileResponse(page, as_attachment=True, filename=f"{card.id}.html", content_type="text/html; charset=utf-8")
