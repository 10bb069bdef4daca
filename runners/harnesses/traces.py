"""This module gets an agent's own trace, from a file or a platform, and makes it part of its run."""

import json
from contextlib import closing
from typing import Any

from django.db import connection

from everdict.core import limits
from everdict.core.documents import with_numbers
from everdict.errors import BadRequest, EverdictError
from everdict.schemas.judge_evidence import TraceEvidence
from everdict.schemas.mappings import SpanAttrMapping
from everdict.schemas.platforms import OWN_SOURCE, Trace
from everdict.schemas.results import BrowserSnapshot, Failure
from everdict.schemas.scorecards import Tracing
from everdict.schemas.trace import Error
from ingest.artifacts import with_artifacts
from ingest.evidence import snapshot_of
from runners.failures import failure
from runners.job import AgentRun

COLLECT_FAILED = "TRACE_COLLECT_FAILED"


def from_file(content: bytes, path: str, mapping: SpanAttrMapping | None) -> Trace | Failure:
    from ingest.files import read_trace

    try:
        if len(content) > limits.TRACE_BYTES:
            raise BadRequest(f"{path} is over the limit of {limits.in_mib(limits.TRACE_BYTES)}.")
        return with_artifacts(read_trace(content, path, mapping))
    except EverdictError as error:
        return failure(COLLECT_FAILED, error.message)


def from_reply(steps: Any, path: str | None, mapping: SpanAttrMapping | None) -> Trace | Failure:
    if not steps:
        return failure(COLLECT_FAILED, f"The agent's reply has no trace{f' at {path}' if path else ''}.")
    text = steps if isinstance(steps, str) else json.dumps(with_numbers(steps))
    return from_file(text.encode(), "The trace in the agent's reply", mapping)


def collect(workspace: str, tracing: Tracing, id: str, *, tries: int, for_run: bool = True) -> Trace | Failure:
    """A failure is retryable if the trace may yet arrive."""
    from ingest.sources.catalog import open_source

    try:
        with closing(open_source(workspace, tracing.source or OWN_SOURCE, for_run=for_run)) as source:
            trace = source.collect(id, tracing.mapping, tries)
    except EverdictError as error:
        return _owed(error.message, retryable=getattr(error, "retryable", False))
    if trace is None:
        return _owed(f"{tracing.source.kind if tracing.source else OWN_SOURCE} has no trace {id}.", retryable=True)
    return trace.failure if trace.unfinished and trace.failure else trace


def pull_for_run(workspace: str, tracing: Tracing, run_id: str, *, patient: bool) -> Trace | Failure:
    found = peek(workspace, tracing, run_id, tries=3 if patient else 1)
    if not isinstance(found, Failure):
        forget(workspace, tracing, run_id)
    return found


def peek(workspace: str, tracing: Tracing, id: str, *, tries: int = 1) -> Trace | Failure:
    with closing(connection):
        return collect(workspace, tracing, id, tries=tries)


def forget(workspace: str, tracing: Tracing, id: str) -> None:
    """Deletes the spans that everdict received. The run keeps them, with its secrets masked."""
    from ingest.store import traces_of

    if tracing.source is None:
        with closing(connection):
            traces_of(workspace, id, for_run=True).delete()


def _owed(message: str, *, retryable: bool) -> Failure:
    return failure(COLLECT_FAILED, message).model_copy(update={"fault": "infra", "retryable": retryable})


def take(run: AgentRun, found: Trace | Failure, *, owed_as: str | None = None) -> None:
    """Adds a trace, or the failure to get it, to a run. `owed_as` is the id by which a retry can look for it."""
    if isinstance(found, Trace):
        attach(run, found)
        run.source_trace_id = found.trace_id
        return
    run.trace_owed = owed_as if run.failure is None else None
    # The answer may have been in there, so nothing that the agent printed can stand in for it.
    run.answer, run.failure = None, run.failure or found.model_copy(update={"retryable": False})


def _length_ms(trace: Trace) -> float | None:
    """A trace with no clock, or with parts missing, does not say how long the agent took."""
    if trace.gaps or trace.unfinished or not trace.duration_ms:
        return None
    ends = [event.t + (event.duration_ms or getattr(event, "latency_ms", None) or 0) for event in trace.events]
    return max([trace.duration_ms, *ends])


def attach(run: AgentRun, trace: Trace) -> None:
    """The trace's answer, if it has one, replaces whatever the agent printed."""
    run.trace += trace.events
    run.gaps = [*(trace.gaps or ()), *(trace.unread or ())] or None
    # What could not be read may hide a tool call, but the price of each model call is still known.
    run.steps_collected, run.cost_collected = not run.gaps, not trace.gaps
    run.failure = run.failure or trace.failure
    # An agent that crashed or hung may have gone on long after the last step that it recorded.
    run.traced_ms = None if run.failure else _length_ms(trace)
    if run.gaps:
        # So that a judge does not take a step that is missing for one that was never taken.
        message = f"Parts of this trace are missing. {' '.join(run.gaps)}"
        run.trace.append(Error(kind="error", t=run.trace[-1].t if run.trace else 0, message=message))
    if trace.unfinished:
        run.answer = None
        run.failure = run.failure or failure(COLLECT_FAILED, f"The trace has no end. {' '.join(trace.gaps or ())}")
    elif (answer := trace.answer) is not None:
        run.answer, run.answer_cut = answer, False
    if slots := trace.evidence:
        run.slots = TraceEvidence(custom=slots.custom) if slots.custom else None
        if browser := snapshot_of(slots):
            run.browser = BrowserSnapshot(kind="browser", **browser._asdict())
