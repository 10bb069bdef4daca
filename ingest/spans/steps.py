"""This module reads what one span was (a model call, a tool call, or structure), and its inputs and outputs."""

from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from everdict.core.text import as_text
from ingest.messages.endings import bad_ending
from ingest.messages.exchanges import is_reply
from ingest.messages.shapes import Turn
from ingest.messages.tools import SIGN_OF_A_CALL, calls_in
from ingest.messages.turns import turns_in, unstreamed
from ingest.spans.conventions import EMBEDDING, KINDS, MODEL, STRUCTURE, Conventions, Layout
from ingest.spans.span import Span
from ingest.spans.usage import cost_in_reply, cost_of
from ingest.values import Json, count, decoded, mapping_in

# Text that starts so and is not JSON was cut short by a limit on the length of attributes.
_MESSAGE_STARTS = ('[{"role"', '[{"parts"', '{"role"', '{"messages"', '{"choices"', '{"id"', '{"model"')
# OpenInference writes this in place of what it is told to hide.
_HIDDEN = "__REDACTED__"
_PAYLOAD_KEYS = ("output", "input", "question", "query", "task", "prompt", "answer", "result", "response", "text")


class Step:
    __slots__ = (
        *("attributes", "call", "cut", "inner", "kind", "label", "layout", "span"),
        *("in_agent", "in_tool", "is_check"),
    )

    def __init__(self, span: Span, conventions: Conventions) -> None:
        self.span = span
        self.attributes = attributes = span.attributes
        if "mlflow.spanType" in attributes and str(attributes["mlflow.spanType"]).startswith('"'):
            self.attributes = attributes = {key: from_mlflow(value) for key, value in attributes.items()}
        self.layout = layout = conventions.layout(tuple(attributes))
        # The label is the tracer's own word for the span, such as `guardrail`.
        self.label = layout.mapped_kind or _label(attributes, layout)
        self.kind = kind = KINDS.get(self.label, STRUCTURE)
        self.in_agent = self.in_tool = self.is_check = False
        # The model calls that ran inside this span.
        self.inner: list[Step] = []
        self.call: Json | None = None
        self.cut = False
        counted = layout.input_tokens or layout.output_tokens or layout.usage or layout.cost_usd
        cost = cost_of(attributes, layout) if counted else {}
        if kind is MODEL and not cost:
            cost = cost_in_reply(attributes.get(layout.tool_result))
        if kind is MODEL or kind is EMBEDDING or any(cost.values()):
            self.call = {"kind": "llm_call", "model": attributes.get(layout.model)}
            if cost:
                self.call["cost"] = cost

    def prompt(self) -> list[Turn]:
        return self._turns(self.layout.prompt, "user")

    def reply(self) -> list[Turn]:
        layout = self.layout
        if self.kind is not MODEL:
            return self._turns(layout.message_text, "assistant")
        if layout.raw_reply and layout.raw_reply != layout.message_text:
            turns = self._with_raw_reply()
        else:
            turns = self._turns(layout.message_text, "assistant")
        if layout.asked_calls:
            turns = turns or [Turn("assistant")]
            turns[-1].add_calls(calls_in(self.attributes[layout.asked_calls]))
        if layout.adk_event and count(self.attributes.get("gen_ai.usage.reasoning.output_tokens")):
            self._drop_unmarked_thoughts(turns)
        return turns

    def stop(self, reply: list[Turn]) -> str | None:
        """Returns why the model stopped. Tracers write `stop` where the provider's reply may say more."""
        recorded = decoded(self.attributes.get(self.layout.stop))
        reasons = [turn.stop for turn in reply] + (recorded[:1] if type(recorded) is list else [recorded])
        reasons = [str(reason) for reason in reasons if reason]
        return next(filter(bad_ending, reasons), reasons[-1] if reasons else None)

    def output_tools(self) -> list[str]:
        """Pydantic AI has the model give a structured answer by calling a tool that does not exist."""
        tools = mapping_in(self.attributes.get("model_request_parameters")).get("output_tools")
        return [tool["name"] for tool in tools or ()]

    def tool_name(self) -> str:
        layout = self.layout
        return str(self.attributes.get(layout.tool_name or layout.entity_name) or self.span.name)

    def tool_args(self) -> Any:
        args = decoded(self.attributes.get(self.layout.tool_args))
        # OpenLLMetry records all that LangChain passes to a callback.
        if type(args) is dict and "input_str" in args:
            return args.get("inputs") or args["input_str"]
        return without_signature(args)

    def _with_raw_reply(self) -> list[Turn]:
        """A tracer's own list of messages leaves out what it does not know, such as a provider's hosted tools."""
        body = unstreamed(decoded(self.attributes[self.layout.raw_reply]))
        raw = [turn for turn in turns_in(body, "assistant") if turn.role == "assistant"]
        if self.layout.message_text == "llm.output_messages." and is_reply(body):
            # OpenInference made its list from this very reply, so the list has nothing more to say.
            return raw
        turns = self._turns(self.layout.message_text, "assistant")
        spoken = [turn for turn in turns if turn.role == "assistant"]
        if not raw or not spoken:
            return raw or turns
        all_calls = Turn("assistant", calls=[call for turn in spoken for call in turn.calls])
        listed = len(all_calls.calls)
        all_calls.add_calls([call for turn in raw for call in turn.calls])
        spoken[0].calls += all_calls.calls[listed:]
        spoken[-1].unknown += tuple(kind for turn in raw for kind in turn.unknown)
        spoken[-1].stop = raw[-1].stop or spoken[-1].stop
        return turns

    def _drop_unmarked_thoughts(self, turns: list[Turn]) -> None:
        """Google's ADK records a thought as plain text, in a part before that of the answer."""
        messages = decoded(self.attributes.get("gen_ai.output.messages"))
        for turn, message in zip(turns, messages or (), strict=False):
            parts = message.get("parts") or ()
            texts = [part["content"] for part in parts if part.get("type") == "text"]
            if len(texts) > 1 and not any(part.get("type") == "reasoning" for part in parts):
                turn.text = texts[-1]

    def _turns(self, key: str, role: str) -> list[Turn]:
        raw = numbered(self.attributes, key) if key.endswith(".") else self.attributes.get(key)
        if raw is None or raw == _HIDDEN:
            return []
        value = decoded(raw)
        if type(value) is list and key.endswith("."):
            value = [{"role": role, **item.get("message", item)} for item in value]
        elif type(value) is str and self.kind is MODEL:
            value = unstreamed(value)
        if turns := turns_in(value, role):
            return turns
        if value is raw and type(raw) is str and raw.startswith(_MESSAGE_STARTS):
            self.cut = self.cut or role == "assistant"
            return [Turn(role, raw)] if role == "assistant" else []
        from_model = self.kind is MODEL and role == "assistant"
        payload = payload_in(value, whole=from_model and type(raw) is str)
        if payload in (None, [], {}):
            return []
        text = raw if payload is value and type(raw) is str and raw[:1] != '"' else as_text(payload)
        unknown = ("a reply of no known shape",) if from_model and SIGN_OF_A_CALL.search(text) else ()
        return [Turn(role, text, unknown=unknown)]


def _label(attributes: Json, layout: Layout) -> str:
    for key in layout.kinds:
        if (label := str(attributes[key]).lower()) in KINDS:
            return label
    if layout.tool_name:
        return "tool"
    return "llm" if layout.model or layout.input_tokens or layout.output_tokens else ""


def from_mlflow(value: Any) -> Any:
    """MLflow's exporter writes every value as JSON."""
    with suppress(ValueError, TypeError):
        return from_json(value)
    return value


def without_signature(value: Any) -> Any:
    """Decorators record a call as `args` and `kwargs`."""
    if type(value) is not dict or len(value) != 2 or "kwargs" not in value or type(value.get("args")) is not list:
        return value
    args, kwargs = value["args"], value["kwargs"]
    if not args:
        return kwargs
    if kwargs:
        return value
    return args[0] if len(args) == 1 else args


def payload_in(value: Any, *, whole: bool) -> Any:
    """Returns the one value inside a tracer's wrapping. JSON that a model wrote is its answer, and stays whole."""
    if whole:
        return value
    value = without_signature(value)
    if type(value) is dict and len(value) == 1 and next(iter(value)) in _PAYLOAD_KEYS:
        [value] = value.values()
    return value


def numbered(attributes: Json, prefix: str) -> Any:
    """Returns the list that keys such as `prefix.0.role` spell out."""
    tree: Json = {}
    for key, value in attributes.items():
        if key.startswith(prefix):
            *path, last = key[len(prefix) :].split(".")
            branch = tree
            for name in path:
                branch = branch.setdefault(name, {})
            branch[last] = value
    return _with_lists({key: value for key, value in tree.items() if key.isdecimal()})


def _with_lists(tree: Json) -> Any:
    for key, value in tree.items():
        if type(value) is dict:
            tree[key] = _with_lists(value)
    return [tree[key] for key in sorted(tree, key=int)] if tree and "".join(tree).isdecimal() else tree
