"""This module lists a workspace's runners, and which of them a scorecard may go to."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from everdict.core.digests import text_digest
from everdict.core.ids import new_id
from everdict.errors import BadRequest, Conflict, NotFound
from everdict.models import Runner
from everdict.schemas.runners import Machine, Pairing, Provenance, RunnerRecord
from everdict.schemas.runtimes import RuntimeSpec
from everdict.workspaces.access import Caller
from everdict.workspaces.keys import RUNNER_TOKEN
from runners.runtimes.base import local_lacks
from runners.runtimes.containers import DockerRuntime
from scorecards.models import Run, Scorecard
from scorecards.placement.needs import Needs, machine_lacks
from scorecards.queue import owners

ONLINE = timedelta(seconds=90)


def pair(caller: Caller, request: Pairing) -> RunnerRecord:
    token = RUNNER_TOKEN + secrets.token_urlsafe(24)
    identity = {"id": new_id(20), "digest": text_digest(token), "created_by": caller.subject}
    try:
        with transaction.atomic():
            runner = Runner.objects.create(workspace_id=caller.workspace, **identity, **dict(request))
    except IntegrityError:
        raise Conflict(f"There is already a runner {request.label!r}. Revoke it, or choose another label.") from None
    return record_of(runner).model_copy(update={"token": token})


def revoke(workspace: str, name: str) -> None:
    """Its leases run out, and other runners get their trials."""
    if not Runner.objects.filter(Q(pk=name) | Q(label=name), workspace_id=workspace).delete()[0]:
        raise NotFound(f"There is no runner {name[:100]!r}.")


def record_of(runner: Runner) -> RunnerRecord:
    online = runner.seen_at is not None and timezone.now() - runner.seen_at < ONLINE
    return RunnerRecord(
        **{name: getattr(runner, name, None) for name in RunnerRecord.model_fields} | {"online": online}
    )


def machine_of(runner: Runner) -> Machine:
    return Machine.model_validate(runner, from_attributes=True)


def runners_for(workspace: str, runtime: str) -> QuerySet[Runner]:
    runners = Runner.objects.filter(workspace_id=workspace)
    name = runtime.partition(":")[2]
    return runners.filter(Q(pk=name) | Q(label=name)) if name else runners


def require_runners(workspace: str, choice: str, cases: Sequence[tuple[Needs, str]]) -> str:
    """Returns the choice in its normal form. A runner that has never called may yet turn out to suit any case."""
    if owners.current():
        raise BadRequest("Self-hosted runners need a server to lease from. Set EVERDICT_URL.")
    runtime = "self" + choice.removeprefix("self:ws") if f"{choice}:".startswith("self:ws:") else choice
    runners = list(runners_for(workspace, runtime))
    if not runners:
        raise BadRequest(
            f"runtime: no runner is paired for {choice!r}. An admin pairs one with `everdict runners pair`."
        )
    for needs, case_id in cases:
        if needs.has_image:
            for sandbox in needs.sandboxes:
                DockerRuntime(runtime, RuntimeSpec(kind="docker")).require(sandbox, case_id)
        elif missing := next(local_lacks(needs.sandboxes[0]._replace(os=None)), None):
            raise BadRequest(f"The case {case_id!r} needs {missing}. Give it an image, so that it runs in Docker.")
        lacking = [list(machine_lacks(needs, machine_of(runner))) if runner.seen_at else [] for runner in runners]
        if all(lacking):
            raise BadRequest(f"The case {case_id!r} needs {min(lacking, key=len)[0]}, which no runner has.")
    return runtime


RUNNER_PREFIX = "runner:"


def provenance_of(worker: str) -> Provenance | None:
    return Provenance(runner=worker.removeprefix(RUNNER_PREFIX)) if worker.startswith(RUNNER_PREFIX) else None


def ran_on(workspace: str, name: str) -> Q:
    """`name` is a label or an id. Only the id finds a runner that has been revoked."""
    labelled = Runner.objects.filter(workspace_id=workspace, label=name).first()
    worker = RUNNER_PREFIX + (labelled.id if labelled else name)
    # A single run's public record names no worker: its attempts do.
    attempts = Run.objects.filter(scorecard__workspace_id=workspace, scorecard__kind=Scorecard.Kind.RUN, worker=worker)
    return Q(worker=worker) | Q(pk__in=attempts.values("scorecard_id"))
