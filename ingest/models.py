from django.db import models

from everdict.models import Workspace
from everdict.models.fields import ShapeField
from everdict.schemas.mappings import SpanAttrMapping
from everdict.schemas.platforms import TraceSinkRecord, TraceSourceRecord
from ingest import limits


class Trajectory(models.Model):
    """This is everdict's copy of a trace. An import is sealed at once; one received over OTLP, when it is judged."""

    class Origin(models.TextChoices):
        OTLP = "otlp"
        IMPORT = "import"
        RUN = "run"

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False)
    key = models.CharField(max_length=limits.KEY_CHARS, help_text="For OTLP, the trace id.")
    origin = models.CharField(max_length=10, choices=Origin)
    run_id = models.CharField(max_length=limits.KEY_CHARS, blank=True)
    started_at = models.DateTimeField()
    sealed_at = models.DateTimeField(null=True)
    span_count = models.PositiveIntegerField(default=0)
    span_bytes = models.BigIntegerField(default=0)
    overflowed = models.BooleanField(default=False, help_text="Spans were refused for passing a limit.")
    document = models.TextField(blank=True, help_text="The trace, if imported. One from OTLP keeps its spans.")

    class Meta:
        verbose_name_plural = "trajectories"
        constraints = [models.UniqueConstraint(fields=["workspace", "key"], name="one_trajectory_per_key")]
        indexes = [
            models.Index(fields=["workspace", "origin", "started_at"], name="trajectories_by_time"),
            models.Index(fields=["workspace", "run_id"], name="trajectories_by_run"),
        ]

    def __str__(self) -> str:
        return self.key


class ReceivedSpan(models.Model):
    trajectory = models.ForeignKey(Trajectory, models.CASCADE, db_index=False, related_name="spans")
    span_id = models.CharField(max_length=32)
    document = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trajectory", "span_id"], name="one_span_per_id")]

    def __str__(self) -> str:
        return self.span_id


class Registered(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False)
    name = models.CharField(max_length=200)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        abstract = True
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="one_%(class)s_per_name")]

    def __str__(self) -> str:
        return self.name


class TraceSource(Registered):
    spec: ShapeField[TraceSourceRecord] = ShapeField(TraceSourceRecord)


class TraceSink(Registered):
    spec: ShapeField[TraceSinkRecord] = ShapeField(TraceSinkRecord)


class HarnessSettings(Registered):
    """These settings go with a harness's id whatever its version, so that changing them makes no new version."""

    source = models.CharField(max_length=200, blank=True)
    sink = models.CharField(max_length=200, blank=True)
    mapping: ShapeField[SpanAttrMapping | None] = ShapeField(SpanAttrMapping, null=True)

    class Meta(Registered.Meta):
        verbose_name_plural = "harness settings"
