"""These shapes say how to read spans whose attributes follow no convention that everdict knows."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from everdict.schemas.base import Shape
from everdict.schemas.patterns import matching

RESERVED_EVIDENCE_NAMES = frozenset(
    {"task", "rubric", "criteria", "expected", "final_answer", "response", "dom", "screenshot", "trace"}
    | {"diff", "required_evidence", "verdict_instruction"}
)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | dict) else value


def _not_a_placeholder(name: str) -> str:
    if name in RESERVED_EVIDENCE_NAMES:
        raise ValueError(f"{name!r} is a built-in placeholder of judges' prompts; choose another name")
    return name


AttributeKey = Annotated[str, Field(min_length=1, max_length=500)]
Keys = Annotated[list[AttributeKey], Field(max_length=50), BeforeValidator(_as_list)]
SlotName = Annotated[
    str,
    matching(r"^[A-Za-z_][A-Za-z0-9_-]*$", "a name of letters, digits, _ and -, such as cart_total", max_length=80),
    AfterValidator(_not_a_placeholder),
]


class Selector(Shape):
    key: AttributeKey
    path: str | None = matching(
        r"^([^.\[\]]+|\[-?[0-9]+\])(\.[^.\[\]]+|\[-?[0-9]+\])*$",
        "a path such as cart.items[0].name",
        default=None,
        max_length=500,
        description="Reaches inside a JSON value, as in `steps[2].action`.",
    )
    pick: Literal["last", "first"] = "last"

    @model_validator(mode="before")
    @classmethod
    def _from_key(cls, value: Any) -> Any:
        return {"key": value} if isinstance(value, str) else value


Slot = Annotated[list[Selector], Field(max_length=50), BeforeValidator(_as_list)]


class SpanAttrMapping(Shape):
    """Attribute keys to try before the usual ones, and the evidence slots, which have no defaults."""

    model: Keys = []
    input_tokens: Keys = []
    output_tokens: Keys = []
    cost_usd: Keys = []
    tool_name: Keys = []
    tool_call_id: Keys = []
    tool_args: Keys = []
    tool_result: Keys = []
    message_text: Keys = []
    final_answer: Slot = []
    url: Slot = []
    dom: Slot = []
    screenshot: Slot = []
    evidence: dict[SlotName, Slot] = Field(default={}, max_length=50)
