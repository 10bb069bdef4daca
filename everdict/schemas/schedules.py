"""A schedule starts scorecards by the clock."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from everdict.core import limits
from everdict.schemas.base import Name, Shape, Text
from everdict.schemas.gate_records import GateChoice
from everdict.schemas.ingests import IngestOptions, SourceChoice
from everdict.schemas.submissions import Submission, Webhook

OverlapPolicy = Literal["skip", "bufferOne", "allowAll"]
FireStatus = Literal["waiting", "starting", "running", "succeeded", "failed", "cancelled", "skipped", "empty"]


class RollingWindow(Shape):
    source: Annotated[SourceChoice, BeforeValidator(lambda given: {"name": given} if isinstance(given, str) else given)]
    scope: Text | None = Field(default=None, max_length=200, description="Replaces its project or service.")
    window_hours: int = Field(ge=1, le=720)
    delay_minutes: int = Field(default=0, ge=0, le=1440, description="It ends this long before the fire's time.")
    limit: int | None = Field(default=None, ge=1, le=limits.WINDOW_TRACES, description="Without it, all must fit.")


class PullTemplate(IngestOptions):
    pull: RollingWindow


def _kind_of(template: Any) -> str:
    pulls = "pull" in template if isinstance(template, dict) else isinstance(template, PullTemplate)
    return "<pull>" if pulls else "<batch>"


RunTemplate = Annotated[
    Annotated[Submission, Tag("<batch>")] | Annotated[PullTemplate, Tag("<pull>")], Discriminator(_kind_of)
]


class Watch(GateChoice):
    """Gates each fire, and tells the webhook of every one that does not pass."""

    webhook: Webhook


class ScheduleSpec(Shape):
    name: Name
    cron: Text = Field(max_length=200, description="Five fields, from the minute to the day of the week.")
    timezone: Text = Field(default="UTC", max_length=100)
    overlap_policy: OverlapPolicy = "skip"
    enabled: bool = True
    run_template: RunTemplate = Field(description="An eval, or an ingest with `pull`. Versions resolve at each fire.")
    watch: Watch | None = None

    @model_validator(mode="after")
    def _one_gate(self) -> Self:
        if self.watch and self.run_template.gate:
            raise ValueError("a watch is the gate: move the settings of runTemplate.gate into watch")
        if isinstance(self.run_template, Submission) and self.run_template.matrix:
            raise ValueError("a schedule follows one agent, so runTemplate takes no 'matrix'. Give each its own")
        return self


class ScheduleChange(Shape):
    """Each key that is given replaces that of the schedule, whole. `watch: null` removes the watch."""

    name: Name | None = None
    cron: Text | None = None
    timezone: Text | None = None
    overlap_policy: OverlapPolicy | None = None
    enabled: bool | None = None
    run_template: RunTemplate | None = None
    watch: Watch | None = None


class FireRecord(Shape):
    id: str
    schedule_id: str
    due_at: datetime
    manual: bool
    status: FireStatus
    scorecard_id: str | None = None
    decision: str | None = Field(default=None, description="Of its gate.")
    message: str | None = None


class ScheduleRecord(ScheduleSpec):
    id: str
    created_by: str = Field(description="Whom it runs as.")
    created_at: datetime
    disabled_reason: str | None = None
    last_fired_at: datetime | None = None
    last_status: FireStatus | None = None
    last_decision: str | None = None
    last_scorecard_id: str | None = None
    next_fire_times: list[datetime]
