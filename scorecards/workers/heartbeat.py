"""A worker process has one background thread, which renews leases, saves late results and obeys stop orders."""

import logging
import resource
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.db import close_old_connections, connection

from everdict.storage.database import DATABASE_TROUBLE
from runners.sandboxes import janitor
from scorecards.models import Scorecard
from scorecards.placement import orphans
from scorecards.queue import owners
from scorecards.settlement.faults import failing_scorecard
from scorecards.workers.batcher import WorkBatcher

logger = logging.getLogger(__name__)

_ROUND_SEC = 0.2
# Longer than a slot takes to come round again, so that its files and secrets are not loaded for every slice.
_LINGER_SEC = 5
_SWEEP_SEC = 10


class Heartbeat:
    def __init__(self) -> None:
        self.stopping = False
        self._batchers: list[WorkBatcher] = []
        self._lock = threading.Lock()

    @contextmanager
    def running(self) -> Iterator[None]:
        _allow_many_files()
        self.stopping = False
        done = threading.Event()
        thread = threading.Thread(target=self._keep, args=[done], name="heartbeat", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self.stop_agents()
            done.set()
            thread.join()
            batchers, self._batchers = self._batchers, []
            for batcher in batchers:
                batcher.work.close()

    def stop_agents(self) -> None:
        """This is for a worker that is shutting down. Its trials go back, for another worker or a resume."""
        self.stopping = True
        for batcher in self._batchers[:]:
            # No other worker comes after an embedded command, so it leaves nothing running.
            batcher.halt(leave_running=not owners.current())

    @contextmanager
    def batcher(self, scorecard_id: str, queue: str, slot_id: int) -> Iterator[WorkBatcher]:
        with self._lock:
            open_batchers = (batcher for batcher in self._batchers if not batcher.halted)
            batcher = next(
                (
                    batcher
                    for batcher in open_batchers
                    if (batcher.scorecard_id, batcher.queue) == (scorecard_id, queue)
                ),
                None,
            )
            if batcher is None:
                batcher = WorkBatcher(
                    Scorecard.objects.select_related("harness", "dataset").get(pk=scorecard_id), queue
                )
                self._batchers.append(batcher)
            batcher.slot_ids.append(slot_id)
        connection.close()
        if self.stopping:
            self.stop_agents()
        try:
            yield batcher
        finally:
            batcher.slot_ids.remove(slot_id)

    def _keep(self, done: threading.Event) -> None:
        next_sweep = next_warning = 0.0
        while not done.is_set():
            try:
                if time.monotonic() >= next_sweep:
                    next_sweep = time.monotonic() + _SWEEP_SEC
                    janitor.sweep()
                    if settings.FLEET:
                        orphans.sweep_in_background()
                self._make_round()
            except DATABASE_TROUBLE as error:
                if time.monotonic() >= next_warning:
                    next_warning = time.monotonic() + _SWEEP_SEC
                    logger.warning("The database is unavailable: %s", error)
            except Exception:
                logger.exception("The heartbeat's round failed.")
            close_old_connections()
            done.wait(_ROUND_SEC)
        connection.close()

    def _make_round(self) -> None:
        if self._lock.acquire(blocking=False):
            idle = [batcher for batcher in self._batchers if batcher.idle_sec > _LINGER_SEC]
            self._batchers = [batcher for batcher in self._batchers if batcher not in idle]
            self._lock.release()
            for batcher in idle:
                batcher.work.close()
        if not (batchers := [batcher for batcher in self._batchers if batcher.busy]):
            return
        mine = Scorecard.objects.filter(owner_process=owners.current(), paused=False)
        for batcher in batchers:
            if not mine.filter(batcher.work.is_open, pk=batcher.scorecard_id).exists():
                batcher.halt()
        for batcher in batchers:
            with failing_scorecard(batcher.scorecard_id, "persist"):
                batcher.tend()


def _allow_many_files() -> None:
    """Each running trial holds two pipes, and the usual soft limit is 256 or 1,024 files."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(8192, hard if hard > 0 else 8192)), hard))


heartbeat = Heartbeat()
