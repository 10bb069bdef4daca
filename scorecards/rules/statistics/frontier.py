"""Which agents are worth their cost. A matrix and the leaderboard both ask this."""

from collections.abc import Sequence
from itertools import groupby

from everdict.schemas.analytics import Standing

# The mean cost of a few of an agent's trials may be that of its easiest cases.
_PRICED_SHARE = 0.8


def known_cost(standing: Standing) -> float | None:
    """Returns the mean cost of a trial, if enough of the trials reported theirs."""
    if standing.usd_per_trial is None or standing.priced_trials < _PRICED_SHARE * standing.trials:
        return None
    # Rounded, so that equal costs tie however they were added up.
    return round(standing.usd_per_trial, 12)


def frontier_of(standings: Sequence[Standing], *, sign: int = 1) -> set[str]:
    """Returns the ids of the scorecards that no other beats on quality or on cost without losing on the other.

    One whose score or cost is unknown takes no part. `sign` is -1 if a lower score is better.
    """
    points = []
    for standing in standings:
        cost = known_cost(standing)
        if cost is not None and standing.score is not None:
            points.append((cost, -sign * standing.score, standing.scorecard_id))
    frontier: set[str] = set()
    least_loss = float("inf")
    for (_, loss), equals in groupby(sorted(points), key=lambda point: point[:2]):
        if loss < least_loss:
            least_loss = loss
            frontier.update(scorecard_id for *_, scorecard_id in equals)
    return frontier
