"""What the trials of one case came to on both sides."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from everdict.schemas.diffs import CaseRates


class Tally(NamedTuple):
    """Of trials with a verdict, of which each side has at least one."""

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
        """An unbiased estimate of the variance of one trial, were both sides the same."""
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

    def rates(self, case_id: str) -> CaseRates:
        return CaseRates(
            case_id=case_id,
            baseline_rate=self.baseline_rate,
            baseline_trials=self.baseline_trials,
            candidate_rate=self.candidate_rate,
            candidate_trials=self.candidate_trials,
            delta=self.delta,
        )


Strata = Counter[Tally]
"""How many cases had each tally. There are few kinds, so the work on them does not grow with the suite."""
