"""This module says how a command ended, and whose fault that was."""

import re
import signal
from contextlib import suppress

from everdict.schemas.results import Failure
from runners.commands.strict import HIDDEN_FAILURE
from runners.commands.template import CommandTemplate
from runners.failures import failure
from runners.job import Job
from runners.sandboxes.base import COULD_NOT_START, Exit

_NO_SCRIPT = re.compile(r"\S+: can't open file '(.+)': \[Errno 2\].*|\S*sh: 0: cannot open (.+): No such file")
TRY_AGAIN = 75
_SHELL_SYNTAX = 2


def failure_of(job: Job, command: CommandTemplate, ended: Exit) -> Failure | None:
    if not (ended.code or command.missed_a_program(ended.stderr)):
        return None
    if ended.code == TRY_AGAIN:
        return failure("UPSTREAM_ERROR", "The agent exited with code 75, which asks to be tried again.", ended.stderr)
    if not ended.out_of_memory and (could_not_start(job, command, ended) or _no_script(job, ended)):
        return failure("HARNESS_RUN_FAILED", f"The command could not start (exit code {ended.code}).", ended.stderr)
    code = "OOM_KILLED" if ended.out_of_memory else "AGENT_EXITED"
    if ended.timed_out:
        code = "TIMEOUT"
    return failure(code, f"The agent {how_it_ended(ended, job.timeout_sec)}.", ended.stderr)


def _no_script(job: Job, ended: Exit) -> bool:
    """Says whether an interpreter started, but did not find the script that the command names."""
    found = _NO_SCRIPT.fullmatch(ended.stderr.partition(HIDDEN_FAILURE)[0].strip())
    return found is not None and (found[1] or found[2]).rpartition("/")[2] in job.harness.command


def could_not_start(job: Job, command: CommandTemplate, ended: Exit) -> bool:
    if ended.code == _SHELL_SYNTAX and command.needs_shell:
        # Programs exit 2 as well, so ask the shell whether it was the one complaining.
        return bool(job.sandbox.run(["sh", "-n", "-c", command.script(lambda name: "x")], {}, 30).code)
    return ended.code in COULD_NOT_START or command.missed_a_program(ended.stderr)


def how_it_ended(ended: Exit, timeout_sec: float) -> str:
    if ended.timed_out:
        return f"timed out after {timeout_sec:g} s"
    if ended.out_of_memory:
        return "ran out of memory (resources.memoryMb)"
    with suppress(ValueError):
        return f"was killed by {signal.Signals(ended.code - 128).name}"
    return f"exited with code {ended.code}"
