"""This module keeps a slot's life in the database, and the chord that carries it."""

import logging
from collections.abc import Sequence
from datetime import timedelta
from functools import lru_cache
from typing import Any

from celery import chord, signature
from django.conf import settings
from django.db.models import Exists, F, Q
from django.db.models.functions import Now

from everdict.core import limits
from everdict.schemas.scorecards import UNSETTLED
from scorecards.models import Judgment, Scorecard, Slot, Trial
from scorecards.queue import sharing
from scorecards.queue.ledger import Ledger, open_ledger

logger = logging.getLogger(__name__)

CASES, JUDGES = "cases", "judges"
_LONGEST_BACKOFF = 4


def _lease(times: float = 1) -> Any:
    return Now() + timedelta(seconds=settings.LEASE_SEC * times)


def create(card: Scorecard, queue: str, work: int) -> None:
    Slot.objects.bulk_create(
        Slot(scorecard=card, queue=queue) for _ in range(min(card.orchestration.concurrency, work))
    )


def begin(slot_id: int, seq: int) -> bool:
    """Says whether this message may run the slot. Of two that carry the same `seq`, one wins: that is the cap."""
    rows = Slot.objects.filter(pk=slot_id, seq=seq)
    return bool(rows.update(seq=seq + 1, state=Slot.State.RUNNING, due_at=_lease(), reissues=0))


def end(slot_id: int, seq: int, *, more: bool) -> bool:
    """Returns False if the slot was given to someone else meanwhile."""
    state = Slot.State.QUEUED if more else Slot.State.IDLE
    return bool(Slot.objects.filter(pk=slot_id, seq=seq + 1).update(state=state, due_at=_lease(0.5)))


def renew(slot_ids: list[int]) -> None:
    Slot.objects.filter(pk__in=slot_ids, state=Slot.State.RUNNING).update(due_at=_lease())


def task_for(scorecard_id: str, queue: str, slot_id: int, seq: int) -> Any:
    return signature("scorecards.run_slot", args=(scorecard_id, queue, slot_id, seq), immutable=True, queue=queue)


def wake(scorecard_id: str, *, queues: Sequence[str] = (CASES, JUDGES), skip_locked: bool = False) -> None:
    """Sends out idle and lost slots, as a new chord, if work is waiting for them."""
    with open_ledger(scorecard_id, Scorecard.UNFINISHED, skip_locked=skip_locked) as ledger:
        slots = _reissue(ledger, queues) if ledger and not ledger.paused else []
    if not slots:
        return
    members = [task_for(scorecard_id, slot.queue, slot.pk, slot.seq) for slot in slots]
    send(chord(members, finalizer(scorecard_id)), scorecard_id)


def hand_over(scorecard_id: str, queue: str) -> None:
    """Once a variant's last slot has ended, offers its room to the others of its matrix.

    Doing so after every slot would cost more than short trials do. During long ones, the reconciler hands room over.
    """
    if not _is_variant(scorecard_id):
        return
    still_out = Slot.objects.filter(scorecard_id=scorecard_id, queue=queue).exclude(state=Slot.State.IDLE)
    of_matrix = Scorecard.objects.filter(~Exists(still_out), pk=scorecard_id, matrix__isnull=False)
    card = of_matrix.only("matrix", "owner_process", "orchestration").first()
    if card is None or card.matrix_id is None:
        return
    waiting = sharing.variants_with_work(card.matrix_id, card.owner_process, judging=queue == JUDGES)
    # Each takes a slot if it has none, so no room could be left for those behind.
    for variant in waiting[: card.orchestration.concurrency]:
        wake(variant, queues=[queue])


@lru_cache(maxsize=1024)
def _is_variant(scorecard_id: str) -> bool:
    """Every slot asks this as it ends, and the answer is fixed at submit."""
    return Scorecard.objects.filter(pk=scorecard_id, matrix__isnull=False).exists()


def finalizer(scorecard_id: str) -> Any:
    return signature("scorecards.finalize", args=(scorecard_id,), immutable=True)


def send(work: Any, scorecard_id: str) -> None:
    try:
        work.apply_async()
    except Exception as error:
        logger.warning("Cannot reach the broker (%s). The reconciler will send %s again.", error, scorecard_id)


def _waiting(ledger: Ledger, queue: str, most: int) -> int:
    plan = Scorecard.objects.only("orchestration").get(pk=ledger.scorecard_id).orchestration
    if queue == JUDGES:
        pending = Judgment.objects.filter(scorecard_id=ledger.scorecard_id, state=Judgment.PENDING)[:most].count()
        return 0 if pending and ledger.spending.out_of_money(plan.budget) else pending
    return ledger.spending.affordable(ledger.trials.filter(state=Trial.PENDING)[:most].count(), plan.budget)


def _room(ledger: Ledger, queue: str) -> int:
    """While a limit holds a scorecard back, one slot asks for it, and more would only be sent round for nothing."""
    return max(1, ledger.headroom) if queue == CASES and ledger.headroom is not None else limits.CONCURRENCY


def _within_share(ledger: Ledger, queue: str, free: list[Slot]) -> list[Slot]:
    """In a matrix, a lost slot still counts as taken, so it may always go out again. An idle one needs room."""
    idle = [slot for slot in free if slot.state == Slot.State.IDLE]
    if not (idle and ledger.matrix_id and ledger.status in UNSETTLED):
        return free
    card = Scorecard.objects.only("orchestration", "matrix", "owner_process").get(pk=ledger.scorecard_id)
    room = sharing.free_slots(card, queue, judging=queue == JUDGES)
    return [slot for slot in free if slot.state != Slot.State.IDLE] + idle[:room]


def _reissue(ledger: Ledger, queues: Sequence[str]) -> list[Slot]:
    free = Slot.objects.filter(Q(state=Slot.State.IDLE) | Q(due_at__lt=ledger.now), scorecard_id=ledger.scorecard_id)
    candidates = list(free.filter(queue__in=queues).select_for_update().order_by("pk"))
    slots: list[Slot] = []
    for queue in queues:
        of_queue = [slot for slot in candidates if slot.queue == queue]
        if of_queue and (waiting := _waiting(ledger, queue, min(len(of_queue), _room(ledger, queue)))):
            slots += _within_share(ledger, queue, of_queue)[:waiting]
    # A slot that waits in a busy queue looks lost too, so each time it is given longer.
    for reissues in {slot.reissues for slot in slots}:
        Slot.objects.filter(pk__in=[slot.pk for slot in slots if slot.reissues == reissues]).update(
            seq=F("seq") + 1,
            state=Slot.State.QUEUED,
            due_at=_lease(2**reissues / 2),
            reissues=min(reissues + 1, _LONGEST_BACKOFF),
        )
    for slot in slots:
        slot.seq += 1
    return slots
