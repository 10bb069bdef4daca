"""This module defines the one pass rate with its interval, and the estimates that repeated trials allow.

Trials of one case are not independent: a hard case fails all of them. So the interval is Wilson's, with continuity
correction, on an effective sample size between the number of cases and the number of trials, according to how much
the cases differ. A few cases can hide their differences, so the estimate of that spread is pulled toward the worst.
"""

import math
from collections import Counter
from collections.abc import Callable
from math import comb, fsum
from statistics import NormalDist
from typing import NamedTuple

from everdict.schemas.summaries import CaseTally, Interval, TrialSummary

_Z = NormalDist().inv_cdf(0.975)
_DOUBTING_CASES = 6

Tallies = Counter[tuple[int, int]]
"""This says how many cases had each (passed trials, trials with a verdict)."""


class Rate(NamedTuple):
    passed: int
    total: int
    value: float | None
    interval: Interval | None


def pass_rate(tallies: Tallies) -> Rate:
    passed = sum(passes * cases for (passes, _), cases in tallies.items())
    total = sum(trials * cases for (_, trials), cases in tallies.items())
    if not total:
        return Rate(0, 0, None, None)
    rate = passed / total
    return Rate(passed, total, rate, _wilson(rate, _effective_size(tallies, rate, total)))


def _effective_size(tallies: Tallies, rate: float, total: int) -> float:
    squared_sizes = sum(trials**2 * cases for (_, trials), cases in tallies.items())
    if_cases_never_vary = total**2 / squared_sizes
    if rate in (0, 1):
        return if_cases_never_vary
    spread = sum((passes - rate * trials) ** 2 * cases for (passes, trials), cases in tallies.items())
    share_of_worst = min(1.0, spread / (squared_sizes * rate * (1 - rate)))
    cases = tallies.total()
    doubted = (share_of_worst * cases + _DOUBTING_CASES) / (cases + _DOUBTING_CASES)
    return min(total, if_cases_never_vary / doubted)


def _wilson(rate: float, size: float) -> Interval:
    def bound(observed: float, side: int) -> float:
        if not 0 < observed < 1:
            return float(side > 0)
        margin = _Z * math.sqrt(observed * (1 - observed) / size + (_Z / size / 2) ** 2)
        return (observed + _Z**2 / size / 2 + side * margin) / (1 + _Z**2 / size)

    return Interval(low=bound(rate - 0.5 / size, -1), high=bound(rate + 0.5 / size, 1))


def pass_at_k(passed: int, trials: int, k: int) -> float:
    """Estimates, without bias and averaged over cases, the chance that at least one of k trials passes."""
    return 1 - comb(trials - passed, k) / comb(trials, k)


def pass_hat_k(passed: int, trials: int, k: int) -> float:
    """Estimates, without bias and averaged over cases, the chance that all of k trials pass."""
    return comb(passed, k) / comb(trials, k)


def summarize_trials(tallies: Tallies, flaky: list[CaseTally]) -> TrialSummary | None:
    if not tallies:
        return None
    cases = tallies.total()
    k = min(trials for _, trials in tallies)

    def mean(estimator: Callable[[int, int, int], float], k: int) -> float:
        return fsum(estimator(*tally, k) * count for tally, count in tallies.items()) / cases

    flaky_cases = sum(count for (passed, trials), count in tallies.items() if 0 < passed < trials)
    pass_hat = [mean(pass_hat_k, size) for size in range(1, k + 1)]
    return TrialSummary(
        cases=cases,
        min_trials=k,
        max_trials=max(trials for _, trials in tallies),
        pass_at1=pass_hat[0],
        k=k,
        pass_at_k=mean(pass_at_k, k),
        pass_hat_k=pass_hat,
        flaky_cases=flaky_cases,
        flake_rate=flaky_cases / cases,
        flaky=flaky,
    )
