"""The verdict policy says which scores decide a trial."""

from typing import Literal, Self

from pydantic import Field, model_validator

from everdict.schemas.base import Shape, Text
from everdict.schemas.scores import Authority, Direction

Rung = Literal["ground_truth", "objective", "judge"]


class Match(Shape):
    """Every part that is given must hold. `segments` counts the colon-separated parts of the metric."""

    metric: str | None = None
    prefix: str | None = None
    segments: int | None = None
    grader: str | None = None


class MetricRule(Shape):
    match: Match
    authority: Authority
    direction: Direction | None = None
    veto: bool = Field(default=False, description="A trace check: it can fail a trial but never outranks a grader.")


class CriticalCase(Shape):
    case_id: Text | None = None
    prefix: Text | None = None

    @model_validator(mode="after")
    def _one_matcher(self) -> Self:
        if (self.case_id is None) == (self.prefix is None):
            raise ValueError("give either 'caseId' or 'prefix'")
        return self

    def matches(self, case_id: str) -> bool:
        return case_id == self.case_id if self.prefix is None else case_id.startswith(self.prefix)


class VerdictPolicy(Shape):
    id: str
    version: str
    metrics: list[MetricRule] = Field(description="The first rule that matches a score applies.")
    rungs: list[Rung] = Field(description="Highest first.")
    fallback: Authority = Field(description="The authority of a score that no rule matches.")
    critical_cases: list[CriticalCase] = []


class PolicyStamp(Shape):
    id: str
    version: str
    digest: str


class PolicyResolution(Shape):
    status: Literal["resolved", "unresolvable"]
    reason: str | None = None
