"""This module shares a full worker between scorecards.

The queue is first come, first served, and a slot leaves only between trials, which may be hours apart. So a worker has
a few spare threads, and takes from the database the slots of scorecards that have less than their share. While it is
over its size it takes nothing from the queue, which frees the spare threads again. Nothing is ever pre-empted.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import connection
from django.db.models import Count, Q
from django.db.models.functions import Now

from everdict.storage.database import DATABASE_TROUBLE
from scorecards.models import Slot
from scorecards.queue import slots
from scorecards.rules.placement.fairness import Demand, next_in_line
from scorecards.workers import slices
from scorecards.workers.heartbeat import heartbeat

logger = logging.getLogger(__name__)

_LOOK_SEC = 0.3


def spare_threads(size: int) -> int:
    return max(8, size // 4)


class FairShare:
    def __init__(self) -> None:
        self._size: int | None = None
        self._busy = 0
        self._changed = threading.Condition()
        self._seen_waiting: set[tuple[int, int]] = set()
        self._queued: set[str] = set()
        self._spares: list[threading.Thread] = []

    @contextmanager
    def sharing(self, queue: str, size: int) -> Iterator[None]:
        self._size, done = size, threading.Event()
        thread = threading.Thread(target=self._watch, args=[queue, size, done], name="fair_share", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            for each in (thread, *self._spares):
                each.join()
            self._size = None

    @contextmanager
    def thread(self) -> Iterator[None]:
        """This is for a slot from the queue."""
        with self._changed:
            self._changed.wait_for(lambda: self._size is None or self._busy < self._size)
            self._busy += 1
        try:
            yield
        finally:
            self._leave()

    def thread_is_wanted(self, scorecard_id: str) -> bool:
        """Says whether a slot of this scorecard should give up its thread between trials."""
        if self._size is None or self._busy < self._size:
            return False
        return self._busy > self._size or bool(self._queued - {scorecard_id})

    def _leave(self) -> None:
        with self._changed:
            self._busy -= 1
            self._changed.notify()

    def _watch(self, queue: str, size: int, done: threading.Event) -> None:
        while not done.wait(_LOOK_SEC):
            try:
                if self._busy >= size and not heartbeat.stopping:
                    with suppress(*DATABASE_TROUBLE):
                        self._admit(queue, size)
            except Exception:
                logger.exception("Cannot share this worker between scorecards.")
            connection.close()

    def _admit(self, queue: str, size: int) -> None:
        """Admits only slots that it also saw last time, since a worker with room would have taken them by then."""
        demands, waiting = _demands(queue), dict[str, list[tuple[int, int]]]()
        self._queued = {demand.scorecard for demand in demands.values() if demand.waiting}
        seen, self._seen_waiting = self._seen_waiting, set()
        while chosen := next_in_line(list(demands.values()), max(0, self._busy - size), spare_threads(size)):
            if chosen.scorecard not in waiting:
                queued = Slot.objects.filter(scorecard_id=chosen.scorecard, queue=queue, state=Slot.State.QUEUED)
                found = list(queued.order_by("pk").values_list("pk", "seq")[: spare_threads(size)])
                self._seen_waiting.update(found)
                waiting[chosen.scorecard] = [slot for slot in found if slot in seen]
            if waiting[chosen.scorecard]:
                self._start_spare(chosen.scorecard, queue, *waiting[chosen.scorecard].pop())
                demands[chosen.scorecard] = chosen._replace(running=chosen.running + 1)
            else:
                demands[chosen.scorecard] = chosen._replace(waiting=0)

    def _start_spare(self, scorecard_id: str, queue: str, slot_id: int, seq: int) -> None:
        def work() -> None:
            try:
                # This slot runs outside the chord, so no callback follows it and it sends the finalizer itself.
                with suppress(*DATABASE_TROUBLE):
                    if (more := slices.run_slot(scorecard_id, queue, slot_id, seq, self.thread_is_wanted)) is not None:
                        again = slots.task_for(scorecard_id, queue, slot_id, seq + 1)
                        slots.send(again if more else slots.finalizer(scorecard_id), scorecard_id)
            finally:
                connection.close()
                self._leave()

        with self._changed:
            self._busy += 1
        self._spares = [*(spare for spare in self._spares if spare.is_alive()), threading.Thread(target=work)]
        self._spares[-1].start()


def _demands(queue: str) -> dict[str, Demand]:
    live = Slot.objects.filter(queue=queue, scorecard__owner_process="", scorecard__paused=False)
    rows = live.values_list("scorecard_id", "scorecard__workspace_id").annotate(
        running=Count("pk", filter=Q(state=Slot.State.RUNNING, due_at__gt=Now())),
        waiting=Count("pk", filter=Q(state=Slot.State.QUEUED)),
    )
    return {row[0]: Demand(*row) for row in rows.order_by()}


fair_share = FairShare()
