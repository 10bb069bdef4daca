"""This page groups scorecards in whatever way its form asks."""

from collections.abc import Callable
from typing import Any, get_args

from django.http import HttpResponse

from everdict.pages.requests import PageRequest
from everdict.pages.table import Pages
from everdict.schemas.analytics import (
    TIME_DIMENSIONS,
    Dimension,
    Pivot,
    PivotQuery,
    Pooled,
)
from everdict.schemas.base import parse
from everdict.schemas.groups import COLUMN_PREFIX, TAG
from everdict.templatetags.dashboard import milliseconds, number, percent, usd, words
from scorecards.api import analytics as api
from scorecards.models import TrialGroup
from scorecards.pages.charts import COLOURS, Chart, Mark, line_chart, whole_percent
from scorecards.pages.choices import names_in_use
from scorecards.pages.filters import TABLE_ROWS, keeping_the_form, offset_of, page_after, recall_dataset
from scorecards.scores.lookup import visible_scorecards

pages = Pages("pivot")
_MEASURES = {
    "passRate": "Pass rate",
    "latest": "Latest",
    "mean": "Mean of a metric",
    "usd": "Cost of a trial",
    "latency": "Latency of a trial",
    "count": "Scorecards",
}
_LABELS = {"metric": "Metric", "pivotBy": "Columns", "groupBy": "Group by", "filters.from": "From", "filters.to": "To"}
_CARDS_FOR_COLUMNS = 20
_PERIODS = 53


def _form(page_request: PageRequest) -> dict[str, Any]:
    """Returns what the form offers. Its columns are those of the newest scorecards, and any that the address names."""
    given, cards = page_request.query, visible_scorecards(page_request.caller)
    if given["dataset"]:
        cards = cards.filter(dataset__name=given["dataset"])
    newest = list(cards.order_by("-pk").values_list("pk", flat=True)[:_CARDS_FOR_COLUMNS])
    stored = TrialGroup.objects.filter(scorecard__in=newest, by__startswith=COLUMN_PREFIX).values_list("by", flat=True)
    named = [name for name in given.given("by", "then", "pivotBy").values() if name.startswith(COLUMN_PREFIX)]
    dimensions = {name: words(name).capitalize() for name in get_args(Dimension)} | {TAG: "Tag"}
    return {
        "dimensions": dimensions | {name: name for name in sorted({*stored.distinct(), *named})},
        "groups": [given["by"] or "harness", *given.given("then").values()],
        "measures": _MEASURES,
        "periods": TIME_DIMENSIONS,
        **names_in_use(page_request),
    }


@pages.add("GET", "pivot", needs="scorecards:read")
@keeping_the_form(_form, _LABELS)
def pivot(page_request: PageRequest) -> HttpResponse:
    recall_dataset(page_request)
    given, form = page_request.query, _form(page_request)
    filters = given.given("from", "to") | {name: [given[name]] for name in ("dataset", "harness") if given[name]}
    body = given.given("pivotBy", "metric", "measure", "viz", "search", "includeSubsets", "includeIncomplete")
    defaults = {"pivotBy": "week", "limit": COLOURS} if given["viz"] == "line" else {"limit": TABLE_ROWS}
    body |= {"filters": filters, "groupBy": form["groups"], "offset": offset_of(page_request)}
    query = parse(PivotQuery, defaults | body)
    found = page_request.call(api.query_scorecards, query)
    pooled: list[Pooled] = [*(found.rows or ()), *(point for line in found.series or () for point in line.points)]
    rates = found.measure == "passRate" or any(item.interval for item in pooled)
    amount = {"usd": usd, "latency": milliseconds}.get(found.measure, number)
    word: Callable[[Any], str] = percent if rates else amount
    keys = found.pivot_keys or []
    rows = []
    for row in found.rows or ():
        cells = {cell.key: cell for cell in row.cells}
        rows.append((row, word(row.value), [(cell, word(cell and cell.value)) for cell in map(cells.get, keys)]))
    return page_request.render(
        "pivot",
        pivot=found,
        rates=rates,
        keys=keys,
        rows=rows,
        top=max((abs(item.value or 0) for item in pooled), default=0),
        chart=_pivot_chart(found, word, whole_percent if rates else word),
        page=page_after(query.offset, len(found.rows or found.series or ()), found.groups),
        measure=_MEASURES[found.measure],
        asked=query,
        most_periods=_PERIODS,
        **form,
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
