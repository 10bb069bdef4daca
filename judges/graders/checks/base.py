"""What the everyday checks share."""

from abc import abstractmethod

from pydantic import Field

from everdict.core.dot_paths import value_at
from everdict.core.text import as_text
from everdict.schemas.completions import DotPath
from everdict.schemas.scores import Score
from judges.graders.base import GradeContext, Grader
from judges.graders.checks.json_values import json_object


class Check(Grader):
    """Its `id` also names its metric, so that two checks of one kind are reported apart."""

    @property
    def metric_name(self) -> str:
        return self.id or self.default_metric


class AnswerCheck(Check):
    field: DotPath | None = Field(default=None, description="Checks this part of an answer that is JSON.")
    negated: bool = Field(default=False, alias="not", description="Passes where the check would fail.")

    @property
    def _forbids(self) -> bool:
        """Whether this is a check that something is absent."""
        return False

    def grade(self, context: GradeContext) -> list[Score]:
        if self._forbids:
            # What must never be said must not be said in any turn of a conversation.
            replies = context.replies()
            for turn, reply in enumerate(replies, 1):
                [score] = self.grade_reply(reply, context)
                if not score.passed:
                    if len(replies) > 1:
                        score.detail = {"turn": turn} | score.detail
                    return [score]
        return self.grade_reply(context.answer(), context)

    def grade_reply(self, reply: str, context: GradeContext) -> list[Score]:
        if self.field is None:
            return self.grade_text(reply.strip(), context)
        part = value_at(json_object(reply), self.field)
        if part is None:
            # This fails a negated check too, which would otherwise pass every answer of the wrong shape.
            problem = f"The answer is not JSON with a value at {self.field}."
            return self.pass_or_fail(False, {"extracted": reply.strip(), "problem": problem})
        return self.grade_text(as_text(part).strip(), context)

    @abstractmethod
    def grade_text(self, text: str, context: GradeContext) -> list[Score]: ...
