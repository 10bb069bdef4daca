"""A retry is a new scorecard that runs some trials again and inherits the rest."""

from collections.abc import Iterator

from everdict.core.ids import new_id
from everdict.errors import BadRequest, Conflict
from everdict.schemas.results import Evidence, Findings
from everdict.storage.paging import scan
from everdict.workspaces.access import Caller
from scorecards.judging.queueing import has_whole_evidence, inherit_judgments
from scorecards.models import Run, Scorecard, Trial
from scorecards.models.locks import kept_from_deletion
from scorecards.queue import slots
from scorecards.queue.creation import NewTrial, copy_runs, like, store
from scorecards.queue.owners import is_interrupted
from scorecards.rules.verdicts.ladder import Decision
from scorecards.scores.revisions import RevisionScores
from scorecards.trials.context import require_runnable
from scorecards.trials.edits import agent_was_edited
from scorecards.trials.trace_attempt import TraceLink


def retry(caller: Caller, source: Scorecard, only: str | None) -> Scorecard:
    """`only` is a failure class or "all". Without it, only trials with no verdict run again."""
    if source.kind in (Scorecard.Kind.RUN, Scorecard.Kind.CONFIRMATION):
        raise Conflict("Neither a single run nor a gate's extra trials can be retried. Submit it again.")
    if is_interrupted(source):
        raise Conflict(f"The scorecard was interrupted. Finish it first: everdict resume {source.id}")
    if source.status not in ("succeeded", "failed") or source.unfinished:
        status = "still at work" if source.unfinished else source.status
        raise Conflict(f"The scorecard is {status}. Only one that succeeded or failed can be retried.")
    require_runnable(source)
    scoring = RevisionScores(source)
    states, replaced = _choose(scoring, only)
    if Trial.PENDING not in states and Trial.JUDGING not in states:
        if only:
            raise BadRequest(f"There is nothing to retry: no trial is of class {only}.")
        hint = "To run failing cases again too, which biases the pass rate, use the class agent."
        raise BadRequest(f"There is nothing to retry: no trial had an error. {hint}")
    replaced += source.origin.replaced_verdicts or 0
    origin = {"source": caller.source, "retry_of": source.id, "rerun": None, "replaced_verdicts": replaced or None}
    if Trial.PENDING in states and agent_was_edited(source):
        origin["mixed_agents"] = True
    card = like(
        source,
        origin=source.origin.model_copy(update=origin),
        supersede_key=source.supersede_key,
        created_by=caller.subject,
    )
    # Without its gate, `run || retry` would ship what the gate was there to stop.
    gate = source.gates.filter(submitted=True).values("baseline_id", "baseline_scoring_id", "confirm", "policy").first()
    card.gating = gate is not None
    with kept_from_deletion(source):
        store(card, _trials(source, states), scoring.row.panel)
        if gate:
            card.gates.create(id=new_id(20), status="waiting", submitted=True, created_by=caller.subject, **gate)
        pairs = zip(scan(source.trials.all()), scan(card.trials.all(), "state"), strict=True)
        heirs = {old: new for (old,), (new, state) in pairs if state != Trial.PENDING}
        copy_runs(source, card, heirs)
        inherit_judgments(scoring, card, heirs)
    slots.wake(card.id)
    return card


def _trials(source: Scorecard, states: list[str]) -> Iterator[NewTrial]:
    rows = scan(source.trials.all(), "case_id", "number", "source", "receipt__run_id")
    tracing = source.orchestration.tracing
    for (_, case, number, link, run_id), state in zip(rows, states, strict=True):
        if tracing and tracing.pulled:
            link = _owed_trace(run_id) if state == Trial.PENDING and run_id else None
        yield case, number, state, link


def _owed_trace(run_id: str) -> str | None:
    """Where only the trace is missing, it is fetched again and the agent is not paid for twice."""
    owed = Evidence.model_validate_json(Run.objects.get(pk=run_id).evidence or "").trace_ref
    return TraceLink(external_id=owed.run_id, earlier_run=run_id).to_json() if owed else None


def _choose(scoring: RevisionScores, only: str | None) -> tuple[list[str], int]:
    """Returns the state that each trial starts in, and how many verdicts that throws away."""
    assert scoring.ladder
    states: list[str] = []
    replaced = 0
    for trial in scoring.trials():
        findings = trial.findings or Findings(scores=[])
        decision = scoring.ladder.decide(findings) if trial.findings else Decision("cancelled")
        fault = _fault(findings, decision, scoring.card.orchestration.decides)
        if fault is None or (fault == "agent" if only is None else only not in (fault, "all")):
            states.append(decision.outcome)
        else:
            # Where only a judge fell short, the agent need not be paid for again.
            states.append(
                Trial.JUDGING
                if decision.authority == "judge" and fault == "harness" and has_whole_evidence(findings.failure)
                else Trial.PENDING
            )
            replaced += fault == "agent"
    return states, replaced


def _fault(findings: Findings, decision: Decision, decides: bool) -> str | None:
    if decision.verdict is not None:
        return None if decision.verdict else "agent"
    if decision.outcome == "cancelled":
        return "config"
    if findings.failure and findings.failure.fault != "agent":
        return findings.failure.fault
    return "harness" if decides else None
