"""A trace is made of these events. `t` counts milliseconds from the trace's start."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, SerializeAsAny

from everdict.schemas.base import Count, Shape, Text
from everdict.schemas.model_specs import CallPrices

MISSED_MODEL_CALL = "model.missed"
"""This action says that a model was called in a way that the trace does not hold."""


class Event(Shape):
    # `TraceEvent` uses each class's own serializer, so that must exist before any event does.
    model_config = ConfigDict(defer_build=False)

    t: float = 0
    span_id: str | None = None
    parent_id: str | None = None
    duration_ms: float | None = None
    at: str | None = None


class Message(Event):
    kind: Literal["message"]
    role: Literal["user", "assistant"]
    text: Text
    turn: Count | None = Field(default=None, description="From 1, on what a conversation's user said and was told.")


class Cost(Shape):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    usd: float | None = Field(default=None, ge=0, le=1e9)
    cached_input_tokens: Count | None = Field(default=None, description="Read from the cache. Among `inputTokens`.")
    cache_write_tokens: Count | None = Field(default=None, description="Written to the cache. Among `inputTokens`.")


class LlmCall(Event):
    kind: Literal["llm_call"]
    model: str | None = None
    cost: Cost | None = None
    latency_ms: float | None = None
    prices: CallPrices | None = Field(default=None, description="Absent if the call reported its own cost.")
    reused: bool | None = Field(default=None, description="It got the baseline's reply, with its cost and latency.")


class ToolCall(Event):
    kind: Literal["tool_call"]
    id: Text | None = None
    name: str
    args: Any = None


class ToolResult(Event):
    kind: Literal["tool_result"]
    id: Text | None = None
    ok: bool = True
    output: Any = None


class EnvAction(Event):
    kind: Literal["env_action"]
    action: str
    detail: Any = None


class Error(Event):
    kind: Literal["error"]
    message: str


class Log(Event):
    kind: Literal["log"]
    stream: Literal["stdout", "stderr"]
    text: str


class Artifact(Event):
    kind: Literal["artifact"]
    name: str
    ref: str
    media_type: str | None = None
    role: str | None = None


class Span(Event):
    kind: Literal["span"]
    name: str
    attributes: dict[str, Any] | None = None


TraceEvent = Annotated[
    Message | LlmCall | ToolCall | ToolResult | EnvAction | Error | Log | Artifact | Span,
    Field(discriminator="kind"),
    # Dumping each event by its own class gives the same JSON as going through the union, in half the time.
    SerializeAsAny(),
]


class Usage(Shape):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    usd: float
    calls: int
    unpriced_calls: int | None = Field(default=None, description="Those that `usd` leaves out.")

    def __add__(self, other: "Usage") -> "Usage":
        sums = {name: (value or 0) + (getattr(other, name) or 0) for name, value in self}
        return Usage.model_validate(sums | {"unpriced_calls": sums["unpriced_calls"] or None})


def dialogue_of(trace: list[TraceEvent]) -> list[Message]:
    """Returns what the two sides of a conversation said to each other. A run of one turn has none."""
    return [event for event in trace if event.kind == "message" and event.turn]


class ModelUsage(Shape):
    """The calls of one run that have the same model and prices. A sum is absent if any of them lacks its part."""

    model: str | None = None
    prices: CallPrices | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    usd: float | None = None


class StoredUsage(Usage):
    """A gate prices a run again from this, without reading its trace."""

    models: list[ModelUsage] | None = None
    undercounted: bool | None = Field(default=None, description="The run may have used more than this.")


def first_task(trace: list[TraceEvent]) -> str | None:
    return next((event.text for event in trace if event.kind == "message" and event.role == "user"), None)


def final_answer(trace: list[TraceEvent]) -> str | None:
    return next(
        (event.text for event in reversed(trace) if event.kind == "message" and event.role == "assistant"), None
    )


def usage_of(trace: list[TraceEvent]) -> Usage | None:
    calls = [event for event in trace if event.kind == "llm_call"]
    missed = sum(event.kind == "env_action" and event.action == MISSED_MODEL_CALL for event in trace)
    if not (calls or missed):
        return None
    costs = [call.cost for call in calls if call.cost]
    prompt = sum(cost.input_tokens or 0 for cost in costs)
    completion = sum(cost.output_tokens or 0 for cost in costs)
    usd = sum(cost.usd or 0 for cost in costs)
    unpriced = len(calls) + missed - sum(cost.usd is not None for cost in costs)
    tokens = {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
    return Usage(**tokens, usd=usd, calls=len(calls), unpriced_calls=unpriced or None)


def stored_usage(trace: list[TraceEvent], *, may_lack_calls: bool) -> StoredUsage | None:
    if (usage := usage_of(trace)) is None:
        return None
    alike: dict[object, list[LlmCall]] = {}
    for call in trace:
        if call.kind == "llm_call":
            alike.setdefault((call.model, call.prices and tuple(vars(call.prices).values())), []).append(call)
    unknown = any(not has_tokens(call) and not has_price(call) for calls in alike.values() for call in calls)
    models = [_model_usage(calls) for calls in alike.values()]
    return StoredUsage(**vars(usage), models=models, undercounted=may_lack_calls or unknown or None)


def has_tokens(call: LlmCall) -> bool:
    return call.cost is not None and (call.cost.input_tokens is not None or call.cost.output_tokens is not None)


def has_price(call: LlmCall) -> bool:
    return call.cost is not None and call.cost.usd is not None


def _model_usage(calls: list[LlmCall]) -> ModelUsage:
    used = ModelUsage(model=calls[0].model, prices=calls[0].prices)
    for measure in ("input_tokens", "output_tokens", "usd"):
        amounts: list[Any] = [getattr(call.cost, measure, None) for call in calls]
        if None not in amounts:
            setattr(used, measure, sum(amounts))
    return used
