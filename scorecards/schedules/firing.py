"""A fire is stored when it is due, then started, then ended. Each step may be repeated, by any number of workers."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from everdict.core.ids import new_id
from everdict.core.text import one_line
from everdict.errors import BadRequest, EverdictError, Forbidden, NotFound, crash_message
from everdict.schemas.schedules import PullTemplate, Watch
from everdict.storage.database import DATABASE_TROUBLE
from scorecards.models import Fire, Gate, OutboxEntry, Schedule, Scorecard
from scorecards.models.delivery import Notice
from scorecards.records.gates import gate_record
from scorecards.records.scorecards import summary_of
from scorecards.schedules import store, templates, times
from scorecards.schedules.store import fire_record

logger = logging.getLogger(__name__)

Status = Fire.Status
_MOST_ATTEMPTS = 5
# A starter that is only slow does no harm when a second joins it: both submit under one idempotency key.
_START_WITHIN = timedelta(minutes=2)
_FIRST_RETRY = timedelta(seconds=15)
_STALLED_AFTER = timedelta(hours=1)


def tick() -> None:
    running = Fire.objects.filter(status=Status.RUNNING)
    ended = running.exclude(scorecard__in=Scorecard.objects.filter(Scorecard.UNFINISHED))
    work = {*ended.values_list("schedule_id", flat=True)}
    work |= {*Fire.objects.filter(status=Status.WAITING).values_list("schedule_id", flat=True)}
    work |= {*Schedule.objects.filter(next_fire_at__lte=Now()).values_list("pk", flat=True)}
    for schedule_id in work:
        with _alone(schedule_id), _locked(schedule_id, skip_locked=True) as schedule:
            if schedule:
                _advance(schedule)
    for fire in Fire.objects.filter(status=Status.STARTING, retry_at__lte=Now()).order_by("due_at"):
        with _alone(fire.schedule_id):
            _start(fire)


def fire_now(schedule_id: str) -> Fire:
    """The overlap policy holds. The schedule may be paused, and its next time stays as it is."""
    with _locked(schedule_id) as schedule:
        if schedule is None:
            raise NotFound("The schedule has been deleted.")
        _advance(schedule)
        fire = _admit(schedule, timezone.now(), manual=True)
    _start(fire)
    return Fire.objects.filter(pk=fire.pk).first() or fire


@contextmanager
def _alone(schedule_id: str) -> Iterator[None]:
    """One schedule's trouble must not stop the others."""
    try:
        yield
    except DATABASE_TROUBLE:
        raise
    except Exception:
        logger.exception("Cannot advance the schedule %s.", schedule_id, extra={"schedule": schedule_id})


@contextmanager
def _locked(schedule_id: str, *, skip_locked: bool = False) -> Iterator[Schedule | None]:
    with transaction.atomic():
        yield Schedule.objects.select_for_update(no_key=True, skip_locked=skip_locked).filter(pk=schedule_id).first()


def _advance(schedule: Schedule) -> None:
    for fire in schedule.fires.filter(status=Status.RUNNING).select_related("scorecard").order_by("due_at"):
        if (card := fire.scorecard) is None:
            _end(schedule, fire, Status.CANCELLED, "Its scorecard was deleted.")
        elif not card.unfinished:
            status = card.status if card.status in (Status.SUCCEEDED, Status.FAILED) else Status.CANCELLED
            _end(schedule, fire, status, card.error.message if card.error else "")
    if not schedule.fires.filter(status__in=[Status.STARTING, Status.RUNNING]).exists():
        schedule.fires.filter(status=Status.WAITING).update(status=Status.STARTING)
    spec, first = schedule.spec, schedule.next_fire_at
    now = Schedule.objects.annotate(now=Now()).values_list("now", flat=True).get(pk=schedule.pk)
    if first and first <= now:
        due_at = times.last_due(spec.cron, spec.timezone, first, now)
        missed = f"It also stands for the times missed since {first:%Y-%m-%d %H:%M} UTC." if due_at > first else ""
        # An edit, by a server whose clock is behind, may have set the next time back to one that has fired.
        if not schedule.fires.filter(due_at=due_at, manual=False).exists():
            _admit(schedule, due_at, message=missed)
        schedule.next_fire_at = next(times.times_after(spec.cron, spec.timezone, now), None)
        schedule.save(update_fields=["next_fire_at"])


def _admit(schedule: Schedule, due_at: datetime, *, manual: bool = False, message: str = "") -> Fire:
    policy = schedule.spec.overlap_policy
    earlier = set(schedule.fires.filter(Fire.OPEN).values_list("status", flat=True))
    if not earlier or policy == "allowAll":
        status = Status.STARTING
    elif policy == "bufferOne" and Status.WAITING not in earlier:
        status = Status.WAITING
    else:
        status, message = Status.SKIPPED, "An earlier fire had not finished."
    spec = None if status == Status.SKIPPED else schedule.spec
    fire = schedule.fires.create(
        id=new_id(32), due_at=due_at, manual=manual, status=status, message=message, retry_at=Now(), spec=spec
    )
    if status == Status.SKIPPED:
        report_if_stalled(schedule, fire)
    return fire


def _start(fire: Fire) -> None:
    # The count of attempts is the claim: of two workers that read this fire, one gets it.
    starting = Fire.objects.filter(pk=fire.pk, status=Status.STARTING)
    if not starting.filter(attempts=fire.attempts).update(attempts=fire.attempts + 1, retry_at=Now() + _START_WITHIN):
        return
    fire.attempts += 1
    assert fire.spec
    try:
        if fire.attempts > _MOST_ATTEMPTS:
            raise EverdictError(f"Its worker was lost {_MOST_ATTEMPTS} times while starting it.")
        card = templates.launch(fire.schedule, fire.spec, fire.due_at, fire.id)
    except DATABASE_TROUBLE:
        raise
    except Exception as error:
        if not isinstance(error, EverdictError):
            logger.exception("Cannot start the fire %s.", fire.id, extra={"schedule": fire.schedule_id})
            error = EverdictError(crash_message(error))
        _refused(fire, error)
    else:
        starting.update(status=Status.RUNNING, scorecard=card)
        logger.info("Started %s on schedule.", card.id, extra={"schedule": fire.schedule_id, "scorecard": card.id})


def _refused(fire: Fire, error: EverdictError) -> None:
    assert fire.spec
    reason = one_line(error.message, 1000)
    with _locked(fire.schedule_id) as schedule:
        mine = Fire.objects.filter(pk=fire.pk, status=Status.STARTING, attempts=fire.attempts)
        if schedule is None or not mine.exists():
            return
        if error.status >= 500 and fire.attempts < _MOST_ATTEMPTS:
            mine.update(retry_at=Now() + _FIRST_RETRY * 2 ** (fire.attempts - 1))
            return
        # What is wrong with one window of traces says nothing about the next.
        of_template = isinstance(error, BadRequest) and not isinstance(fire.spec.run_template, PullTemplate)
        if (of_template or isinstance(error, Forbidden | NotFound)) and _same_work(fire, schedule):
            schedule = store.disable(schedule.id, reason) or schedule
        _end(schedule, fire, Status.EMPTY if error.data.get("emptyWindow") else Status.FAILED, reason)


def _same_work(fire: Fire, schedule: Schedule) -> bool:
    spec = schedule.spec
    return fire.spec is not None and (fire.spec.run_template, fire.spec.watch) == (spec.run_template, spec.watch)


def _end(schedule: Schedule, fire: Fire, status: str, message: str) -> None:
    gate = fire.scorecard.gates.filter(submitted=True, status="decided").first() if fire.scorecard else None
    watch = fire.spec.watch if fire.spec else None
    fire.status, fire.decision, fire.spec = status, gate.ruling if gate else "", None
    ruled = gate.decision.summary if gate and gate.decision else ""
    fire.message = f"{message or ruled} {fire.message}".strip()
    fire.save(update_fields=["status", "decision", "spec", "message"])
    if watch:
        report(schedule, fire, watch, gate)


def report_if_stalled(schedule: Schedule, skipped: Fire) -> None:
    """A scorecard that never ends would otherwise keep the watch silent for good."""
    stalled = schedule.fires.filter(Fire.OPEN, due_at__lt=skipped.due_at - _STALLED_AFTER)
    if schedule.spec.watch and not schedule.alerting and stalled.exists():
        report(schedule, skipped, schedule.spec.watch, None)


def report(schedule: Schedule, fire: Fire, watch: Watch, gate: Gate | None) -> None:
    """Call it under the schedule's lock, in the transaction that ends the fire.

    The watch is silent only when the gate passed, so it also speaks when it cannot tell.
    """
    from ingest.sinks.webhooks import event_id

    passed = fire.decision == "pass"
    later = schedule.fires.filter(due_at__gt=fire.due_at).exclude(Fire.OPEN).exclude(status=Fire.Status.SKIPPED)
    # An older fire that ends late says nothing about the present, least of all that it has recovered.
    is_latest = not later.exists()
    if passed and not (schedule.alerting and is_latest):
        return
    if is_latest:
        schedule.alerting = not passed
        schedule.save(update_fields=["alerting"])
    event = {"pass": "watch.recovered", "block": "watch.regressed"}.get(fire.decision or "", "watch.undecided")
    parts = {
        "fire": fire_record(fire),
        "scorecard": summary_of(fire.scorecard) if fire.scorecard else None,
        "gate": gate_record(gate) if gate else None,
    }
    data = {name: part.model_dump(mode="json", exclude_none=True) for name, part in parts.items() if part}
    data["schedule"] = {"id": schedule.id, "name": schedule.spec.name, "enabled": schedule.spec.enabled}
    notice = Notice(
        workspace=schedule.workspace_id, webhook=watch.webhook, id=event_id(event, fire.id), event=event, data=data
    )
    OutboxEntry.objects.create(kind="watch", revision=0, due_at=Now(), notice=notice)
