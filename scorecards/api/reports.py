from io import BytesIO

from django.http import FileResponse

from everdict.api.operations import Routes
from everdict.workspaces.access import Caller
from scorecards.scores.lookup import find_scorecard

routes = Routes()


@routes.add(
    "GET", "/scorecards/{id}/report", needs="scorecards:read", no_tool="It is a page for people. Use get_scorecard."
)
def get_scorecard_report(caller: Caller, id: str) -> FileResponse:
    """One self-contained HTML file, with the totals, the gate's decision and the failures' transcripts."""
    from scorecards.pages.report import render_report

    card = find_scorecard(caller, id)
    page = BytesIO(render_report(caller, card).encode())
    return FileResponse(page, as_attachment=True, filename=f"{card.id}.html", content_type="text/html; charset=utf-8")
