"""These shapes hold evidence that a caller supplies, or that a mapping takes out of a trace."""

from typing import Annotated, Any, Literal

from pydantic import Field

from everdict.schemas.base import Shape, Text
from everdict.schemas.cases import Milestone
from everdict.schemas.patterns import matching
from everdict.schemas.trace import TraceEvent


class PastedSnapshot(Shape):
    kind: Literal["prompt", "repo", "browser", "os-use"] = "prompt"
    output: Text | None = None
    diff: str | None = None
    changed_files: list[str] | None = None
    head_sha: Text | None = None
    url: str | None = None
    dom: str | None = None
    dom_ref: str | None = None
    screenshot: str | None = Field(default=None, description="Base64, or a data URI.")
    screenshot_ref: str | None = None
    console: list[Any] | None = None
    windows: list[Any] | None = None


class TraceEvidence(Shape):
    """What a mapping took out of a trace."""

    final_answer: Text | None = None
    dom: str | None = None
    screenshot: str | None = None
    screenshot_ref: str | None = None
    screenshot_media_type: str | None = None
    custom: dict[
        Annotated[
            str,
            matching(
                r"^[A-Za-z_][A-Za-z0-9_-]*$", "a name of letters, digits, _ and -, such as cart_total", max_length=80
            ),
        ],
        Text,
    ] = {}


class PastedEvidence(Shape):
    source: Literal["trace"]
    trace: list[TraceEvent]
    task: Text | None = Field(default=None, description="Default: the trace's first user message.")
    expected: Text | None = None
    milestones: list[Milestone] = []
    snapshot: PastedSnapshot | None = None
    trace_evidence: TraceEvidence | None = None
