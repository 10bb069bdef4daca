"""The gate that a submit asks for. Its extra trials are child scorecards, so they are as durable as any other."""

from django.db import transaction
from django.utils import timezone

from everdict.paging import heavy_batches, scan
from everdict.schemas.gates import GateDecision, GatePolicy, GateReason, GateStep, TrialRequest
from everdict.schemas.scorecards import Subset
from everdict.schemas.submissions import Budget
from everdict.text import counted
from scorecards.budgets.metering import budget_of
from scorecards.execution import slots
from scorecards.execution.closure import agent_of
from scorecards.gate.planner import Planner
from scorecards.gate.reruns import Batch
from scorecards.gate.sides import Side
from scorecards.gate.stored import stored_gate
from scorecards.gating.sides import Whereabouts, load_side
from scorecards.models import Gate, Scorecard, Step, Trial
from scorecards.scoring.plane import ScorePlane
from scorecards.submission import create


def advance(candidate: Scorecard) -> None:
    """Decides, or starts the next trials. Call it once the candidate and all its children have ended."""
    gate = candidate.gates.select_related("baseline", "baseline_scoring").get(submitted=True)
    children = list(candidate.children.order_by("created_at", "pk"))
    if any(child.rollup is None for child in children):
        return
    step = _next_step(gate, candidate, children)
    with transaction.atomic():
        locked = Scorecard.objects.select_for_update(no_key=True).filter(pk=candidate.pk, gating=True).first()
        # Whoever else got here first has already acted on the same evidence.
        if locked is None or candidate.children.count() != len(children):
            return
        if isinstance(step, GateDecision):
            _record(gate, candidate, step)
            return
        left = _budget_left(candidate, children)
        started = [_start_child(gate, locked, request, step, left) for request in step.requests]
        Gate.objects.filter(pk=gate.pk).update(status="confirming")
        _note(candidate, "started", f"{counted(step.runs, 'more run')}, to {step.purpose}.")
    for child in started:
        slots.wake(child.id)


def _next_step(gate: Gate, candidate: Scorecard, children: list[Scorecard]) -> GateDecision | GateStep:
    baseline = gate.baseline
    sides = load_side(baseline, gate.baseline_scoring.revision), load_side(candidate)
    if candidate.status != "succeeded":
        return _unfinished(stored_gate(*sides, gate.policy), candidate)
    if not gate.confirm:
        return stored_gate(*sides, gate.policy)
    batches = [_batch(child, baseline) for child in children]
    asked = sum(batch.request.runs for batch in batches)
    runs, usd = _budget_left(candidate, children)
    broke = (usd is not None and usd <= 0) or budget_of(candidate.workspace_id).exceeded
    budget = asked if broke else None if runs is None else asked + max(runs, 0)
    return _planner(baseline, sides, gate.policy).step(batches, budget)


def on_stored_trials(
    baseline: Scorecard, candidate: Scorecard, sides: tuple[Side, Side], policy: GatePolicy
) -> GateDecision:
    """Runs nothing. Extra trials that a gate has run for this pair count, so what they proved cannot be gated away."""
    pins = {"baseline_scoring__revision": baseline.revision, "candidate_scoring__revision": candidate.revision}
    confirmed = candidate.gates.filter(baseline=baseline, confirm=True, status="decided", **pins).exists()
    batches = [_batch(child, baseline) for child in candidate.children.order_by("created_at", "pk") if confirmed]
    if not batches:
        return stored_gate(*sides, policy)
    decision = _planner(baseline, sides, policy).step(batches, sum(batch.request.runs for batch in batches))
    assert isinstance(decision, GateDecision)
    return decision


def _planner(baseline: Scorecard, sides: tuple[Side, Side], policy: GatePolicy) -> Planner:
    return Planner(*sides, policy, replayable=bool((agent := agent_of(baseline)) and agent.replayable))


def _unfinished(decision: GateDecision, candidate: Scorecard) -> GateDecision:
    """However much is missing and whatever the policy tolerates, a scorecard that was cut short does not pass."""
    if decision.decision != "pass":
        return decision
    assert candidate.error
    kind = "budget_exhausted" if candidate.error.code == "BUDGET_EXCEEDED" else "missing_verdicts"
    reason = GateReason.model_validate({"kind": kind, "detail": candidate.error.message})
    changes = {"decision": "blocked_missing", "summary": f"Could not tell. {reason.detail}"}
    return decision.model_copy(update=changes | {"reasons": [reason, *decision.reasons]})


def _budget_left(candidate: Scorecard, children: list[Scorecard]) -> tuple[int | None, float | None]:
    budget, spenders = candidate.orchestration.budget or Budget(), [candidate, *children]
    runs = budget.runs and budget.runs - sum(card.runs_started for card in spenders)
    usd = budget.usd and round(budget.usd - sum(card.spent_usd for card in spenders), 9)
    return runs, usd


def _batch(child: Scorecard, baseline: Scorecard) -> Batch:
    request, plane = child.gate_request, ScorePlane(child)
    assert request
    verdicts: dict[str, list[bool | None]] = {}
    # A tag may since have moved to today's agent, which must not stand in for the baseline.
    if request.side == "candidate" or _images(child) <= _images(baseline):
        for trial in plane.trials():
            verdict = plane.ladder.decide(trial.findings).verdict if trial.findings and plane.ladder else None
            verdicts.setdefault(trial.case_id, []).append(verdict)
    return Batch(request, verdicts)


def _images(card: Scorecard) -> set[str]:
    if card.orchestration.runtime == "local":
        return set()
    stored = heavy_batches(card.runs.exclude(evidence=None), "evidence", size="size", at_once=200)
    places = (Whereabouts.model_validate_json(evidence).execution for batch in stored for _, evidence in batch)
    return {place.image_digest for place in places if place and place.image_digest}


def _start_child(
    gate: Gate, candidate: Scorecard, request: TrialRequest, step: GateStep, left: tuple[int | None, float | None]
) -> Scorecard:
    """A step's requests run at the same time, and share the candidate's concurrency and what is left of its budget."""
    source = candidate if request.side == "candidate" else gate.baseline
    share, (runs, usd) = request.runs / step.runs, left
    plan = {
        "trials": request.trials,
        **dict.fromkeys(("min_pass_rate", "trace_sink", "webhook")),
        "concurrency": max(1, int(candidate.orchestration.concurrency * share)),
        "budget": candidate.orchestration.budget
        and Budget(runs=runs and max(request.runs, int(runs * share)), usd=usd and usd * share),
    }
    child = create.like(source, kind=Scorecard.Kind.CONFIRMATION, requested=request.runs, created_by=gate.created_by)
    child.case_count = len(request.case_ids)
    child.parent, child.paused, child.gate_request = candidate, candidate.paused, request
    child.orchestration = source.orchestration.model_copy(update=plan)
    child.origin = source.origin.model_copy(update={"source": "gate", "retry_of": None, "rerun": None})
    child.subset = Subset(total=source.dataset.cases.count(), selected=len(request.case_ids))
    wanted, numbers = set(request.case_ids), range(request.first_trial, request.first_trial + request.trials)
    cases = [pk for pk, key in scan(source.dataset.cases.all(), "key") if key in wanted]
    panel = ScorePlane(source, None if source is candidate else gate.baseline_scoring.revision).row.panel
    create.store(
        child, ((pk, number, Trial.PENDING, None) for pk in cases for number in numbers), panel, candidate.driver
    )
    return child


def _record(gate: Gate, candidate: Scorecard, decision: GateDecision) -> None:
    gate.status, gate.decision, gate.ruling, gate.decided_at = "decided", decision, decision.decision, timezone.now()
    gate.candidate_scoring = candidate.scoring.filter(revision=candidate.revision).first()
    gate.save()
    Scorecard.objects.filter(pk=candidate.pk).update(gating=False, paused=False, updated_at=timezone.now())
    _note(candidate, "ok" if decision.decision == "pass" else "failed", decision.summary)


def _note(candidate: Scorecard, status: str, message: str) -> None:
    Step.objects.create(scorecard=candidate, ts=timezone.now(), phase="gate", status=status, message=message)
