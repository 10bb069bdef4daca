"""This module decides when a trial runs again without using up a retry."""

from collections.abc import Collection, Sequence

from everdict.schemas.results import Failure
from scorecards.rules.placement.breaker import blames_runtime

MOST_MEMORY_MB = 16_384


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
