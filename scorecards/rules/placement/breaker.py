"""This module keeps trials away from a runtime that is failing."""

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
