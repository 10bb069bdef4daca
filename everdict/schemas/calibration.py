"""These shapes hold the labels that people give to runs, and what they say about a judge."""

import re
from typing import Self

from pydantic import Field, model_validator

from everdict.schemas.base import Count, Shape, Text
from everdict.schemas.cases import CaseId
from everdict.schemas.summaries import Interval

_INVISIBLE = re.compile("[\u200b-\u200f\u2060\ufe0f\ufeff]")
_PASS = "pass passed true t yes y 1 1.0 correct right good ok success ✓ ✔ ✅"
_FAIL = "fail failed false f no n 0 0.0 incorrect wrong bad failure ✗ ✘ ❌"
_MEANINGS = dict.fromkeys(_PASS.split(), True) | dict.fromkeys(_FAIL.split(), False)


def visible(text: str) -> str:
    """Returns the text in lower case, without the characters that nobody can see."""
    return _INVISIBLE.sub("", text).strip().casefold()


def pass_or_fail(text: str) -> bool | None:
    """Reads a pass or a fail as people and models spell it, and returns None for anything else."""
    return _MEANINGS.get(visible(text).rstrip(".!"))


class NewLabel(Shape):
    """Names a run by its id, or by its case and trial."""

    run_id: Text | None = None
    case_id: CaseId | None = None
    trial: Count | None = Field(default=None, description="May be left out if the case ran once.")
    passed: bool = Field(alias="pass")
    note: Text | None = Field(default=None, max_length=10_000)

    @model_validator(mode="after")
    def _names_a_run(self) -> Self:
        if not (self.run_id or self.case_id):
            raise ValueError("give 'runId' or 'caseId'")
        return self


class Estimate(Shape):
    value: float | None = None
    interval: Interval | None = None
    why_not: str | None = Field(default=None, description="Why it cannot be estimated.")


class Confusion(Shape):
    both_pass: int
    both_fail: int
    false_pass: int = Field(description="The judge passed a run that is labelled a fail.")
    false_fail: int


class Calibration(Shape):
    judged: int
    labelled: int
    confusion: Confusion
    agreement: Estimate
    kappa: Estimate
    sensitivity: Estimate = Field(description="Of the runs labelled pass, the share that the judge passed.")
    specificity: Estimate = Field(description="Of the runs labelled fail, the share that the judge failed.")
    judge_pass_rate: Estimate
    corrected_pass_rate: Estimate = Field(description="The pass rate that labelling every run would give.")
    warnings: list[str]
