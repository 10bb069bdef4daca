"""Sealing fixes all that a scorecard evaluates, so that a resume, a retry or a gate never looks up `latest`.

An agent's scorecard and one made from traces are both sealed here.
"""

from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple

from django.conf import settings

from everdict.core.digests import SequenceDigest
from everdict.errors import BadRequest
from everdict.models import Entry
from everdict.schemas.base import parse
from everdict.schemas.cases import DatasetDocument
from everdict.schemas.harnesses import OWN_TRACE_KINDS, TraceSpec
from everdict.schemas.ingests import IngestOptions
from everdict.schemas.platforms import SinkSpec, SourceSpec, TraceSinkRecord
from everdict.schemas.policy import CriticalCase
from everdict.schemas.registry import Ref
from everdict.schemas.scorecards import (
    IDENTITY_VERSION,
    Manifest,
    Orchestration,
    Origin,
    SealedDataset,
    SealedHarness,
    Subset,
    Tracing,
)
from everdict.schemas.submissions import CaseSelection, Delivery, Submission
from everdict.workspaces.access import Caller
from everdict.workspaces.secrets import secret_for_url
from ingest.registry import require_known_kind, sink_named, source_named, tracing_of
from judges.graders.catalog import REVISIONS
from scorecards.judging.queueing import require_judged_values, seal_panel
from scorecards.models import Scorecard
from scorecards.models.scoring import Panel
from scorecards.rules.verdicts import policy as policies
from scorecards.submission.grading import GradingReview
from scorecards.submission.selection import SelectedCase, select_cases


class ChosenCases(NamedTuple):
    dataset: Entry
    selection: CaseSelection
    keys: Sequence[int]
    digest: str


class Agent(NamedTuple):
    """An agent is what is evaluated: a harness that everdict runs, or only the name of what produced the traces."""

    entry: Entry
    seal: SealedHarness
    image: str | None = None


def choose_cases(dataset: Entry, selection: CaseSelection, review: Callable[[SelectedCase], object]) -> ChosenCases:
    """Reads the selected cases once, in the dataset's order. `review` raises BadRequest for one that cannot run."""
    keys, content = array("q"), SequenceDigest()
    for selected in select_cases(dataset, selection):
        review(selected)
        keys.append(selected.pk)
        content.add(selected.digest)
    return ChosenCases(dataset, selection, keys, str(content))


def seal(
    caller: Caller,
    request: Submission | IngestOptions,
    kind: str,
    agent: Agent,
    cases: ChosenCases,
    grading: GradingReview,
    plan: Orchestration,
) -> tuple[Scorecard, Panel]:
    """Completes `plan`, and returns an unsaved scorecard with its judges."""
    dataset = cases.dataset
    _require_critical_cases(request.critical_cases, dataset)
    panel = seal_panel(caller, request.judges, plan, agent.image)
    require_judged_values(panel, dataset, (selected.case for selected in select_cases(dataset, cases.selection)))
    plan.judges = [Ref(id=judge.id, version=judge.version) for judge in panel.judges]
    plan.min_pass_rate, plan.grader_revisions = request.min_pass_rate, REVISIONS
    plan.prices = request.prices
    seal_delivery(caller.workspace, request, agent.entry.name, plan)

    policy = policies.UNGRADED
    if kind != Scorecard.Kind.EXPERIMENT:
        policy = policies.compose(grading.rules, request.critical_cases)
    card = Scorecard(
        workspace_id=caller.workspace,
        kind=kind,
        dataset=dataset,
        harness=agent.entry,
        case_count=len(cases.keys),
        requested=len(cases.keys) * plan.trials,
        created_by=caller.subject,
        orchestration=plan,
        origin=Origin(source=caller.source, **dict(request.origin)),
        subset=_subset(request.cases, dataset, len(cases.keys)),
        policy_stamp=policies.stamp(policy),
        manifest=Manifest(
            identity_version=IDENTITY_VERSION,
            dataset=SealedDataset(id=dataset.name, version=dataset.version, digest=cases.digest),
            harness=agent.seal,
            grading=grading.seal(plan),
            user=plan.user.digest if plan.user else None,
            verdict_policy=policies.to_embed(policy),
        ),
    )
    return card, panel


def _require_critical_cases(critical_cases: list[CriticalCase], dataset: Entry) -> None:
    """A misspelt critical case would protect nothing."""
    if not critical_cases:
        return
    case_ids = set(dataset.cases.values_list("key", flat=True))
    for matcher in critical_cases:
        if matcher.case_id not in case_ids and not any(map(matcher.matches, case_ids)):
            raise BadRequest(f"criticalCases: no case of the dataset matches {matcher.to_json()}.")


def _subset(selection: CaseSelection | None, dataset: Entry, selected: int) -> Subset | None:
    total = DatasetDocument.model_validate_json(dataset.document).case_count
    if selected == total and not (selection and selection.spot_check):
        return None
    return Subset(total=total, selected=selected, **dict(selection or CaseSelection()))


def _require_usable(workspace: str, platform: SourceSpec | SinkSpec) -> None:
    require_known_kind(platform)
    if platform.auth_secret_name:
        secret_for_url(workspace, platform.auth_secret_name, platform.endpoint)


def seal_delivery(workspace: str, request: Delivery, harness_id: str, plan: Orchestration) -> None:
    choice = request.trace_sink or tracing_of(workspace, harness_id).sink
    if choice not in (None, "none"):
        sink = sink_named(workspace, choice) if isinstance(choice, str) else choice
        assert sink
        plan.trace_sink = TraceSinkRecord(**dict(sink) | {"name": choice if isinstance(choice, str) else sink.kind})
        _require_usable(workspace, sink)
    if webhook := request.webhook:
        secret_for_url(workspace, webhook.secret, webhook.url)
        plan.webhook = webhook
    if plan.tracing and plan.tracing.source:
        _require_usable(workspace, plan.tracing.source)


def seal_tracing(workspace: str, harness_id: str, spec: TraceSpec, *, in_containers: bool) -> Tracing | None:
    """Returns None if the agent's trace is not collected. A harness that names no source gets its assigned one."""
    assigned = tracing_of(workspace, harness_id, spec.mapping)
    if spec.kind == "file":
        return Tracing(mapping=assigned.mapping)
    if spec.kind not in OWN_TRACE_KINDS:
        given = {"kind": spec.kind, "endpoint": spec.endpoint, "authSecretName": spec.auth_secret}
        given |= spec.model_dump(include={"config", "project", "service", "correlate"}, exclude_none=True)
        return Tracing(pulled=True, source=parse(SourceSpec, given, "harness.trace"), mapping=assigned.mapping)
    name = "everdict" if spec.kind == "everdict" else spec.source or assigned.source
    if name is None and spec.kind == "source":
        raise BadRequest("harness.trace: give 'source', the name of a registered trace source.")
    if name is None:
        return None
    if name == "everdict" and in_containers and not settings.PUBLIC_URL:
        raise BadRequest("harness.trace: to export from a container, EVERDICT_PUBLIC_URL must say where the server is.")
    source = None if name == "everdict" else SourceSpec(**dict(source_named(workspace, name)))
    return Tracing(pulled=True, source=source, mapping=assigned.mapping)
