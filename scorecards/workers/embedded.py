"""This module runs a worker and beat as threads of this process, on Celery's in-memory transport."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery import signals

from scorecards.lifecycle import outbox, reconciler
from scorecards.placement import orphans
from scorecards.workers.celery_worker import QUEUES, make_beat, make_worker
from scorecards.workers.heartbeat import heartbeat

# Threads start only when needed. With this many, settling never waits for a slot to end.
_THREADS = 4096

_finalized = threading.Event()


@signals.task_postrun.connect
def _notice_finalize(task: Any, **_: Any) -> None:
    if task.name == "scorecards.finalize":
        _finalized.set()


def nap(seconds: float) -> None:
    """Sleeps between two looks at a scorecard's progress. It ends early when one may have settled."""
    if _finalized.wait(seconds):
        _finalized.clear()


@contextmanager
def workers_in_process() -> Iterator[None]:
    ready = threading.Event()
    worker = make_worker(QUEUES, _THREADS, ready_callback=lambda _: ready.set())
    beat = make_beat()
    with heartbeat.running():
        threading.Thread(target=worker.start, name="worker", daemon=True).start()
        ready.wait(30)
        threading.Thread(target=beat.start, name="beat", daemon=True).start()
        try:
            yield
        finally:
            heartbeat.stop_agents()
            beat.stop()
            worker.stop()
            orphans.clear_at_exit()
    reconciler.reconcile()
    outbox.drain()
