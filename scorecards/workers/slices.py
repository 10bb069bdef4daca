import time
from collections.abc import Callable

from django.db import connection

from everdict.core.disk import disk_watch
from everdict.storage.database import DATABASE_TROUBLE
from scorecards.queue import slots
from scorecards.settlement.faults import failing_scorecard
from scorecards.workers.batcher import WorkBatcher
from scorecards.workers.heartbeat import heartbeat

_POLL_SEC = 0.1
_SHORT_SLICE_SEC = 2
# Going round the queue costs several milliseconds. With nobody waiting, it only spreads slots to new workers.
_LONG_SLICE_SEC = 60


def run_slot(
    scorecard_id: str, queue: str, slot_id: int, seq: int, wanted_by_others: Callable[[str], bool]
) -> bool | None:
    """Says whether the slot should come round again, or None if it is someone else's."""
    if not slots.begin(slot_id, seq):
        return None
    connection.close()
    more = run_slice(scorecard_id, queue, slot_id, wanted_by_others)
    if not slots.end(slot_id, seq, more=more):
        return None
    if not more and not heartbeat.stopping:
        slots.hand_over(scorecard_id, queue)
    return more


def run_slice(scorecard_id: str, queue: str, slot_id: int, wanted_by_others: Callable[[str], bool]) -> bool:
    """Works for one time slice. True if the slot should come round again, behind other scorecards' slots."""
    with (
        failing_scorecard(scorecard_id, "dispatch" if queue == "cases" else "judges"),
        heartbeat.batcher(scorecard_id, queue, slot_id) as batcher,
        failing_scorecard(scorecard_id, "persist"),
    ):
        began = time.monotonic()
        while _step(batcher):
            most = _SHORT_SLICE_SEC if wanted_by_others(scorecard_id) else _LONG_SLICE_SEC
            if time.monotonic() - began > most and not batcher.halted:
                return True
    return False


def _step(batcher: WorkBatcher) -> bool:
    try:
        if batcher.run_one():
            return True
        if not batcher.worth_waiting():
            return False
    except DATABASE_TROUBLE as error:
        disk_watch.note(error)
        # The heartbeat reports it, once for the whole process.
        if heartbeat.stopping:
            return False
    time.sleep(_POLL_SEC)
    return True
