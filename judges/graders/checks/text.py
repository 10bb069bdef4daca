"""Literal checks of the answer's text, with none of the allowances that answer-match makes."""

from typing import Self

from pydantic import model_validator

from everdict.core.refusals import is_refusal
from everdict.core.text import as_text
from everdict.schemas.base import Count, Text
from everdict.schemas.graders import TextCheckType
from everdict.schemas.scores import Score
from judges.graders.base import GradeContext
from judges.graders.checks.base import AnswerCheck
from judges.graders.checks.json_values import MISSING, json_value, unescaped
from judges.graders.patterns import last_match, valid_pattern


class TextCheck(AnswerCheck):
    kind = "text-check"
    default_metric = "text_check"

    type: TextCheckType
    value: list[Text] | Text | None = None

    @model_validator(mode="after")
    def _value_fits_type(self) -> Self:
        if self.type in ("is-json", "is-refusal"):
            if self.value is not None:
                raise ValueError(f"{self.type} takes no value. For a schema, use json-check")
        elif not self._texts or not all(self._texts):
            raise ValueError(f"{self.type} needs a value that is not empty")
        elif isinstance(self.value, list) != self.type.endswith(("-any", "-all", "-none")):
            raise ValueError(
                "the value is a list for the types that end in -any, -all or -none, and text for the others"
            )
        elif self.type == "regex":
            valid_pattern(self._texts[0])
        return self

    @property
    def _texts(self) -> list[str]:
        return [self.value] if isinstance(self.value, str) else self.value or []

    @property
    def _forbids(self) -> bool:
        return self.negated != self.type.endswith("-none")

    def grade_text(self, text: str, context: GradeContext) -> list[Score]:
        name = f"not-{self.type}" if self.negated else self.type
        wanted = name if self.value is None else f"{name}: {as_text(self.value)}"
        # JSON may spell a forbidden word with escapes, as Python's writer does for every letter with an accent.
        readings = {text, unescaped(text)} if self._forbids else {text}
        passes = all(self._holds(reading) != self.negated for reading in readings)
        return self.pass_or_fail(passes, {"expected": wanted, "extracted": text})

    def _holds(self, answer: str) -> bool:
        texts = self._texts
        match self.type:
            case "is-json":
                return json_value(answer) is not MISSING
            case "is-refusal":
                return not answer or is_refusal(answer)
            case "equals":
                return answer == texts[0]
            case "starts-with":
                return answer.startswith(texts[0])
            case "regex":
                return last_match(texts[0], answer, by_line=False) is not None
        if self.type.startswith("icontains"):
            answer, texts = answer.casefold(), [text.casefold() for text in texts]
        found = [text in answer for text in texts]
        if self.type.endswith("-none"):
            return not any(found)
        return any(found) if self.type.endswith("-any") else all(found)


class LengthCheck(AnswerCheck):
    kind = "length-check"
    default_metric = "length_check"

    min: Count = 0
    max: Count | None = None

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.max is None and not self.min:
            raise ValueError("give 'min' or 'max'")
        if self.max is not None and self.min > self.max:
            raise ValueError("'min' is over 'max'")
        return self

    def grade_text(self, text: str, context: GradeContext) -> list[Score]:
        count = len(text.split())
        fits = self.min <= count and (self.max is None or count <= self.max)
        wanted = f"at least {self.min} words" if self.max is None else f"{self.min} to {self.max} words"
        detail = {"expected": f"not {wanted}" if self.negated else wanted, "extracted": f"{count} words"}
        return self.pass_or_fail(fits != self.negated, detail)
