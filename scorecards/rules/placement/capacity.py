"""This module decides how much runs at once, how runtimes share it by speed, and which stragglers are raced."""

from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import NamedTuple

from everdict.schemas.runtimes import Resources, RuntimeSpec

_DEEP_QUEUE = 64
LEAST_PATIENCE_SEC = 10.0


class Load(NamedTuple):
    trials: int = 0
    cpu: float = 0
    memory_mb: int = 0

    def plus(self, other: "Load") -> "Load":
        return Load(self.trials + other.trials, self.cpu + other.cpu, self.memory_mb + other.memory_mb)


def load_of(resources: Resources | None, runtime: RuntimeSpec) -> Load:
    """A trial that sets no CPU limit counts as one core."""
    if resources is None:
        return Load(1, 1, runtime.memory_mb)
    return Load(1, resources.cpu or 1, resources.memory_mb or runtime.memory_mb)


def within_limits(load: Load, runtime: RuntimeSpec) -> bool:
    limits = (runtime.max_concurrent, runtime.cpu_budget, runtime.memory_budget_mb)
    return all(limit is None or round(used, 6) <= limit for used, limit in zip(load, limits, strict=True))


def adaptive_concurrency(base: int, *, runtimes: int, open_breakers: int, starting: int) -> int:
    """`starting` counts sandboxes that the runtimes were asked for and have yet to start."""
    if open_breakers >= runtimes:
        return 1
    return max(1, round(base * (0.5 if open_breakers else 1) * (0.5 if starting > _DEEP_QUEUE else 1)))


def shard_weights(runtimes: Sequence[str], median_sec: Mapping[str, float]) -> dict[str, float]:
    """They average 1. A runtime with no history is taken to be of average speed."""
    speeds = {name: 1 / max(median_sec[name], 0.001) for name in runtimes if name in median_sec}
    return {name: speeds[name] / fmean(speeds.values()) if name in speeds else 1.0 for name in runtimes}


def next_shard(weights: Mapping[str, float], credit: Mapping[str, float]) -> tuple[str, dict[str, float]]:
    """Returns one step of smooth weighted round-robin over `weights`: the choice, and the credit for the next step."""
    credit = dict(credit) | {name: credit.get(name, 0) + weight for name, weight in weights.items()}
    chosen = max(weights, key=credit.__getitem__)
    return chosen, credit | {chosen: credit[chosen] - sum(weights.values())}


def is_straggler(starting_sec: float, earlier_starts_sec: Sequence[float], *, trials_waiting: bool) -> bool:
    """While trials still wait, spare capacity is better spent on them.

    Only the start of a sandbox is ever raced. If two agents raced, the quicker answer would count, and quick answers
    are not right as often as slow ones.
    """
    patience = max(LEAST_PATIENCE_SEC, 2 * median(earlier_starts_sec or [0]))
    return not trials_waiting and starting_sec >= patience
