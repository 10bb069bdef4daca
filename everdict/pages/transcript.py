"""This module lays a trace out for people: each tool call is shown with its result, on the run's time line."""

from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from everdict.schemas.base import Count, Shape
from everdict.schemas.trace import ToolResult, TraceEvent, dialogue_of


class Extent(NamedTuple):
    """Says how much of a transcript is shown at once."""

    turns: int
    text_chars: int
    """This limit applies to each text."""
    chars: int


PAGE = Extent(150, 20_000, 500_000)


class StepQuery(Shape):
    step: Count = 0


@dataclass
class Turn:
    event: TraceEvent
    result: ToolResult | None = None

    @property
    def took_ms(self) -> float:
        stated = self.event.duration_ms or getattr(self.event, "latency_ms", None)
        return stated or (max(self.result.t - self.event.t, 0) if self.result else 0)

    def chars(self, most_of_each: int) -> int:
        return sum(min(len(event.to_json()), most_of_each) for event in (self.event, self.result) if event)


class Transcript(NamedTuple):
    turns: list[Turn]
    length_ms: float
    tool_calls: int
    first: int
    total: int
    text_chars: int
    preceding: int
    """This is the step at which the page before this one starts."""

    @property
    def following(self) -> int | None:
        end = self.first + len(self.turns)
        return end if end < self.total else None


def transcript_of(trace: list[TraceEvent], first: int = 0, extent: Extent = PAGE) -> Transcript:
    turns: list[Turn] = []
    # Agents reuse ids, so a result belongs to the oldest call of its id that has none.
    waiting: dict[str | None, deque[Turn]] = defaultdict(deque)
    for event in trace:
        if event.kind == "tool_result" and waiting[event.id]:
            waiting[event.id].popleft().result = event
        elif _says_something(event):
            turns.append(Turn(event))
            if event.kind == "tool_call":
                waiting[event.id].append(turns[-1])
    if dialogue_of(trace):
        # A command ends well in every turn but perhaps the last, and saying so would only break up the dialogue.
        turns = [turn for turn in turns[:-1] if getattr(turn.event, "action", "") != "command.exit"] + turns[-1:]
    length = max((turn.event.t + turn.took_ms for turn in turns), default=0)
    calls = sum(turn.event.kind == "tool_call" for turn in turns)
    preceding = min(first, len(turns)) - len(_fitting(turns[:first][::-1], extent))
    return Transcript(_fitting(turns[first:], extent), length, calls, first, len(turns), extent.text_chars, preceding)


def _fitting(turns: list[Turn], extent: Extent) -> list[Turn]:
    shown = turns[: extent.turns]
    sizes = accumulate(turn.chars(extent.text_chars) for turn in shown)
    return [turn for turn, size in zip(shown, sizes, strict=True) if size <= extent.chars]


def _says_something(event: TraceEvent) -> bool:
    if event.kind == "llm_call":
        return bool(event.model or event.cost or event.latency_ms or event.duration_ms)
    return event.kind != "log"
