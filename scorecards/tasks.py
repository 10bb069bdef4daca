"""These are celery's tasks. Messages carry only ids, and any of them may be lost or arrive twice."""

from typing import Any

from celery import shared_task
from celery.exceptions import Ignore
from django.conf import settings

from scorecards.lifecycle import control, outbox, reconciler
from scorecards.queue import owners, slots
from scorecards.workers import slices
from scorecards.workers.fair_share import fair_share


# The in-memory backend counts a chord's members by their stored results; Redis does not need them.
@shared_task(bind=True, name="scorecards.run_slot", ignore_result=settings.FLEET)
def run_slot(task: Any, scorecard_id: str, queue: str, slot_id: int, seq: int) -> None:
    with fair_share.thread():
        more = slices.run_slot(scorecard_id, queue, slot_id, seq, fair_share.thread_is_wanted)
    if more is None:
        raise Ignore
    if more:
        task.replace(slots.task_for(scorecard_id, queue, slot_id, seq + 1))


@shared_task(name="scorecards.finalize")
def finalize(scorecard_id: str) -> None:
    control.finish(scorecard_id)


@shared_task(name="scorecards.reconcile")
def reconcile() -> None:
    reconciler.reconcile()


@shared_task(name="scorecards.drain_outbox")
def drain_outbox() -> None:
    outbox.drain()


@shared_task(name="scorecards.do_chores")
def do_chores() -> None:
    # An embedded command has its caller's secrets and is soon gone, so schedules and retention are a server's job.
    if not owners.current():
        from scorecards.operations import chores

        chores.do_chores()
