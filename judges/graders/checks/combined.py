"""A weighted mean of checks, and a check that has yet to be written."""

from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from everdict.errors import BadRequest
from everdict.plugins import GRADERS
from everdict.schemas.base import Name, Shape, Text, parse
from everdict.schemas.cases import EvalCase
from everdict.schemas.judges import Share
from everdict.schemas.scores import Score
from judges.graders.base import CannotMeasure, GradeContext, Grader
from judges.graders.checks.base import Check
from judges.graders.commands import SandboxGrader

_WEIGHABLE = ("text-check", "json-check", "length-check", "similarity", "tool-args", "trace-check", "answer-match")


class WeightedPart(Shape):
    id: Name
    config: dict[str, Any] = {}
    weight: float = Field(default=1, gt=0, le=1e6)


class Weighted(Check):
    kind = "weighted"
    default_metric = "weighted"

    weighable: ClassVar[tuple[str, ...]] = (*_WEIGHABLE, "weighted")

    checks: list[WeightedPart] = Field(min_length=1, max_length=100)
    threshold: Share

    @model_validator(mode="after")
    def _parts_are_checks(self) -> Self:
        try:
            self._graders()
        except BadRequest as error:
            raise ValueError(error.message) from None
        return self

    def _graders(self) -> list[Grader]:
        for part in self.checks:
            if part.id not in self.weighable:
                raise BadRequest(
                    f"{part.id} cannot be weighted. These can: {', '.join(_WEIGHABLE)}, and assertion in weighted-code"
                )
        return [parse(GRADERS.find(part.id), part.config, f"in {part.id}") for part in self.checks]

    def check(self, case: EvalCase) -> None:
        for grader in self._graders():
            grader.check(case)

    def grade(self, context: GradeContext) -> list[Score]:
        scores = [grader.grade(context)[0] for grader in self._graders()]
        if gap := next((score for score in scores if score.status != "measured"), None):
            raise CannotMeasure(gap.reason or "grader_error", gap.detail)
        earned = sum(part.weight * (score.value or 0) for part, score in zip(self.checks, scores, strict=True))
        mean = round(earned / sum(part.weight for part in self.checks), 10)
        parts = ", ".join(f"{score.metric} {score.value:.3g}" for score in scores)
        detail = {"expected": f"at least {self.threshold:g}", "extracted": f"{mean:.3g}, from {parts}"}
        return self.measured(mean, mean >= self.threshold, detail)


class WeightedCode(Weighted, SandboxGrader):
    """It is a kind of its own, since a grader that runs code costs every trial a sandbox."""

    kind = "weighted-code"
    weighable = (*Weighted.weighable, "assertion", "weighted-code")

    @model_validator(mode="after")
    def _settings_are_the_parts(self) -> Self:
        if self.model_fields_set & {"files", "env", "cwd", "timeout_sec"}:
            raise ValueError("'files', 'env', 'cwd' and 'timeoutSec' go in the config of an assertion")
        return self

    def placeholders(self, known: list[str]) -> set[str]:
        return {name for grader in self._graders() for name in grader.placeholders(known)}

    def secrets(self) -> set[str]:
        return {name for grader in self._graders() for name in grader.secrets()}


class Todo(Check):
    """It keeps its case from passing. `everdict import` writes one for each assertion that it cannot carry over."""

    kind = "todo"
    default_metric = "todo"

    note: Text

    @property
    def is_trace_check(self) -> bool:
        # No grader of a higher authority can then pass the case without it.
        return True

    def grade(self, context: GradeContext) -> list[Score]:
        raise CannotMeasure("unsupported", f"Replace or remove this todo grader: {self.note}")
