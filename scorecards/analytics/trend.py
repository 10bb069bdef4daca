"""This module follows one metric of one cohort, over time."""

from everdict.errors import BadRequest
from everdict.schemas.analytics import Trend, TrendPoint, TrendQuery
from everdict.workspaces.access import Caller
from scorecards.analytics.history import Row, readings_of
from scorecards.analytics.scale import Scale, Score, standing
from scorecards.analytics.scope import comparable_row, differences, select
from scorecards.scores.synopses import Reading

# Two means of the same values can differ in their last digits.
_ROUNDING = 1e-12


def trend(caller: Caller, query: TrendQuery) -> Trend:
    rows, scope = select(caller, query, query.metric)
    rows.reverse()
    readings = readings_of(rows, query.metric)
    scale = Scale(readings)
    named = query.baseline not in ("first", "previous")
    baseline = scale.cautious(_named_baseline(caller, query, rows)) if named else Score()
    baseline_id = query.baseline
    points = []
    for index, (row, reading) in enumerate(zip(rows, readings, strict=True)):
        score = scale.cautious(reading)
        if query.baseline == "first" and baseline.value is None:
            baseline, baseline_id = score, row.id
        if index >= len(rows) - query.limit:
            points.append(_point(row, reading, score, baseline, baseline_id, scale))
        if query.baseline == "previous" and score.value is not None:
            baseline, baseline_id = score, row.id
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
