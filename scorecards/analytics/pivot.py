"""This module filters, groups and pools scorecards in whatever way a query asks."""

import json
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from operator import attrgetter
from typing import Any, Literal

from everdict.errors import BadRequest
from everdict.schemas.analytics import (
    TIME_DIMENSIONS,
    LeftOut,
    Measure,
    Pivot,
    PivotCell,
    PivotQuery,
    PivotRow,
    PivotSeries,
)
from everdict.workspaces.access import Caller
from scorecards.analytics.history import Row, batches, load_rows, readings_of, require_harness, sift, with_cohorts
from scorecards.analytics.scale import Score, strict_rate
from scorecards.analytics.slices import sliced
from scorecards.scores.synopses import Reading

MOST_CELLS = 10_000
_NONE = "(none)"
_LABELS: dict[str, Callable[[Row], str | None]] = {
    "dataset": lambda row: row.dataset,
    "datasetVersion": lambda row: f"{row.dataset}@{row.dataset_version}",
    "harness": lambda row: row.harness,
    "harnessVersion": lambda row: f"{row.harness}@{row.harness_version}",
    "model": lambda row: row.model,
    "judgeModel": lambda row: row.judge_models.replace("\n", ", "),
    "status": lambda row: row.status,
    "originSource": lambda row: row.source,
    "repo": lambda row: row.repo,
    "owner": lambda row: row.owner,
    "day": lambda row: row.created_at.date().isoformat(),
    "week": lambda row: "{}-W{:02}".format(*row.created_at.isocalendar()[:2]),
    "month": lambda row: row.created_at.date().isoformat()[:7],
}

Members = list[tuple[Row, Reading]]
Mixed = list[Literal["dataset", "datasetVersion", "cases", "grading"]]


class _Pool:
    """Its members are newest first."""

    def __init__(self, members: Members, measure: Measure) -> None:
        self.members, self._measure = members, measure

    @cached_property
    def _parts(self) -> list[tuple[int, Score]]:
        parts = [(weight, score) for weight, score in map(self._part, self.members) if score.value is not None]
        if self._measure == "passRate" and parts:
            # A scorecard that is all errors has no rate of its own, and must not vanish from its group's.
            parts += [(reading.errors, Score(0, 0, 1)) for _, reading in self.members if not reading.measured]
        return parts[:1] if self._measure == "latest" else parts

    def _part(self, member: tuple[Row, Reading]) -> tuple[int, Score]:
        row, reading = member
        if self._measure == "usd":
            return row.priced, Score(row.usd / row.priced if row.priced else None)
        if self._measure == "latency":
            return row.timed, Score(row.latency_ms)
        if self._measure == "count":
            return reading.measured, Score(1)
        if self._measure == "mean" or (self._measure == "latest" and reading.pass_rate is None):
            return reading.measured, Score(reading.mean)
        return reading.measured + reading.errors, strict_rate(reading)

    @cached_property
    def score(self) -> Score:
        """The bounds are averaged too. Running the same cases again says little more about cases like them."""
        if self._measure == "count":
            return Score(len(self.members))
        total = sum(weight for weight, _ in self._parts)
        if not total:
            return Score()
        columns = range(3 if self._parts[0][1].low is not None else 1)
        return Score(*(sum(weight * (score[i] or 0) for weight, score in self._parts) / total for i in columns))

    def fields(self) -> dict[str, Any]:
        """Returns the fields of `Pooled`."""
        missing = sum(self._part(member)[1].value is None for member in self.members)
        used = self.members
        if self._measure == "latest":
            used = [member for member in used if self._part(member)[1].value is not None][:1]
        return {
            "count": len(self.members),
            "cases": sum(weight for weight, _ in self._parts),
            "errors": sum(reading.errors for _, reading in used),
            "value": self.score.value,
            "interval": self.score.interval,
            "missing": missing or None,
            "mixed": _mixed([row for row, _ in used]),
        }

    def split(self, dimensions: list[str]) -> dict[tuple[str, ...], "_Pool"]:
        labels = [_LABELS.get(dimension, attrgetter("slice")) for dimension in dimensions]
        groups = defaultdict(list)
        for member in self.members:
            groups[tuple([label(member[0]) or _NONE for label in labels])].append(member)
        return {key: _Pool(groups[key], self._measure) for key in sorted(groups)}


def pivot(caller: Caller, query: PivotQuery) -> Pivot:
    rows, left_out = sift(_matching(caller, query), incomplete=query.include_incomplete or bool(query.filters.status))
    rows = with_cohorts(rows, query.metric)
    if not query.include_subsets and (subsets := sum(row.subset for row in rows)):
        rows, left_out["subsets"] = [row for row in rows if not row.subset], subsets
    across, down = query.pivot_by, query.group_by
    if query.viz == "line":
        across = across or next((dimension for dimension in down if dimension in TIME_DIMENSIONS), "day")
        down = [dimension for dimension in down if dimension != across]
    parts = sliced(rows, next(iter(query.slices), None)) if query.slices or query.measure == "latency" else rows
    members = list(zip(parts, readings_of(parts, query.metric), strict=True))
    groups = _Pool(members, query.measure).split(down)
    # A case may have several tags, so a row across them is pooled from whole scorecards, and not from its cells.
    totals = groups
    if across in query.slices and across not in down:
        whole = sliced(rows, None) if query.measure == "latency" else rows
        totals = _Pool(list(zip(whole, readings_of(whole, None), strict=True)), query.measure).split(down)
    shown = _in_order(totals, query)[query.offset : query.offset + query.limit]
    columns = {labels: groups[labels].split([across]) if across else {} for labels in shown}
    if sum(map(len, columns.values())) > MOST_CELLS:
        raise BadRequest(f"That is over the limit of {MOST_CELLS:,} cells. Add a filter, or lower `limit`.")
    cells = {
        labels: [PivotCell(key=key, **pool.fields()) for (key,), pool in pools.items()]
        for labels, pools in columns.items()
    }
    keys = sorted({key for pools in columns.values() for (key,) in pools})
    answer = Pivot(
        kind="line" if query.viz == "line" else "grid",
        metric=query.metric,
        measure=query.measure,
        total=len(rows),
        groups=len(groups),
        left_out=LeftOut(**left_out),
        mixed=_mixed(rows),
    )
    if query.viz == "line":
        answer.buckets = keys
        answer.series = [PivotSeries(label=" · ".join(labels) or "all", points=cells[labels]) for labels in shown]
    else:
        answer.pivot_keys = keys
        answer.rows = [
            PivotRow(key=json.dumps(labels), labels=list(labels), cells=cells[labels], **totals[labels].fields())
            for labels in shown
        ]
    return answer


def _matching(caller: Caller, query: PivotQuery) -> list[Row]:
    wanted = query.filters
    lookups = {
        "dataset__name__in": wanted.dataset,
        "dataset__version__in": wanted.dataset_version,
        "harness__name__in": wanted.harness,
        "status__in": wanted.status,
        "created_by__in": wanted.owner,
    }
    rows = load_rows(batches(caller, wanted).filter(**{name: values for name, values in lookups.items() if values}))
    if wanted.harness and not rows:
        require_harness(caller, wanted.harness)
    if wanted.model:
        rows = [row for row in rows if (row.model or _NONE) in wanted.model]
    if wanted.judge_model:
        rows = [row for row in rows if not set((row.judge_models or _NONE).split("\n")).isdisjoint(wanted.judge_model)]
    if wanted.origin_source:
        rows = [row for row in rows if row.source in wanted.origin_source]
    if word := (query.search or "").casefold():
        rows = [r for r in rows if any(word in t.casefold() for t in (r.dataset, r.harness, r.model, r.repo) if t)]
    return rows


def _in_order(groups: dict[tuple[str, ...], _Pool], query: PivotQuery) -> list[tuple[str, ...]]:
    descending = query.sort.dir == "desc"
    if query.sort.by == "label":
        return sorted(groups, reverse=descending)
    values = {labels: pool.score.value for labels, pool in groups.items()}
    return sorted(groups, key=lambda key: (values[key] is None, (values[key] or 0) * (-1 if descending else 1)))


def _mixed(rows: list[Row]) -> Mixed | None:
    """Another dataset or version brings its own cases and graders, so only the widest difference is named."""
    cohorts = {row.cohort for row in rows}
    if len(cohorts) < 2:
        return None
    datasets, versions, cases, gradings = (len(set(column)) > 1 for column in zip(*cohorts, strict=True))
    if datasets or versions:
        return ["dataset"] if datasets else ["datasetVersion"]
    if cases and gradings:
        return ["cases", "grading"]
    return ["cases"] if cases else ["grading"]
