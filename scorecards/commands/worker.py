"""These commands run the processes of a fleet: its workers and its clock."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from celery import bootsteps, current_app, signals
from celery.worker import state
from django.conf import settings

from everdict.core.process import on_stop
from everdict.errors import BadRequest, EverdictError, suggest
from everdict.storage import database
from scorecards.operations import presence
from scorecards.operations.presence import reset_alive_file
from scorecards.workers.celery_worker import QUEUES, banner, make_beat, make_worker, require_fleet
from scorecards.workers.fair_share import fair_share
from scorecards.workers.heartbeat import heartbeat

_CONTROL_THREADS = 4
_COMPANION = "EVERDICT_WORKER_COMPANION"


def _repeat(name: str, seconds: float, act: Callable[[], object]) -> None:
    """Acts from the consumer's own loop, and so only while that is connected and turning."""

    def start(step: Any, parent: Any) -> None:
        step.timer = parent.timer.call_repeatedly(seconds, act)

    def stop(step: Any, parent: Any) -> None:
        if timer := getattr(step, "timer", None):
            timer.cancel()

    # Celery takes a step as a class, and tells steps apart by name.
    members = {"name": name, "start": start, "stop": stop}
    current_app.steps["consumer"].add(type(name, (bootsteps.StartStopStep,), members))


def worker(queues: str, concurrency: int, alive_file: Path | None) -> None:
    """Runs a worker. Each queue gets its own process, so hours-long cases never hold up settling or recovery."""
    names = {name.strip() for name in queues.split(",")}
    if unknown := sorted(names.difference(QUEUES)):
        raise BadRequest(f"There is no queue {unknown[0]!r}. {suggest(unknown[0], QUEUES)}")
    require_fleet()
    if alive_file:
        reset_alive_file(alive_file)
        _repeat("alive", 1, alive_file.touch)
    mine, *others = sorted(names, key=QUEUES.index)
    share = _take_share_of_connections(len(names))
    database.make_ready()
    on_stop(_shut_down)
    companions = [_start_companion(queue, concurrency, share) for queue in others]
    # The processes of one worker live and die together, so that a supervisor needs to watch only the first.
    if os.environ.get(_COMPANION):
        _shut_down_after(lambda: os.read(0, 1))
    for companion in companions:
        _shut_down_after(companion.wait)
    _work(mine, _CONTROL_THREADS if mine == "control" else concurrency)
    for companion in companions:
        companion.terminate()
    if {companion.wait() for companion in companions} - {0, -signal.SIGTERM}:
        raise EverdictError("A process of this worker died, so the others have stopped.")


def _work(queue: str, threads: int) -> None:
    # With prefetch off, nothing else wakes the consumer when a thread becomes free.
    _repeat("tick", 0.02, lambda: None)
    announce = f"Worker ready: {threads} threads on the {queue} queue. Data: {settings.HOME_DIR}"
    with presence.announced(queue, threads), heartbeat.running(), fair_share.sharing(queue, threads):
        make_worker([queue], threads, ready_callback=lambda _: banner.info(announce)).start()


def _take_share_of_connections(processes: int) -> int:
    """The pool's size is for the whole worker."""
    pool = cast(dict[str, Any], settings.DATABASES["default"]["OPTIONS"]).get("pool", {"max_size": 0})
    pool["max_size"] = int(os.environ.get(_COMPANION) or max(2, pool["max_size"] // processes))
    return int(pool["max_size"])


def _shut_down(*_: object) -> None:
    # Celery's loop takes any value but None as the exit code to stop with.
    state.should_stop = 0  # type: ignore[assignment]
    heartbeat.stop_agents()


def _shut_down_after(wait: Callable[[], object]) -> None:
    def watch() -> None:
        wait()
        _shut_down()

    threading.Thread(target=watch, daemon=True).start()


def _start_companion(queue: str, concurrency: int, connections: int) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-P", "-m", "everdict", "worker", "--queues", queue, "--concurrency", str(concurrency)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | {_COMPANION: str(connections)})


def beat(alive_file: Path | None) -> None:
    """Ticks for the reconciler, the outbox and the chores. It keeps no state, and a second copy does no harm."""
    require_fleet()
    if alive_file:
        reset_alive_file(alive_file)
        signals.after_task_publish.connect(lambda **_: alive_file.touch(), weak=False)
    banner.info("Beat ready.")
    make_beat().start()
