"""These shapes say what a release gate is asked, and what it answers."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, ValidationInfo, model_validator

from everdict.core.documents import with_numbers
from everdict.schemas.base import Count, Positive, Shape
from everdict.schemas.diffs import (
    Axis,
    Capped,
    CaseChanges,
    CaseRates,
    Comparability,
    Delta,
    Fraction,
    MetricDelta,
    SideName,
    Significance,
    SuiteTest,
    TagDelta,
)
from everdict.schemas.reuse import ReuseReport

BASELINE_TRIALS = 8
Ruling = Literal["pass", "block", "blocked_missing", "not_comparable"]
ReasonKind = Literal[
    "input_diverged",
    "verdicts_replaced",
    "mixed_agents",
    "policy_unresolvable",
    "confounded",
    "identity_unverified",
    "policy_mismatch",
    "no_shared_cases",
    "critical_case_failed",
    "critical_case_lost",
    "missing_cases",
    "missing_verdicts",
    "missing_metrics",
    "kind_changed",
    "unmeasured_evidence",
    "agent_crashed",
    "regression",
    "trial_regression",
    "suite_regression",
    "tag_regression",
    "metric_regression",
    "drift",
    "blind_baseline",
    "unconfirmed_regression",
    "budget_exhausted",
    "reruns_failed",
    "baseline_not_reproduced",
]


_Amount = Annotated[float, Field(ge=0, strict=True), BeforeValidator(with_numbers)]
_RETIRED_WAIVERS = ("allowUnverifiedInput", "allowUnrecordedJudgments")


class MetricLimit(Shape):
    """How far a metric may move before a significant change blocks. The key also says which way is worse."""

    max_increase: _Amount | None = Field(default=None, description="A share of the baseline's mean.")
    max_drop: _Amount | None = Field(default=None, description="In the metric's own units.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.max_increase is None) == (self.max_drop is None):
            raise ValueError("give either 'maxIncrease' or 'maxDrop'")
        return self


_LimitOrOff = Annotated[
    Annotated[MetricLimit, Tag("<limit>")] | Annotated[Literal[False], Tag("<off>")],
    Discriminator(lambda value: "<off>" if value is False else "<limit>"),
]


class GatePolicy(Significance):
    max_regressions: Count = 0
    metrics: dict[str, _LimitOrOff] = Field(default={}, max_length=200, description="`false` leaves a metric out.")
    comparability: Literal["by_case", "require_full", "allow_partial"] = "by_case"
    max_missing_cases: Count | None = Field(default=None, description="Of the baseline's cases. Default: no limit.")
    max_missing_fraction: Fraction | None = Field(default=None, description="Default: a fifth under `by_case`.")
    max_metric_loss_fraction: Fraction | None = None
    max_unmeasured_fraction: Fraction | None = Field(
        default=None, description="Of a side's scores, and of its trials. Unless set, every trial needs a verdict."
    )
    allow_metric_kind_change: bool = False
    allow_confounds: list[Axis] = []
    allow_unverified_identity: bool = False
    allow_unconfirmed: bool = Field(default=False, description="Pass a case that collapsed in too few trials to test.")

    def for_promotion(self) -> Self:
        """A new baseline is how an eval changes its cases, runtime or models, so it is gated on whatever compares."""
        changes = {
            "comparability": "allow_partial" if self.comparability == "allow_partial" else "by_case",
            "allow_confounds": sorted({*self.allow_confounds, "harness_model", "execution_world", "simulated_user"}),
            "allow_unverified_identity": True,
            "allow_metric_kind_change": True,
        }
        return self.model_copy(update=changes)

    @model_validator(mode="before")
    @classmethod
    def _without_retired_waivers(cls, given: Any, info: ValidationInfo) -> Any:
        """Version 0.1.0 wrote both keys into every policy that it stored or sent. They never had an effect."""
        if not isinstance(given, dict):
            return given
        is_stored = info.mode == "json"
        return {key: value for key, value in given.items() if key not in _RETIRED_WAIVERS or (value and not is_stored)}


class GateReason(Shape):
    kind: ReasonKind
    detail: str = Field(description="What was found.")
    advice: str | None = Field(default=None, description="What to do about it.")
    case_id: str | None = None
    metric: str | None = None
    tag: str | None = None
    count: int | None = None
    fraction: float | None = None
    waived: bool | None = Field(default=None, description="The policy tolerates it, so it did not decide.")


class GateEvidence(Capped):
    """Sides that are not comparable get no figures."""

    comparability: Comparability
    trials_gated: bool
    missing_cases: int
    missing_fraction: float | None = None
    unmeasured_fraction: float | None = None
    regressions: int | None = None
    improvements: int | None = None
    critical_failures: int | None = None
    suppressed_by_fdr: int | None = None
    suite: SuiteTest | None = None
    pass_rate: Delta | None = None
    metrics: list[MetricDelta] = Field(default=[], description="Those that block come first.")
    tags: list[TagDelta] = Field(default=[], description="Those that block come first, then the largest drop.")
    changes: CaseChanges = Field(default_factory=CaseChanges)
    broken: list[CaseRates] = Field(default=[], description="Regressions, and critical cases that collapsed.")
    suspects: list[CaseRates] = Field(default=[], description="They look broken, but chance is not ruled out.")
    flaky: list[CaseRates] = Field(default=[], description="They failed in the candidate, but they come and go.")
    extra_runs: int | None = Field(default=None, description="Spent on confirming, on both sides.")
    reuse: ReuseReport | None = Field(default=None, description="Present if the baseline's replies were on offer.")


class GateDecision(Shape):
    """Follows from the evidence and the policy alone. Only `pass` is a green light."""

    baseline: str
    candidate: str
    decision: Ruling
    summary: str
    reasons: list[GateReason] = Field(description="Those that decided come first.")
    policy: GatePolicy
    policy_digest: str
    evidence: GateEvidence

    @property
    def reason(self) -> GateReason | None:
        """Returns the reason that decided. A pass has none."""
        return None if self.decision == "pass" else self.reasons[0]


class TrialRequest(Shape):
    """The same number of further trials of each of these cases."""

    side: SideName
    case_ids: list[str]
    trials: Positive
    first_trial: Count = Field(description="Number them from here, or an agent seeded by `{{trial}}` repeats itself.")
    paired: bool = Field(
        default=False, description="Each is offered the replies of the baseline's trial of its number."
    )
    judges_only: bool = Field(default=False, description="No agent runs: stored trials go to the candidate's judges.")

    @property
    def runs(self) -> int:
        return len(self.case_ids) * self.trials


class GateStep(Shape):
    """What a confirming gate needs before it can decide. The requests may run at the same time."""

    purpose: str
    requests: list[TrialRequest]

    @property
    def runs(self) -> int:
        return sum(request.runs for request in self.requests)
