"""These shapes say what many scorecards add up to: the trend, the leaderboard, flakes, the ops report and the pivot."""

from datetime import datetime
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from everdict.core import limits
from everdict.errors import suggest
from everdict.schemas.base import Name, Shape, Text
from everdict.schemas.gate_records import Period
from everdict.schemas.groups import COLUMN_PREFIX, EXPECTED, TAG
from everdict.schemas.registry import Ref
from everdict.schemas.results import Outcome
from everdict.schemas.scorecards import ScorecardStatus
from everdict.schemas.scores import Direction
from everdict.schemas.summaries import Interval, Outcomes

Metric = Annotated[str | None, Field(description="A grader's or judge's metric. Default: the verdict.")]
Limit = Annotated[int, Field(ge=1, le=limits.PAGE_ITEMS)]
Offset = Annotated[int, Field(ge=0, le=10**9, description="How many to skip before those that `limit` counts.")]
Difference = Literal["datasetVersion", "cases", "grading"]


class ScopeQuery(Period):
    """Picks scorecards that can be compared. By default, those like the newest one that ran a whole dataset."""

    dataset: Name | None = Field(default=None, description="A dataset's id. Default: that of the newest scorecard.")
    dataset_version: Name | None = None
    like: Name | None = Field(default=None, description="A scorecard whose cases and grading the others must share.")
    harness: Name | None = Field(default=None, description="A harness's id.")
    model: str | None = None
    judge_model: str | None = None


class LeftOut(Shape):
    """Scorecards that match the filters and were not used, each under its first reason. Zeros are absent."""

    experiments: int | None = None
    incomplete: int | None = Field(default=None, description="Unsettled, failed, cancelled or superseded.")
    unresolvable: int | None = Field(default=None, description="Their verdict policy cannot be resolved.")
    biased: int | None = Field(default=None, description="Retries that threw failing verdicts away.")
    reused: int | None = Field(default=None, description="They reused a baseline's replies, so they are not fresh.")
    retried: int | None = Field(default=None, description="A later retry holds their results.")
    subsets: int | None = None
    other_versions: int | None = None
    other_cases: int | None = Field(default=None, description="They ran more than the subset that is shown.")
    other_grading: int | None = None

    def in_words(self) -> str:
        return ", ".join(f"{count:,} {_REASONS[name]}" for name, count in self if count)


_REASONS = {
    "experiments": "ungraded",
    "incomplete": "still running or stopped early",
    "unresolvable": "with an unresolvable policy",
    "biased": "with replaced verdicts",
    "reused": "with reused replies",
    "retried": "retried since",
    "subsets": "on a subset",
    "other_versions": "on another dataset version",
    "other_cases": "on more cases",
    "other_grading": "graded differently",
}


class Cohort(Shape):
    """Scorecards with the same dataset version, cases and grading."""

    like: str = Field(description="The newest of them. Pass it as `like` to see these.")
    dataset_version: str
    cases: int
    subset: bool
    scorecards: int
    differs: list[Difference] = Field(description="From the cohort that is shown.")


class Scope(Shape):
    dataset: str | None = None
    shown: Cohort | None = Field(default=None, description="Absent if no scorecard can be used.")
    left_out: LeftOut
    others: list[Cohort] = Field(description="The newest 10 cohorts that were left out.")
    metrics: list[str] = Field(description="What `metric` may be.")


class Standing(Shape):
    """How one scorecard did on one metric."""

    scorecard_id: str
    created_at: datetime
    harness: Ref
    pinned_image: str | None = None
    model: str | None = Field(default=None, description="The one that most trials called, else the declared one.")
    score: float | None = None
    interval: Interval | None = Field(default=None, description="Of a rate. It lets each error go either way.")
    pass_rate: float | None = Field(default=None, description="Over the trials that were measured.")
    mean: float | None = None
    trials: int
    measured: int
    errors: int = Field(description="Trials that were not measured.")
    usd_per_trial: float | None = Field(default=None, description="The agent's mean cost, over `pricedTrials`.")
    priced_trials: int


class TrendQuery(ScopeQuery):
    metric: Metric = None
    baseline: Name = Field(
        default="first", description="The same harness's `first` or `previous`, or a scorecard's id."
    )
    limit: Limit = Field(default=200, description="The newest points.")
    offset: Offset = 0


class TrendPoint(Standing):
    """`score` is the pass rate, or else the mean."""

    variant: str | None = Field(default=None, description="Its name in its matrix.")
    baseline_id: str | None = Field(default=None, description="The scorecard that the change is measured against.")
    delta_vs_baseline: float | None = None
    regressed: bool = Field(description="It moved the wrong way, by however little.")
    significant: bool = Field(description="Its interval and the baseline's do not overlap.")


class Trend(Shape):
    scope: Scope
    dataset: str | None = None
    metric: str | None = None
    direction: Direction | None = None
    baseline: str
    points: list[TrendPoint] = Field(description="Oldest first.")
    total: int


LeaderboardSort = Literal["rank", "name", "model", "couldRank", "passHatK", "cost", "costPerPass", "errors"]


class LeaderboardQuery(ScopeQuery):
    sort: LeaderboardSort = Field(default="rank", description="The best comes first, and a row with no value last.")
    reverse: bool = False
    metric: Metric = None
    window: Literal["latest", "best"] = Field(default="latest", description="`best` flatters whoever ran most often.")
    limit: Limit = 100


class LeaderboardRow(Standing):
    """A trial that was not measured counts against a rate's `score`, and either way in its `interval`."""

    rank: int | None = Field(default=None, description="Absent if nothing of it was measured.")
    best_rank: int | None = Field(
        default=None, description="Behind only the rows whose intervals are clear of its own."
    )
    worst_rank: int | None = None
    model_unknown: bool | None = None
    judge_models: list[str] | None = None
    k: int | None = Field(default=None, description="The fewest trials that a case has, if that is more than one.")
    pass_hat_k: float | None = Field(
        default=None, description="The chance that all of k trials pass. An error is no pass."
    )
    runs: int = Field(description="Scorecards of this harness and model. The row shows one of them.")
    variant: str | None = Field(default=None, description="Its name in the newest matrix that ran it.")
    values: dict[str, str] | None = Field(default=None, description="Those that the matrix gave it.")
    usd_per_pass: float | None = Field(default=None, description="The cost of a trial over the score, for a rate.")
    frontier: bool = Field(default=False, description="No other row beats it on both quality and cost.")

    @property
    def name(self) -> str:
        """A variant's values say more than its version, which is a digest."""
        if self.variant:
            return f"{self.harness.id} ({self.variant})"
        harness = self.harness.id if self.harness.version == "unversioned" else str(self.harness)
        return f"{harness} {self.model}" if self.model and self.model != harness else harness


class Leaderboard(Shape):
    scope: Scope
    dataset: str | None = None
    metric: str | None = None
    direction: Direction | None = None
    window: Literal["latest", "best"]
    rows: list[LeaderboardRow]
    total: int


class FlakeQuery(ScopeQuery):
    last: Limit = Field(default=200, description="How many of the newest scorecards to read.")
    limit: Limit = 100
    offset: Offset = 0


class FlakeEntry(Shape):
    case_id: str
    task: str | None = Field(default=None, description="The start of the task, if the case's id was derived.")
    harness: Ref
    pinned_image: str | None = None
    model: str | None = None
    runtime: str | None = None
    observations: int
    passes: int
    failures: int
    flake_score: float = Field(description="1 for a coin toss, and near 0 for a case that seldom changes.")
    scorecard_id: str = Field(description="The newest in which it failed.")


class FlakeIndex(Shape):
    scope: Scope
    entries: list[FlakeEntry]
    total: int = Field(description="Flaky pairs of a case and an agent.")
    observed_keys: int = Field(description="Pairs that have two verdicts or more, and so could show a flake.")
    scorecards: int = Field(description="How many were read.")


class BatchCounts(Shape):
    total: int
    unsettled: int
    succeeded: int
    failed: int
    cancelled: int
    superseded: int


class EvidenceCounts(Shape):
    trace: dict[str, int]
    snapshot: dict[str, int]


class OpsRates(Shape):
    """Each is absent if there is nothing to divide by."""

    infra_failure: float | None = Field(default=None, description="Of the executed trials.")
    unmeasured: float | None = Field(default=None, description="Of the gradeable trials that should have a verdict.")
    trace_complete: float | None = Field(default=None, description="Of the executed trials.")


class OpsReport(Shape):
    batches: BatchCounts
    cases: Outcomes = Field(description="The trials of the settled batches.")
    evidence: EvidenceCounts
    rates: OpsRates
    failure_codes: dict[str, int] = Field(description="The commonest first.")
    spent_usd: float = Field(description="What agents and judges reported.")


class Backfill(Shape):
    scanned: int
    updated: int


Dimension = Literal[
    "dataset",
    "datasetVersion",
    "harness",
    "harnessVersion",
    "model",
    "judgeModel",
    "status",
    "originSource",
    "repo",
    "owner",
    "day",
    "week",
    "month",
]
Measure = Literal["passRate", "mean", "count", "latest", "usd", "latency"]


def _known_dimension(name: str) -> str:
    known = [*get_args(Dimension), TAG, EXPECTED]
    if name not in known and not name.startswith(COLUMN_PREFIX):
        raise ValueError(f"{name[:60]!r} is no dimension, and a column is written vars.COLUMN. {suggest(name, known)}")
    return name


DimensionOrSlice = Annotated[
    str,
    AfterValidator(_known_dimension),
    Field(max_length=300, description=f"One of {', '.join(get_args(Dimension))}, tag, expected, or vars.COLUMN."),
]
TIME_DIMENSIONS: tuple[Dimension, ...] = ("day", "week", "month")
Choices = Annotated[list[Text] | None, Field(max_length=100)]


class PivotFilters(Period):
    dataset: Choices = None
    dataset_version: Choices = None
    harness: Choices = None
    model: Choices = None
    judge_model: Choices = None
    status: list[ScorecardStatus] | None = None
    owner: Choices = None
    origin_source: Choices = None


class PivotSort(Shape):
    by: Literal["measure", "label"] = "measure"
    dir: Literal["asc", "desc"] = "desc"


class PivotQuery(Shape):
    filters: PivotFilters = Field(default_factory=PivotFilters)
    group_by: list[DimensionOrSlice] = Field(default=["harness"], max_length=2)
    pivot_by: DimensionOrSlice | None = Field(
        default=None, description="The columns of a grid, or the time axis of a line."
    )
    metric: Metric = None
    measure: Measure = Field(
        default="passRate", description="`count` is of scorecards, and `usd` and `latency` (ms) are for one trial."
    )
    viz: Literal["table", "bars", "line"] = "table"
    sort: PivotSort = Field(default_factory=PivotSort)
    search: str | None = Field(default=None, max_length=200, description="Part of a dataset, harness, model or repo.")
    include_incomplete: bool = False
    include_subsets: bool = False
    limit: Limit = Field(default=100, description="Rows or series.")
    offset: Offset = 0

    @model_validator(mode="after")
    def _can_be_answered(self) -> Self:
        if self.measure == "mean" and not self.metric:
            raise ValueError("the measure 'mean' needs a 'metric'")
        if self.viz == "line" and self.pivot_by not in (None, *TIME_DIMENSIONS):
            raise ValueError("a line's 'pivotBy' must be day, week or month")
        if len(self.slices) > 1:
            raise ValueError("scorecards can be split by only one tag or column at a time")
        if self.metric and (self.slices or self.measure == "latency"):
            raise ValueError("a tag, a column and the measure 'latency' go with the verdict, and not with a 'metric'")
        return self

    @property
    def slices(self) -> list[str]:
        """These are the dimensions that split a scorecard's cases."""
        return list({name for name in (*self.group_by, self.pivot_by) if name and name not in get_args(Dimension)})


class Pooled(Shape):
    """The measure over some scorecards. An error counts against a rate, and either way in its interval."""

    count: int = Field(description="Scorecards.")
    cases: int = Field(description="Trials that went into `value`.")
    errors: int = Field(description="Trials that were not measured.")
    value: float | None = None
    interval: Interval | None = None
    missing: int | None = Field(default=None, description="Scorecards that have no such value.")
    mixed: list[Literal["dataset", "datasetVersion", "cases", "grading"]] | None = Field(
        default=None, description="What differs between the scorecards that were pooled."
    )


class PivotCell(Pooled):
    key: str


class PivotRow(Pooled):
    key: str
    labels: list[str]
    cells: list[PivotCell] = Field(description="Only those that have scorecards, in the order of `pivotKeys`.")


class PivotSeries(Shape):
    label: str
    points: list[PivotCell] = Field(description="Only those that have scorecards, in the order of `buckets`.")


class Pivot(Shape):
    """A grid has `rows` and `pivotKeys`. A line has `series` and `buckets`."""

    kind: Literal["grid", "line"]
    metric: str | None = None
    measure: Measure
    rows: list[PivotRow] | None = None
    pivot_keys: list[str] | None = None
    series: list[PivotSeries] | None = None
    buckets: list[str] | None = None
    total: int = Field(description="Scorecards that were used.")
    groups: int = Field(description="Rows or series, before `limit`.")
    left_out: LeftOut
    mixed: list[Literal["dataset", "datasetVersion", "cases", "grading"]] | None = Field(
        default=None, description="What differs between all the scorecards, so that rows may not be comparable."
    )


ExportFormat = Literal["csv", "jsonl", "json", "yaml"]


class ExportQuery(Shape):
    format: ExportFormat = "csv"
    outcome: Outcome | None = None
    group: str | None = Field(default=None, max_length=100, description="The `key` of a cause or a slice.")
    as_dataset: bool = Field(default=False, description="The cases of those results, each once, with no answers.")

    @model_validator(mode="after")
    def _format_fits(self) -> Self:
        if self.format in ("json", "yaml") and not self.as_dataset:
            raise ValueError(f"{self.format} is for a dataset. Results are written as csv or jsonl")
        return self
