"""This module decides how much may run at once."""

from typing import NamedTuple

from everdict.schemas.runtimes import Resources, RuntimeSpec

_DEEP_QUEUE = 64


class Load(NamedTuple):
    trials: int = 0
    cpu: float = 0
    memory_mb: int = 0

    def plus(self, other: "Load") -> "Load":
        return Load(self.trials + other.trials, self.cpu + other.cpu, self.memory_mb + other.memory_mb)


def load_of(resources: Resources | None, runtime: RuntimeSpec) -> Load:
    """A trial that sets no CPU limit counts as one core."""
    return Load(1, (resources and resources.cpu) or 1, (resources and resources.memory_mb) or runtime.memory_mb)


def within_limits(load: Load, runtime: RuntimeSpec) -> bool:
    limits = (runtime.max_concurrent, runtime.cpu_budget, runtime.memory_budget_mb)
    return all(limit is None or round(used, 6) <= limit for used, limit in zip(load, limits, strict=True))


def adaptive_concurrency(base: int, *, runtimes: int, open_breakers: int, starting: int) -> int:
    """`starting` counts sandboxes that the runtimes were asked for and have yet to start."""
    if open_breakers >= runtimes:
        return 1
    return max(1, round(base * (0.5 if open_breakers else 1) * (0.5 if starting > _DEEP_QUEUE else 1)))
