"""A literal check of the answer's text, with none of the allowances that answer-match makes."""

import json
from typing import Self

from pydantic import Field, model_validator

from everdict.core.text import as_text
from everdict.schemas.base import Text
from everdict.schemas.graders import TextCheckType
from everdict.schemas.scores import Score
from judges.graders.base import GradeContext, Grader
from judges.graders.patterns import last_match, valid_pattern


class TextCheck(Grader):
    kind = "text-check"
    default_metric = "text_check"

    type: TextCheckType
    value: list[Text] | Text | None = None
    negated: bool = Field(default=False, alias="not", description="Passes where the check would fail.")

    @model_validator(mode="after")
    def _value_fits_type(self) -> Self:
        if self.type == "is-json":
            if self.value is not None:
                raise ValueError("is-json takes no value, and checks no schema")
        elif not self._texts or not all(self._texts):
            raise ValueError(f"{self.type} needs a value that is not empty")
        elif isinstance(self.value, list) != self.type.endswith(("-any", "-all")):
            raise ValueError("the value is a list for the types that end in -any or -all, and text for the others")
        elif self.type == "regex":
            valid_pattern(self._texts[0])
        return self

    @property
    def _texts(self) -> list[str]:
        return [self.value] if isinstance(self.value, str) else self.value or []

    def grade(self, context: GradeContext) -> list[Score]:
        answer = context.answer().strip()
        if self.negated:
            # What must never be said must not be said in any turn of a conversation.
            answer = next(filter(self._holds, map(str.strip, context.replies())), answer)
        name = f"not-{self.type}" if self.negated else self.type
        wanted = name if self.value is None else f"{name}: {as_text(self.value)}"
        return self.pass_or_fail(self._holds(answer) != self.negated, {"expected": wanted, "extracted": answer})

    def _holds(self, answer: str) -> bool:
        texts = self._texts
        match self.type:
            case "is-json":
                return _is_json(answer)
            case "equals":
                return answer == texts[0]
            case "starts-with":
                return answer.startswith(texts[0])
            case "regex":
                return last_match(texts[0], answer, by_line=False) is not None
        if self.type.startswith("icontains"):
            answer, texts = answer.casefold(), [text.casefold() for text in texts]
        found = [text in answer for text in texts]
        return any(found) if self.type.endswith("-any") else all(found)


def _is_json(text: str) -> bool:
    try:
        # Python's reader accepts NaN and Infinity, which JSON does not have, and `int` raises ValueError for them.
        json.loads(text, parse_constant=int)
    except (ValueError, RecursionError):
        return False
    return True
