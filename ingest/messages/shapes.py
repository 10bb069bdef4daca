"""These types say what a message holds, whichever provider or framework wrote it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Call(NamedTuple):
    id: Any
    name: str
    args: Any
    hosted: bool = False
    """The provider ran the tool itself, so the agent owes it no result."""


class Result(NamedTuple):
    id: Any
    ok: bool
    output: Any


@dataclass(slots=True)
class Turn:
    role: str
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    preamble: str = ""
    """This is what the model said before a tool that ran within the message. It is no part of the answer."""
    unknown: tuple[str, ...] = ()
    """These kinds of part could not be read, and any of them may be a tool call."""
    stop: str | None = None
    """This is why the model stopped, in its provider's own word."""

    def pending_calls(self) -> list[Call]:
        """Returns the calls whose results the model is waiting for."""
        answered = [result.id for result in self.results]
        return [call for call in self.calls if not call.hosted and call.id not in answered]

    def add_calls(self, calls: list[Call]) -> None:
        """Frameworks record a call in several places, so one that the turn already has is not added again."""
        if not self.calls:
            self.calls = calls
            return
        ids = {str(call.id) for call in self.calls if call.id}
        names = {call.name for call in self.calls}
        names_without_id = {call.name for call in self.calls if not call.id}
        for call in calls:
            repeated = (str(call.id) in ids or call.name in names_without_id) if call.id else call.name in names
            if not repeated:
                self.calls.append(call)
