"""These shapes say what a set of trials adds up to."""

from pydantic import Field

from everdict.schemas.base import Shape
from everdict.schemas.conversations import ConversationSummary
from everdict.schemas.scores import Direction


class Interval(Shape):
    """95% confidence, for the rate over cases like these."""

    low: float
    high: float


class CasePass(Shape):
    passed: int = Field(alias="pass")
    total: int = Field(description="Trials with a verdict.")


class Outcomes(Shape):
    """executed = cancelled + infraFailed + gradeable; gradeable = unmeasured + verdicted = the rest."""

    requested: int
    executed: int
    cancelled: int
    infra_failed: int
    gradeable: int
    unmeasured: int
    verdicted: int
    passed: int
    failed: int


class VerdictSummary(Shape):
    verdicted: int
    passed: int
    failed: int
    errors: int = Field(description="Requested trials that have no verdict, for whatever reason.")
    pass_rate: float | None = None
    interval: Interval | None = None
    policy_digest: str


class LabelCount(Shape):
    label: str
    count: int


class MetricSummary(Shape):
    metric: str
    count: int = Field(description="Trials where it was measured.")
    mean: float | None = None
    pass_rate: float | None = None
    interval: Interval | None = None
    unmeasured: int = Field(default=0, description="Trials that ran and should have had it, crashed ones included.")
    overruled: int | None = Field(default=None, description="Trials that failed it, and passed on a higher authority.")
    uploaded: bool | None = Field(default=None, description="It came with ingested traces.")
    direction: Direction | None = None
    distribution: list[LabelCount] | None = None
    mode: str | None = None


class CaseTally(Shape):
    case_id: str
    task: str | None = Field(default=None, description="The start of the task, if the case's id was derived.")
    passed: int
    trials: int


class TrialSummary(Shape):
    cases: int
    min_trials: int
    max_trials: int
    pass_at1: float
    k: int
    pass_at_k: float = Field(description="The chance that at least one of k trials passes.")
    pass_hat_k: list[float] = Field(description="Entry k-1 is the chance that all of k trials pass.")
    flaky_cases: int
    flake_rate: float
    flaky: list[CaseTally] = Field(description="The first 200 flaky cases.")


class FailureTally(Shape):
    failed_cases: int = 0
    by_class: dict[str, int] = {}
    by_code: dict[str, int] = {}


class AgentModels(Shape):
    observed: list[str] = Field(description="Each is the one that some trial called most. The 20 most common.")
    declared: str | None = None
    primary: str = Field(description="The first observed, or else the declared.")


class Rollup(Shape):
    case_pass: CasePass | None = None
    outcomes: Outcomes | None = None
    verdict_summary: VerdictSummary | None = None
    trial_summary: TrialSummary | None = None
    summary: list[MetricSummary] | None = None
    critical_failures: list[CaseTally] | None = Field(default=None, description="Critical cases that never passed.")
    infra: FailureTally | None = None
    conversations: ConversationSummary | None = None
    models: AgentModels | None = None
    judge_models: list[str] | None = Field(default=None, description="Of the judges in force.")
