"""Scorecards share these limits. Take a workspace's before any runtime's, and those in the order of keys."""

from collections.abc import Mapping

from django.db.models import Count, QuerySet

from scorecards.models import Scorecard, SharedLimit, Trial
from scorecards.placement.runners import RUNNER_PREFIX
from scorecards.queue.ledger import Ledger
from scorecards.rules.placement.fairness import must_give_way


def leased_in(workspace: str) -> QuerySet[Trial]:
    running = Scorecard.objects.filter(Scorecard.UNFINISHED, workspace_id=workspace)
    return Trial.objects.filter(scorecard__in=running, state=Trial.LEASED)


def count_by_scorecard(trials: QuerySet[Trial]) -> dict[str, int]:
    return dict(trials.values_list("scorecard_id").annotate(Count("pk")).order_by())


# A scorecard that was turned away asks several times a second, unless its workers are full or gone.
_GAVE_UP_SEC = 3


class LimitQueue:
    """The queue holds a shared limit's lock until the ledger's transaction ends."""

    def __init__(self, ledger: Ledger, key: str) -> None:
        self._me, self._now = ledger.scorecard_id, ledger.now.timestamp()
        self._row = SharedLimit.objects.select_for_update().get_or_create(key=key)[0]
        self._waiting = {
            card: times for card, times in self._row.waiting.items() if self._now - times[1] < _GAVE_UP_SEC
        }

    def is_my_turn(self, holding: Mapping[str, int]) -> bool:
        return not must_give_way(self._me, holding, {card: since for card, (since, _) in self._waiting.items()})

    def leave(self, *, served: bool, wants_more: bool) -> None:
        since = self._waiting.pop(self._me, [self._now])[0]
        if wants_more:
            self._waiting[self._me] = [self._now if served else since, self._now]
        if self._waiting != self._row.waiting:
            SharedLimit.objects.filter(pk=self._row.pk).update(waiting=self._waiting)


def room_in_workspace(ledger: Ledger, line: LimitQueue, cap: int) -> int:
    holding = count_by_scorecard(leased_in(ledger.workspace_id).exclude(worker__startswith=RUNNER_PREFIX))
    return max(0, cap - sum(holding.values())) if line.is_my_turn(holding) else 0
