"""This module decides who gets the next free place."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Demand(NamedTuple):
    """A demand counts a scorecard's slots, over the whole fleet."""

    scorecard: str
    workspace: str
    running: int
    waiting: int


def next_in_line(demands: Sequence[Demand], spare_in_use: int, spare: int) -> Demand | None:
    """Returns who may jump the queue into one of a full worker's spare places.

    A quarter go to evening out shares. The rest are each a scorecard's first: of those, the workspace that has most
    cannot take the last quarter, and the very last is for a workspace with nothing running.
    """

    by_workspace: Counter[str] = Counter()
    for each in demands:
        by_workspace[each.workspace] += each.running

    def of_workspace(demand: Demand) -> int:
        return by_workspace[demand.workspace]

    def may_jump(demand: Demand) -> bool:
        if not of_workspace(demand):
            return spare_in_use < spare
        if not demand.running:
            has_most = of_workspace(demand) == max(by_workspace.values())
            return spare_in_use < (spare * 3 // 4 if has_most else spare - 1)
        return spare_in_use < spare // 4 and any(is_ahead(other, demand) for other in demands)

    def is_ahead(other: Demand, demand: Demand) -> bool:
        if other.workspace == demand.workspace:
            return other.running > demand.running + 1
        return of_workspace(other) > of_workspace(demand) + 1

    needy = (demand for demand in demands if demand.waiting and may_jump(demand))
    return min(needy, key=lambda demand: (of_workspace(demand), demand.running, demand.scorecard), default=None)


def must_give_way(scorecard: str, holding: Mapping[str, int], waiting_since: Mapping[str, float]) -> bool:
    """Under a shared limit, a free place goes to the scorecard that holds fewest, then to the longest waiting."""

    def rank(name: str) -> tuple[int, float]:
        return holding.get(name, 0), waiting_since.get(name, float("inf"))

    return any(rank(other) < rank(scorecard) for other in waiting_since)
