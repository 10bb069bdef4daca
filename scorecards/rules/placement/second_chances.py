"""This module decides which runtimes a trial avoids, and when it runs again without using up a retry."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from everdict.schemas.results import Failure

FAILURES_TO_OPEN = 3
OPEN_SEC = 30
# A model's rate limit or a git host's outage would follow the trial to any runtime.
_RUNTIME_FAULTS = {
    "DRIVER_PROVISION_FAILED",
    "IMAGE_UNAVAILABLE",
    "UNSCHEDULABLE",
    "EVICTED",
    "SANDBOX_DIED",
    "SANDBOX_REFUSED",
}
MOST_MEMORY_MB = 16_384


def blames_runtime(failure: Failure | None) -> bool:
    return failure is not None and failure.code in _RUNTIME_FAULTS


@dataclass(frozen=True)
class Breaker:
    failures: int = 0
    open_until: float = 0

    def is_open(self, now: float) -> bool:
        return now < self.open_until

    def after(self, failure: Failure | None, now: float) -> "Breaker":
        """Once its time is up, a single failure opens it again."""
        if blames_runtime(failure):
            return Breaker(self.failures + 1, now + OPEN_SEC if self.failures + 1 >= FAILURES_TO_OPEN else 0)
        return Breaker() if failure is None or failure.fault == "agent" else self


def preferred(able: Sequence[str], failed_on: Collection[str], broken: Collection[str]) -> list[str]:
    """Prefers the runtimes that the trial has not failed on and, of those, the healthy ones."""
    untried = [name for name in able if name not in failed_on] or list(able)
    return [name for name in untried if name not in broken] or untried


def spills_over(failure: Failure | None, able: Sequence[str], failed_on: Collection[str]) -> bool:
    return blames_runtime(failure) and any(name not in failed_on for name in able)


def boosted_memory(failure: Failure | None, memory_mb: int) -> int | None:
    if failure is None or failure.code != "OOM_KILLED" or memory_mb >= MOST_MEMORY_MB:
        return None
    return min(2 * memory_mb, MOST_MEMORY_MB)
