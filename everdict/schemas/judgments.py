"""These shapes say what a judge is shown, and what it returns."""

from typing import Any

from pydantic import Field

from everdict.schemas.base import Shape
from everdict.schemas.judges import JudgeKind, Requirement
from everdict.schemas.model_specs import CallPrices
from everdict.schemas.reuse import TrialReuse
from everdict.schemas.scores import Score


class Coverage(Shape):
    present: bool
    chars: int
    truncated: bool


class Cut(Shape):
    name: str
    chars: int
    kept: int


class RequirementsReport(Shape):
    satisfied: list[Requirement]
    missing: list[Requirement]
    warnings: list[str]


class Screenshot(Shape):
    media_type: str
    data: str = Field(description="Base64.")


class Preview(Shape):
    kind: JudgeKind
    prompt: str = Field(description="All the text that a model or an agent gets. Empty for a code judge.")
    screenshot: Screenshot | None = None
    verdict_schema: dict[str, Any] | None = Field(default=None, description="Sent to ask for structured output.")
    context: str | None = Field(default=None, description="The file that a code judge gets.")
    evidence: dict[str, Coverage]
    cuts: list[Cut]
    warnings: list[str]
    requirements: RequirementsReport | None = None


class JudgeCall(Shape):
    """One call to a model, answered or not. An absent count or cost is unknown, which is not 0."""

    model: str | None = None
    latency_ms: float | None = None
    input_tokens: int | None = Field(default=None, description="Cached tokens included.")
    output_tokens: int | None = Field(default=None, description="Reasoning tokens included.")
    cached_input_tokens: int | None = None
    usd: float | None = None
    prices: CallPrices | None = Field(default=None, description="Absent if the call reported its own cost.")
    reused: bool | None = Field(default=None, description="It got the baseline's reply, so nothing was paid.")
    error: str | None = None

    @property
    def unpriced(self) -> bool:
        """A call that failed before the model answered costs nothing."""
        return self.usd is None and (self.error is None or self.input_tokens is not None)


class Judgment(Shape):
    """What one judge made of one run. The overall score comes first."""

    scores: list[Score]
    reply: str | None = Field(default=None, description="The judge's last reply, as it came.")
    calls: list[JudgeCall] = []
    cuts: list[Cut] = []
    reuse: TrialReuse | None = None

    @property
    def paid_calls(self) -> list[JudgeCall]:
        return [call for call in self.calls if not call.reused]

    @property
    def usd(self) -> float | None:
        known = [call.usd for call in self.paid_calls if call.usd is not None]
        return sum(known) if known else None
