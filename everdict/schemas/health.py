"""These shapes say which of a dataset's cases may be at fault, rather than the agents that fail them."""

from pydantic import Field

from everdict.schemas.analytics import Limit, Scope, ScopeQuery
from everdict.schemas.base import Count, Shape


class HealthQuery(ScopeQuery):
    limit: Limit = Field(default=50, description="Entries of each list.")
    offset: Count = 0


class NamedCase(Shape):
    case_id: str
    task: str = Field(description="An excerpt.")
    expected: str | None = Field(default=None, description="An excerpt.")


class UnpassedCase(NamedCase):
    agents: int = Field(description="Those that have a verdict on it.")
    failures: int
    scorecard_id: str = Field(description="The newest in which it failed.")


class DisputedCase(NamedCase):
    answer: str = Field(description="What most agents said instead.")
    agreeing: int
    agents: int = Field(description="Those that have a verdict on it.")
    scorecard_id: str = Field(description="One in which an agent gave that answer.")


class Repeat(Shape):
    """Cases that ask the same, apart from letter case and spacing."""

    count: int
    cases: list[NamedCase] = Field(description="The first 10.")
    conflicting: bool = Field(description="They expect different answers.")
    other_columns: list[str] = Field(description="The columns in which they differ.")


class HealthCounts(Shape):
    disputed: int
    never_passed: int
    repeats: int


class DatasetHealth(Shape):
    scope: Scope
    dataset_version: str | None = Field(default=None, description="Absent if the workspace has no dataset to show.")
    cases: int = Field(description="Of the whole dataset.")
    agents: int = Field(description="Harness versions and models whose results were read.")
    counts: HealthCounts
    unread: int = Field(description="Cases that most agents fail, whose answers were too many to read.")
    disputed: list[DisputedCase] = Field(description="Those with the widest agreement first.")
    never_passed: list[UnpassedCase] = Field(description="Those that failed most often first.")
    repeats: list[Repeat] = Field(description="Conflicts first.")
