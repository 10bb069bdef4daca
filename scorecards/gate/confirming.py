"""This module runs a submitted gate. Its extra trials are child scorecards, and so as durable as any other."""

from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from everdict.core.text import counted
from everdict.schemas.gate_decisions import GateDecision, GatePolicy, GateReason, GateStep, TrialRequest
from everdict.schemas.reuse import Waits
from everdict.schemas.submissions import Budget
from everdict.storage.paging import heavy_batches, scan
from scorecards.budgets.metering import budget_of
from scorecards.gate.measures import Measure
from scorecards.gate.rejudging import child_of, is_judges_only, start_judging
from scorecards.gate.reuse import harmless_waits, marked_trials
from scorecards.gate.sides import Pair, load_pair, load_side
from scorecards.gate.skimming import location_of
from scorecards.models import Gate, Scorecard, Step, Trial
from scorecards.queue import slots
from scorecards.queue.creation import store
from scorecards.rules.gate.paired_planner import PairedPlanner
from scorecards.rules.gate.planner import CRASHES, SUSPECTS, Planner, stored_gate
from scorecards.rules.gate.reruns import Batch
from scorecards.rules.gate.reuse import MarkedTrial, Paid, free_trials, reuse_report
from scorecards.scores.revisions import RevisionScores
from scorecards.trials.context import agent_of


class _Left(NamedTuple):
    """This is what remains of the candidate's budget. None is no limit."""

    runs: int | None
    usd: float | None


def advance(candidate: Scorecard) -> None:
    """Decides, or starts the next trials. Call it once the candidate and all its children have ended."""
    gate = candidate.gates.select_related("baseline", "baseline_scoring").get(submitted=True)
    children = list(candidate.children.order_by("created_at", "pk"))
    if any(child.rollup is None for child in children):
        return
    pair = load_pair(gate.baseline, candidate, gate.policy, gate.baseline_scoring.revision)
    left = _budget_left(candidate, children)
    can_spend = candidate.status == "succeeded" and not _is_broke(candidate, left)
    judges_first = pair.unjudged and gate.confirm and can_spend and not children
    step = None if judges_first else _next_step(gate, candidate, pair, children, left.runs if can_spend else 0)
    waits = harmless_waits(candidate, step) if isinstance(step, GateStep) else None
    with transaction.atomic():
        locked = Scorecard.objects.select_for_update(no_key=True).filter(pk=candidate.pk, gating=True).first()
        # Whoever else got here first has already acted on the same evidence.
        if locked is None or candidate.children.count() != len(children):
            return
        if isinstance(step, GateDecision):
            _record(gate, candidate, step)
            return
        if step is None:
            started = [start_judging(gate, locked, pair.unjudged, left.usd)]
            news = f"Judging the baseline's trials of {counted(len(pair.unjudged), 'case')} as the candidate's were."
        else:
            started = [_start_trials(gate, locked, request, step, left, waits) for request in step.requests]
            news = f"{counted(step.runs, 'more run')}, to {step.purpose}."
        Gate.objects.filter(pk=gate.pk).update(status="confirming")
        _note(candidate, "started", news)
    for child in started:
        slots.wake(child.id)


def _next_step(
    gate: Gate, candidate: Scorecard, pair: Pair, children: list[Scorecard], runs_left: int | None
) -> GateDecision | GateStep:
    answer: GateDecision | GateStep
    if gate.confirm:
        batches = _batches(children, gate.baseline, pair)
        budget = None if runs_left is None else sum(batch.request.runs for batch in batches) + max(runs_left, 0)
        answer = _planner(gate.baseline, candidate, pair, gate.policy).step(batches, budget)
    else:
        answer = stored_gate(pair.baseline, pair.candidate, gate.policy, pair.anchor)
    if isinstance(answer, GateStep):
        return answer
    decision = _with_reuse(answer, candidate, pair)
    return decision if candidate.status == "succeeded" else _unfinished(decision, candidate)


def on_stored_trials(baseline: Scorecard, candidate: Scorecard, pair: Pair, policy: GatePolicy) -> GateDecision:
    """Runs nothing. Extra trials that a gate has run for this pair count, so what they proved cannot be gated away."""
    pins = {"baseline_scoring__revision": baseline.revision, "candidate_scoring__revision": candidate.revision}
    if candidate.gates.filter(baseline=baseline, confirm=True, status="decided", **pins).exists():
        batches = _batches(list(candidate.children.order_by("created_at", "pk")), baseline, pair)
        budget = sum(batch.request.runs for batch in batches) if batches else None
        if isinstance(answer := _planner(baseline, candidate, pair, policy).step(batches, budget), GateDecision):
            return _with_reuse(answer, candidate, pair)
    return _with_reuse(stored_gate(pair.baseline, pair.candidate, policy, pair.anchor), candidate, pair)


def _planner(baseline: Scorecard, candidate: Scorecard, pair: Pair, policy: GatePolicy) -> Planner:
    replayable = bool((agent := agent_of(baseline)) and agent.replayable)
    trials = list(marked_trials(candidate, baseline.id)) if candidate.orchestration.reuse else []
    pair.candidate.free = free_trials(trials)
    # If its first trials reused nothing, they are independent of the baseline's, and all further ones are live.
    kind = PairedPlanner if any(trial.reused_calls for trial in trials) else Planner
    return kind(pair.baseline, pair.candidate, policy, replayable=replayable, anchor=pair.anchor)


def _with_reuse(decision: GateDecision, candidate: Scorecard, pair: Pair) -> GateDecision:
    plan, evidence = candidate.orchestration.reuse, decision.evidence
    if plan is None or plan.baseline != pair.baseline.id:
        return decision
    cards = [candidate, *candidate.children.all()]
    trials = [trial for card in cards if card.orchestration.reuse for trial in marked_trials(card, plan.baseline)]
    flipped = {trial[:2] for trial in trials if _partners_verdict(trial, pair) == (not trial.passed)}
    broken = [case.case_id for case in (*evidence.broken, *evidence.suspects)]
    paid = Paid(sum(card.runs_started for card in cards), sum(card.spent_usd for card in cards))
    has_unpaired = any(card.runs_started and not card.orchestration.reuse for card in cards)
    evidence.reuse = reuse_report(trials, flipped, broken, paid, has_unpaired)
    _point_to_failures(decision, cards)
    return decision


def _point_to_failures(decision: GateDecision, cards: list[Scorecard]) -> None:
    """A change that touches only some trials often spares the first, whose results then show no failure."""
    evidence, (candidate, *_) = decision.evidence, cards
    cases = [*evidence.broken, *evidence.suspects, *evidence.flaky]
    own = [card.id for card in cards if card.gate_request is None or card.gate_request.side == "candidate"]
    failed = Trial.objects.filter(scorecard_id__in=own, state="failed", case__key__in=[one.case_id for one in cases])
    # The earliest scorecard comes last, and so is the one that stays.
    earliest = dict(failed.order_by("-scorecard__created_at").values_list("case__key", "scorecard_id"))
    for case in cases:
        if earliest.get(case.case_id) != candidate.id:
            case.failed_in = earliest.get(case.case_id)
    places = {case.case_id: case.failed_in for case in cases}
    for reason in decision.reasons:
        worst = reason.case_id or next(iter(places), "")
        if reason.advice and (extra := places.get(worst)):
            advice = reason.advice.replace(f"everdict results {candidate.id}", f"everdict results {extra}")
            decision.summary, reason.advice = decision.summary.replace(reason.advice, advice), advice


def _partners_verdict(trial: MarkedTrial, pair: Pair) -> bool | None:
    case = pair.baseline.cases.get(trial.case_id)
    return case.trials[trial.number].verdict if case and trial.number < len(case.trials) else None


def _unfinished(decision: GateDecision, candidate: Scorecard) -> GateDecision:
    """However much is missing and whatever the policy tolerates, a scorecard that was cut short does not pass."""
    if decision.decision != "pass":
        return decision
    assert candidate.error
    kind = "budget_exhausted" if candidate.error.code == "BUDGET_EXCEEDED" else "missing_verdicts"
    reason = GateReason.model_validate({"kind": kind, "detail": candidate.error.message})
    changes = {"decision": "blocked_missing", "summary": f"Could not tell. {reason.detail}"}
    return decision.model_copy(update=changes | {"reasons": [reason, *decision.reasons]})


def _gates_at_work(candidate: Scorecard) -> int:
    """The gates of a matrix may all ask for trials at once, so each gets an equal part of what the eval allows."""
    if candidate.matrix_id is None:
        return 1
    return max(1, Scorecard.objects.filter(Scorecard.GATING, matrix_id=candidate.matrix_id).count())


def _budget_left(candidate: Scorecard, children: list[Scorecard]) -> _Left:
    budget, spenders = candidate.orchestration.budget or Budget(), [candidate, *children]
    if candidate.matrix_id:
        spenders = list(Scorecard.spenders_of(candidate.matrix_id))
    gates = _gates_at_work(candidate)
    runs = budget.runs and (budget.runs - sum(card.runs_started for card in spenders)) // gates
    usd = budget.usd and round((budget.usd - sum(card.spent_usd for card in spenders)) / gates, 9)
    return _Left(runs, usd)


def _is_broke(candidate: Scorecard, left: _Left) -> bool:
    return (left.usd is not None and left.usd <= 0) or bool(budget_of(candidate.workspace_id).exceeded)


def _batches(children: list[Scorecard], baseline: Scorecard, pair: Pair) -> list[Batch]:
    return [_batch(child, baseline, pair) for child in children if not is_judges_only(child)]


def _batch(child: Scorecard, baseline: Scorecard, pair: Pair) -> Batch:
    request = child.gate_request
    assert request
    # A tag may since have moved to today's agent, which must not stand in for the baseline.
    if request.side == "baseline" and not _images(child) <= _images(baseline):
        return Batch(request, {})
    side = load_side(Measure(RevisionScores(child), pair.prices), only=set(request.case_ids))
    verdicts = {case_id: [trial.verdict for trial in case.trials] for case_id, case in side.cases.items()}
    values = {
        name: {key: list(map(series.by_number(key).get, range(request.trials))) for key in series.values}
        for name, series in side.metrics.items()
    }
    free = free_trials(marked_trials(child, baseline.id), request.first_trial) if request.paired else {}
    return Batch(request, verdicts, values, free)


def _images(card: Scorecard) -> set[str]:
    if card.orchestration.runtime == "local":
        return set()
    stored = heavy_batches(card.runs.exclude(evidence=None), "evidence", size="size", at_once=200)
    places = (location_of(evidence).execution for batch in stored for _, evidence in batch)
    return {place.image_digest for place in places if place and place.image_digest}


def _start_trials(
    gate: Gate, candidate: Scorecard, request: TrialRequest, step: GateStep, left: _Left, waits: Waits | None
) -> Scorecard:
    """A step's requests run at the same time, and share the candidate's concurrency and what is left of its budget."""
    child, share = child_of(gate, candidate, request), request.runs / step.runs
    child.orchestration.concurrency = max(
        1, int(candidate.orchestration.concurrency * share / _gates_at_work(candidate))
    )
    # What one trial leaves in a Python agent's memory must not confirm another's failure. Other trials are
    # run as the baseline's were, since a new process's first trial is slower, and latency may be what is tested.
    child.orchestration.isolate = step.purpose in (SUSPECTS, CRASHES) or None
    if plan := child.orchestration.reuse:
        child.orchestration.reuse = plan.model_copy(update={"at_once_within": waits})
    # A paired trial may be free, so it is not promised a paid run.
    fewest_runs = 1 if request.paired else request.runs
    child.orchestration.budget = candidate.orchestration.budget and Budget(
        runs=left.runs and max(fewest_runs, int(left.runs * share)), usd=left.usd and left.usd * share
    )
    wanted, numbers = set(request.case_ids), range(request.first_trial, request.first_trial + request.trials)
    cases = [pk for pk, key in scan(candidate.dataset.cases.all(), "key") if key in wanted]
    trials = ((pk, number, Trial.PENDING, None) for pk in cases for number in numbers)
    store(child, trials, RevisionScores(candidate).row.panel, candidate.owner_process)
    return child


def _record(gate: Gate, candidate: Scorecard, decision: GateDecision) -> None:
    gate.status, gate.decision, gate.ruling, gate.decided_at = "decided", decision, decision.decision, timezone.now()
    gate.candidate_scoring = candidate.scoring.filter(revision=candidate.revision).first()
    gate.save()
    Scorecard.objects.filter(pk=candidate.pk).update(gating=False, paused=False, updated_at=timezone.now())
    _note(candidate, "ok" if decision.decision == "pass" else "failed", decision.summary)


def _note(candidate: Scorecard, status: str, message: str) -> None:
    Step.objects.create(scorecard=candidate, ts=timezone.now(), phase="gate", status=status, message=message)
