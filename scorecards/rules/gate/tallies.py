"""This module counts what the trials of one case came to on both sides, and the tests of that one case."""

import math
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from everdict.schemas.diffs import CaseRates, Significance

_TRIALS_FOR_Z = 30


class Tally(NamedTuple):
    """A tally counts trials with a verdict, of which each side has at least one."""

    baseline_passed: int
    baseline_trials: int
    candidate_passed: int
    candidate_trials: int

    @staticmethod
    @lru_cache(maxsize=1024)
    def of(baseline: bytes, candidate: bytes) -> "Tally":
        """Cases that are alike share one."""
        return Tally(baseline.count(1), len(baseline), candidate.count(1), len(candidate))

    @property
    def passed(self) -> int:
        return self.baseline_passed + self.candidate_passed

    @property
    def trials(self) -> int:
        return self.baseline_trials + self.candidate_trials

    @property
    def baseline_rate(self) -> float:
        return self.baseline_passed / self.baseline_trials

    @property
    def candidate_rate(self) -> float:
        return self.candidate_passed / self.candidate_trials

    @property
    def delta(self) -> float:
        # One division, so that 3/10 less 1/10 reaches a `minDelta` of 0.2.
        gained = self.candidate_passed * self.baseline_trials - self.baseline_passed * self.candidate_trials
        return gained / (self.baseline_trials * self.candidate_trials)

    @property
    def noise(self) -> float:
        """Returns an unbiased estimate of the variance of one trial, were both sides the same."""
        return self.passed * (self.trials - self.passed) / (self.trials * (self.trials - 1))

    @property
    def mostly_passed(self) -> bool:
        return self.baseline_rate > 0.5

    @property
    def looks_broken(self) -> bool:
        return self.mostly_passed and self.candidate_rate < self.baseline_rate / 2

    @property
    def stopped_passing(self) -> bool:
        return self.baseline_passed > 0 and not self.candidate_passed

    @property
    def collapsed(self) -> bool:
        return self.delta == -1

    @property
    def fails_at_times(self) -> bool:
        mixed = 0 < self.baseline_rate < 1 or self.candidate_passed > 0
        return mixed and self.candidate_rate < 1

    @property
    def swapped(self) -> "Tally":
        """A test for a drop then looks for a gain."""
        return Tally(self.candidate_passed, self.candidate_trials, self.baseline_passed, self.baseline_trials)

    def rates(self, case_id: str, task: str | None) -> CaseRates:
        return CaseRates(
            case_id=case_id,
            task=task,
            baseline_rate=self.baseline_rate,
            baseline_trials=self.baseline_trials,
            candidate_rate=self.candidate_rate,
            candidate_trials=self.candidate_trials,
            delta=self.delta,
        )


Strata = Counter[Tally]
"""This counts the cases with each tally. There are few kinds, so the work on them does not grow with the suite."""


def ways_to_split(baseline_trials: int, candidate_trials: int, passed: int) -> list[int]:
    """Entry k counts the ways in which k of the passes can fall to the candidate."""
    return [
        math.comb(candidate_trials, k) * math.comb(baseline_trials, passed - k)
        for k in range(min(passed, candidate_trials) + 1)
    ]


@lru_cache(maxsize=2**14)
def fisher_worse(tally: Tally) -> float:
    """Returns the one-sided chance of so few passes in the candidate."""
    ways = ways_to_split(tally.baseline_trials, tally.candidate_trials, tally.passed)
    return sum(ways[: tally.candidate_passed + 1]) / sum(ways)


def fisher_two_sided(tally: Tally) -> float:
    ways = ways_to_split(tally.baseline_trials, tally.candidate_trials, tally.passed)
    return sum(count for count in ways if count <= ways[tally.candidate_passed]) / sum(ways)


def pooled_z(tally: Tally) -> float:
    rate = tally.passed / tally.trials
    variance = rate * (1 - rate) * (1 / tally.baseline_trials + 1 / tally.candidate_trials)
    return tally.delta / math.sqrt(variance) if variance else 0.0


def normal_two_sided(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


def fdr_cutoff(counts: Mapping[float, int], alpha: float) -> float:
    """Returns the largest p that Benjamini and Hochberg accept, or a negative, given how many tests had each."""
    tests, rank, cutoff = sum(counts.values()), 0, -1.0
    for p in sorted(counts):
        rank += counts[p]
        if p <= alpha * rank / tests:
            cutoff = p
    return cutoff


class CaseTest(NamedTuple):
    z: float
    method: Literal["fisher", "z"]
    p: float
    significant: bool
    fdr_suppressed: bool


def case_tests(strata: Strata, rules: Significance) -> dict[Tally, CaseTest]:
    """Finds the cases that moved by more than chance, in trials that were all run before anyone looked."""
    p_values = {tally: _p(tally) for tally in strata}
    cutoff = uncorrected = normal_two_sided(rules.z_threshold)
    if rules.fdr_alpha is not None:
        counts: dict[float, int] = Counter()
        for tally, cases in strata.items():
            counts[p_values[tally]] += cases
        cutoff = fdr_cutoff(counts, rules.fdr_alpha)

    def test(tally: Tally, p: float) -> CaseTest:
        large = tally.delta != 0 and abs(tally.delta) >= rules.min_delta
        return CaseTest(pooled_z(tally), _method(tally), p, large and p <= cutoff, large and cutoff < p <= uncorrected)

    return {tally: test(tally, p) for tally, p in p_values.items()}


def _method(tally: Tally) -> Literal["fisher", "z"]:
    return "fisher" if min(tally.baseline_trials, tally.candidate_trials) < _TRIALS_FOR_Z else "z"


def _p(tally: Tally) -> float:
    return fisher_two_sided(tally) if _method(tally) == "fisher" else normal_two_sided(pooled_z(tally))
