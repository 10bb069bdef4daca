"""This module computes how far many cases moved together, how sure that is, and what could have been missed.

The test is exact and paired by case, and with one trial a side it is McNemar's. If nothing changed, a case's passes
fall on either side as if dealt at random. The candidate's passes over all cases are then a sum of independent
hypergeometric variables, whose distribution is found by convolution.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from functools import lru_cache
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple

from everdict.schemas.diffs import SuiteTest
from everdict.schemas.summaries import Interval
from scorecards.rules.gate.tallies import Strata, Tally, fisher_worse, ways_to_split

if TYPE_CHECKING:
    from numpy import float64
    from numpy.typing import NDArray

POWER = 0.8
quantile = NormalDist().inv_cdf
# Without the far tails, the width of a distribution grows with the root of the number of cases.
_NEGLIGIBLE = 1e-100
SMALLEST_P = 1e-80
_RAISING_ALPHA = 0.001


class _Distribution(NamedTuple):
    lowest: int
    chances: "NDArray[float64]"

    def plus(self, other: "_Distribution") -> "_Distribution":
        import numpy

        chances = numpy.convolve(self.chances, other.chances)
        kept = (chances > _NEGLIGIBLE).nonzero()[0]
        return _Distribution(self.lowest + other.lowest + int(kept[0]), chances[kept[0] : kept[-1] + 1])


def stratified_p(strata: Strata) -> float:
    """Returns the chance of so few passes in the candidate, and never less than `SMALLEST_P`."""
    margins: Counter[tuple[int, int, int]] = Counter()
    observed = 0
    for tally, cases in strata.items():
        if tally.noise:
            margins[tally.baseline_trials, tally.candidate_trials, tally.passed] += cases
            observed += tally.candidate_passed * cases
    if not margins:
        return 1.0
    # Sorted, so that the order of the cases cannot move the last digit.
    total, *others = (_passes(*margin, cases) for margin, cases in sorted(margins.items()))
    for other in others:
        total = total.plus(other)
    tail = float(total.chances[: max(0, observed - total.lowest + 1)].sum())
    return min(1.0, max(SMALLEST_P, tail))


@lru_cache(maxsize=1024)
def _passes(baseline_trials: int, candidate_trials: int, passed: int, cases: int) -> _Distribution:
    """Returns the distribution of the candidate's passes over so many cases that have these margins."""
    import numpy

    if cases == 1:
        ways = ways_to_split(baseline_trials, candidate_trials, passed)
        total = sum(ways)
        return _Distribution(0, numpy.array([count / total for count in ways]))
    half = _passes(baseline_trials, candidate_trials, passed, cases // 2)
    even = half.plus(half)
    return even.plus(_passes(baseline_trials, candidate_trials, passed, 1)) if cases % 2 else even


def suite_test(strata: Strata, alpha: float) -> SuiteTest:
    """`strata` must not be empty."""
    p = stratified_p(strata)
    return SuiteTest(
        cases=strata.total(),
        difference=mean_over_cases(strata, lambda tally: tally.delta),
        interval=_interval(strata),
        p=p,
        alpha=alpha,
        significant=p <= alpha,
        detectable_drop=detectable_drop(strata, usual_trials(strata), -quantile(alpha), POWER),
    )


def usual_trials(strata: Strata) -> tuple[float, float]:
    """Returns the baseline's and the candidate's, as harmonic means, since variance goes with the reciprocal."""
    baseline = mean_over_cases(strata, lambda tally: 1 / tally.baseline_trials)
    candidate = mean_over_cases(strata, lambda tally: 1 / tally.candidate_trials)
    return 1 / baseline, 1 / candidate


def detectable_drop(strata: Strata, trials: tuple[float, float], z: float, power: float) -> float | None:
    """Returns the drop that scores `z` with this chance, by a normal approximation. None if even losing all would not.

    A drop brings its own variance, without which a suite that never flips would claim to see any drop at all.
    """
    cases = strata.total()
    baseline, candidate = (1 / (cases * count) for count in trials)
    variance = mean_over_cases(strata, lambda tally: tally.noise) * (baseline + candidate)
    continuity, drop = (baseline + candidate) / 2, 1.0
    for _ in range(30):
        bar = continuity + z * math.sqrt(variance + drop * baseline)
        drop = bar + quantile(power) * math.sqrt(variance + drop * candidate)
    return drop if drop <= mean_over_cases(strata, lambda tally: tally.baseline_rate) else None


def _interval(strata: Strata) -> Interval:
    """Bonett and Price add two cases, one a trial better and one a trial worse, so that it never has no width."""
    cases = strata.total()
    padded = cases + 2
    centre = mean_over_cases(strata, lambda tally: tally.delta) * cases / padded
    padding = 2 / min(usual_trials(strata)) ** 2
    between_cases = mean_over_cases(strata, lambda tally: tally.delta**2) * cases - centre**2 * padded
    # A few cases can agree by luck, but the noise of their trials is still there.
    within_cases = mean_over_cases(strata, lambda t: t.noise * (1 / t.baseline_trials + 1 / t.candidate_trials)) * cases
    margin = quantile(0.975) * math.sqrt(max(between_cases, within_cases) + padding) / padded
    return Interval(low=max(-1.0, centre - margin), high=min(1.0, centre + margin))


def mean_over_cases(strata: Strata, value: Callable[[Tally], float]) -> float:
    return math.fsum(value(tally) * cases for tally, cases in strata.items()) / strata.total()


def drop_score(strata: Strata) -> float:
    """Computes the score test against an agent that loses every pass with the same chance.

    It weighs a case by one over its rate of failure, since a failure says most where failures are rare.
    """
    shortfall = variance = 0.0
    for tally, cases in sorted(strata.items()):
        weight = (tally.trials + 2) / (tally.trials - tally.passed + 1)
        information = tally.baseline_trials * tally.candidate_trials / tally.trials
        shortfall -= cases * weight * information * tally.delta
        variance += cases * weight**2 * information * tally.noise
    return shortfall / math.sqrt(variance) if variance else 0.0


def anchors_to_raise(tallies: Mapping[str, Tally]) -> list[str]:
    """Returns the cases on which a new baseline, as the candidate here, is significantly better than their anchors.

    The bar is high, since an anchor that was raised by luck stops unchanged agents from then on.
    """
    if stratified_p(Strata(tally.swapped for tally in tallies.values())) <= _RAISING_ALPHA:
        return list(tallies)
    return [case_id for case_id, tally in tallies.items() if fisher_worse(tally.swapped) <= _RAISING_ALPHA]
