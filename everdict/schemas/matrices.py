"""These shapes hold a matrix as the API serves it: its variants side by side, and its cases."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from everdict.core import limits
from everdict.schemas.analytics import Standing
from everdict.schemas.base import Page, Shape
from everdict.schemas.patterns import matching
from everdict.schemas.registry import Ref
from everdict.schemas.scorecards import FinalOutcome, Plan, ScorecardRecord

CaseChoice = Literal["differing", "agreeing", "all"]


class NamedVariant(Shape):
    name: str
    values: dict[str, str] = Field(description="By the keys of the matrix. A harness is given by its name.")


class Gap(Shape):
    """How a variant differs from the best one, case by case. A trial with no verdict counts as no pass."""

    difference: float = Field(description="In the pass rate. It is never above 0.")
    worse_cases: int
    better_cases: int
    p: float = Field(description="Corrected for the number of variants, with each error going in this one's favour.")
    significant: bool = Field(description="If not, the difference could be chance.")


class VariantRecord(NamedVariant):
    standing: Standing | None = Field(default=None, description="Present once it has succeeded, and can be compared.")
    best: bool = Field(default=False, description="It has the highest score and, of those that tie, costs least.")
    from_best: Gap | None = None
    frontier: bool = Field(default=False, description="No other variant beats it on both quality and cost.")
    median_ms: float | None = Field(default=None, description="The agent's time for a trial.")
    scorecard: ScorecardRecord = Field(description="Its newest retry, if it was retried.")


class MatrixRecord(Shape):
    id: str
    dataset: Ref
    created_at: datetime
    outcome: FinalOutcome | None = Field(default=None, description="The worst variant's. Absent while any still runs.")
    variants: list[VariantRecord] = Field(description="In the order of the eval's values.")

    @property
    def ranked(self) -> list[VariantRecord]:
        """Returns the variants from the best to the worst, and then those with no score."""

        def order(variant: VariantRecord) -> tuple[bool, bool, float]:
            score = variant.standing.score if variant.standing else None
            return not variant.best, score is None, -(score or 0)

        return sorted(self.variants, key=order)


class VariantPlan(NamedVariant):
    plan: Plan


class MatrixPlan(Shape):
    variants: list[VariantPlan]


class MatrixQuery(Shape):
    inline: int = Field(default=0, ge=0, le=limits.INLINE_ITEMS, description="Entries per part of each scorecard.")


class MatrixCasesQuery(Shape):
    show: CaseChoice = Field(default="differing", description="By whether the variants' results differ.")
    limit: int = Field(default=25, ge=1, le=limits.PAGE_ITEMS)
    cursor: str | None = matching(
        r"^[0-9]{1,9}$",
        "a cursor that this list gave out",
        default=None,
        description="`nextCursor` of the previous page.",
    )


class MatrixCell(Shape):
    passed: int
    failed: int
    trials: int
    outcome: str = Field(description="Of the trial that is shown, which is one that did not pass if there is any.")
    run_id: str | None = None
    answer: str | None = Field(default=None, description="An excerpt.")
    reason: str | None = Field(default=None, description="Why it did not pass.")


class MatrixCase(Shape):
    case_id: str
    task: str = Field(description="An excerpt.")
    expected: str | None = Field(default=None, description="An excerpt.")
    cells: list[MatrixCell] = Field(description="In the order of `variants`.")


class MatrixCases(Page[MatrixCase]):
    variants: list[str]
    total: int = Field(description="All the cases.")
    differing: int = Field(description="Cases whose results are not the same for every variant.")
