"""This module loads the model gateway's hook, and tells it whose call is running."""

from __future__ import annotations

import importlib.util
import os
from typing import Any

from .calls import Call

_hook: Any = None


def install_hook() -> None:
    global _hook
    path = os.path.join(os.path.dirname(__file__), "..", "..", "gateway", "hook.py")
    spec = importlib.util.spec_from_file_location(f"{__package__}.hook", os.path.normpath(path))
    assert spec and spec.loader
    _hook = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(_hook)
    _hook.install()


def tie_to(call: Call) -> None:
    if token := call.request.get("token"):
        _hook.trial.set(token)
        _hook.give_process_to(token if call.alone else "")
