"""The variants of a matrix share the eval's `concurrency`, so that comparing models meets no new rate limit."""

import math

from django.db.models import Count, Exists, OuterRef, QuerySet

from scorecards.models import Judgment, Matrix, Scorecard, Slot, Trial
from scorecards.queue.ledger import Ledger


def _at_work(matrix_id: str, owner_process: str) -> QuerySet[Scorecard]:
    return Scorecard.objects.filter(Scorecard.RUNNING, matrix_id=matrix_id, owner_process=owner_process, paused=False)


def variants_with_work(matrix_id: str, owner_process: str, *, judging: bool) -> list[str]:
    """Returns the ids of the scorecards that have trials, or else judgments, which no slot has taken yet."""
    pending = (
        Judgment.objects.filter(state=Judgment.PENDING) if judging else Trial.objects.filter(state=Trial.PENDING)
    ).filter(scorecard=OuterRef("pk"))
    return list(_at_work(matrix_id, owner_process).filter(Exists(pending)).order_by("pk").values_list("pk", flat=True))


def free_slots(card: Scorecard, queue: str, *, judging: bool) -> int:
    """Returns how many more slots a variant may send out. Call it under the scorecard's lock, and then send them.

    A variant gets an equal share among those that still have work, and keeps its slots until its own work is done.
    """
    assert card.matrix_id
    Matrix.lock(card.matrix_id)
    out = Slot.objects.filter(scorecard__in=_at_work(card.matrix_id, card.owner_process), queue=queue)
    taken = dict(out.exclude(state=Slot.State.IDLE).values_list("scorecard_id").annotate(Count("pk")).order_by())
    concurrency = card.orchestration.concurrency
    rivals = variants_with_work(card.matrix_id, card.owner_process, judging=judging)
    share = math.ceil(concurrency / max(1, len(rivals)))
    return max(0, min(concurrency - sum(taken.values()), share - taken.get(card.id, 0)))


def trials_under_way(ledger: Ledger) -> int:
    """Self-hosted runners have no slots, so their leases are what counts against the concurrency."""
    if ledger.matrix_id is None:
        return ledger.leased.count()
    Matrix.lock(ledger.matrix_id)
    variants = _at_work(ledger.matrix_id, ledger.owner_process)
    return Trial.objects.filter(scorecard__in=variants, state=Trial.LEASED).count()
