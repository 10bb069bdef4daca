"""These are the ways to start work: a scorecard, an experiment, a single run, or only a plan."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from typing import NamedTuple

from django.db import IntegrityError, transaction
from django.utils import timezone

from everdict.core.digests import content_digest, text_digest
from everdict.datasets import store as datasets
from everdict.errors import BadRequest, Conflict
from everdict.schemas.cases import InlineDataset
from everdict.schemas.scorecards import Plan
from everdict.schemas.submissions import BatchOptions, Experiment, Grading, RunOptions, SingleRun, Submission
from everdict.workspaces.access import Caller
from scorecards.budgets.forecasts import estimate
from scorecards.budgets.metering import require_budget
from scorecards.gate.baselines import find_baseline, open_gate
from scorecards.gate.reuse import plan_reuse
from scorecards.gate.sides import require_comparable, require_gateable
from scorecards.models import Run, Scorecard, Trial
from scorecards.models.scoring import Panel
from scorecards.queue import slots
from scorecards.queue.creation import NewTrial, store
from scorecards.settlement import endings
from scorecards.submission import create, superseding


class Built(NamedTuple):
    card: Scorecard
    trials: Iterable[NewTrial]
    panel: Panel


def submit(
    caller: Caller, request: Submission, *, kind: str = Scorecard.Kind.SCORECARD, idempotency_key: str | None = None
) -> Scorecard:
    return launch(
        caller,
        request,
        kind,
        idempotency_key,
        lambda stack: partial(
            build_scorecard, caller, request, kind, stack.enter_context(staged_dataset(caller, request))
        ),
    )


def build_scorecard(caller: Caller, request: Submission, kind: str, staged: datasets.StagedDataset | None) -> Built:
    assert request.matrix is None, "A matrix is submitted one variant at a time."
    card, case_keys, panel = create.build(caller, request, kind, staged)
    return Built(card, ((pk, n, Trial.PENDING, None) for pk in case_keys for n in range(request.trials)), panel)


def launch(
    caller: Caller,
    request: Grading,
    kind: str,
    idempotency_key: str | None,
    prepare: Callable[[ExitStack], Callable[[], Built]],
) -> Scorecard:
    """`prepare` does the slow reading, under no lock. What it returns builds the scorecard, inside the transaction."""
    key = text_digest(idempotency_key) if idempotency_key else None
    request_digest = content_digest([kind, request]) if key else ""
    if earlier := earlier_submit(caller, key, request_digest):
        return earlier
    try:
        with ExitStack() as stack:
            build = prepare(stack)
            stack.enter_context(transaction.atomic())
            built = build()
            card = built.card
            card.idempotency_key, card.request_digest = key, request_digest
            superseded = store_submitted(caller, request, built)
    except IntegrityError:
        if earlier := earlier_submit(caller, key, request_digest):
            return earlier
        raise
    slots.wake(card.id)
    for older in superseded:
        endings.summarize_stopped(older)
    return card


def store_submitted(caller: Caller, request: Grading, built: Built) -> list[str]:
    """Stores a scorecard with its gate, in the caller's transaction. Returns the ids of those that it superseded."""
    card, trials, panel = built
    card.origin.schedule_id = caller.schedule_id
    card.supersede_key = superseding.supersede_key(card)
    baseline = _baseline(caller, request, card)
    card.gating = baseline is not None
    if baseline and request.gate:
        card.orchestration.reuse = plan_reuse(baseline, card, request.gate.reuse)
    store(card, trials, panel)
    if baseline and request.gate:
        open_gate(card, baseline, request.gate)
    if card.kind == Scorecard.Kind.RUN:
        Run.objects.create(id=card.id, scorecard=card, status="queued", created_at=timezone.now())
    return superseding.supersede_older(card)


def submit_experiment(caller: Caller, request: Experiment, *, idempotency_key: str | None = None) -> Scorecard:
    dataset = request.dataset
    if task := request.task:
        case = {"id": "task", "task": task.prompt, "timeoutSec": task.timeout_sec}
        dataset = InlineDataset(id=datasets.AD_HOC, cases=[case])
    options = {name: getattr(request, name) for name in BatchOptions.model_fields}
    submission = Submission.model_validate(options | {"dataset": dataset, "graders": []})
    return submit(caller, submission, kind=Scorecard.Kind.EXPERIMENT, idempotency_key=idempotency_key)


def submit_single_run(caller: Caller, request: SingleRun, *, idempotency_key: str | None = None) -> Scorecard:
    options = {name: getattr(request, name) for name in RunOptions.model_fields}
    submission = Submission(
        dataset=InlineDataset(id=datasets.AD_HOC, cases=[request.case]), judges=request.judges, **options
    )
    return submit(caller, submission, kind=Scorecard.Kind.RUN, idempotency_key=idempotency_key)


def plan(caller: Caller, request: Submission) -> Plan:
    with staged_dataset(caller, request) as staged:
        return plan_staged(caller, request, staged)


def plan_staged(caller: Caller, request: Submission, staged: datasets.StagedDataset | None) -> Plan:
    require_budget(caller.workspace, running_agents=True)
    with transaction.atomic():
        card = build_scorecard(caller, request, Scorecard.Kind.SCORECARD, staged).card
        baseline = _baseline(caller, request, card)
        transaction.set_rollback(True)
    return Plan(
        dataset=card.dataset.ref,
        harness=card.harness.ref,
        cases=card.case_count,
        requested=card.requested,
        subset=card.subset,
        orchestration=card.orchestration,
        verdict_policy=card.policy_stamp,
        baseline=baseline.id if baseline else None,
        forecast=estimate(
            caller.workspace,
            card.dataset.name,
            card.harness.name,
            cases=card.case_count,
            trials=request.trials,
            concurrency=request.concurrency,
            judged=bool(request.judges),
        ),
    )


def _baseline(caller: Caller, request: Grading, card: Scorecard) -> Scorecard | None:
    if request.gate is None:
        return None
    baseline = find_baseline(caller, request.gate.baseline, card)
    require_comparable(baseline, "baseline")
    require_gateable(baseline, card)
    if not baseline.orchestration.decides:
        raise BadRequest(f"Nothing in the baseline {baseline.id} can pass or fail a case, so there is nothing to gate.")
    return baseline


def staged_dataset(caller: Caller, request: Submission) -> AbstractContextManager[datasets.StagedDataset | None]:
    inline = request.dataset if isinstance(request.dataset, InlineDataset) else None
    return datasets.staged(caller.workspace, inline) if inline else nullcontext()


def earlier_submit(caller: Caller, key: str | None, request_digest: str) -> Scorecard | None:
    earlier = Scorecard.objects.filter(workspace_id=caller.workspace, idempotency_key=key).first() if key else None
    if earlier and earlier.request_digest != request_digest:
        raise Conflict(f"This Idempotency-Key was already used for a different request ({earlier.id}).")
    return earlier
