"""This module calls the function inside a trial's own sandbox, which may be a container."""

import json
from typing import Any

from everdict.core import limits
from everdict.schemas.scorecards import UNUSABLE
from runners.failures import TrialError
from runners.python_workers.endings import Ending
from runners.python_workers.program import HOME, Function, program_files
from runners.sandboxes.base import File, Sandbox


def command_for(sandbox: Sandbox, interpreter: str, function: Function, request: dict[str, Any]) -> list[str]:
    """Puts the request in the sandbox, and returns the command that makes the call."""
    home, path = str(HOME), f"{sandbox.scratch}/call.json"
    # An earlier call's result must not pass for this one's.
    files = [File(path, json.dumps({"id": 0, "stays": False} | request).encode()), File(f"{path}.result", b"")]
    if sandbox.handle:
        home = sandbox.scratch
        files += program_files(home)
    sandbox.put(files)
    return function.command(interpreter, home, "once", path)


def ending_in(sandbox: Sandbox) -> Ending | None:
    """Returns None if the process ended before the call did. Raises TrialError if the function cannot be used."""
    content = sandbox.get(f"{sandbox.scratch}/call.json.result", limits.REPLY_BYTES + 1) or b""
    if len(content) > limits.REPLY_BYTES:
        return Ending("unreadable", problem=f"it is over the limit of {limits.in_mib(limits.REPLY_BYTES)}")
    try:
        message = json.loads(content)
        if message["kind"] == "unusable":
            raise TrialError(UNUSABLE, message["problem"])
        return Ending.of(message)
    except (ValueError, TypeError, KeyError):
        return None
