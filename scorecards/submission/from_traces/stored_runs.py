"""This module reads a run of everdict's own as a trace, so that a pull from the source `everdict` can judge it."""

from everdict.errors import BadRequest
from everdict.schemas.cases import EvalCase
from everdict.schemas.platforms import OWN_SOURCE, SlotEvidence, Trace
from everdict.schemas.results import Evidence, Failure, Findings, Snapshot
from ingest.store import traces_of
from runners.failures import failure
from scorecards.models import Run


def stored_run(workspace: str, run_id: str) -> tuple[Trace, Snapshot] | None:
    """Returns None if there is no such run, or if the store holds spans of it, which say more."""
    run = Run.objects.filter(pk=run_id, scorecard__workspace_id=workspace).first()
    if run is None or traces_of(workspace, run_id).exists():
        return None
    if not (run.evidence and run.findings):
        raise BadRequest(f"The run {run.id} has not finished, so there is nothing to judge yet.")
    evidence, trial = Evidence.model_validate_json(run.evidence), run.trial or run.scorecard.trials.get()
    case = EvalCase.model_validate_json(trial.case.document)
    # Without this, an agent whose steps nobody recorded would pass every check on the tools that it must not use.
    has_steps = run.scorecard.orchestration.tracing is not None and evidence.trace_sealed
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
