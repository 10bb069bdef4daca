"""An async agent that waits without `await`, as a sync client does, holds up every call that shares its loop."""

from __future__ import annotations

import sys
import time
from collections import deque
from typing import NoReturn

from .running import Runner

_ROUND_SEC = 0.05
# The loop counts as blocked if it slept inside a call in this many of the last rounds.
_BLOCKED_ROUNDS, _LAST_ROUNDS = 4, 20
_LONGEST_HOLD_UP_SEC = 2


def keep_watch(runner: Runner) -> NoReturn:
    """Reports a call that blocks the loop, and sends the output that was held back."""
    slept: deque[bool] = deque(maxlen=_LAST_ROUNDS)
    place_before = None
    while True:
        time.sleep(_ROUND_SEC)
        for call in list(runner.calls.values()):
            call.output.flush()
        step, frame = runner.step, sys._current_frames().get(runner.loop_thread.ident or 0)
        place = (step, id(frame), frame.f_lasti) if step and frame and not step[0].alone else None
        slept.append(place is not None and place == place_before and _is_asleep(runner.loop_thread.native_id))
        place_before = place
        if step and slept[-1] and sum(slept) >= _BLOCKED_ROUNDS:
            step[0].tell("blocking")
            if time.monotonic() - step[1] > _LONGEST_HOLD_UP_SEC:
                runner.send_away(staying=step[0])


def _is_asleep(thread_id: int | None) -> bool:
    """On a busy machine a thread also stands still while it waits for a core. Only Linux tells the two apart."""
    try:
        with open(f"/proc/self/task/{thread_id}/stat") as status:
            return status.read().rpartition(") ")[2].startswith("S")
    except OSError:
        return True
