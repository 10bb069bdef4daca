"""An assertion in JavaScript or Python, written as promptfoo's are."""

from importlib.resources import files
from typing import Any, Self

from pydantic import Field, model_validator

from everdict.schemas.base import Text, VariableName
from judges.graders.base import GradeContext
from judges.graders.script import Script

_RUNNERS = {"python": "run_assertion.py", "node": "run_assertion.cjs"}


class Assertion(Script):
    kind = "assertion"
    direction = "higher_is_better"

    function: VariableName | None = Field(default=None, description="In the entrypoint. Default: get_assert.")
    threshold: float | None = Field(default=None, description="For a number. Default: any number over 0 passes.")
    negated: bool = Field(default=False, alias="not")
    transforms: list[Text] = Field(default=[], description="JavaScript that changes `output` first.")
    json_answer: bool = Field(default=False, description="An answer that is JSON is given as its value.")
    json_vars: list[Text] = Field(default=[], description="The columns to read as JSON, and not as text.")
    settings: dict[str, Any] = Field(default={}, description="The value of `context.config`.")

    @model_validator(mode="after")
    def _settings_have_an_effect(self) -> Self:
        if self.transforms and self.language != "node":
            raise ValueError("'transforms' go with language: node")
        if self.function and self.entrypoint is None:
            raise ValueError("'function' goes with 'entrypoint'")
        return self

    @property
    def names_own_metrics(self) -> bool:
        return False

    def program(self, context: GradeContext) -> list[str]:
        name = _RUNNERS[self.language]
        runner = files(__package__).joinpath(f"{name}.in").read_text()
        assertion = self.model_dump_json(exclude={"files", "env"})
        return [context.job.hand_over(name, runner), context.job.hand_over("assertion.json", assertion)]
