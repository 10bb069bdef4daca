"""These shapes say what a run of a few cases changed, against the scorecard that came before it."""

from typing import Literal

from pydantic import Field

from everdict.schemas.base import Shape
from everdict.schemas.diffs import NamedCase

FixKind = Literal["fixed", "passesNow", "broken", "stillFailing", "noVerdict", "stillPassing", "new"]


class CaseFix(NamedCase):
    change: FixKind = Field(description="`passesNow` is for a case that had passed some trials, or had no verdict.")
    passed: int
    trials: int
    passed_before: int
    trials_before: int
    edited: bool | None = Field(default=None, description="The case itself has changed, so the agent may not have.")


class Fixes(Shape):
    since: str = Field(description="The scorecard in `failedIn`, or else the newest that ran this whole eval.")
    counts: dict[FixKind, int]
    cases: list[CaseFix] = Field(description="The first 200 of each kind of change.")
    not_run: int = Field(description="Cases that had failed, and that the dataset or the selection no longer has.")
