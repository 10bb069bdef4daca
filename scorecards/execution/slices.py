import time
from collections.abc import Callable

from django.db import connection

from everdict.database import DATABASE_TROUBLE
from everdict.disk import disk_watch
from scorecards.execution import slots
from scorecards.execution.desk import Desk
from scorecards.execution.faults import failing_scorecard
from scorecards.execution.keeper import keeper

_POLL_SEC = 0.1
_SHORT_SLICE_SEC = 2
# Going round the queue costs several milliseconds. With nobody waiting, it only spreads slots to new workers.
_LONG_SLICE_SEC = 60


def run_slot(
    scorecard_id: str, queue: str, slot_id: int, seq: int, wanted_by_others: Callable[[str], bool]
) -> bool | None:
    """Whether the slot should come round again, or None if it is someone else's."""
    if not slots.begin(slot_id, seq):
        return None
    connection.close()
    more = run_slice(scorecard_id, queue, slot_id, wanted_by_others)
    return more if slots.end(slot_id, seq, more=more) else None


def run_slice(scorecard_id: str, queue: str, slot_id: int, wanted_by_others: Callable[[str], bool]) -> bool:
    """Works for one time slice. True if the slot should come round again, behind other scorecards' slots."""
    with (
        failing_scorecard(scorecard_id, "dispatch" if queue == "cases" else "judges"),
        keeper.desk(scorecard_id, queue, slot_id) as desk,
        failing_scorecard(scorecard_id, "persist"),
    ):
        began = time.monotonic()
        while _step(desk):
            most = _SHORT_SLICE_SEC if wanted_by_others(scorecard_id) else _LONG_SLICE_SEC
            if time.monotonic() - began > most and not desk.halted:
                return True
    return False


def _step(desk: Desk) -> bool:
    try:
        if desk.run_one():
            return True
        if not desk.worth_waiting():
            return False
    except DATABASE_TROUBLE as error:
        disk_watch.note(error)
        # The keeper reports it, once for the whole process.
        if keeper.stopping:
            return False
    time.sleep(_POLL_SEC)
    return True
