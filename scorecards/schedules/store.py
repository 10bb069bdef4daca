"""This module makes, changes and reads schedules."""

from itertools import islice
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from everdict.core.ids import new_id
from everdict.errors import Conflict, Forbidden, NotFound, TooLarge
from everdict.schemas.base import parse
from everdict.schemas.schedules import FireRecord, ScheduleChange, ScheduleRecord, ScheduleSpec
from everdict.workspaces.access import Caller
from scorecards.models import Fire, Schedule
from scorecards.schedules import templates, times

_PER_WORKSPACE = 1000
_TIMES_SHOWN = 5


def schedules_of(caller: Caller) -> QuerySet[Schedule]:
    return Schedule.objects.filter(workspace_id=caller.workspace)


def find_schedule(caller: Caller, schedule_id: str) -> Schedule:
    if schedule := schedules_of(caller).filter(pk=schedule_id).first():
        return schedule
    raise NotFound(f"There is no schedule {schedule_id[:100]!r}.")


def require_owner(caller: Caller, schedule: Schedule) -> None:
    if caller.role != "admin" and caller.subject != schedule.created_by:
        raise Forbidden(f"Only an admin or {schedule.created_by}, whom it runs as, can do this. You can pause it.")


def _owned_by(caller: Caller) -> dict[str, Any]:
    return {"created_by": caller.subject, "role": caller.role, "local": caller.source == "local"}


def _next_fire(spec: ScheduleSpec) -> Any:
    return next(times.times_after(spec.cron, spec.timezone, timezone.now())) if spec.enabled else None


def create_schedule(caller: Caller, spec: ScheduleSpec) -> Schedule:
    times.require_valid(spec.cron, spec.timezone)
    if schedules_of(caller).count() >= _PER_WORKSPACE:
        raise TooLarge(f"The workspace is at its limit of {_PER_WORKSPACE:,} schedules.")
    templates.require_launchable(caller, spec, timezone.now())
    return schedules_of(caller).create(
        id=new_id(20), workspace_id=caller.workspace, spec=spec, next_fire_at=_next_fire(spec), **_owned_by(caller)
    )


def change_schedule(caller: Caller, schedule: Schedule, change: ScheduleChange) -> Schedule:
    given = {name: getattr(change, name) for name in change.model_fields_set}
    if given == {"enabled": False}:
        return disable(schedule.id, "") or schedule
    require_owner(caller, schedule)
    old, spec = schedule.spec, parse(ScheduleSpec, dict(schedule.spec) | given)
    times.require_valid(spec.cron, spec.timezone)
    changes: dict[str, Any] = {"spec": spec}
    rewritten, resumed = bool(given.keys() & {"run_template", "watch"}), spec.enabled and not old.enabled
    if rewritten or resumed:
        templates.require_launchable(caller, spec, timezone.now())
        changes["disabled_reason"] = ""
    # Nobody's template runs under another's name.
    if rewritten or (resumed and not templates.owner_is_present(schedule)):
        changes |= _owned_by(caller)
    if (spec.cron, spec.timezone, spec.enabled) != (old.cron, old.timezone, old.enabled):
        changes["next_fire_at"] = _next_fire(spec)
    with transaction.atomic():
        locked = Schedule.objects.select_for_update(no_key=True).filter(pk=schedule.pk)
        if [row.spec for row in locked] != [old]:
            raise Conflict("The schedule was changed meanwhile. Try again.")
        locked.update(**changes)
    return find_schedule(caller, schedule.id)


@transaction.atomic
def disable(schedule_id: str, reason: str) -> Schedule | None:
    """A scorecard that has started goes on. A fire that waits for it does not."""
    schedule = Schedule.objects.select_for_update(no_key=True).filter(pk=schedule_id).first()
    if schedule:
        schedule.spec.enabled, schedule.next_fire_at = False, None
        schedule.disabled_reason = reason or schedule.disabled_reason
        schedule.save()
        waiting = schedule.fires.filter(status=Fire.Status.WAITING)
        waiting.update(status=Fire.Status.SKIPPED, message="The schedule was disabled.", spec=None)
    return schedule


@transaction.atomic
def delete_schedule(caller: Caller, schedule: Schedule) -> None:
    require_owner(caller, schedule)
    if locked := Schedule.objects.select_for_update().filter(pk=schedule.pk).first():
        locked.delete()


def fire_record(fire: Fire) -> FireRecord:
    fields = {name: getattr(fire, name) for name in FireRecord.model_fields}
    return FireRecord(**fields | {"decision": fire.decision or None, "message": fire.message or None})


def schedule_record(schedule: Schedule) -> ScheduleRecord:
    spec, first = schedule.spec, schedule.next_fire_at
    fires = schedule.fires.defer("spec").order_by("-due_at")
    last, last_run = fires.first(), fires.exclude(scorecard=None).first()
    coming = [first, *islice(times.times_after(spec.cron, spec.timezone, first), _TIMES_SHOWN - 1)] if first else []
    return ScheduleRecord(
        **dict(spec),
        id=schedule.id,
        created_by=schedule.created_by,
        created_at=schedule.created_at,
        disabled_reason=schedule.disabled_reason or None,
        last_fired_at=last.due_at if last else None,
        last_status=fire_record(last).status if last else None,
        last_decision=(last.decision or None) if last else None,
        last_scorecard_id=last_run.scorecard_id if last_run else None,
        next_fire_times=coming,
    )
