from pydantic import Field

from everdict.core import limits
from everdict.schemas.base import Shape
from everdict.schemas.judges import JudgeChoice
from everdict.schemas.submissions import CaseSelection, RuntimeChoices


class Rerun(Shape):
    """What to change. All else is as in the scorecard that runs again."""

    judges: list[JudgeChoice] | None = Field(default=None, max_length=20)
    runtime: RuntimeChoices | None = None
    concurrency: int | None = Field(default=None, ge=1, le=limits.CONCURRENCY)
    retries: int | None = Field(default=None, ge=0, le=5)
    oom_auto_boost: bool | None = None
    cases: CaseSelection | None = None
