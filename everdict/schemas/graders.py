from typing import Any, Literal

from pydantic import Field

from everdict.schemas.base import Shape

# The checks of the grader `text-check` have promptfoo's names, so that its test files read as they are.
TextCheckType = Literal[
    "equals",
    "contains",
    "icontains",
    "contains-any",
    "contains-all",
    "contains-none",
    "icontains-any",
    "icontains-all",
    "icontains-none",
    "starts-with",
    "regex",
    "is-json",
    "is-refusal",
]


class GraderKind(Shape):
    id: str
    description: str | None = None
    config: dict[str, Any] = Field(description="The JSON Schema of its config.")
