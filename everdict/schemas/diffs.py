"""These shapes say how one scorecard differs from another."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from everdict.core.documents import with_numbers
from everdict.schemas.base import Shape
from everdict.schemas.policy import CriticalCase, PolicyStamp
from everdict.schemas.scores import Direction
from everdict.schemas.summaries import Interval

SideName = Literal["baseline", "candidate"]
Axis = Literal["dataset_content", "grading_plan", "judge_set", "harness_model", "execution_world", "simulated_user"]
Comparability = Literal["full", "partial", "none"]
Change = Literal["broke", "fixed", "unmeasured", "same"]
Reading = Literal["improved", "regressed", "unchanged", "unknown"]
Unit = Literal["rate", "score", "usd", "tokens", "ms", "number"]
Fraction = Annotated[float, Field(ge=0, le=1, strict=True), BeforeValidator(with_numbers)]


class Significance(Shape):
    """When a difference counts as more than chance."""

    alpha: float = Field(default=0.05, ge=1e-9, le=0.5, description="False alarms: half for the suite, half for cases.")
    fdr_alpha: float | None = Field(
        default=0.025, gt=0, lt=1, description="Default: half of `alpha`. With null, `zThreshold` judges each case."
    )
    z_threshold: float = Field(default=1.96, gt=0)
    min_delta: Fraction = Field(default=0, description="The smallest change in one case's rate that counts.")

    @property
    def suite_alpha(self) -> float:
        return self.alpha / 2

    @model_validator(mode="after")
    def _share_alpha(self) -> Self:
        if "fdr_alpha" not in self.model_fields_set:
            self.fdr_alpha = self.alpha - self.suite_alpha
        return self

    # A return type would take the place of the fields in the JSON schema.
    @model_serializer(mode="wrap")
    def _keep_null(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        """Keeps a null `fdrAlpha`. If it were left out like any other null, it would be read back as the default."""
        return serialize(self) | ({"fdrAlpha": None} if self.fdr_alpha is None else {})


class Capped(Shape):
    totals: dict[str, int] = Field(default={}, description="The true length of each list that can be cut short.")
    truncated: list[str] = Field(default=[], description="The lists that hold only their first entries.")


class Delta(Shape):
    """One figure on both sides. Each side's is the mean over the compared cases of the case's own mean."""

    baseline_mean: float
    candidate_mean: float
    delta: float
    reading: Reading = Field(description="Which way it went, whether or not by chance.")
    cases: int | None = None
    p: float | None = Field(default=None, description="One-sided, for the way that it went.")
    moved: bool = Field(default=False, description="Taken alone, the change is more than chance.")
    blocks: bool = Field(default=False, description="The gate found it significant and large.")


class MetricDelta(Delta):
    metric: str
    direction: Direction | None = None
    unit: Unit = Field(default="number", description="A `rate` is a share of passes, and a `score` is from 0 to 1.")


class TagDelta(Delta):
    """The pass rate of the cases that have this tag."""

    tag: str


class NamedCase(Shape):
    case_id: str
    task: str | None = Field(default=None, description="Its start, on one line.")


class CaseChanges(Shape):
    """How the candidate's cases differ from the baseline's. `totals` counts each list, as `changes.added`."""

    added: list[NamedCase] = []
    edited: list[NamedCase] = Field(default=[], description="The agent is given the same, so they are still compared.")
    reworded: list[NamedCase] = Field(default=[], description="The agent is given something else. They enter no test.")
    not_regraded: list[NamedCase] = Field(
        default=[], description="Their grading changed and the baseline could not be graded again. They enter no test."
    )
    removed: list[NamedCase] = []


class MetricFlip(Shape):
    """A diagnosis. Only the verdict of a case can make a regression."""

    case_id: str
    trial: int | None = None
    metric: str
    baseline: float
    candidate: float
    delta: float
    pass_change: Literal["broke", "fixed"]


class CaseTransition(NamedCase):
    trial: int | None = None
    baseline: bool | None = None
    candidate: bool | None = None
    change: Change


class MissingCases(Shape):
    cases_only_in_baseline: list[str]
    cases_only_in_candidate: list[str]
    unscored_cases: list[str] = Field(description="On both sides, but with no verdict on one of them.")


class Missing(MissingCases):
    metrics_only_in_baseline: list[str]
    metrics_only_in_candidate: list[str]


class Overlap(Shape):
    shared_cases: int
    baseline_cases: int
    candidate_cases: int


class MetricCoverage(Shape):
    """Over the cases that both sides ran to the end. One measured in half of its trials counts as a half."""

    metric: str
    baseline_cases: int
    baseline_measured: float
    candidate_cases: int
    candidate_measured: float


class SideCoverage(Shape):
    scores: int
    unmeasured: int
    unmeasured_fraction: float | None = None
    trials: int
    trials_without_verdict: int


class Coverage(Shape):
    baseline: SideCoverage
    candidate: SideCoverage


class IncomparableMetric(Shape):
    metric: str
    reason: Literal["kind_changed"] = "kind_changed"


class Confound(Shape):
    axis: Axis
    detail: str


class UnverifiedAxis(Confound):
    reason: Literal["unsealed", "digest_era", "composite", "unresolved"]


class ExperimentIdentity(Shape):
    """Each axis is known to be the same, known to differ, or not known."""

    held: list[Axis]
    confounds: list[Confound]
    unverified: list[UnverifiedAxis]


class CaseRates(NamedCase):
    baseline_rate: float
    baseline_trials: int
    candidate_rate: float
    candidate_trials: int
    delta: float
    failed_in: str | None = Field(default=None, description="A gate's extra scorecard, if it first failed there.")


class TrialCaseDelta(CaseRates):
    z: float
    method: Literal["fisher", "z"]
    p: float = Field(description="Two-sided.")
    significant: bool
    fdr_suppressed: bool | None = Field(default=None, description="Significant alone, but not among so many cases.")


class TrialDiff(Significance):
    cases: list[TrialCaseDelta] = Field(description="Drops first, then the smallest p first.")
    regressions: list[TrialCaseDelta]
    improvements: list[TrialCaseDelta]
    missing: MissingCases


class SuiteTest(Shape):
    """Whether the candidate passes less often over all the cases that have verdicts on both sides."""

    cases: int
    difference: float = Field(description="The mean over cases of the candidate's rate less the baseline's.")
    interval: Interval
    p: float = Field(description="Exact, one-sided and paired by case.")
    alpha: float = Field(description="What `p` was held against.")
    significant: bool
    detectable_drop: float | None = Field(
        default=None, description="About the smallest drop that is caught 4 times in 5. Absent if none is."
    )


class PolicyMismatch(Shape):
    baseline: PolicyStamp
    candidate: PolicyStamp


class ScorecardDiff(Capped):
    baseline: str = Field(description="The label of its harness.")
    candidate: str
    comparability: Comparability
    experiment: ExperimentIdentity
    pass_rate: Delta | None = None
    metrics: list[MetricDelta]
    tags: list[TagDelta] = Field(default=[], description="The largest drop first.")
    changes: CaseChanges = Field(default_factory=CaseChanges)
    regressions: list[MetricFlip]
    improvements: list[MetricFlip]
    case_transitions: list[CaseTransition] = Field(description="Trial by trial, those that changed first.")
    transition_counts: dict[Change, int]
    transitions_unavailable: bool | None = None
    missing: Missing
    overlap: Overlap
    metric_coverage: list[MetricCoverage]
    coverage: Coverage
    incomparable: list[IncomparableMetric]
    suite: SuiteTest | None = None
    trials: TrialDiff | None = None
    policy_mismatch: PolicyMismatch | None = None
    policy_unresolvable: list[SideName] | None = None
    critical_cases: list[CriticalCase] | None = None
