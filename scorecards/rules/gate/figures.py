"""This module gives the figures of a diff or a decision: pass rate, metrics, tags and changed cases."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from pydantic.alias_generators import to_camel

from everdict.core import limits
from everdict.core.metric_names import LEAST_MS
from everdict.schemas.diffs import Capped, CaseChanges, Delta, MetricDelta, NamedCase, TagDelta
from scorecards.rules.gate.comparison import Comparison
from scorecards.rules.gate.reruns import Reruns
from scorecards.rules.gate.rounds import Group, GroupStanding, Reading, groups_of

_MORE_THAN_CHANCE = 0.025
# Costs, tokens and latency change by whole percents in a summary.
_LEAST_SHARE = 0.005

ItemT = TypeVar("ItemT")
CappedT = TypeVar("CappedT", bound=Capped)


class Caps:
    """This cuts the lists of one answer short, and remembers how long they were."""

    def __init__(self, most: int | None = limits.INLINE_ITEMS) -> None:
        self._most = most
        self._totals: dict[str, int] = {}

    def first(self, path: str, items: Sequence[ItemT], total: int | None = None) -> list[ItemT]:
        self._totals[path] = len(items) if total is None else total
        return list(items[: self._most])

    def declare(self, shape: CappedT) -> CappedT:
        shape.totals = self._totals
        shape.truncated = [path for path, total in self._totals.items() if total > limits.INLINE_ITEMS]
        return shape


class Figures(NamedTuple):
    pass_rate: Delta | None
    metrics: list[MetricDelta]
    tags: list[TagDelta]
    changes: CaseChanges


class _Row(NamedTuple):
    group: Group
    reading: Reading
    blocks: bool


def figures(
    comparison: Comparison,
    caps: Caps,
    standings: Iterable[GroupStanding] = (),
    as_tested: bool = True,
    read: Callable[[Group], Reading] | None = None,
) -> Figures:
    """A row shows the trials that its last test read. Without a test or `as_tested`, it shows the first trials."""
    tested = {(one.group.kind, one.group.name): one for one in standings if not one.group.from_anchor}
    read = read or partial(Reading, reruns=Reruns(comparison), sizes={})
    rows: dict[str, list[_Row]] = {"suite": [], "tag": [], "metric": []}
    for group in groups_of(comparison, comparison.tallies):
        standing = tested.get((group.kind, group.name))
        reading = standing.reading if standing and as_tested else read(group)
        rows[group.kind].append(_Row(group, reading, bool(standing and standing.blocks)))
    rows["tag"].sort(key=lambda row: (not row.blocks, row.reading.after - row.reading.before))
    rows["metric"].sort(key=lambda row: not row.blocks)
    return Figures(
        pass_rate=Delta(**_delta(rows["suite"][0])) if rows["suite"] else None,
        metrics=[_metric_delta(row) for row in caps.first("metrics", rows["metric"])],
        tags=[TagDelta(tag=row.group.name, **_delta(row)) for row in caps.first("tags", rows["tag"])],
        changes=case_changes(comparison, caps),
    )


def _delta(row: _Row) -> dict[str, Any]:
    group, reading, blocks = row
    # The order of a sum moves its last digits.
    delta = 0.0 if math.isclose(reading.before, reading.after) else reading.after - reading.before
    is_worse = (delta > 0) == group.limit.higher_is_worse
    if not delta:
        word, p = "unchanged", None
    elif is_worse:
        word, p = "regressed", reading.p_worse
    else:
        word, p = "improved", reading.p_better
    if delta and group.metric and group.metric.direction in (None, "neutral"):
        word = "unknown"
    means = {"baseline_mean": reading.before, "candidate_mean": reading.after, "delta": delta}
    moved = blocks or (p is not None and p <= _MORE_THAN_CHANCE and not _is_too_small_to_show(row, delta))
    return means | {"reading": word, "cases": len(group.cases), "p": p, "moved": moved, "blocks": blocks}


def _is_too_small_to_show(row: _Row, delta: float) -> bool:
    unit = row.group.metric.unit if row.group.metric else "rate"
    if unit == "ms" and abs(delta) < LEAST_MS:
        return True
    return unit in ("usd", "tokens", "ms") and abs(delta) <= _LEAST_SHARE * row.reading.before


def _metric_delta(row: _Row) -> MetricDelta:
    metric = row.group.metric
    assert metric
    return MetricDelta(metric=metric.name, direction=metric.direction, unit=metric.unit, **_delta(row))


def case_changes(comparison: Comparison, caps: Caps) -> CaseChanges:
    lists = {"added": comparison.only_in_candidate, "removed": comparison.removed}
    lists |= {str(edit): cases for edit, cases in comparison.changed.items()}
    named = {
        name: [
            NamedCase(case_id=case_id, task=comparison.task_of(case_id))
            for case_id in caps.first(f"changes.{to_camel(name)}", cases)
        ]
        for name, cases in lists.items()
    }
    return CaseChanges(**named)
