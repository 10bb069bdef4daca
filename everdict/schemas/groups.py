"""These shapes hold a scorecard's trials in groups: by what went wrong, by tag, or by a column of the dataset."""

from typing import Annotated, Literal

from pydantic import Field

from everdict.schemas.base import Name, Shape, Text
from everdict.schemas.diffs import NamedCase
from everdict.schemas.model_specs import ModelSpec
from everdict.schemas.summaries import Interval

CAUSE, TAG, EXPECTED, COLUMN_PREFIX = "cause", "tag", "expected", "vars."
NO_VALUE = "(none)"

CauseKind = Literal[
    "exception",
    "crash",
    "timeout",
    "tool",
    "refusal",
    "empty",
    "format",
    "check",
    "judge",
    "error",
    "ungraded",
    "other",
]
GroupBy = Annotated[str, Field(max_length=300, description="`cause`, `tag`, `expected` or `vars.COLUMN`.")]


class Example(NamedCase):
    trial: int
    run_id: str
    detail: str


class Concentration(Shape):
    """Something that a cause's cases have far more often than chance would give them."""

    by: str = Field(description="`tag`, `tool`, `expected` or `vars.COLUMN`.")
    value: str
    share: float = Field(description="Of the cause's cases.")
    share_elsewhere: float = Field(description="Of all other cases.")


class Group(Shape):
    name: str
    key: str = Field(description="Pass it as `group` to list the results.")
    passed: int
    total: int = Field(description="Of a cause, its trials. Of a slice, its trials that have a verdict.")
    cases: int
    errors: int = Field(description="Trials with no verdict.")
    pass_rate: float | None = None
    interval: Interval | None = None
    usd_per_trial: float | None = Field(default=None, description="The agent's mean cost, over `pricedTrials`.")
    priced_trials: int = 0
    latency_ms: float | None = Field(default=None, description="The mean, over `timedTrials`.")
    timed_trials: int = 0
    kind: CauseKind | None = None
    subject: str | None = Field(default=None, description="The exception's type, the tool, or the check.")
    pattern: str | None = Field(default=None, description="What its messages have in common.")
    by_model: bool | None = Field(default=None, description="A model made this group, from the judges' reasons.")
    concentrations: list[Concentration] | None = None
    examples: list[Example] | None = None
    in_baseline: int | None = Field(default=None, description="The baseline's trials with this cause. 0 means new.")
    case_ids: list[str] | None = None


class GroupsQuery(Shape):
    by: GroupBy = CAUSE
    baseline: Name | None = Field(default=None, description="A scorecard's id, or `latest`. Shows which are new.")
    case_ids: bool = Field(default=True, description="False leaves out each group's `caseIds`.")


class Groups(Shape):
    by: str
    groups: list[Group] = Field(description="Causes go by size, new ones first. Slices go by pass rate, lowest first.")
    gone: list[Group] | None = Field(default=None, description="The baseline's causes that are no longer seen.")
    slices: list[str] = Field(description="The values of `by` that divide these cases into a few groups.")


class ReasonGrouping(Shape):
    model: ModelSpec | Text | None = Field(default=None, description="Default: the model of the scorecard's judge.")
    dry_run: bool = Field(default=False, description="Only estimate the cost.")


class GroupedReasons(Shape):
    model: str
    trials: int = Field(description="Trials whose reasons the model is given.")
    left: int = Field(description="Trials that are over the limit for one request. Ask again to group them.")
    grouped: int = 0
    estimated: bool = Field(description="No call was made, and the figures are an estimate.")
    calls: int
    input_tokens: int | None = None
    output_tokens: int | None = None
    usd: float | None = Field(default=None, description="Absent if the model has no prices.")
    problem: str | None = Field(default=None, description="Why the model stopped before the end.")
