"""Resolves a submission, seals it, and stores it with its trials."""

from array import array
from collections.abc import Iterable

from everdict.core import limits
from everdict.core.digests import SequenceDigest, content_digest
from everdict.datasets import store as datasets
from everdict.datasets.files import file_stem
from everdict.errors import BadRequest, TooLarge
from everdict.models import Entry
from everdict.registry import entries
from everdict.schemas.base import parse
from everdict.schemas.cases import DatasetDocument, InlineDataset
from everdict.schemas.harnesses import HarnessSpec, InlineHarness
from everdict.schemas.judges import SealedModel
from everdict.schemas.registry import Ref
from everdict.schemas.scorecards import (
    IDENTITY_VERSION,
    Manifest,
    Orchestration,
    Origin,
    SealedDataset,
    SealedHarness,
    Subset,
)
from everdict.schemas.submissions import CaseSelection, Submission
from everdict.workspaces.access import Caller
from everdict.workspaces.secrets import sandbox_secrets
from judges.bindings import registered_model, service_models
from judges.graders.revisions import REVISIONS
from runners.harnesses import store as harnesses
from runners.harnesses.binding import bound, sandbox_secret_names
from runners.harnesses.catalog import needs_of_database
from scorecards.judging.queueing import require_judged_values, seal_panel
from scorecards.models import Scorecard
from scorecards.models.scoring import Panel
from scorecards.rules.verdicts import policy as policies
from scorecards.submission.delivery import seal_delivery, seal_tracing
from scorecards.submission.review import Review, require_matches
from scorecards.submission.selection import select_cases


def build(
    caller: Caller, request: Submission, kind: str, staged: datasets.StagedDataset | None
) -> tuple[Scorecard, Iterable[int], Panel]:
    """An unsaved scorecard, the keys of its cases, and its judges. It registers what is inline, in your transaction."""
    harness = _harness_entry(caller, request)
    spec = harnesses.resolved_spec(harness, request.harness.pins)
    review = Review(caller, request, spec)
    dataset = dataset_entry(caller, request.dataset, staged)

    case_keys, content = array("q"), SequenceDigest()
    selection = request.cases or CaseSelection()
    for selected in select_cases(dataset, selection):
        review.add(selected)
        case_keys.append(selected.pk)
        content.add(selected.digest)
    review.finish(harness.name)
    if request.critical_cases:
        require_matches(request.critical_cases, list(dataset.cases.values_list("key", flat=True)))
    if len(case_keys) * request.trials > limits.TRIALS_PER_SCORECARD:
        raise TooLarge(f"Cases times trials is over the limit of {limits.TRIALS_PER_SCORECARD:,} for one scorecard.")
    model, models = registered_model(caller.workspace, spec.model), service_models(caller.workspace, spec)
    plan = _orchestration(request, review, model, agent := bound(spec, model, models))
    plan.service_models = models
    sandbox_secrets(caller.workspace, plan.secrets)
    panel = seal_panel(caller, request.judges, plan, spec.image)
    require_judged_values(panel, (selected.case for selected in select_cases(dataset, selection)))
    plan.judges = [Ref(id=judge.id, version=judge.version) for judge in panel.judges]
    in_containers = plan.runtime_spec is not None and not agent.url
    plan.tracing = seal_tracing(caller.workspace, harness.name, spec.tracing, in_containers=in_containers)
    if spec.trace.mapping and plan.tracing is None:
        raise BadRequest("harness.trace.mapping would change nothing: no trace is collected. Set harness.trace.kind.")
    harnesses.require_reachable(caller.workspace, agent, plan.tracing)
    for feature in needs_of_database(agent, plan.tracing) if plan.self_hosted else ():
        raise BadRequest(f"A self-hosted runner cannot run a harness that has {feature}.")
    if agent.services and (plan.oom_auto_boost or len(plan.pool or ()) > 1):
        raise BadRequest("A harness's services start once, so it takes one runtime, and no oomAutoBoost.")
    if plan.budget and plan.budget.usd and not (plan.tracing or plan.judges):
        raise BadRequest("budget.usd cannot be kept: this harness reports no cost. See harness.trace.")
    seal_delivery(caller.workspace, request, harness.name, plan)

    graded = kind != Scorecard.Kind.EXPERIMENT
    policy = policies.compose(review.grading.rules, request.critical_cases) if graded else policies.UNGRADED
    manifest = Manifest(
        identity_version=IDENTITY_VERSION,
        dataset=SealedDataset(id=dataset.name, version=dataset.version, digest=str(content)),
        harness=SealedHarness(
            id=harness.name,
            version=harness.version,
            spec_digest=content_digest(spec),
            model=str(model.ref) if model else spec.model,
            model_digest=model.digest if model else None,
            service_models={name: str(sealed.ref) for name, sealed in models.items()} or None,
        ),
        grading=review.grading.seal(plan),
        verdict_policy=policies.to_embed(policy),
    )
    card = Scorecard(
        workspace_id=caller.workspace,
        kind=kind,
        dataset=dataset,
        harness=harness,
        case_count=len(case_keys),
        requested=len(case_keys) * request.trials,
        created_by=caller.subject,
        orchestration=plan,
        origin=Origin(source=caller.source, pin_overrides=request.harness.pins, **dict(request.origin)),
        subset=_subset(request.cases, dataset, len(case_keys)),
        policy_stamp=policies.stamp(policy),
        manifest=manifest,
    )
    return card, case_keys, panel


def _harness_entry(caller: Caller, request: Submission) -> Entry:
    if isinstance(request.harness, InlineHarness):
        return harnesses.register_harness(caller, request.harness.id, None, request.harness)
    return harnesses.find_harness(caller, request.harness)


def dataset_entry(caller: Caller, given: Ref | InlineDataset, staged: datasets.StagedDataset | None) -> Entry:
    if not isinstance(given, InlineDataset):
        return entries.resolve(caller.workspace, datasets.KIND, given)
    assert staged
    name = given.id or (file_stem(given.file.path).strip() if given.file else "cases")
    return datasets.register_dataset(caller, parse(Ref, {"id": name}, "dataset").id, None, staged)


def _orchestration(request: Submission, review: Review, model: SealedModel | None, agent: HarnessSpec) -> Orchestration:
    return Orchestration(
        **review.placement,
        trials=request.trials,
        concurrency=request.concurrency,
        retries=request.retries,
        timeout_sec=request.timeout_sec,
        budget=request.budget,
        root=request.root,
        model=model,
        secrets=sorted(review.secrets | sandbox_secret_names(agent)),
        min_pass_rate=request.min_pass_rate,
        decides=review.grading.decides or bool(request.judges),
        grader_revisions=REVISIONS,
    )


def _subset(selection: CaseSelection | None, dataset: Entry, selected: int) -> Subset | None:
    total = DatasetDocument.model_validate_json(dataset.document).case_count
    return Subset(total=total, selected=selected, **dict(selection)) if selection and selected < total else None
