"""These shapes serve to judge stored runs, again or for the first time, and to label them."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from everdict.schemas.base import Count, Name, Positive, Shape, Text
from everdict.schemas.calibration import Calibration, NewLabel
from everdict.schemas.judge_evidence import PastedEvidence
from everdict.schemas.judges import DraftChoice, JudgeChoice
from everdict.schemas.judgments import Judgment, Preview
from everdict.schemas.registry import LATEST, Ref


class RunEvidence(Shape):
    source: Literal["run"]
    run_id: Text


class TrialEvidence(Shape):
    evidence: Annotated[PastedEvidence | RunEvidence, Field(discriminator="source")]
    runtime: str | None = Field(default=None, description="For a code or harness judge that names none.")


class JudgeTrial(TrialEvidence):
    """One judge, registered or not, and the evidence to show it."""

    spec: DraftChoice


class RegisteredJudgeTrial(TrialEvidence):
    version: Name = LATEST


class TryResult(Judgment, Preview):
    pass


class JudgmentRecord(Judgment):
    judge: str
    revision: int
    judged_at: datetime


class ScoreRequest(Shape):
    judges: list[JudgeChoice] = Field(min_length=1, max_length=20)


class JudgeRemoval(Shape):
    judges: list[Name] = Field(min_length=1, max_length=20, description="Their ids.")


class Restoration(Shape):
    revision: Positive


class UnmeasuredRescore(Shape):
    id: str
    rescored_judges: list[str]
    skipped: list[str] = Field(description="Unmeasured metrics of graders, which only a retry can measure.")


class LabelBatch(Shape):
    labels: list[NewLabel] = Field(min_length=1, max_length=100_000)


class RunLabel(Shape):
    passed: bool = Field(alias="pass")
    note: Text | None = Field(default=None, max_length=10_000)


class LabelRecord(RunLabel):
    run_id: str
    case_id: str
    trial: int
    created_by: str
    created_at: datetime


class LabelCount(Shape):
    stored: Count
    unchanged: Count = Field(description="The same as their run's newest label, so not stored again.")


class CalibrationQuery(Shape):
    judge: str | None = Field(default=None, description="May be left out if the scorecard has one judge.")


class Disagreement(Shape):
    run_id: str
    case_id: str
    task: str | None = Field(default=None, description="The start of the task, if the case's id was derived.")
    trial: int
    verdict: bool = Field(description="The judge's.")
    label: bool
    reason: str | None = None
    note: str | None = None


class CalibrationReport(Calibration):
    scorecard_id: str
    judge: Ref
    revision: int
    unmeasured: int = Field(description="Runs that the judge could not decide, which are in none of the figures.")
    disagreements: list[Disagreement] = Field(description="The first 200, false passes first.")
