"""This module checks an agent's submission and resolves its harness, its dataset and its models."""

from collections.abc import Iterable

from everdict.core import limits
from everdict.core.digests import content_digest
from everdict.datasets import store as datasets
from everdict.datasets.files import file_stem
from everdict.errors import BadRequest, TooLarge
from everdict.models import Entry
from everdict.registry import entries
from everdict.schemas.base import parse
from everdict.schemas.cases import InlineDataset
from everdict.schemas.harnesses import HarnessSpec, InlineHarness
from everdict.schemas.judges import SealedModel
from everdict.schemas.model_specs import ModelSpec
from everdict.schemas.registry import Ref
from everdict.schemas.scorecards import (
    Orchestration,
    SealedHarness,
)
from everdict.schemas.submissions import CaseSelection, Submission
from everdict.workspaces.access import Caller
from everdict.workspaces.secrets import sandbox_secrets
from judges.store import registered_model, service_models
from runners.harnesses import store as harnesses
from runners.harnesses.binding import bound, sandbox_secret_names
from runners.harnesses.catalog import needs_of_database
from runners.harnesses.gateway_keys import gateway_secrets, held_secrets, seal_gateway
from scorecards.models import Scorecard
from scorecards.models.scoring import Panel
from scorecards.submission.review import Review
from scorecards.submission.sealing import Agent, choose_cases, seal, seal_tracing


def build(
    caller: Caller, request: Submission, kind: str, staged: datasets.StagedDataset | None
) -> tuple[Scorecard, Iterable[int], Panel]:
    """Returns an unsaved scorecard, the keys of its cases, and its judges.

    It registers whatever the request holds inline, so call it in a transaction.
    """
    harness = _harness_entry(caller, request)
    spec = harnesses.resolved_spec(harness, request.harness.pins)
    review = Review(caller, request, spec)
    cases = choose_cases(dataset_entry(caller, request.dataset, staged), request.cases or CaseSelection(), review.add)
    review.finish(harness.name)
    if len(cases.keys) * request.trials > limits.TRIALS_PER_SCORECARD:
        raise TooLarge(f"Cases times trials is over the limit of {limits.TRIALS_PER_SCORECARD:,} for one scorecard.")

    model, models = registered_model(caller.workspace, spec.model), service_models(caller.workspace, spec)
    with_models = bound(spec, model, models)
    plan = _orchestration(request, review, model, with_models)
    plan.service_models = models
    if with_models.uses_gateway:
        plan.gateway = seal_gateway(caller.workspace, with_models, plan)
    gateway_secrets(caller.workspace, with_models, plan, sandbox_secrets(caller.workspace, plan.secrets))
    in_containers = plan.runtime_spec is not None and not with_models.url
    plan.tracing = seal_tracing(caller.workspace, harness.name, spec.tracing, in_containers=in_containers)
    _require_workable(caller, request, with_models, plan)

    sealed = SealedHarness(
        id=harness.name,
        version=harness.version,
        spec_digest=content_digest(spec),
        model=str(model.ref) if model else spec.model,
        model_digest=model.digest if model else None,
        service_models={name: str(service.ref) for name, service in models.items()} or None,
    )
    card, panel = seal(caller, request, kind, Agent(harness, sealed, spec.image), cases, review.grading, plan)
    # Any scorecard that may become a baseline records, if it has calls to a model that everdict can see.
    may_be_promoted = request.trials > 1 or request.gate is not None
    wants_to_record = may_be_promoted and not caller.schedule_id if request.record is None else request.record
    plan.record = bool(wants_to_record and (plan.gateway or plan.user or panel.judges)) or None
    card.origin.pin_overrides = request.harness.pins
    return card, cases.keys, panel


def _require_workable(caller: Caller, request: Submission, spec: HarnessSpec, plan: Orchestration) -> None:
    """Refuses a harness that does not go with where it runs or with how it is traced."""
    if spec.trace.mapping and plan.tracing is None:
        raise BadRequest("harness.trace.mapping would change nothing: no trace is collected. Set harness.trace.kind.")
    harnesses.require_reachable(caller.workspace, spec, plan.tracing)
    if plan.self_hosted and (feature := next(needs_of_database(spec, plan.tracing), None)):
        raise BadRequest(f"A self-hosted runner cannot run a harness that has {feature}.")
    if spec.services and (plan.oom_auto_boost or len(plan.pool or ()) > 1):
        raise BadRequest("A harness's services start once, so it takes one runtime, and no oomAutoBoost.")
    if plan.budget and plan.budget.usd and not (plan.sees_model_calls or request.judges or plan.user):
        raise BadRequest(
            "budget.usd cannot be kept: this harness reports no cost. See harness.gateway and harness.trace."
        )
    if plan.user:
        _require_room_for_the_user(plan.user.model.spec, plan)


def _require_room_for_the_user(model: ModelSpec, plan: Orchestration) -> None:
    if plan.self_hosted and model.needs_key:
        raise BadRequest("A self-hosted runner is never given a model's key, so its simulated user must need none.")
    # Each trial makes one call at a time, so this is what keeps a scorecard under the cap.
    if model.max_concurrent and model.max_concurrent < plan.concurrency:
        raise BadRequest(f"user.model takes {model.max_concurrent} calls at once. Lower 'concurrency' to that.")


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
        user=review.user,
        secrets=sorted(review.secrets | (sandbox_secret_names(agent) - held_secrets(agent))),
        decides=review.grading.decides or bool(request.judges),
    )
