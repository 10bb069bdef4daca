"""The regression watch is silent only when the gate passed, so it also speaks when it cannot tell."""

from datetime import timedelta

from django.db.models.functions import Now

from everdict.schemas.schedules import Watch
from scorecards.models import Fire, Gate, OutboxEntry, Schedule
from scorecards.models.delivery import Notice
from scorecards.records.gates import gate_record
from scorecards.records.scorecards import summary_of
from scorecards.schedules.store import fire_record

_STALLED_AFTER = timedelta(hours=1)


def report_if_stalled(schedule: Schedule, skipped: Fire) -> None:
    """A scorecard that never ends would otherwise keep the watch silent for good."""
    stalled = schedule.fires.filter(Fire.OPEN, due_at__lt=skipped.due_at - _STALLED_AFTER)
    if schedule.spec.watch and not schedule.alerting and stalled.exists():
        report(schedule, skipped, schedule.spec.watch, None)


def report(schedule: Schedule, fire: Fire, watch: Watch, gate: Gate | None) -> None:
    """Call it under the schedule's lock, in the transaction that ends the fire."""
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
