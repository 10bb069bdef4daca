"""These shapes say what a workspace may spend, what it has spent, and what a scorecard is likely to."""

from datetime import date

from pydantic import Field

from everdict.core import limits
from everdict.schemas.base import Name, Positive, Shape


class WorkspaceLimits(Shape):
    """An absent limit is no limit. The first three are totals since the workspace was made."""

    usd: float | None = Field(default=None, ge=0)
    tokens: int | None = Field(default=None, ge=0, le=2**62)
    runs: int | None = Field(default=None, ge=0, le=2**62)
    max_concurrent: Positive | None = Field(default=None, description="Trials at once on the fleet's workers.")


class Metered(Shape):
    usd: float = 0
    tokens: int = 0
    unpriced: int | None = Field(default=None, description="Runs and judges' calls whose cost `usd` lacks.")


class WorkspaceUsage(Metered):
    runs: int = 0
    agents: Metered
    judges: Metered
    simulated_users: Metered | None = None
    judge_calls: int = 0


class WorkspaceBudget(Shape):
    limit: WorkspaceLimits
    usage: WorkspaceUsage
    exceeded: str | None = Field(default=None, description="Which limit has been reached.")


class UsageQuery(Shape):
    """Scorecards count on the day, in UTC, on which they were submitted."""

    since: date | None = Field(default=None, alias="from")
    until: date | None = Field(default=None, alias="to")


class EstimateQuery(Shape):
    dataset: Name
    harness: Name
    cases: Positive | None = Field(default=None, description="Default: all of the dataset's latest version.")
    trials: int = Field(default=1, ge=1, le=limits.TRIALS_PER_CASE)
    concurrency: int = Field(default=4, ge=1, le=limits.CONCURRENCY)


class EstimateBasis(Shape):
    scorecards: int
    samples: int


class PerCase(Shape):
    usd_median: float
    duration_sec_median: float


class Projection(Shape):
    cases: int
    trials: int
    concurrency: int
    usd: float = Field(description="For the agent.")
    judge_usd: float = Field(description="If it has the judges that the earlier scorecards had.")
    user_usd: float | None = Field(default=None, description="If it has the simulated user that they had.")
    at_least: bool | None = Field(default=None, description="Some of the earlier costs are unknown.")
    wall_seconds: int


class Estimate(Shape):
    """With no history there is only a basis."""

    basis: EstimateBasis
    per_case: PerCase | None = None
    estimate: Projection | None = None
