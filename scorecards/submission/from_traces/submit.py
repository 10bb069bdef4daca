"""From pushed or pulled traces to a queued scorecard."""

from contextlib import ExitStack
from functools import partial

from everdict.core import limits
from everdict.core.digests import SequenceDigest, content_digest
from everdict.core.ids import new_id
from everdict.datasets import store as datasets
from everdict.errors import BadRequest
from everdict.models import Entry
from everdict.registry import entries
from everdict.schemas.cases import DatasetDocument, InlineDataset
from everdict.schemas.ingests import TRACES, IngestOptions, Pull, Push
from everdict.schemas.policy import Match, MetricRule
from everdict.schemas.scorecards import (
    IDENTITY_VERSION,
    Ingested,
    Manifest,
    Orchestration,
    Origin,
    SealedDataset,
    SealedHarness,
    Subset,
    Tracing,
)
from everdict.schemas.scores import UPLOADED
from everdict.schemas.submissions import CaseSelection
from everdict.workspaces.access import Caller
from ingest.registry import tracing_of
from ingest.store import discard
from judges.graders.revisions import REVISIONS
from runners.runtimes.store import choose_runtime
from scorecards.judging.queueing import require_judged_values, seal_panel
from scorecards.models import Scorecard, Trial
from scorecards.rules.verdicts import policy as policies
from scorecards.submission import create
from scorecards.submission.delivery import seal_delivery
from scorecards.submission.from_traces import intake, matching
from scorecards.submission.from_traces.matching import ByCase
from scorecards.submission.grading import GradingReview, normal_form
from scorecards.submission.review import require_matches
from scorecards.submission.selection import select_cases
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
    normal_form(request.graders)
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
    case_keys, sealed_dataset = _review(request, dataset, by_case, grading)
    uploaded = [score for trials in by_case.values() for arrival in trials for score in arrival.link.scores or ()]
    runtime = choose_runtime(caller, request.runtime) if request.runtime else None
    plan = Orchestration(
        runtime=runtime.name if runtime else "local",
        runtime_spec=runtime.spec if runtime else None,
        trials=max(map(len, by_case.values())),
        concurrency=request.concurrency,
        retries=request.retries if isinstance(request, Pull) else 0,
        timeout_sec=0,
        min_pass_rate=request.min_pass_rate,
        decides=grading.decides or bool(request.judges) or any(score.passed is not None for score in uploaded),
        grader_revisions=REVISIONS,
        tracing=tracing,
        ingest=Ingested(
            store_prefix=prefix, unmatched=len(unmatched), first_unmatched=unmatched[: limits.INLINE_ITEMS]
        ),
    )
    if request.needs_verdicts and not plan.decides:
        raise BadRequest("Nothing here can pass or fail a trace. Add a grader, such as answer-match, or a judge.")
    seal_delivery(caller.workspace, request, request.harness.id, plan)
    # An uploaded pass must not outrank our own graders and judges, so these scores are checks: they can only veto.
    rules = [MetricRule(match=Match(grader=UPLOADED), authority="objective", veto=True)] * bool(uploaded)
    policy = policies.compose([*grading.rules, *rules], request.critical_cases)
    total = DatasetDocument.model_validate_json(dataset.document).case_count
    label = request.harness
    card = Scorecard(
        workspace_id=caller.workspace,
        kind=Scorecard.Kind.SCORECARD,
        dataset=dataset,
        harness=entries.register(caller, _LABEL, label.id, label.version, label)[0],
        case_count=len(by_case),
        requested=sum(map(len, by_case.values())),
        created_by=caller.subject,
        orchestration=plan,
        origin=Origin(source=caller.source, **dict(request.origin)),
        subset=Subset(total=total, selected=len(by_case)) if len(by_case) < total else None,
        policy_stamp=policies.stamp(policy),
        manifest=Manifest(
            identity_version=IDENTITY_VERSION,
            dataset=sealed_dataset,
            harness=SealedHarness(id=label.id, version=label.version, spec_digest=content_digest(label)),
            grading=grading.seal(plan),
            verdict_policy=policies.to_embed(policy),
        ),
    )
    trials = (
        (pk, number, Trial.PENDING, arrival.link.to_json())
        for case_id, pk in case_keys.items()
        for number, arrival in enumerate(by_case[case_id])
    )
    panel = seal_panel(caller, request.judges, plan, None)
    require_judged_values(panel, (row.case for row in select_cases(dataset, CaseSelection(ids=list(by_case)))))
    return Built(card, trials, panel)


def _review(
    request: IngestOptions, dataset: Entry, by_case: ByCase, grading: GradingReview
) -> tuple[dict[str, int], SealedDataset]:
    """Returns the keys of the cases that have traces, in the dataset's order, and their seal."""
    keys, content = {}, SequenceDigest()
    for selected in select_cases(dataset, CaseSelection(ids=list(by_case))):
        grading.add(selected)
        keys[selected.case.id] = selected.pk
        content.add(selected.digest)
    if request.critical_cases:
        require_matches(request.critical_cases, list(dataset.cases.values_list("key", flat=True)))
    return keys, SealedDataset(id=dataset.name, version=dataset.version, digest=str(content))
