"""This module finds the shared metrics, how far each may move, and how its values become passes for a test."""

from collections import Counter, defaultdict
from fractions import Fraction
from typing import NamedTuple

from everdict.core.metric_names import LATENCY, LEAST_MS, PASSES, stored_metric
from everdict.schemas.diffs import MetricCoverage, Unit
from everdict.schemas.gate_decisions import GatePolicy, MetricLimit
from everdict.schemas.scores import Direction
from scorecards.rules.gate.sides import TOKENS, CaseEvidence, Series, Side, Values
from scorecards.rules.gate.tallies import Strata, Tally

_UNITS: dict[str, Unit] = {"usd": "usd", TOKENS: "tokens", LATENCY: "ms", "tool_calls": "number"}
_SCORE_CHANGE = 0.05
_COST_INCREASE = 0.5
# A value is far from its case's median once it is worse by so many times the metric's limit.
_FAR = 4

_Measured = tuple[frozenset[str], ...]


class Limit(NamedTuple):
    """A limit is how much worse a mean must get before the change is large."""

    amount: float = 0
    higher_is_worse: bool = False
    relative: bool = False
    least: float = 0
    """A smaller change is never large, whatever share of the mean it is."""

    def is_passed(self, before: float, after: float) -> bool:
        worse_by = after - before if self.higher_is_worse else before - after
        margin = self.amount * abs(before) if self.relative else self.amount
        # The order of a sum moves its last digits.
        return worse_by >= self.least and worse_by > margin + 1e-12 * abs(before)


class Metric(NamedTuple):
    name: str
    direction: Direction | None
    unit: Unit
    limit: Limit
    watched: bool
    cases: list[str]
    """These are the cases that have a value on both sides."""


def named_limits(policy: GatePolicy, candidate: Side) -> dict[str, MetricLimit | bool]:
    return {stored_metric(name, candidate.metrics): limit for name, limit in policy.metrics.items()}


def shared_metrics(baseline: Side, candidate: Side, shared: list[str], policy: GatePolicy) -> list[Metric]:
    named, deciding = named_limits(policy, candidate), _deciding_metric(candidate)
    rates = {
        name for name in candidate.metrics if all(_is_its_own_passes(side, name) for side in (baseline, candidate))
    }
    wanted, metrics = set(shared), []
    for name, new in sorted(candidate.metrics.items()):
        old, parent = baseline.metrics.get(name), name.removesuffix(PASSES)
        if old is None or old.labelled != new.labelled:
            continue
        if name != parent and parent in rates:
            continue
        cases = shared
        if not old.values.keys() >= wanted or not new.values.keys() >= wanted:
            cases = [case_id for case_id in shared if case_id in old.values and case_id in new.values]
        if not cases:
            continue
        is_rate = name != parent or name in rates
        unit: Unit = "rate" if is_rate else _UNITS.get(name) or _unit(_range_of(cases, old, new))
        if isinstance(given := named.get(name), MetricLimit):
            limit = _given_limit(given)._replace(least=LEAST_MS if unit == "ms" else 0)
            direction: Direction = "lower_is_better" if limit.higher_is_worse else "higher_is_better"
            metrics.append(Metric(name, direction, unit, limit, True, cases))
            continue
        # Two machines differ in latency, and the suite's own test already covers the passes that make the verdict.
        left_out = named.get(parent) is False or name == LATENCY or (is_rate and parent == deciding)
        watched = new.direction not in (None, "neutral") and not left_out
        metrics.append(Metric(name, new.direction, unit, _default_limit(old, new, unit, cases), watched, cases))
    return metrics


def _is_its_own_passes(side: Side, name: str) -> bool:
    passes = side.metrics.get(name + PASSES)
    return passes is not None and passes.values == side.metrics[name].values


def _deciding_metric(side: Side) -> str | None:
    """Returns the metric that is alone on the highest rung of the verdict policy, if there is one."""
    rules = {name: series.rule for name, series in side.metrics.items() if name.endswith(PASSES)}
    for rung in side.ladder.policy.rungs:
        if names := [name for name, rule in rules.items() if rule and rule.authority == rung and not rule.veto]:
            return names[0].removesuffix(PASSES) if len(names) == 1 else None
    return None


def _range_of(cases: list[str], *sides: Series) -> tuple[float, float]:
    values = [value for side in sides for case_id in cases for value in side.values[case_id]]
    return min(values), max(values)


def _unit(extremes: tuple[float, float]) -> Unit:
    return "score" if extremes[0] >= 0 and extremes[1] <= 1 else "number"


def _given_limit(given: MetricLimit) -> Limit:
    if given.max_increase is not None:
        return Limit(given.max_increase, higher_is_worse=True, relative=True)
    return Limit(given.max_drop or 0)


def _default_limit(old: Series, new: Series, unit: Unit, cases: list[str]) -> Limit:
    higher_is_worse = new.direction == "lower_is_better"
    if unit == "rate":
        return Limit(0, higher_is_worse)
    if unit == "score":
        return Limit(_SCORE_CHANGE, higher_is_worse)
    if higher_is_worse:
        return Limit(_COST_INCREASE, higher_is_worse, relative=True)
    # A score on another scale, such as 1 to 5, may fall by the same share of that scale.
    return Limit(_SCORE_CHANGE * max(map(abs, _range_of(cases, old, new))))


def as_passes(old: list[Values], new: list[Values], limit: Limit) -> tuple[Strata, Strata]:
    """Marks each case's trials in two ways: those in its better half pass, and those not far from its median pass.

    The first shows a shift, and the second a few runaway trials. Neither looks at which side a value is from, so the
    suite's exact test holds for both, however heavy the tails are.
    """
    import numpy

    by_size: dict[tuple[int, int], list[float]] = defaultdict(list)
    for before, now in zip(old, new, strict=True):
        by_size[len(before), len(now)] += before + now
    in_better_half, near_median = Strata(), Strata()
    for (old_trials, new_trials), values in by_size.items():
        trials = old_trials + new_trials
        # Each row is a case, and higher is worse.
        rows = numpy.array(values).reshape(-1, trials) * (1 if limit.higher_is_worse else -1)
        median = numpy.sort(rows)[:, [(trials - 1) // 2]]
        below, at_most = rows < median, rows <= median
        # Values that tie with the median go to whichever half they leave more even.
        ties_fail = below.sum(axis=1, keepdims=True) + at_most.sum(axis=1, keepdims=True) > trials
        margin = limit.amount * abs(median) if limit.relative else limit.amount
        marks = (in_better_half, numpy.where(ties_fail, below, at_most)), (near_median, rows <= median + _FAR * margin)
        for strata, passed in marks:
            counts = zip(*(side.sum(axis=1).tolist() for side in numpy.hsplit(passed, [old_trials])), strict=True)
            for (old_passed, new_passed), cases in Counter(counts).items():
                strata[Tally(old_passed, old_trials, new_passed, new_trials)] += cases
    return in_better_half, near_median


def kind_changes(baseline: Side, candidate: Side) -> list[str]:
    """Metrics that are labels on one side and numbers on the other."""
    shared = sorted(baseline.metrics.keys() & candidate.metrics.keys())
    return [name for name in shared if baseline.metrics[name].labelled != candidate.metrics[name].labelled]


def metric_coverage(baseline: Side, candidate: Side, shared: list[str]) -> list[MetricCoverage]:
    """Compares case by case, so that neither a subset, nor more trials, nor a crash reads as a lost metric."""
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
