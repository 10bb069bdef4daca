"""This module decides which stragglers get a duplicate.

Only the start of a sandbox is ever raced. If two agents raced, the quicker answer would count, and quick answers are
not right as often as slow ones.
"""

from collections.abc import Sequence
from statistics import median

LEAST_PATIENCE_SEC = 10.0


def is_straggler(starting_sec: float, earlier_starts_sec: Sequence[float], *, trials_waiting: bool) -> bool:
    """While trials still wait, spare capacity is better spent on them."""
    patience = max(LEAST_PATIENCE_SEC, 2 * median(earlier_starts_sec or [0]))
    return not trials_waiting and starting_sec >= patience
