"""What a release gate is asked, and what it answers."""

from typing import Literal

from pydantic import Field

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

BASELINE_TRIALS = 8
Ruling = Literal["pass", "block", "blocked_missing", "not_comparable"]
ReasonKind = Literal[
    "input_diverged",
    "input_unverified",
    "judgment_unrecorded",
    "verdicts_replaced",
    "mixed_agents",
    "policy_unresolvable",
    "confounded",
    "identity_unverified",
    "policy_mismatch",
    "no_shared_cases",
    "critical_case_failed",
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


class GatePolicy(Significance):
    max_regressions: Count = 0
    comparability: Literal["require_full", "allow_partial"] = "require_full"
    max_missing_cases: Count | None = Field(default=None, description="Under `allow_partial`. Default: no limit.")
    max_missing_fraction: Fraction | None = None
    max_metric_loss_fraction: Fraction | None = None
    max_unmeasured_fraction: Fraction | None = Field(
        default=None, description="Of a side's scores, and of its trials. Unless set, every trial needs a verdict."
    )
    allow_metric_kind_change: bool = False
    allow_confounds: list[Axis] = []
    allow_unverified_identity: bool = False
    allow_unverified_input: bool = False
    allow_unrecorded_judgments: bool = False
    allow_unconfirmed: bool = Field(default=False, description="Pass a case that collapsed in too few trials to test.")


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
        """The one that decided. A pass has none."""
        return None if self.decision == "pass" else self.reasons[0]


class TrialRequest(Shape):
    """The same number of further trials of each of these cases."""

    side: SideName
    case_ids: list[str]
    trials: Positive
    first_trial: Count = Field(description="Number them from here, or an agent seeded by `{{trial}}` repeats itself.")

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
