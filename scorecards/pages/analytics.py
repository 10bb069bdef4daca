"""These pages show the leaderboard, the trend, flaky cases and the ops report."""

from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import combinations
from typing import Any

from django.http import HttpResponse
from django.urls import reverse

from everdict.errors import BadRequest
from everdict.pages.requests import PageRequest
from everdict.pages.table import Pages
from everdict.schemas.analytics import (
    FlakeQuery,
    LeaderboardQuery,
    Scope,
    ScopeQuery,
    Trend,
    TrendQuery,
)
from everdict.schemas.gate_records import Period
from everdict.templatetags.dashboard import number, percent
from scorecards.api import analytics as api
from scorecards.pages.charts import COLOURS, Chart, Mark, line_chart, whole_percent
from scorecards.pages.choices import names_in_use
from scorecards.pages.filters import TABLE_ROWS, choose_dataset, keeping_the_form, offset_of, page_after
from scorecards.pages.leaderboard import leaderboard_context
from scorecards.rules.statistics.rates import pass_rate

pages = Pages("analytics")
_MAY_GO_STALE = {"metric": "metric", "like": "selection", "baseline": "baseline"}


def _scoped(page_request: PageRequest, name: str, scope: Scope, **context: Any) -> HttpResponse:
    page_request.section = name
    return page_request.render(name, scope=scope, **names_in_use(page_request), **context)


def _without_stale_filters(
    page_request: PageRequest, page: str, route: Callable[..., Any], query: ScopeQuery, error: BadRequest
) -> HttpResponse:
    """A form sends along what was chosen for the scorecards that it showed before. As little as possible is dropped."""
    given = list(page_request.query.given(*_MAY_GO_STALE))
    for names in (names for size in range(len(given)) for names in combinations(given, size + 1)):
        try:
            page_request.call(route, query.model_validate(query.model_dump(exclude=set(names), by_alias=True)))
        except BadRequest:
            continue
        dropped = " and ".join(_MAY_GO_STALE[name] for name in names)
        kept = page_request.query.given(*(name for name in page_request.request.GET if name not in names))
        return page_request.go(page, notice=f"Cleared the {dropped}, which these scorecards do not have.", query=kept)
    raise error


@pages.add("GET", "leaderboard")
@keeping_the_form(names_in_use)
def leaderboard(page_request: PageRequest) -> HttpResponse:
    choose_dataset(page_request)
    query = page_request.filters(LeaderboardQuery)
    try:
        board = page_request.call(api.leaderboard_scorecards, query)
    except BadRequest as error:
        return _without_stale_filters(page_request, "leaderboard", api.leaderboard_scorecards, query, error)
    every_row = board.rows
    if board.total > len(board.rows):
        whole = query.model_copy(update={"limit": board.total})
        every_row = page_request.call(api.leaderboard_scorecards, whole).rows
    return _scoped(page_request, "leaderboard", board.scope, **leaderboard_context(board, query, every_row))


@pages.add("GET", "trend")
@keeping_the_form(names_in_use)
def trend(page_request: PageRequest) -> HttpResponse:
    choose_dataset(page_request)
    query = page_request.filters(TrendQuery, limit=TABLE_ROWS, offset=offset_of(page_request))
    try:
        found = page_request.call(api.trend_scorecards, query)
    except BadRequest as error:
        return _without_stale_filters(page_request, "trend", api.trend_scorecards, query, error)
    rates = any(point.interval for point in found.points)
    rows = found.points[::-1]
    page = page_after(query.offset, len(rows), found.total)
    return _scoped(
        page_request,
        "trend",
        found.scope,
        trend=found,
        rates=rates,
        rows=rows,
        page=page,
        chart=_trend_chart(found, rates),
    )


def _trend_chart(found: Trend, rates: bool) -> Chart | None:
    """Draws a line for each harness, unless there are too many to tell apart."""
    by_harness: dict[str, list[Mark]] = defaultdict(list)
    names = [f"{point.harness.id} {point.variant or ''}".strip() for point in found.points]
    few = len(set(names)) <= COLOURS
    for place, point in enumerate(found.points):
        if point.score is not None:
            title = f"{point.harness} {point.model or ''}: {(percent if rates else number)(point.score)}"
            link = reverse("dashboard:scorecard", args=[point.scorecard_id])
            tone = "bad" if point.regressed and point.significant else ""
            by_harness[names[place] if few else ""].append(Mark(place, point.score, point.interval, title, link, tone))
    one_day = len({point.created_at.date() for point in found.points}) == 1
    columns = [f"{p.created_at:%H:%M}" if one_day else f"{p.created_at.day} {p.created_at:%b}" for p in found.points]
    return line_chart(list(by_harness.items()), columns, whole_percent if rates else number)


@pages.add("GET", "flakes")
@keeping_the_form(names_in_use)
def flakes(page_request: PageRequest) -> HttpResponse:
    choose_dataset(page_request)
    query = page_request.filters(FlakeQuery, limit=TABLE_ROWS, offset=offset_of(page_request))
    index = page_request.call(api.flake_scorecards, query)
    # Each run of one case is a draw of its own.
    rates = [pass_rate(Counter({(1, 1): entry.passes, (0, 1): entry.failures})) for entry in index.entries]
    entries = [(entry, rate.value, rate.interval) for entry, rate in zip(index.entries, rates, strict=True)]
    page = page_after(query.offset, len(entries), index.total)
    return _scoped(page_request, "flakes", index.scope, index=index, entries=entries, page=page)


@pages.add("GET", "operations")
@keeping_the_form(names_in_use)
def operations(page_request: PageRequest) -> HttpResponse:
    page_request.section = "operations"
    report = page_request.call(api.get_workspace_ops_report, page_request.filters(Period))
    return page_request.render("operations", report=report, codes=list(report.failure_codes.items()))
