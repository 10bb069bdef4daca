"""This module turns the ending of a call into an agent's run."""

from everdict.core import limits
from everdict.schemas.results import Failure
from everdict.schemas.trace import Error, Log, Message
from runners.exits import TRY_AGAIN, how_it_ended
from runners.failures import failure
from runners.job import AgentRun, Job
from runners.python_workers.endings import Ending, Printed
from runners.sandboxes.base import Exit


def answer_of(ending: Ending | None) -> tuple[str, bool]:
    """Returns the answer, and whether only its end was kept."""
    answer = (ending.text or ending.json or "") if ending else ""
    return answer[-limits.STDOUT_BYTES :], len(answer) > limits.STDOUT_BYTES


def add_answer(run: AgentRun) -> None:
    replies = [event.text for event in run.trace if event.kind == "message" and event.role == "assistant"]
    if replies[-1:] != [run.answer]:
        run.trace.append(Message(kind="message", t=run.duration_ms or 0, role="assistant", text=run.answer or ""))
    if run.answer_cut:
        run.truncated.append("stdout")


def run_of(job: Job, ending: Ending, printed: Printed) -> AgentRun:
    answer, cut = answer_of(ending)
    elapsed_ms = job.timeout_sec * 1000 if ending.kind == "stopped" else ending.ms
    run = AgentRun([Message(kind="message", role="user", text=job.case.prompt)], answer, cut, duration_ms=elapsed_ms)
    stdout, stderr = printed.output()
    run.failure = failure_of(ending, job.timeout_sec, stderr)
    if stdout:
        run.trace.append(Log(kind="log", t=elapsed_ms or 0, stream="stdout", text=stdout))
    if log := _with_traceback(stderr, ending):
        run.trace.append(Log(kind="log", t=elapsed_ms or 0, stream="stderr", text=log))
    if printed.tails["stderr"].cut:
        run.truncated.append("stderr")
    if run.failure:
        run.trace.append(Error(kind="error", t=elapsed_ms or 0, message=run.failure.message))
    else:
        add_answer(run)
    return run


def _with_traceback(stderr: str, ending: Ending) -> str:
    if ending.kind == "died":
        stderr = stderr.partition("Fatal Python error")[0]
    return (stderr + ending.traceback)[-limits.STDERR_BYTES :]


def failure_of(ending: Ending, timeout_sec: float, stderr: str) -> Failure | None:
    log = _with_traceback(stderr, ending)
    match ending.kind:
        case "returned":
            return None
        case "raised":
            return failure("AGENT_EXITED", f"The agent raised {ending.error}", log)
        case "stopped":
            return failure("TIMEOUT", f"The agent timed out after {timeout_sec:g} s.", log)
        case "unreadable":
            return failure("ANSWER_MISSING", f"What the function returned is no answer: {ending.problem}.", log)
    if ending.code == TRY_AGAIN:
        return failure("UPSTREAM_ERROR", "The agent exited with code 75, which asks to be tried again.", log)
    how = how_it_ended(Exit(ending.code, "", ""), timeout_sec)
    return failure("AGENT_EXITED", f"The agent {how} before its function returned.", log)
