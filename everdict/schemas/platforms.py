"""Traces that someone else recorded: how to read them, where they come from and where scores go."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AwareDatetime, Field, model_validator

from everdict.schemas.base import Count, KindConfig, Name, Shape, Text, VariableName
from everdict.schemas.judge_evidence import TraceEvidence
from everdict.schemas.mappings import SpanAttrMapping
from everdict.schemas.patterns import matching
from everdict.schemas.results import Failure
from everdict.schemas.scores import Score
from everdict.schemas.trace import TraceEvent, Usage, final_answer, usage_of

OWN_SOURCE = "everdict"
Correlation = Literal["id", "tag"]


def _plain_address(url: str) -> str:
    scheme, _, rest = url.partition("://")
    if scheme not in ("http", "https") or not rest.strip("/") or set(rest) & set("@?# ") or not rest.isprintable():
        raise ValueError("must be an http or https address with no password, query or fragment")
    return url.rstrip("/")


Address = Annotated[str, Field(max_length=2000), AfterValidator(_plain_address)]


class SlotEvidence(TraceEvidence):
    """What judges are shown, and the rest of a browser's snapshot."""

    url: str | None = None
    dom_ref: str | None = None


class RecordedScore(Shape):
    """What another tool thought of a trace. It is no `Score`: everdict did not measure it."""

    name: Text
    value: float | None = None
    passed: bool | None = Field(default=None, alias="pass")
    label: Text | None = None
    explanation: Text | None = None


class Trace(Shape):
    """One attempt of an agent, in everdict's events, with whatever else its origin knows."""

    format: str
    origin: str = Field(description="The file and place, or the source, that it was read from.")
    trace_id: Text | None = None
    run_id: Text | None = None
    export_key: Text | None = Field(default=None, description="It is a result that everdict exported.")
    case_id: Text | None = None
    trial: Count | None = None
    task: Text | None = None
    expected: Text | None = None
    started_at: datetime | None = None
    duration_ms: float | None = Field(default=None, description="Absent if the origin has no clock; `t` is then 0.")
    events: list[TraceEvent]
    evidence: SlotEvidence | None = None
    scores: list[RecordedScore] | None = None
    failure: Failure | None = Field(default=None, description="The attempt did not end well, or was not seen to end.")
    gaps: list[str] | None = Field(default=None, description="Steps are missing, so a count of them is too low.")
    unfinished: bool | None = Field(default=None, description="One of the gaps is the end: more may yet arrive.")
    unread: list[str] | None = Field(default=None, description="What could not be read, and may hide a tool call.")
    warnings: list[str] | None = None

    @property
    def answer(self) -> str | None:
        return final_answer(self.events)

    @property
    def usage(self) -> Usage | None:
        return usage_of(self.events)

    @property
    def model(self) -> str | None:
        """The last to be called, since it gave the answer."""
        return next((event.model for event in reversed(self.events) if event.kind == "llm_call" and event.model), None)


class Platform(Shape):
    endpoint: Address
    auth_secret_name: VariableName | None = Field(default=None, description="A secret that may go to this origin.")
    project: Text | None = Field(default=None, max_length=200, description="For MLflow, the experiment's name or id.")
    web_url: Address | None = Field(default=None, description="Where people open it, if not at `endpoint`.")
    config: KindConfig = None


class SourceSpec(Platform):
    kind: Name = Field(description="otel, mlflow, langfuse, langsmith, phoenix, or a plug-in's.")
    correlate: Correlation = "id"
    correlate_tag: str = matching(
        r"^[\w.-]+$", "a name of letters, digits, dots, _ and -", default="everdict.run_id", max_length=200
    )
    service: Text | None = Field(default=None, max_length=200, description="Jaeger needs one to list or find by tag.")
    artifact_base_url: Address | None = None
    mapping: SpanAttrMapping | None = None


class TraceSourceRecord(SourceSpec):
    name: Name

    @model_validator(mode="after")
    def _not_reserved(self) -> Self:
        if self.name.casefold() == OWN_SOURCE:
            raise ValueError(f"The name {OWN_SOURCE!r} is reserved for everdict's own store")
        return self


class SinkSpec(Platform):
    kind: Name = Field(description="mlflow, langfuse, langsmith, phoenix, or a plug-in's.")


class TraceSinkRecord(SinkSpec):
    name: Name

    @model_validator(mode="after")
    def _not_reserved(self) -> Self:
        if self.name.casefold() == "none":
            raise ValueError("The name 'none' is reserved for turning export off")
        return self


class Assignment(Shape):
    name: Name | None = Field(description="Null clears it.")


class MappingOverlay(Shape):
    mapping: SpanAttrMapping | None = Field(description="Null clears it.")


class HarnessTracing(Shape):
    source: str | None = None
    sink: str | None = None
    mapping: SpanAttrMapping | None = None


class TraceQuery(Shape):
    scope: Text | None = Field(default=None, max_length=200, description="Replaces the source's project or service.")
    since: AwareDatetime | None = Field(default=None, description="Traces that started at or after this.")
    until: AwareDatetime | None = Field(default=None, description="Traces that started before this. Default: now.")
    limit: int = Field(default=100, ge=1, le=500)
    cursor: str | None = Field(default=None, max_length=8000, description="`nextCursor` of the previous page.")


class TraceSummary(Shape):
    trace_id: str
    name: str | None = None
    started_at: datetime | None = None
    duration_ms: float | None = None
    status: Literal["ok", "error", "unfinished"] | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    usd: float | None = None


class InspectRequest(Shape):
    mapping: SpanAttrMapping | None = None


class RawSpan(Shape):
    span_id: str
    name: str
    attributes: dict[str, Any]


class InspectedTrace(Trace):
    raw_attributes: list[RawSpan] = []


class ExportItem(Shape):
    key: str = Field(description="Unique to this result. Every id on the platform is derived from it.")
    case_id: str
    started_at: AwareDatetime = Field(description="The same on every attempt: Langfuse and LangSmith match on it.")
    events: list[TraceEvent]
    scores: list[Score]
    task: str | None = None
    attach_to: str | None = Field(default=None, description="A trace of that platform; only the scores are sent.")
    attach_project: str | None = Field(default=None, description="The project of the source that has that trace.")


class ExportedCase(Shape):
    key: str
    case_id: str
    external_id: str | None = None
    url: str | None = None
    error: str | None = None
