"""This module estimates what repeated trials show. Both estimators are unbiased, and are averaged over cases."""

from collections.abc import Callable
from math import comb, fsum

from everdict.schemas.summaries import CaseTally, TrialSummary
from scorecards.rules.statistics.rates import Tallies


def pass_at_k(passed: int, trials: int, k: int) -> float:
    """Returns the chance that at least one of k trials passes."""
    return 1 - comb(trials - passed, k) / comb(trials, k)


def pass_hat_k(passed: int, trials: int, k: int) -> float:
    """Returns the chance that all of k trials pass."""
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
