"""This module computes what the trend and the leaderboard both say about a scorecard."""

from typing import Any, NamedTuple

from everdict.schemas.registry import Ref
from everdict.schemas.scores import Direction
from everdict.schemas.summaries import Interval
from scorecards.analytics.history import Row
from scorecards.scores.synopses import Reading


class Score(NamedTuple):
    value: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def interval(self) -> Interval | None:
        return None if self.low is None or self.high is None else Interval(low=self.low, high=self.high)


class Scale:
    """A series is all pass rates or all means, so that one is never set against the other."""

    def __init__(self, readings: list[Reading]) -> None:
        self.is_rate = any(reading.pass_rate is not None for reading in readings)
        declared = next((reading.direction for reading in readings if reading.direction), None)
        self.direction: Direction | None = "higher_is_better" if self.is_rate else declared
        self.sign = -1 if self.direction == "lower_is_better" else 1

    def strict(self, reading: Reading) -> Score:
        return strict_rate(reading) if self.is_rate else Score(reading.mean)

    def cautious(self, reading: Reading) -> Score:
        """Returns what was measured, between bounds that let each error go either way."""
        score = self.strict(reading)
        return score._replace(value=reading.pass_rate) if self.is_rate else score


def strict_rate(reading: Reading) -> Score:
    """An error earns nothing, or failing to finish the hard cases would be a way to the top."""
    measured, errors, _, rate, low, high, _ = reading
    if rate is None or low is None or high is None:
        return Score()
    if not errors:
        return Score(round(rate, 12), low, high)
    trials = measured + errors
    # The rate is rounded, so that equal counts tie exactly.
    return Score(round(rate * measured / trials, 12), low * measured / trials, (high * measured + errors) / trials)


def standing(row: Row, reading: Reading, score: Score) -> dict[str, Any]:
    """Returns the fields of `Standing`."""
    return {
        "scorecard_id": row.id,
        "created_at": row.created_at,
        "harness": Ref(id=row.harness, version=row.harness_version),
        "pinned_image": row.pinned_image,
        "model": row.model,
        "score": score.value,
        "interval": score.interval,
        "pass_rate": reading.pass_rate,
        "mean": reading.mean,
        "trials": row.requested,
        "measured": reading.measured,
        "errors": reading.errors,
        "usd_per_trial": row.usd / row.priced if row.priced else None,
        "priced_trials": row.priced,
    }
