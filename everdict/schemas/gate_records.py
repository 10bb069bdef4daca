"""These shapes describe gates and baselines as they are asked for and stored."""

from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from everdict.schemas.base import Name, PageQuery, Shape, Text
from everdict.schemas.gate_decisions import GateDecision, GatePolicy
from everdict.schemas.registry import LATEST, Ref


def _says_why(text: str) -> str:
    if not text.strip():
        raise ValueError("must say why")
    return text.strip()


Reason = Annotated[Text, Field(max_length=2000), AfterValidator(_says_why)]
GateStatus = Literal["waiting", "confirming", "decided", "cancelled"]


class GateChoice(Shape):
    """The `gate` of an eval."""

    baseline: Name = Field(default=LATEST, description="A scorecard's id, or the newest promoted baseline.")
    policy: GatePolicy = Field(default_factory=GatePolicy)
    confirm: bool = Field(default=True, description="Run further trials where they can change the decision.")
    reuse: bool | None = Field(
        default=None, description="Reuse the baseline's model replies. Default: those of the providers' own endpoints."
    )


class GateRequest(Shape):
    baseline: Name
    candidate: Name
    policy: GatePolicy = Field(default_factory=GatePolicy)


class DiffQuery(Shape):
    baseline: Name
    candidate: Name
    z: float | None = Field(default=None, gt=0, description="Judge each case alone at this threshold, with no FDR.")


class ScoringPin(Shape):
    revision: int
    score_plane_digest: str


class OverrideRequest(Shape):
    decision_id: Name
    reason: Reason


class Override(Shape):
    by: str
    reason: str
    at: datetime


class GateRecord(GateDecision):
    id: str
    baseline_scoring: ScoringPin
    candidate_scoring: ScoringPin | None = None
    decided_by: str
    decided_at: datetime
    override: Override | None = None


class SubmittedGate(Shape):
    """The gate that a submit asked for. Once decided, its decision is in `gates` under the same id."""

    id: str
    baseline: str
    status: GateStatus
    scorecards: list[str] = Field(description="Its extra trials. They were chosen by outcome, so they enter no rate.")


class Promotion(Shape):
    scorecard: Name
    force: Reason | None = Field(default=None, description="Promote it despite the refusals, for this reason.")


class BaselineRecord(Shape):
    scorecard: str
    dataset: Ref
    harness: Ref
    folder: str | None = Field(default=None, description="Of its eval, if that has ids named after its files.")
    trials: int
    promoted_by: str
    promoted_at: datetime
    forced: str | None = Field(default=None, description="The reason given for forcing it.")
    despite: list[str] | None = None


class BaselineFilter(PageQuery):
    dataset: str | None = None
    harness: str | None = None


class Period(Shape):
    start: date | None = Field(default=None, alias="from")
    end: date | None = Field(default=None, alias="to", description="Included.")


class DecisionCounts(Shape):
    total: int
    passed: int = Field(alias="pass")
    block: int
    blocked_missing: int
    not_comparable: int


class OverrideEntry(Override):
    decision_id: str
    decision: str
    baseline: str
    candidate: str


class Overrides(Shape):
    count: int
    entries: list[OverrideEntry] = Field(description="The newest 200.")


class GateAudit(Shape):
    decisions: DecisionCounts
    overrides: Overrides
    override_rate: float | None = Field(default=None, description="Overrides over block and blocked_missing.")
    forced_promotions: list[BaselineRecord] = Field(description="The newest 200.")


class ManifestCheck(Shape):
    subject: str
    status: Literal["match", "drifted", "missing", "unverifiable"]
    stored: str
    current: str | None = None
    note: str | None = None


class ManifestReport(Shape):
    id: str
    checks: list[ManifestCheck]
    caveat: str
