"""This module finds the traces that a pull asks for. Those whose case is not yet known are read now, to learn it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice

from django.db import connection

from everdict.core import limits
from everdict.core.text import counted
from everdict.errors import BadRequest, EverdictError, TooLarge
from everdict.schemas.base import parse
from everdict.schemas.cases import EvalCase
from everdict.schemas.ingests import Pull, PulledRun
from everdict.schemas.platforms import OWN_SOURCE, SlotEvidence, SourceSpec, Trace
from everdict.schemas.results import Evidence, Failure, Findings, Snapshot
from everdict.schemas.scorecards import Tracing
from ingest.connection import Unreachable
from ingest.registry import source_named
from ingest.sources.base import Source
from ingest.sources.catalog import open_source
from ingest.store import seal, traces_of
from runners.failures import failure
from scorecards.models import Run
from scorecards.submission.from_traces.intake import Arrival
from scorecards.trials.trace_attempt import TraceLink

_AT_ONCE = 50
_Read = tuple[Trace | None, Snapshot | None]


def source_of(workspace: str, request: Pull) -> SourceSpec | None:
    """Returns None is everdict's own store."""
    choice = request.source
    if choice.name and choice.name.casefold() == "everdict":
        return None
    base = dict(source_named(workspace, choice.name)) if choice.name else {}
    fields = base | choice.model_dump(by_alias=False, exclude_none=True)
    # A window is listed by the platform's own ids, however the source is otherwise correlated.
    fields |= {"correlate": "id"} if request.window else {}
    if choice.scope and fields["kind"] == "langfuse":
        raise BadRequest("source.scope: a Langfuse key belongs to one project, so there is no other to choose.")
    if choice.scope:
        fields["service" if fields["kind"] == "otel" else "project"] = choice.scope
    return parse(SourceSpec, {name: fields[name] for name in SourceSpec.model_fields if name in fields}, "source")


def pulled(workspace: str, request: Pull, tracing: Tracing, prefix: str) -> list[Arrival]:
    arrivals: list[Arrival] = []
    exported = 0
    with closing(open_source(workspace, tracing.source or OWN_SOURCE, patient=False)) as source:
        for run, (trace, snapshot) in _read(workspace, source, _runs(source, request), request, tracing):
            # A source and a sink may share a project, and a result that was exported is no new attempt.
            if request.window and trace and trace.export_key:
                exported += 1
                continue
            link = TraceLink(key=f"{prefix}{len(arrivals)}", external_id=run.run_id, snapshot=snapshot)
            known = Arrival.of(trace, link) if trace else Arrival("", None, None, None, None, None, link)
            arrivals.append(
                known._replace(origin=run.run_id, case_id=run.case_id or known.case_id, trace_id=run.run_id)
            )
            if trace and link.key and not trace.unfinished:
                next(seal(workspace, [(link.key, trace)]))
    if not arrivals and exported:
        message = (
            f"That window holds only {counted(exported, 'trace')} that everdict itself exported, "
            "and those are not scored again. Check the source's project and the window's times."
        )
        raise BadRequest(message, {"emptyWindow": True})
    if not arrivals:
        raise BadRequest("The source has no trace in that window.", {"emptyWindow": True})
    return arrivals


def _runs(source: Source, request: Pull) -> list[PulledRun]:
    if not (window := request.window):
        # MLflow knows a trace with its prefix and without.
        if len({run.run_id.removeprefix("tr-") for run in request.runs}) < len(request.runs):
            raise BadRequest("runs: a trace is named twice, and would count as two trials.")
        return request.runs
    listing = source.window(window.since, window.until or datetime.now(UTC), request.source.scope)
    found = list(islice(listing, min(window.limit or limits.WINDOW_TRACES + 1, limits.WINDOW_TRACES + 1)))
    if len(found) > limits.WINDOW_TRACES:
        raise TooLarge(f"The window holds over {limits.WINDOW_TRACES:,} traces. Shorten it, or give window.limit.")
    return [PulledRun(run_id=trace.trace_id) for trace in found]


def _read(
    workspace: str, source: Source, runs: list[PulledRun], request: Pull, tracing: Tracing
) -> Iterator[tuple[PulledRun, _Read]]:
    """A trace that is not read now is fetched by its trial, which has retries and reports a failure."""

    def fetch(run: PulledRun) -> _Read:
        if not (tracing.source or request.window) and (stored := stored_run(workspace, run.run_id)):
            return stored
        if request.dataset and run.case_id:
            return None, None
        try:
            return source.fetch(run.run_id, tracing.mapping), None
        except EverdictError as error:
            # With a dataset it would be matched to no case, and so be left out of the rate.
            if request.dataset or isinstance(error, Unreachable):
                raise
            return None, None

    def fetch_in_thread(run: PulledRun) -> _Read:
        with closing(connection):
            return fetch(run)

    with ThreadPoolExecutor(min(request.concurrency, _AT_ONCE)) as pool:
        for start in range(0, len(runs), _AT_ONCE):
            batch = runs[start : start + _AT_ONCE]
            yield from zip(
                batch, pool.map(fetch_in_thread, batch) if tracing.source else map(fetch, batch), strict=True
            )


def stored_run(workspace: str, run_id: str) -> tuple[Trace, Snapshot] | None:
    """Returns None if there is no such run, or if the store holds spans of it, which say more.

    A pull from the source `everdict` can so judge a run of everdict's own by its id.
    """
    run = Run.objects.filter(pk=run_id, scorecard__workspace_id=workspace).first()
    if run is None or traces_of(workspace, run_id).exists():
        return None
    if not (run.evidence and run.findings):
        raise BadRequest(f"The run {run.id} has not finished, so there is nothing to judge yet.")
    evidence, trial = Evidence.model_validate_json(run.evidence), run.trial or run.scorecard.trials.get()
    case = EvalCase.model_validate_json(trial.case.document)
    # Without this, an agent whose steps nobody recorded would pass every check on the tools that it must not use.
    has_steps = run.scorecard.orchestration.has_every_step(evidence)
    trace = Trace(
        format=OWN_SOURCE,
        origin=run.id,
        trace_id=run.id,
        case_id=case.id,
        trial=trial.number,
        task=case.task,
        expected=case.expected_text,
        started_at=run.created_at,
        duration_ms=evidence.traced_ms or max((event.t for event in evidence.trace), default=0) or None,
        events=evidence.trace,
        evidence=SlotEvidence(**dict(evidence.evidence)) if evidence.evidence else None,
        failure=_failure(Findings.model_validate_json(run.findings).failure, evidence),
        gaps=None if has_steps else ["everdict did not see all of this run's steps."],
    )
    return trace, evidence.snapshot


def _failure(cause: Failure | None, evidence: Evidence) -> Failure | None:
    """A crash still fails. What left the run without its whole answer leaves its trace without a verdict."""
    if cause and cause.fault == "agent":
        return cause
    if cause is None and "stdout" in (evidence.truncated or ()):
        cause = failure("TRACE_COLLECT_FAILED", "Only the end of the run's answer was kept.")
    return cause and cause.model_copy(update={"stage": "dispatch", "retryable": False})
