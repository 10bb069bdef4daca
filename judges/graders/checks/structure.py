"""Checks of JSON: an answer's, and the arguments of a tool call."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from everdict.core.dot_paths import value_at
from everdict.schemas.cases import EvalCase
from everdict.schemas.completions import DotPath
from everdict.schemas.scores import Score
from everdict.schemas.trace import ToolCall
from judges.graders.base import CannotMeasure, GradeContext
from judges.graders.checks.base import AnswerCheck, Check
from judges.graders.checks.json_values import MISSING, json_value, json_within, same_value, shown
from judges.graders.checks.schemas import JsonSchema, schema_breach
from judges.graders.traces import calls_of, require_all_steps, require_tool_name


class JsonCheck(AnswerCheck):
    kind = "json-check"
    default_metric = "json_check"

    json_schema: JsonSchema | None = Field(default=None, alias="schema")
    fields: dict[DotPath, Any] = Field(default={}, description="The value that each path must have.")
    equals: Any = Field(default=None, description="The whole value, with its keys in any order.")
    within: bool = Field(default=False, description="An object may stand among other text, as in a code fence.")

    @property
    def _has_equals(self) -> bool:
        """`equals: null` asks for JSON's null."""
        return "equals" in self.model_fields_set

    @property
    def _forbids(self) -> bool:
        return self.negated

    def grade_text(self, text: str, context: GradeContext) -> list[Score]:
        values = self._values_in(text)
        breaches = [" ".join(self._breaches(value)) for value in values]
        holds = "" in breaches
        detail = {"extracted": text}
        if holds and self.negated:
            detail["problem"] = "The answer has JSON that it must not have."
        elif not holds and not self.negated:
            detail["problem"] = breaches[-1] if breaches else self._why_no_json(text)
        return self.pass_or_fail(holds != self.negated, detail)

    def _values_in(self, text: str) -> list[Any]:
        if not self.within:
            value = json_value(text)
            return [] if value is MISSING else [value]
        values = []
        for value in json_within(text):
            # A list such as [1] is more often a citation than JSON.
            objects = [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
            if isinstance(value, dict) or objects or self.json_schema or self._has_equals:
                values += [*objects, value]
        return values

    def _breaches(self, value: Any) -> Iterator[str]:
        if self._has_equals and not same_value(self.equals, value):
            yield f"It is not {shown(self.equals)}."
        yield from _breaches(value, self.json_schema, self.fields)

    def _why_no_json(self, text: str) -> str:
        if self.within:
            return "The answer holds no JSON object."
        if any(isinstance(value, dict) for value in json_within(text)):
            return "The answer has other text around its JSON. To allow that, set within: true."
        return "The answer is not JSON."


class ToolArgs(Check):
    kind = "tool-args"
    default_metric = "tool_args"

    tool: str = Field(default="*", min_length=1)
    args: dict[DotPath, Any] = Field(default={}, description="The value that each path must have.")
    json_schema: JsonSchema | None = Field(default=None, alias="schema")
    schemas: dict[str, JsonSchema] = Field(default={}, description="By the tool. A call of any other tool fails.")
    calls: Literal["every", "any"] = Field(default="every", description="Which of the tool's calls must fit.")

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not (self.args or self.json_schema or self.schemas):
            raise ValueError(
                "give 'args', 'schema' or 'schemas'. To check only that the tool was called, use trace-check"
            )
        return self

    @property
    def is_trace_check(self) -> bool:
        return True

    def check(self, case: EvalCase) -> None:
        require_tool_name(self.tool, self.kind)

    def grade(self, context: GradeContext) -> list[Score]:
        calls = calls_of(self.tool, context.run.trace)
        breaches = [self._breach_in(call) for call in calls if call.args is not None]
        # A call that was seen is a fact even in a trace with parts missing.
        if self.calls == "every" and any(breaches):
            return self._failed(breaches)
        if self.calls == "any" and "" in breaches and not context.run.failure:
            return self.pass_or_fail(True, None)
        require_all_steps(context)
        if not calls:
            return self.pass_or_fail(
                False, "It called no tool." if self.tool == "*" else f"It never called {self.tool}."
            )
        if len(breaches) < len(calls):
            raise CannotMeasure("missing_evidence", "The trace has a tool call without its arguments.")
        return self.pass_or_fail(True, None) if "" in breaches else self._failed(breaches)

    def _breach_in(self, call: ToolCall) -> str:
        args = _opened(call.args)
        breaches = list(_breaches(args, self.json_schema, self.args))
        if self.schemas:
            own = next((schema for name, schema in self.schemas.items() if calls_of(name, [call])), None)
            breaches += _breaches(args, own, {}) if own else ["It is none of the tools in 'schemas'."]
        return f"In a call of {call.name}: {' '.join(breaches)}" if breaches else ""

    def _failed(self, breaches: list[str]) -> list[Score]:
        problem = next(filter(None, breaches))
        if "" in breaches:
            problem += " Another call fits. If one is enough, set calls: any."
        return self.pass_or_fail(False, problem)


def _opened(args: Any) -> Any:
    """OpenAI's APIs give the arguments as JSON text."""
    if isinstance(args, str) and (value := json_value(args)) is not MISSING:
        return value
    return args


def _breaches(value: Any, schema: dict[str, Any] | None, fields: dict[str, Any]) -> Iterator[str]:
    if schema and (breach := schema_breach(schema, value)):
        yield breach
    for path, expected in fields.items():
        actual = value[path] if isinstance(value, dict) and path in value else value_at(value, path, absent=MISSING)
        if actual is MISSING:
            yield f"{path} is missing."
        elif not same_value(expected, actual):
            yield f"{path} is {shown(actual)}, not {shown(expected)}."
