"""This module notices when calls that share a process hand work to one another.

A task carries the token of the trial that started it. If it then calls the model for other trials, as a background
worker or a batcher does, those model calls would count as its own trial's.
"""

from __future__ import annotations

import asyncio
import sys
import traceback
from contextvars import Context, copy_context
from typing import Any, Callable

from .calls import Call, current, current_work
from .model_calls import running_token, works_for_several

# These wake a task without handing it another's work: a socket, a pool of connections, and a lock or a semaphore that
# lets the next task go on. A queue does hand work over, but the gateway's hook follows its readers.
_HARMLESS_MODULES = ("asyncio.selector_events", "asyncio.sslproto", "httpcore", "aiohttp", "asyncio.queues")
_HARMLESS_FUNCTIONS = ("data_received", "release", "release_on_behalf_of", "_wake_up_next", "_wake_up_first")


def watch_handovers(loop: asyncio.AbstractEventLoop, on_handover: Callable[[], None]) -> None:
    """Calls `on_handover` when one trial's code wakes another's, as by setting a future that it awaits."""
    call_soon = loop.call_soon

    def call_soon_watched(callback: Any, *args: Any, context: Any = None) -> Any:
        handle = call_soon(callback, *args, context=context)
        woken = context.get(current) if context is not None else None
        if woken and not (woken.alone or woken.ended):
            waker = running_token()
            if waker and waker != woken.request.get("token") and not _is_harmless(context):
                on_handover()
        return handle

    loop.call_soon = call_soon_watched  # type: ignore[method-assign,assignment]


def leaves_a_requester(call: Call) -> bool:
    """Says whether a task that has called the model goes on after the call, and so may not have worked for it alone."""
    others = call.requesters - {current_work()}
    return any(not (work.done() or _is_cancelling(work)) for work in others)


def _is_cancelling(work: Any) -> bool:
    """Only a task says so, and only from Python 3.11 on."""
    return hasattr(work, "cancelling") and work.cancelling() > 0


def _is_harmless(woken: Context) -> bool:
    # A queue's reader, such as litellm's logger, calls the model in no trial's name, and may await each trial's job.
    if works_for_several(copy_context()):
        return True
    work = current_work()
    if works_for_several(woken) and work and work.done():
        return True
    return any(
        frame.f_code.co_name in _HARMLESS_FUNCTIONS or frame.f_globals.get("__name__", "").startswith(_HARMLESS_MODULES)
        for frame, _ in traceback.walk_stack(sys._getframe())
    )
