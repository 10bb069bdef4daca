"""This module holds what a server does by the clock, besides recovery and the outbox."""

import threading
import time

from scorecards.operations import deletion, presence, retention
from scorecards.schedules import firing

_PRUNE_EVERY_SEC = 600
_PRUNE_FOR_SEC = 3

# With the outbox's two, chores must leave one of the control queue's four threads to settling and recovery.
_busy = threading.Lock()
_next_prune = 0.0


def do_chores() -> None:
    presence.note_tick()
    if not _busy.acquire(blocking=False):
        return
    try:
        firing.tick()
        if time.monotonic() >= _next_prune:
            _prune_a_while()
    finally:
        _busy.release()


def _prune_a_while() -> None:
    """A large backlog is worked off between ticks, so that schedules stay on time."""
    global _next_prune
    began = time.monotonic()
    _next_prune = began + _PRUNE_EVERY_SEC
    for _, count in retention.prune():
        if count and time.monotonic() > began + _PRUNE_FOR_SEC:
            _next_prune = 0
            return
    deletion.remove_discarded()
