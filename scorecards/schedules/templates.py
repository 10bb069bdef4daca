"""This module turns a schedule's template into a scorecard, in the name of the schedule's owner."""

from datetime import datetime, timedelta
from typing import cast

from django.db import transaction

from everdict.datasets.files import file_stem
from everdict.errors import BadRequest, Forbidden, listed
from everdict.models import ApiKey, Membership
from everdict.schemas.cases import InlineDataset
from everdict.schemas.gate_records import GateChoice
from everdict.schemas.ingests import TRACES, IngestOptions, Pull, Window
from everdict.schemas.registry import LATEST, Ref
from everdict.schemas.schedules import PullTemplate, ScheduleSpec
from everdict.schemas.submissions import Submission
from everdict.schemas.workspaces import Role
from everdict.workspaces.access import ACTIONS, Caller
from everdict.workspaces.secrets import secret_for_url
from judges.sealing import seal_judge
from runners.harnesses import store as harnesses
from scorecards.models import Baseline, Schedule, Scorecard
from scorecards.submission import submit
from scorecards.submission.create import dataset_entry
from scorecards.submission.grading import normal_form


def owner_is_present(schedule: Schedule) -> bool:
    """A new key with the same label stands in for a revoked one, so that replacing a key stops no schedule."""
    enough = [role for role, actions in ACTIONS.items() if actions >= ACTIONS[schedule.role]]
    holders = {"workspace_id": schedule.workspace_id, "role__in": enough}
    return (
        schedule.local
        or Membership.objects.filter(user__username=schedule.created_by, user__is_active=True, **holders).exists()
        or schedule.created_by in map(str, ApiKey.objects.filter(**holders))
    )


def _request(spec: ScheduleSpec, due_at: datetime) -> Submission | Pull:
    template = spec.run_template.model_copy(deep=True)
    if watch := spec.watch:
        template.gate = GateChoice(baseline=watch.baseline, policy=watch.policy, confirm=watch.confirm)
    if not isinstance(template, PullTemplate):
        return template
    rolling = template.pull
    until = due_at - timedelta(minutes=rolling.delay_minutes)
    window = Window(since=until - timedelta(hours=rolling.window_hours), until=until, limit=rolling.limit)
    options = {name: getattr(template, name) for name in IngestOptions.model_fields}
    source = rolling.source.model_copy(update={"scope": rolling.scope or rolling.source.scope})
    return Pull(source=source, window=window, **options)


def launch(schedule: Schedule, spec: ScheduleSpec, due_at: datetime, idempotency_key: str) -> Scorecard:
    if not owner_is_present(schedule):
        raise Forbidden(f"It runs as {schedule.created_by}, who is no longer {schedule.role} of this workspace.")
    role = cast(Role, schedule.role)
    caller = Caller(schedule.workspace_id, role, schedule.created_by, source="schedule", schedule_id=schedule.id)
    request = _request(spec, due_at)
    if isinstance(request, Pull):
        from scorecards.submission.from_traces.submit import ingest

        name_after_baseline(caller.workspace, request)
        return ingest(caller, request, idempotency_key)
    return submit.submit(caller, request, idempotency_key=idempotency_key)


def require_launchable(caller: Caller, spec: ScheduleSpec, now: datetime) -> None:
    """Refuses now what would otherwise fail in the night."""
    request = _request(spec, now)
    if request.origin.pr_number:
        raise BadRequest("runTemplate.origin: with a prNumber, each fire would supersede the one before it.")
    if spec.watch:
        secret_for_url(caller.workspace, spec.watch.webhook.secret, spec.watch.webhook.url)
    if isinstance(request, Submission):
        submit.plan(caller, request)
    else:
        _require_pullable(caller, request)


@transaction.atomic
def _require_pullable(caller: Caller, request: Pull) -> None:
    """Checks all that can be known without the traces."""
    from scorecards.submission.from_traces.pulling import source_of

    name_after_baseline(caller.workspace, request)
    source = source_of(caller.workspace, request)
    if source and source.auth_secret_name:
        secret_for_url(caller.workspace, source.auth_secret_name, source.endpoint)
    if request.webhook:
        secret_for_url(caller.workspace, request.webhook.secret, request.webhook.url)
    if isinstance(request.dataset, Ref):
        dataset_entry(caller, request.dataset, None)
    normal_form(request)
    for judge in request.judges:
        seal_judge(caller, judge)
    transaction.set_rollback(True)


def name_after_baseline(workspace: str, request: Pull) -> None:
    """Changes the request in place. Where nothing was promoted, it is left to the gate to say so.

    `everdict ingest --eval FILE` names its harness, and cases that are written out, after the eval file. A schedule's
    pull has no such file, so it takes the names that it lacks from the ingest that was promoted.
    """
    if request.gate is None or request.gate.baseline != LATEST:
        return
    promoted = _promoted_ingests(workspace, request)
    if not promoted:
        return
    if len(promoted) > 1:
        choices = listed(f"{harness} on {dataset}" for harness, dataset in promoted)
        raise BadRequest(
            f"Several ingests have a baseline that this pull could be gated against: {choices}. "
            "Say which, with runTemplate.harness.id or runTemplate.dataset.id."
        )
    [(harness, dataset)] = promoted
    request.harness.id = harness
    if isinstance(request.dataset, InlineDataset):
        request.dataset.id = dataset


def _promoted_ingests(workspace: str, request: Pull) -> list[tuple[str, str]]:
    """Returns the names of the harness and the dataset of each one that agrees with the names that are given."""
    rows = Baseline.objects.filter(scorecard__workspace_id=workspace).exclude(scorecard__harness__kind=harnesses.KIND)
    if dataset := _dataset_named_in(request):
        rows = rows.filter(scorecard__dataset__name=dataset)
    else:
        rows = rows.exclude(scorecard__dataset__name=TRACES)
    # A baseline that was promoted from the schedule's own scorecards has no harness's name either, and comes first.
    same_harness = rows.filter(scorecard__harness__name=request.harness.id)
    if request.harness.id != TRACES or same_harness.exists():
        rows = same_harness
    return sorted(rows.values_list("scorecard__harness__name", "scorecard__dataset__name").distinct())


def _dataset_named_in(request: Pull) -> str | None:
    dataset = request.dataset
    if dataset is None:
        return TRACES
    if isinstance(dataset, InlineDataset) and dataset.file and not dataset.id:
        return file_stem(dataset.file.path).strip()
    return dataset.id
