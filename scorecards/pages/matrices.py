"""These show a matrix as a table of variants and a grid of cases, in the dashboard and as one HTML file."""

from io import BytesIO
from pathlib import Path
from typing import Any

from django.contrib.staticfiles import finders
from django.http import FileResponse, HttpResponse, HttpResponseBase
from django.template.loader import render_to_string
from django.utils import timezone

from everdict.api.operations import Routes
from everdict.pages.requests import PageRequest
from everdict.pages.table import Pages
from everdict.schemas.matrices import MatrixCases, MatrixCasesQuery, MatrixQuery, MatrixRecord
from everdict.schemas.scorecards import UNSETTLED
from everdict.wording.matrices import size_in_words, table_notes, variant_rows
from everdict.workspaces.access import Caller
from scorecards.api import matrices as api
from scorecards.pages.frontier_chart import Contender, frontier_chart
from scorecards.records.gates import promotions_of
from scorecards.scores.lookup import find_scorecard

pages = Pages("scorecards")
routes = Routes()
_REPORT_CELLS = 3000


def _comparison(matrix: MatrixRecord) -> dict[str, Any]:
    rows = variant_rows(matrix)
    return {
        "matrix": matrix,
        "size": size_in_words(matrix),
        "rows": rows,
        "notes": list(table_notes(matrix)),
        "has": {column: any(getattr(row, column) for row in rows) for column in ("errors", "gate")},
        "chart": frontier_chart([Contender(v.name, v.standing, v.frontier) for v in matrix.variants if v.standing]),
    }


@pages.add("GET", "matrices/<id>")
def matrix(page_request: PageRequest, id: str) -> HttpResponse:
    # Progress is read before the totals, so that the last redraw of a live page has the final ones.
    progress = page_request.call(api.get_matrix_progress, id)
    record = page_request.call(api.get_matrix, id, MatrixQuery())
    live = progress.status in UNSETTLED and not progress.interrupted
    cases = None if live else page_request.call(api.list_matrix_cases, id, page_request.filters(MatrixCasesQuery))
    cards = [find_scorecard(page_request.caller, variant.scorecard.id) for variant in record.variants]
    promotions = [promotions_of(card).first() for card in {card.harness.name: card for card in cards}.values()]
    return page_request.render(
        "matrix",
        **_comparison(record),
        progress=progress,
        live=live,
        page=cases,
        baselines={promotion.scorecard_id for promotion in promotions if promotion},
    )


@pages.add("POST", "matrices/<id>/cancel")
def cancel_matrix(page_request: PageRequest, id: str) -> HttpResponse:
    page_request.call(api.cancel_matrix, id)
    return page_request.go("matrix", id, notice="Cancelled. Finished trials are kept.")


@pages.add("POST", "matrices/<id>/resume")
def resume_matrix(page_request: PageRequest, id: str) -> HttpResponse:
    page_request.call(api.resume_matrix, id)
    return page_request.go("matrix", id)


@pages.add("GET", "matrices/<id>/report")
def matrix_report(page_request: PageRequest, id: str) -> HttpResponseBase:
    return page_request.call(get_matrix_report, id)


@routes.add("GET", "/matrices/{id}/report", needs="scorecards:read", no_tool="It is a page for people. Use get_matrix.")
def get_matrix_report(caller: Caller, id: str) -> FileResponse:
    """One self-contained HTML file, with the variants' table and the grid of cases by variants."""
    record = api.get_matrix(caller, id, MatrixQuery())
    most = _REPORT_CELLS // len(record.variants)
    context = _comparison(record) | {
        "standalone": True,
        "styles": Path(finders.find("dashboard/dashboard.css") or "").read_text(encoding="utf-8"),
        "differing": _first_cases(caller, id, MatrixCasesQuery(show="differing"), most),
        "agreeing": _first_cases(caller, id, MatrixCasesQuery(show="agreeing"), most // 2),
        "now": timezone.now(),
    }
    page = BytesIO(render_to_string("dashboard/matrix_report.html", context).encode())
    return FileResponse(page, as_attachment=True, filename=f"{record.id}.html", content_type="text/html; charset=utf-8")


def _first_cases(caller: Caller, matrix_id: str, query: MatrixCasesQuery, most: int) -> MatrixCases:
    found = api.list_matrix_cases(caller, matrix_id, query.model_copy(update={"limit": most}))
    while found.next_cursor and len(found.items) < most:
        rest = query.model_copy(update={"limit": most - len(found.items), "cursor": found.next_cursor})
        more = api.list_matrix_cases(caller, matrix_id, rest)
        found.items += more.items
        found.next_cursor = more.next_cursor
    return found
