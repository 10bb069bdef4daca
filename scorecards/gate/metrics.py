"""Which metrics both sides have, how far each may move, and how its values become passes for the suite's test."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from fractions import Fraction
from typing import NamedTuple

from everdict.metric_names import LATENCY, PASSES, stored_metric
from everdict.schemas.diffs import MetricCoverage, Unit
from everdict.schemas.gates import GatePolicy, MetricLimit
from everdict.schemas.scores import Direction
from scorecards.gate.sides import TOKENS, CaseEvidence, Series, Side
from scorecards.gate.tallies import Tally

_UNITS: dict[str, Unit] = {"usd": "usd", TOKENS: "tokens", LATENCY: "ms", "tool_calls": "number"}
_SCORE_CHANGE = 0.05
_COST_INCREASE = 0.5
# A value is far from its case's median once it is worse by so many times the metric's limit.
_FAR = 4

_Measured = tuple[frozenset[str], ...]


class Limit(NamedTuple):
    """How much worse a mean must get before the change is large."""

    amount: float = 0
    higher_is_worse: bool = False
    relative: bool = False

    def margin(self, before: float) -> float:
        return self.amount * abs(before) if self.relative else self.amount

    def is_passed(self, before: float, after: float) -> bool:
        worse_by = after - before if self.higher_is_worse else before - after
        # The order of a sum moves its last digits.
        return worse_by > self.margin(before) + 1e-12 * abs(before)


class Metric(NamedTuple):
    name: str
    direction: Direction | None
    unit: Unit
    limit: Limit
    watched: bool
    cases: list[str]
    """Those that have a value on both sides."""


def named_limits(policy: GatePolicy, candidate: Side) -> dict[str, MetricLimit | bool]:
    return {stored_metric(name, candidate.metrics): limit for name, limit in policy.metrics.items()}


def shared_metrics(baseline: Side, candidate: Side, shared: list[str], policy: GatePolicy) -> list[Metric]:
    named, deciding = named_limits(policy, candidate), _deciding_metric(candidate)
    metrics = []
    for name, new in sorted(candidate.metrics.items()):
        old, parent = baseline.metrics.get(name), name.removesuffix(PASSES)
        if old is None or old.labelled != new.labelled:
            continue
        if name != parent and all(_is_its_own_passes(side, parent) for side in (baseline, candidate)):
            continue
        cases = [case_id for case_id in shared if case_id in old.values and case_id in new.values]
        if not cases:
            continue
        values = {value for side in (old, new) for case_id in cases for value in side.values[case_id]}
        is_rate = name != parent or (_is_its_own_passes(baseline, name) and _is_its_own_passes(candidate, name))
        unit = "rate" if is_rate else _unit(name, values)
        if isinstance(given := named.get(name), MetricLimit):
            limit = _given_limit(given)
            direction: Direction = "lower_is_better" if limit.higher_is_worse else "higher_is_better"
            metrics.append(Metric(name, direction, unit, limit, True, cases))
            continue
        # Two machines differ in latency, and the suite's own test already covers the passes that make the verdict.
        left_out = named.get(parent) is False or name == LATENCY or (is_rate and parent == deciding)
        watched = new.direction not in (None, "neutral") and not left_out
        metrics.append(Metric(name, new.direction, unit, _default_limit(new, unit, values), watched, cases))
    return metrics


def _is_its_own_passes(side: Side, name: str) -> bool:
    passes = side.metrics.get(name + PASSES)
    return passes is not None and passes.values == side.metrics[name].values


def _deciding_metric(side: Side) -> str | None:
    """The metric that is alone on the highest rung of the verdict policy, if there is one."""
    rules = {name: series.rule for name, series in side.metrics.items() if name.endswith(PASSES)}
    for rung in side.ladder.policy.rungs:
        if names := [name for name, rule in rules.items() if rule and rule.authority == rung and not rule.veto]:
            return names[0].removesuffix(PASSES) if len(names) == 1 else None
    return None


def _unit(name: str, values: set[float]) -> Unit:
    if name in _UNITS:
        return _UNITS[name]
    return "score" if min(values) >= 0 and max(values) <= 1 else "number"


def _given_limit(given: MetricLimit) -> Limit:
    if given.max_increase is not None:
        return Limit(given.max_increase, higher_is_worse=True, relative=True)
    return Limit(given.max_drop or 0)


def _default_limit(series: Series, unit: Unit, values: set[float]) -> Limit:
    higher_is_worse = series.direction == "lower_is_better"
    if unit == "rate":
        return Limit(0, higher_is_worse)
    if unit == "score":
        return Limit(_SCORE_CHANGE, higher_is_worse)
    if higher_is_worse:
        return Limit(_COST_INCREASE, higher_is_worse, relative=True)
    # A score on another scale, such as 1 to 5, may fall by the same share of that scale.
    return Limit(_SCORE_CHANGE * max(map(abs, values)))


def as_passes(old: list[float], new: list[float], limit: Limit) -> tuple[Tally, Tally]:
    """Marks one case's trials in two ways: those in its better half pass, and those not far from its median pass.

    The first shows a shift, and the second a few runaway trials. Neither looks at which side a value is from, so the
    suite's exact test holds for both, however heavy the tails are.
    """
    if not limit.higher_is_worse:
        old, new = [-value for value in old], [-value for value in new]
    pooled = sorted(old + new)
    median = pooled[(len(pooled) - 1) // 2]
    below, at_most = bisect_left(pooled, median), bisect_right(pooled, median)
    # Values that tie with the median go to whichever half they leave more even.
    half = pooled[below - 1] if below and len(pooled) - 2 * below < 2 * at_most - len(pooled) else median
    return _passing(old, new, half), _passing(old, new, median + _FAR * limit.margin(median))


def _passing(old: list[float], new: list[float], most: float) -> Tally:
    return Tally(sum(value <= most for value in old), len(old), sum(value <= most for value in new), len(new))


def kind_changes(baseline: Side, candidate: Side) -> list[str]:
    """Metrics that are labels on one side and numbers on the other."""
    shared = sorted(baseline.metrics.keys() & candidate.metrics.keys())
    return [name for name in shared if baseline.metrics[name].labelled != candidate.metrics[name].labelled]


def metric_coverage(baseline: Side, candidate: Side, shared: list[str]) -> list[MetricCoverage]:
    """Case by case, so that neither a subset, nor more trials, nor a crash reads as a lost metric."""
    patterns = Counter((_measured(baseline.cases[case_id]), _measured(candidate.cases[case_id])) for case_id in shared)
    before: dict[str, Fraction] = defaultdict(Fraction)
    after: dict[str, Fraction] = defaultdict(Fraction)
    finished = 0
    for (old, new), cases in patterns.items():
        if old and new:
            finished += cases
            _add_shares(before, old, cases)
            _add_shares(after, new, cases)
    return [
        MetricCoverage(
            metric=name,
            baseline_cases=finished,
            baseline_measured=float(before[name]),
            candidate_cases=finished,
            candidate_measured=float(after[name]),
        )
        for name in sorted({*before, *after})
    ]


def _measured(case: CaseEvidence) -> _Measured:
    return tuple([trial.measured for trial in case.trials if trial.measured is not None])


def _add_shares(shares: dict[str, Fraction], trials: _Measured, cases: int) -> None:
    for name, count in Counter(name for measured in trials for name in measured).items():
        shares[name] += Fraction(count * cases, len(trials))
