"""This module shares trials between runtimes in proportion to their speed."""

from collections.abc import Mapping, Sequence
from statistics import fmean


def shard_weights(runtimes: Sequence[str], median_sec: Mapping[str, float]) -> dict[str, float]:
    """They average 1. A runtime with no history is taken to be of average speed."""
    speeds = {name: 1 / max(median_sec[name], 0.001) for name in runtimes if name in median_sec}
    return {name: speeds[name] / fmean(speeds.values()) if name in speeds else 1.0 for name in runtimes}


def next_shard(weights: Mapping[str, float], credit: Mapping[str, float]) -> tuple[str, dict[str, float]]:
    """Returns one step of smooth weighted round-robin over `weights`: the choice, and the credit for the next step."""
    credit = dict(credit) | {name: credit.get(name, 0) + weight for name, weight in weights.items()}
    chosen = max(weights, key=credit.__getitem__)
    return chosen, credit | {chosen: credit[chosen] - sum(weights.values())}
