"""This module loads the model gateway's hook, and tells it whose call is running."""

from __future__ import annotations

import importlib.util
import os
from contextvars import Context
from typing import Any

from .calls import Call, current, current_work

_hook: Any = None


def install_hook() -> None:
    global _hook
    path = os.path.join(os.path.dirname(__file__), "..", "..", "gateway", "hook.py")
    spec = importlib.util.spec_from_file_location(f"{__package__}.hook", os.path.normpath(path))
    assert spec and spec.loader
    _hook = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(_hook)
    _hook.install()
    _hook.on_request.append(_note_request)


def tie_to(call: Call) -> None:
    if token := call.request.get("token"):
        _hook.trial.set(token)
        _hook.give_process_to(token if call.alone else "")


def running_token() -> str:
    token: str = _hook.trial.get()
    return token


def works_for_several(context: Context) -> bool:
    """The gateway gives the model calls of such code to no trial."""
    return bool(context.get(_hook.trial) == _hook.SEVERAL)


def _note_request() -> None:
    call = current.get()
    if call is None or call.alone:
        return
    if call.ended:
        # The gateway hears of the end a moment later, and would take this request for the call's own.
        _hook.untie()
    elif work := current_work():
        call.requesters.add(work)
