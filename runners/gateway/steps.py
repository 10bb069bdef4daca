"""This module turns a trial's model calls into the events of its trace."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from everdict.core import limits
from everdict.core.documents import tidy
from everdict.core.text import as_text, storable
from everdict.schemas.trace import Cost, EnvAction, LlmCall, ToolCall, ToolResult, TraceEvent
from ingest.messages.shapes import Result
from ingest.messages.tools import STOPPED_FOR_A_CALL, UNNAMED, hidden_call, stopped_for_no_call
from ingest.messages.turns import turn_of, turns_in
from ingest.spans.usage import cost_in_reply
from ingest.values import amount, first, mapping_in
from runners.gateway.calls import Call

_UNREADABLE = "A model's reply is of a form that everdict cannot read."
_WRONG_SHAPE = (KeyError, TypeError, AttributeError, IndexError, ValueError, OverflowError, RecursionError)


class Steps:
    """It keeps no request, since a long conversation sends its whole history with each."""

    def __init__(self) -> None:
        self.events: list[TraceEvent] = []
        self.gaps: list[str] = []
        """Each of these may hide a tool call."""
        self._unanswered: set[str] = set()
        self._room_for_results = limits.TRACE_BYTES

    def note_gap(self, why: str) -> None:
        if why not in self.gaps:
            self.gaps.append(why)

    def add(self, call: Call, zero: float) -> LlmCall | None:
        """Returns the event of a call that may have been billed. `zero` is when the agent started."""
        began, ended = (round(max(moment - zero, 0) * 1000, 1) for moment in (call.started, call.ended))
        if call.kind == "conversation":
            with self._gap_if_unreadable():
                self.events += [self._result(result, began) for result in self._new_results(call)]
        if event := model_call(call):
            event.t = began
            self.events.append(event)
        if call.succeeded and call.kind == "conversation":
            with self._gap_if_unreadable():
                self._add_reply(call, ended)
        if call.fault or (call.reply and not call.succeeded):
            detail = call.fault.message if call.fault else call.problem
            self.events.append(EnvAction(kind="env_action", t=ended, action="model.error", detail=detail))
        return event

    @contextmanager
    def _gap_if_unreadable(self) -> Iterator[None]:
        try:
            yield
        except _WRONG_SHAPE:
            self.note_gap(_UNREADABLE)

    def _result(self, result: Result, t: float) -> ToolResult:
        output = tidy(result.output)
        size = len(as_text(output))
        if size > self._room_for_results:
            # It is left out whole, since a cut could leave half a secret that masking would miss.
            output = f"[This result has {size:,} characters, and the trace has no room for it.]"
        else:
            self._room_for_results -= size
        return ToolResult(kind="tool_result", t=t, id=_id(result.id), ok=result.ok, output=output)

    def _new_results(self, call: Call) -> list[Result]:
        """Only a call that the model made in this trial has a result here. Any other is history, or an example."""
        messages = first(call.request, "messages", "input")
        found: list[Result] = []
        for message in reversed(messages if type(messages) is list else []):
            if not self._unanswered:
                break
            for result in reversed(turn_of(message, "user").results if type(message) is dict else []):
                if str(result.id) in self._unanswered:
                    self._unanswered.remove(str(result.id))
                    found.append(result)
        return found[::-1]

    def _add_reply(self, call: Call, t: float) -> None:
        turns = turns_in(call.answer, "assistant")
        if not call.is_whole and not call.abandoned and call.reply and call.reply.is_stream:
            # A client drops a stream that broke, and asks again. Only an item that was complete can have run.
            turns = turns if call.answer.get("object") == "response" else []
        elif call.answer.get("error"):
            return
        elif not call.abandoned and not (turns and call.is_whole):
            self.note_gap(_UNREADABLE)
        for turn in turns:
            for use in turn.calls:
                name, args = tidy([use.name, use.args])
                self.events.append(ToolCall(kind="tool_call", t=t, id=_id(use.id), name=name, args=args))
            self.events += [self._result(result, t) for result in turn.results]
            self._unanswered.update(str(use.id) for use in turn.pending_calls())
            if turn.unknown or any(use.name == UNNAMED for use in turn.calls):
                self.note_gap(_UNREADABLE)
        if turns and stopped_for_no_call(turns, turns[-1].stop):
            self.note_gap(STOPPED_FOR_A_CALL)
        elif why := hidden_call(turns):
            self.note_gap(why)


def model_call(call: Call) -> LlmCall | None:
    """Returns None for a call that was refused. One that was cut short may be billed, so its cost is unknown."""
    if not (call.succeeded or (call.abandoned and call.reply is None)):
        return None
    if call.answer.get("error") and call.reply and not call.reply.is_stream:
        return None
    model = call.answer.get("model") or call.asked_model
    event = LlmCall(kind="llm_call", model=storable(str(model)) if model else None)
    event.latency_ms = round((call.ended - call.started) * 1000, 1)
    if call.is_whole:
        # A call whose usage cannot be read stays in the trace, so that the trial's cost is unknown and not too low.
        with suppress(*_WRONG_SHAPE):
            event.cost = _cost_of(call)
    return event


def _cost_of(call: Call) -> Cost | None:
    tokens = cost_in_reply(call.answer)
    if not tokens:
        return None
    cost = Cost.model_validate(({"outputTokens": 0} if call.path.endswith("/embeddings") else {}) | tokens)
    # OpenRouter says what it charged.
    if type(charged := mapping_in(call.answer.get("usage")).get("cost")) in (int, float):
        cost.usd = amount(charged)
    return cost


def _id(value: Any) -> str | None:
    return None if value is None else storable(str(value))
