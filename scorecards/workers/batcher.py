"""This is where one process's slots of one scorecard and queue get their work and hand in their results.

A transaction costs more than a short trial, so the slots share their syncs with the database: one sync commits all
that is finished and claims enough for the next moment. With slow trials, that is one result and one claim.
"""

import math
import os
import socket
import threading
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.db import connection

from everdict.core.ids import new_id
from scorecards.models import Scorecard
from scorecards.queue import owners, slots
from scorecards.queue.ledger import Ledger, open_ledger
from scorecards.queue.work import Leased, Task, Work
from scorecards.trials.work import TrialWork

_SYNC_SEC = 0.25
_SMALLEST_BATCH = 8
_LARGEST_BATCH = 512
_DRY_SEC = 0.05
_HELD_BACK_SEC = 0.25
# Neither a result nor a claimed trial waits longer than this for the heartbeat's next round.
_STALE_SEC = 0.4


def _work_for(card: Scorecard, queue: str) -> Work:
    worker = f"{socket.gethostname()[:60]}:{os.getpid()}:{new_id(20)[-6:]}"
    if queue == slots.CASES:
        return TrialWork(card, worker)
    from scorecards.judging.work import JudgeWork

    return JudgeWork(card, worker)


class WorkBatcher:
    def __init__(self, card: Scorecard, queue: str) -> None:
        self.scorecard_id, self.queue = card.id, queue
        self.halted = False
        self.slot_ids: list[int] = []
        self.expects_more = False
        self.work = _work_for(card, queue)
        self._sync_lock = threading.Lock()
        self._lock = threading.Lock()
        self._ready: deque[Leased] = deque()
        self._running: dict[str, Task] = {}
        self._finished: list[Any] = []
        self._interrupted: list[Leased] = []
        self._waiting = 0
        self._quick_tasks = 0
        self._last_task_sec = math.inf
        self._dry_until = 0.0
        self._synced_at = self._claimed_at = self._renewed_at = time.monotonic()

    @property
    def busy(self) -> bool:
        return bool(self.slot_ids or self._ready or self._finished or self._interrupted)

    @property
    def idle_sec(self) -> float:
        return 0 if self.busy else time.monotonic() - self._synced_at

    def worth_waiting(self) -> bool:
        """Says whether a slot that got nothing stays. Behind a limit one does, and the other threads do other work."""
        idle_slots = len(self.slot_ids) - len(self._running)
        return self.expects_more and not self.halted and not (self.work.held_back and idle_slots > 1)

    def run_one(self) -> bool:
        """Returns False if there is nothing to run now, and then all that this thread finished has been committed."""
        task = self._take()
        if task is None:
            return False
        started, result = time.monotonic(), None
        try:
            result = task.run()
        finally:
            with self._lock:
                del self._running[task.claim.lease]
                if result:
                    self._finished.append(result)
                    self._last_task_sec = time.monotonic() - started
                    self._quick_tasks += self._last_task_sec < _SYNC_SEC
                else:
                    self._interrupted.append(task.claim)
        return True

    def halt(self, *, leave_running: bool = False) -> None:
        """Stops the agents, or leaves those in containers to be adopted. Their trials go back at the next sync."""
        with self._lock:
            self.halted = True
            running = list(self._running.values())
        for task in running:
            task.interrupt(leave_running=leave_running)

    def tend(self) -> None:
        """Syncs on the heartbeat's round, if a sync is overdue and no slot is doing it."""
        unsaved = self._finished or self._interrupted or self._ready or self.work.needs_sync()
        overdue = unsaved and time.monotonic() - self._synced_at > _STALE_SEC
        if (overdue or (self.busy and self._renewal_due)) and self._sync_lock.acquire(blocking=False):
            try:
                self._sync(wanted=0)
            finally:
                self._sync_lock.release()
        with self._lock:
            running = list(self._running.values())
        self.work.tend(running)

    @property
    def _renewal_due(self) -> bool:
        return bool(time.monotonic() - self._renewed_at > settings.LEASE_SEC / 6)

    def _take(self) -> Task | None:
        with self._lock:
            if task := self._start_next():
                return task
            self._waiting += 1
        with self._sync_lock:
            with self._lock:
                self._waiting -= 1
                if task := self._start_next():
                    return task
            # At the end, every slot would sync only to learn what the one before it learnt.
            if time.monotonic() < self._dry_until and not (self._finished or self._interrupted or self._ready):
                return None
            while self._sync(self._batch_size()):
                with self._lock:
                    if task := self._start_next():
                        return task
        return None

    def _start_next(self) -> Task | None:
        if self.halted or not self._ready:
            return None
        task = self.work.start(self._ready.popleft())
        self._running[task.claim.lease] = task
        return task

    def _batch_size(self) -> int:
        """Allows one for each waiting slot and, while trials are quick, up to four times the last batch."""
        now = time.monotonic()
        quick, elapsed = self._quick_tasks, now - self._claimed_at
        self._quick_tasks, self._claimed_at = 0, now
        if self.work.metered:
            return 1
        ahead = min(4 * quick, int(quick * _SYNC_SEC / max(elapsed, 0.001)))
        # Many slots finish many trials in a moment, even if no trial is quick.
        ending_soon = int(len(self.slot_ids) * _SYNC_SEC / max(self._last_task_sec, _SYNC_SEC))
        if ending_soon >= _SMALLEST_BATCH:
            ahead = max(ahead, ending_soon)
        return self._waiting + 1 + min(ahead, _LARGEST_BATCH)

    def _sync(self, wanted: int) -> bool:
        """Says whether it claimed anything. If the database fails, results stay here for the next sync."""
        with self._lock:
            finished, interrupted = self._finished[:], self._interrupted[:]
            unstarted = []
            if self.halted or time.monotonic() - self._claimed_at > _STALE_SEC:
                unstarted, self._ready = list(self._ready), deque()
        try:
            with open_ledger(self.scorecard_id, self.work.is_open) as ledger:
                claims = self._exchange(ledger, finished, interrupted, unstarted, wanted) if ledger else []
            with self._lock:
                del self._finished[: len(finished)], self._interrupted[: len(interrupted)]
                self._ready.extend(claims)
            self._synced_at = time.monotonic()
            if ledger is None:
                self.halt()
            elif unstarted and not self.halted:
                slots.wake(self.scorecard_id, queues=[self.queue])
            self.work.after_sync()
        finally:
            # Hundreds of slots share a small pool of connections.
            connection.close()
        return bool(claims)

    def _exchange(
        self, ledger: Ledger, finished: list[Any], interrupted: list[Leased], unstarted: list[Leased], asked: int
    ) -> Sequence[Leased]:
        held = self.work.held(ledger)
        results = [result for result in finished if result.claim.lease in held]
        unstarted, interrupted = ([claim for claim in kind if claim.lease in held] for kind in (unstarted, interrupted))
        self.work.hand_in(ledger, results, unstarted, interrupted)
        if ledger.paused or ledger.owner_process != owners.current():
            self.halt()
        self._keep_leases(ledger, held)
        claims = self.work.claim(ledger, asked, self._in_hand()) if asked and not self.halted else []
        if asked and not claims:
            self.expects_more = not self.halted and self.work.expects_more(ledger)
        rest = _HELD_BACK_SEC if self.work.held_back else _DRY_SEC
        self._dry_until = time.monotonic() + rest if asked and not claims else 0
        return claims

    def _in_hand(self) -> set[str]:
        with self._lock:
            claims = [*self._interrupted, *(result.claim for result in self._finished)]
            return {*self._running, *(claim.lease for claim in claims)}

    def _keep_leases(self, ledger: Ledger, held: set[str | None]) -> None:
        with self._lock:
            lost = [task for lease, task in self._running.items() if lease not in held]
            if any(claim.lease not in held for claim in self._ready):
                self._ready = deque(claim for claim in self._ready if claim.lease in held)
            # Only what is in hand is renewed, so that a claim dropped by a fault runs out and is taken up again.
            in_hand = [*self._running, *(claim.lease for claim in self._ready)]
        for task in lost:
            task.interrupt(leave_running=True)
        if self._renewal_due:
            self.work.renew(ledger, in_hand)
            slots.renew(self.slot_ids[:])
            self._renewed_at = time.monotonic()
