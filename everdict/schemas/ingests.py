"""Requests for a scorecard from traces that already exist."""

from collections import Counter
from typing import Self

from pydantic import AliasChoices, AwareDatetime, Field, model_validator

from everdict.core import limits
from everdict.schemas.base import Count, KindConfig, Name, Positive, Shape, Text, VariableName
from everdict.schemas.cases import CaseId
from everdict.schemas.judge_evidence import PastedSnapshot, TraceEvidence
from everdict.schemas.mappings import SpanAttrMapping
from everdict.schemas.platforms import Address, Correlation
from everdict.schemas.registry import UploadedFile
from everdict.schemas.scores import Score
from everdict.schemas.submissions import CallerOrigin, CaseSelection, DatasetChoice, Delivery, Grading
from everdict.schemas.trace import TraceEvent

TRACES = "_traces"


class HarnessLabel(Shape):
    """What produced the traces. It need not be registered."""

    id: Name = TRACES
    version: Name = "unversioned"


class IngestOptions(Grading, Delivery):
    dataset: DatasetChoice | None = Field(default=None, description="Without one, the traces say what their cases are.")
    harness: HarnessLabel = Field(default_factory=HarnessLabel)
    cases: CaseSelection | None = Field(default=None, description="Only the traces of these cases are scored.")
    mapping: SpanAttrMapping | None = None
    runtime: Name | None = Field(default=None, description="For judges that need a sandbox.")
    concurrency: int = Field(default=4, ge=1, le=limits.CONCURRENCY)
    origin: CallerOrigin = Field(default_factory=CallerOrigin)


class UploadedScore(Score):
    grader_id: str = "uploaded"


class PushedTrace(Shape):
    case_id: CaseId | None = None
    trial: Count | None = Field(default=None, description="Orders the traces of one case.")
    trace: list[TraceEvent]
    task: Text | None = None
    expected: Text | None = None
    snapshot: PastedSnapshot | None = None
    evidence: TraceEvidence | None = None
    scores: list[UploadedScore] = Field(default=[], max_length=limits.SCORES_PER_GRADER)


class Push(IngestOptions):
    traces: list[PushedTrace] = []
    files: list[UploadedFile] = Field(default=[], max_length=20_000, description="In any format of docs/traces.md.")

    @model_validator(mode="after")
    def _has_traces(self) -> Self:
        if not (self.traces or self.files):
            raise ValueError("give 'traces' or 'files'")
        for path, times in Counter(file.path for file in self.files).most_common(1):
            if times > 1:
                raise ValueError(f"files: {path} is named twice")
        return self


class SourceChoice(Shape):
    """A registered source by `name`, or one written out."""

    name: Name | None = None
    kind: Name | None = None
    config: KindConfig = None
    endpoint: Address | None = None
    auth_secret_name: VariableName | None = Field(
        default=None, validation_alias=AliasChoices("authSecret", "authSecretName", "auth_secret_name")
    )
    project: Text | None = None
    service: Text | None = None
    scope: Text | None = Field(default=None, max_length=200, description="Replaces its project or service.")
    correlate: Correlation | None = None
    correlate_tag: str | None = None
    artifact_base_url: Address | None = None

    @model_validator(mode="after")
    def _named_or_written(self) -> Self:
        written = self.model_dump(exclude_none=True, exclude={"name", "scope", "correlate"})
        if written if self.name else not (self.kind and self.endpoint):
            raise ValueError("give either 'name', or 'kind' and 'endpoint'")
        return self


class PulledRun(Shape):
    case_id: CaseId | None = Field(default=None, description="Default: the case that the trace itself belongs to.")
    run_id: Text = Field(min_length=1, max_length=200)


class Window(Shape):
    since: AwareDatetime
    until: AwareDatetime | None = None
    limit: Positive | None = Field(default=None, description="Take only this many. Without it, all must fit.")


class Pull(IngestOptions):
    source: SourceChoice
    runs: list[PulledRun] = []
    window: Window | None = None
    retries: int = Field(default=2, ge=0, le=5, description="For a trace that has not arrived, or a busy platform.")

    @model_validator(mode="after")
    def _says_which(self) -> Self:
        if bool(self.runs) == bool(self.window):
            raise ValueError("give either 'runs' or 'window'")
        return self
