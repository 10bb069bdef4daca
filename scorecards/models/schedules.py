from datetime import timedelta

from django.db import models
from django.db.models.functions import Now

from everdict.models import Workspace
from everdict.models.fields import ShapeField
from everdict.schemas.schedules import ScheduleSpec
from scorecards.models.batches import Scorecard


class Schedules(models.Manager["Schedule"]):
    def late(self) -> models.QuerySet["Schedule"]:
        return self.filter(next_fire_at__lt=Now() - timedelta(minutes=1))


class Schedule(models.Model):
    """Its row lock orders the making, starting and ending of its fires."""

    id = models.CharField(primary_key=True, max_length=32)
    workspace = models.ForeignKey(Workspace, models.CASCADE)
    next_fire_at = models.DateTimeField(null=True, db_index=True, help_text="Empty while it is disabled.")
    disabled_reason = models.TextField(blank=True)
    alerting = models.BooleanField(default=False, help_text="Its watch's last word was not a pass.")
    created_by = models.CharField("runs as", max_length=200)
    role = models.CharField(max_length=10)
    local = models.BooleanField(default=False, help_text="Made by the embedded client, whose user has no key.")
    created_at = models.DateTimeField(auto_now_add=True)
    spec = ShapeField[ScheduleSpec](ScheduleSpec)

    objects = Schedules()

    def __str__(self) -> str:
        return self.spec.name


class Fire(models.Model):
    """A fire is one time that a schedule came due. Its id is the idempotency key of its submit."""

    class Status(models.TextChoices):
        WAITING = "waiting"
        STARTING = "starting"
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        CANCELLED = "cancelled"
        SKIPPED = "skipped"
        EMPTY = "empty"

    OPEN = models.Q(status__in=["waiting", "starting", "running"])

    id = models.CharField(primary_key=True, max_length=32)
    schedule = models.ForeignKey(Schedule, models.CASCADE, db_index=False, related_name="fires")
    due_at = models.DateTimeField()
    manual = models.BooleanField(default=False)
    status = models.CharField(max_length=10, choices=Status, db_index=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    retry_at = models.DateTimeField(help_text="While it is starting: when to take its starter for lost.")
    scorecard = models.OneToOneField(Scorecard, models.SET_NULL, null=True, related_name="fire")
    decision = models.CharField(max_length=16, blank=True)
    message = models.TextField(blank=True)
    # This is the spec as it was when due, so every attempt makes the same request. It is dropped when the fire ends.
    spec = ShapeField[ScheduleSpec | None](ScheduleSpec, null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["schedule", "due_at", "manual"], name="one_fire_per_time")]

    def __str__(self) -> str:
        return f"{self.due_at:%Y-%m-%d %H:%M} UTC"
