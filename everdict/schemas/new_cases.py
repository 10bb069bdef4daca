"""These shapes make a case of a run or of a trace."""

from typing import Self

from pydantic import Field, model_validator

from everdict.core.text import counted
from everdict.schemas.base import Name, Shape, Text
from everdict.schemas.cases import EvalCase, Expected
from everdict.schemas.registry import Ref

LEFT_OUT = "Everdict-Cases-Left-Out"
"""This header of an export counts the cases that a dataset lacks, because their traces hold no task."""


class CaseOrigin(Shape):
    run_id: Text | None = None
    trace_id: Text | None = None
    source: Name | None = Field(default=None, description="Of the trace. Default: everdict's own store.")

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.run_id is None) == (self.trace_id is None):
            raise ValueError("give either a run's id or a trace's")
        if self.source and self.run_id:
            raise ValueError("'source' goes with a trace")
        return self


class NewCase(CaseOrigin):
    task: Text | None = Field(default=None, description="Replaces the text of the task.")
    expected: Expected = Field(default=None, description="Default: the case's own, never the agent's. Empty for none.")
    tags: list[Text] | None = Field(default=None, description="Default: the case's own.")


class AddedCase(Shape):
    dataset: Ref = Field(description="The new version.")
    case_count: int
    case: EvalCase
    replaced: bool = Field(description="The dataset had this case already.")

    @property
    def notice(self) -> str:
        done = "Replaced the case in" if self.replaced else "Added the case to"
        has_answer = self.case.expected is not None or self.case.expected_by_turn
        missing = "" if has_answer else " It has no expected answer."
        use = f"An eval runs them with `dataset: {{id: {self.dataset.id}}}`."
        return f"{done} {self.dataset}, which has {counted(self.case_count, 'case')}.{missing} {use}"
