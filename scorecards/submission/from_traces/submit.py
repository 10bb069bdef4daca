"""This module turns pushed or pulled traces into a queued scorecard."""

from contextlib import ExitStack
from functools import partial

from everdict.core import limits
from everdict.core.digests import content_digest
from everdict.core.ids import new_id
from everdict.datasets import store as datasets
from everdict.errors import BadRequest
from everdict.registry import entries
from everdict.schemas.cases import InlineDataset
from everdict.schemas.ingests import TRACES, Pull, Push
from everdict.schemas.policy import Match, MetricRule
from everdict.schemas.scorecards import (
    Ingested,
    Orchestration,
    SealedHarness,
    Tracing,
)
from everdict.schemas.scores import UPLOADED
from everdict.schemas.submissions import CaseSelection
from everdict.workspaces.access import Caller
from ingest.registry import tracing_of
from ingest.store import discard
from runners.runtimes.store import choose_runtime
from scorecards.models import Scorecard, Trial
from scorecards.submission import create
from scorecards.submission.from_traces import intake, matching
from scorecards.submission.from_traces.matching import ByCase
from scorecards.submission.grading import GradingReview, normal_form
from scorecards.submission.sealing import Agent, choose_cases, seal
from scorecards.submission.selection import SelectedCase, select_cases
from scorecards.submission.submit import Built, launch

_LABEL = "label"


def ingest(caller: Caller, request: Push | Pull, idempotency_key: str | None = None) -> Scorecard:
    prefix, kept = f"ingest:{new_id(20)}:", False
    try:
        card = launch(caller, request, "ingest", idempotency_key, partial(_prepare, caller, request, prefix))
        kept = card.orchestration.ingest is not None and card.orchestration.ingest.store_prefix == prefix
        return card
    finally:
        if not kept:
            discard(caller.workspace, prefix)


def _prepare(caller: Caller, request: Push | Pull, prefix: str, stack: ExitStack) -> partial[Built]:
    workspace = caller.workspace
    normal_form(request)
    tracing = Tracing(mapping=request.mapping or tracing_of(workspace, request.harness.id).mapping)
    if isinstance(request, Pull):
        from scorecards.submission.from_traces import pulling

        tracing.source = pulling.source_of(workspace, request)
        arrivals = pulling.pulled(workspace, request, tracing, prefix)
    else:
        arrivals = intake.pushed(workspace, request, tracing.mapping, prefix)
    if not arrivals:
        raise BadRequest("The files hold no trace.")
    staged, own_cases = None, {}
    if request.dataset is None:
        own_cases = matching.own_cases(arrivals)
        staged = stack.enter_context(datasets.staged_cases(matching.as_dataset(own_cases)))
    elif isinstance(request.dataset, InlineDataset):
        staged = stack.enter_context(datasets.staged(workspace, request.dataset))
    return partial(_build, caller, request, arrivals, own_cases, staged, tracing, prefix)


def _build(
    caller: Caller,
    request: Push | Pull,
    arrivals: list[intake.Arrival],
    own_cases: ByCase,
    staged: datasets.StagedDataset | None,
    tracing: Tracing,
    prefix: str,
) -> Built:
    unmatched: list[str] = []
    if request.dataset is None:
        assert staged
        dataset, by_case = datasets.register_dataset(caller, TRACES, None, staged), own_cases
    else:
        dataset = create.dataset_entry(caller, request.dataset, staged)
        by_case, unmatched = matching.match(arrivals, dataset)
    if request.cases:
        chosen = {selected.case.id for selected in select_cases(dataset, request.cases)}
        by_case = {case_id: trials for case_id, trials in by_case.items() if case_id in chosen}
        if not by_case:
            raise BadRequest("cases: no trace belongs to one of the chosen cases.")
    grading = GradingReview(caller, request, request.dataset)
    case_ids: list[str] = []

    def review(selected: SelectedCase) -> None:
        grading.add(selected)
        case_ids.append(selected.case.id)

    cases = choose_cases(dataset, CaseSelection(ids=list(by_case)), review)
    uploaded = [score for trials in by_case.values() for arrival in trials for score in arrival.link.scores or ()]
    runtime = choose_runtime(caller, request.runtime) if request.runtime else None
    plan = Orchestration(
        runtime=runtime.name if runtime else "local",
        runtime_spec=runtime.spec if runtime else None,
        trials=max(map(len, by_case.values())),
        concurrency=request.concurrency,
        retries=request.retries if isinstance(request, Pull) else 0,
        timeout_sec=0,
        decides=grading.decides or bool(request.judges) or any(score.passed is not None for score in uploaded),
        tracing=tracing,
        ingest=Ingested(
            store_prefix=prefix, unmatched=len(unmatched), first_unmatched=unmatched[: limits.INLINE_ITEMS]
        ),
    )
    if request.needs_verdicts and not plan.decides:
        raise BadRequest("Nothing here can pass or fail a trace. Add a grader, such as answer-match, or a judge.")
    if uploaded:
        # An uploaded pass must not outrank our own graders and judges, so these scores can only take a pass away.
        grading.add_rule(MetricRule(match=Match(grader=UPLOADED), authority="objective", veto=True))
    label = request.harness
    entry, _ = entries.register(caller, _LABEL, label.id, label.version, label)
    agent = Agent(entry, SealedHarness(id=label.id, version=label.version, spec_digest=content_digest(label)))
    card, panel = seal(caller, request, Scorecard.Kind.SCORECARD, agent, cases, grading, plan)
    card.requested = sum(map(len, by_case.values()))
    trials = (
        (pk, number, Trial.PENDING, arrival.link.to_json())
        for case_id, pk in zip(case_ids, cases.keys, strict=True)
        for number, arrival in enumerate(by_case[case_id])
    )
    return Built(card, trials, panel)
