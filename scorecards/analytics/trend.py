"""This module follows one metric of one cohort, over time."""

from typing import NamedTuple

from everdict.errors import BadRequest
from everdict.schemas.analytics import Trend, TrendPoint, TrendQuery
from everdict.workspaces.access import Caller
from scorecards.analytics.history import Row, readings_of
from scorecards.analytics.scale import Scale, Score, standing
from scorecards.analytics.scope import comparable_row, differences, select
from scorecards.models import Scorecard
from scorecards.scores.synopses import Reading

# Two means of the same values can differ in their last digits.
_ROUNDING = 1e-12


class _Line(NamedTuple):
    """A change is measured within one line, since the gap between two agents is no change in either."""

    harness: str
    variant: str | None


def _lines_of(rows: list[Row]) -> list[_Line]:
    """The variants of a matrix share a harness's id, and are different agents all the same."""
    in_matrices = Scorecard.objects.filter(pk__in=[row.id for row in rows if row.matrix_id])
    variants = {pk: origin.variant.name for pk, origin in in_matrices.values_list("pk", "origin") if origin.variant}
    return [_Line(row.harness, variants.get(row.id)) for row in rows]


def trend(caller: Caller, query: TrendQuery) -> Trend:
    rows, scope = select(caller, query, query.metric)
    rows.reverse()
    readings = readings_of(rows, query.metric)
    scale = Scale(readings)
    named = None
    if query.baseline not in ("first", "previous"):
        named = (scale.cautious(_named_baseline(caller, query, rows)), query.baseline)
    baselines: dict[_Line, tuple[Score, str]] = {}
    points = []
    for index, (row, reading, line) in enumerate(zip(rows, readings, _lines_of(rows), strict=True)):
        score = scale.cautious(reading)
        if query.baseline == "first" and score.value is not None:
            baselines.setdefault(line, (score, row.id))
        if query.offset < len(rows) - index <= query.offset + query.limit:
            baseline, baseline_id = named or baselines.get(line, (Score(), ""))
            points.append(_point(row, reading, score, baseline, baseline_id, scale))
            points[-1].variant = line.variant
        if query.baseline == "previous" and score.value is not None:
            baselines[line] = (score, row.id)
    return Trend(
        scope=scope,
        dataset=scope.dataset,
        metric=query.metric,
        direction=scale.direction,
        baseline=query.baseline,
        points=points,
        total=len(rows),
    )


def _named_baseline(caller: Caller, query: TrendQuery, rows: list[Row]) -> Reading:
    baseline = comparable_row(caller, query.baseline)
    if rows and (differs := differences(baseline, rows[0])):
        raise BadRequest(
            f"The baseline {baseline.id} differs from these scorecards in its {' and '.join(differs)}. "
            "Pass it as `like` too, to see those that it can be compared with."
        )
    return baseline.reading(query.metric)


def _point(row: Row, reading: Reading, score: Score, baseline: Score, baseline_id: str, scale: Scale) -> TrendPoint:
    delta = None if score.value is None or baseline.value is None else score.value - baseline.value
    directed = scale.direction in ("higher_is_better", "lower_is_better")
    ours, theirs = score.interval, baseline.interval
    return TrendPoint(
        **standing(row, reading, score),
        baseline_id=None if delta is None else baseline_id,
        delta_vs_baseline=delta,
        regressed=directed and delta is not None and delta * scale.sign < -_ROUNDING,
        significant=bool(ours and theirs and (ours.high < theirs.low or ours.low > theirs.high)),
    )
