"""These pages show the leaderboard, the trend, flaky cases, the pivot and the ops report."""

from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import combinations
from typing import Any, get_args

from django.http import HttpResponse
from django.urls import reverse

from everdict.errors import BadRequest
from everdict.pages.requests import PageRequest
from everdict.pages.table import Pages
from everdict.schemas.analytics import (
    TIME_DIMENSIONS,
    Dimension,
    FlakeQuery,
    LeaderboardQuery,
    Pivot,
    PivotQuery,
    Pooled,
    Scope,
    ScopeQuery,
    Trend,
    TrendQuery,
)
from everdict.schemas.base import parse
from everdict.schemas.gate_records import Period
from everdict.schemas.groups import COLUMN_PREFIX, TAG
from everdict.templatetags.dashboard import milliseconds, number, percent, usd, words
from scorecards.api import analytics as api
from scorecards.models import TrialGroup
from scorecards.pages.charts import Chart, Mark, line_chart
from scorecards.pages.choices import names_in_use
from scorecards.pages.leaderboard import leaderboard_context
from scorecards.rules.statistics.rates import pass_rate
from scorecards.scores.lookup import visible_scorecards

pages = Pages("analytics")
_MEASURES = {
    "passRate": "Pass rate",
    "latest": "Latest",
    "mean": "Mean of a metric",
    "usd": "Cost of a trial",
    "latency": "Latency of a trial",
    "count": "Scorecards",
}
_MAY_GO_STALE = {"metric": "metric", "like": "selection", "baseline": "baseline"}
_CARDS_FOR_COLUMNS = 20
_COLOURS = 8
_COLUMNS = 12
_PERIODS = 53
_TABLE_ROWS = 50


def _scoped(page_request: PageRequest, page: str, scope: Scope, **context: Any) -> HttpResponse:
    page_request.section = page
    return page_request.render(page, scope=scope, **names_in_use(page_request), **context)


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


def _whole_percent(rate: float) -> str:
    return f"{round(rate * 100, 4):g}%"


@pages.add("GET", "leaderboard")
def leaderboard(page_request: PageRequest) -> HttpResponse:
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
def trend(page_request: PageRequest) -> HttpResponse:
    query = page_request.filters(TrendQuery, limit=100)
    try:
        found = page_request.call(api.trend_scorecards, query)
    except BadRequest as error:
        return _without_stale_filters(page_request, "trend", api.trend_scorecards, query, error)
    rates = any(point.interval for point in found.points)
    rows = found.points[::-1][:_TABLE_ROWS]
    return _scoped(
        page_request, "trend", found.scope, trend=found, rates=rates, rows=rows, chart=_trend_chart(found, rates)
    )


def _trend_chart(found: Trend, rates: bool) -> Chart | None:
    """Draws a line for each harness, unless there are too many to tell apart."""
    by_harness: dict[str, list[Mark]] = defaultdict(list)
    few = len({point.harness.id for point in found.points}) <= _COLOURS
    for place, point in enumerate(found.points):
        if point.score is not None:
            title = f"{point.harness} {point.model or ''}: {(percent if rates else number)(point.score)}"
            link = reverse("dashboard:scorecard", args=[point.scorecard_id])
            tone = "bad" if point.regressed and point.significant else ""
            by_harness[point.harness.id if few else ""].append(
                Mark(place, point.score, point.interval, title, link, tone)
            )
    one_day = len({point.created_at.date() for point in found.points}) == 1
    columns = [f"{p.created_at:%H:%M}" if one_day else f"{p.created_at.day} {p.created_at:%b}" for p in found.points]
    return line_chart(list(by_harness.items()), columns, _whole_percent if rates else number)


@pages.add("GET", "flakes")
def flakes(page_request: PageRequest) -> HttpResponse:
    index = page_request.call(api.flake_scorecards, page_request.filters(FlakeQuery, limit=50))
    # Each run of one case is a draw of its own.
    rates = [pass_rate(Counter({(1, 1): entry.passes, (0, 1): entry.failures})) for entry in index.entries]
    entries = [(entry, rate.value, rate.interval) for entry, rate in zip(index.entries, rates, strict=True)]
    return _scoped(page_request, "flakes", index.scope, index=index, entries=entries)


@pages.add("GET", "operations")
def operations(page_request: PageRequest) -> HttpResponse:
    page_request.section = "operations"
    report = page_request.call(api.get_workspace_ops_report, page_request.filters(Period))
    return page_request.render("operations", report=report, codes=list(report.failure_codes.items()))


def _slice_choices(page_request: PageRequest, query: PivotQuery) -> dict[str, str]:
    """These are the tags and the columns of the newest scorecards."""
    cards = visible_scorecards(page_request.caller)
    if query.filters.dataset:
        cards = cards.filter(dataset__name__in=query.filters.dataset)
    newest = list(cards.order_by("-pk").values_list("pk", flat=True)[:_CARDS_FOR_COLUMNS])
    columns = TrialGroup.objects.filter(scorecard__in=newest, by__startswith=COLUMN_PREFIX).values_list("by", flat=True)
    return {TAG: "Tag"} | {name: name for name in sorted({*columns.distinct(), *query.slices} - {TAG})}


@pages.add("GET", "pivot")
def pivot(page_request: PageRequest) -> HttpResponse:
    page_request.section, given = "pivot", page_request.query
    filters = given.given("from", "to") | {name: [given[name]] for name in ("dataset", "harness") if given[name]}
    body = given.given("pivotBy", "metric", "measure", "viz", "search", "includeSubsets", "includeIncomplete")
    groups = [given["by"] or "harness", *given.given("then").values()]
    defaults = {"pivotBy": "week", "limit": _COLOURS} if given["viz"] == "line" else {"limit": _TABLE_ROWS}
    query = parse(PivotQuery, defaults | body | {"filters": filters, "groupBy": groups}, "In the address")
    found = page_request.call(api.query_scorecards, query)
    pooled: list[Pooled] = [*(found.rows or ()), *(point for line in found.series or () for point in line.points)]
    rates = found.measure == "passRate" or any(item.interval for item in pooled)
    amount = {"usd": usd, "latency": milliseconds}.get(found.measure, number)
    word: Callable[[Any], str] = percent if rates else amount
    keys = (found.pivot_keys or [])[-_COLUMNS:]
    rows = []
    for row in found.rows or ():
        cells = {cell.key: cell for cell in row.cells}
        rows.append((row, word(row.value), [(cell, word(cell and cell.value)) for cell in map(cells.get, keys)]))
    return page_request.render(
        "pivot",
        pivot=found,
        groups=groups,
        rates=rates,
        keys=keys,
        rows=rows,
        top=max((abs(item.value or 0) for item in pooled), default=0),
        chart=_pivot_chart(found, word, _whole_percent if rates else word),
        dimensions={name: words(name).capitalize() for name in get_args(Dimension)}
        | _slice_choices(page_request, query),
        measures=_MEASURES,
        measure=_MEASURES[found.measure],
        periods=TIME_DIMENSIONS,
        asked=query,
        most_periods=_PERIODS,
        **names_in_use(page_request),
    )


def _pivot_chart(found: Pivot, word: Callable[[float], str], tick: Callable[[float], str]) -> Chart | None:
    places = {key: place for place, key in enumerate((found.buckets or [])[-_PERIODS:])}
    series = [
        (
            line.label,
            [
                Mark(places[point.key], point.value, point.interval, f"{line.label}, {point.key}: {word(point.value)}")
                for point in line.points
                if point.value is not None and point.key in places
            ],
        )
        for line in found.series or ()
    ]
    return line_chart(series, list(places), tick)
