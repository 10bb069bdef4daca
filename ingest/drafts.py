"""This module builds a trace event by event, and decides whose fault a failed attempt was."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, to_json

from everdict.core import limits
from everdict.core.documents import tidy
from everdict.core.text import as_text
from everdict.errors import BadRequest, TooLarge, listed
from everdict.schemas.base import parse
from everdict.schemas.platforms import Trace
from ingest.messages.endings import bad_ending
from ingest.messages.shapes import Turn
from ingest.messages.tools import UNNAMED
from ingest.values import Json

_RATE_LIMITED = re.compile(r"rate.?limit|usage.?limit|too many requests|hit your limit|\b429\b", re.IGNORECASE)
_NOT_A_MODEL = ("user", "system", "tool", "context")
_MOST_UNREAD = 5
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_FAILURES = {
    "RATE_LIMITED": ("run", "infra", True),
    "UPSTREAM_ERROR": ("run", "infra", True),
    "HARNESS_RUN_FAILED": ("run", "harness", False),
    "AGENT_EXITED": ("run", "agent", False),
    "TRACE_COLLECT_FAILED": ("collect", "infra", True),
}
# The agent used up its context or its output, or its model would not go on. That is a failed case.
_OWN_FAILURE = re.compile(
    r"max_output_tokens|output token maximum|context window|context.length|prompt is too long|request too large"
    r"|session budget exceeded|content_filter|\(refusal\)|flagged (this|as|for)",
    re.IGNORECASE,
)
# These last longer than a scorecard does, although they often come with the status 429.
_SPENT_QUOTA = re.compile(
    r"insufficient_quota|quota exceeded\. |billing_error|credit balance|out of (credits|extra usage)|spend (cap|limit)"
    r"|(hit|reached) your [\w ]{0,30}(usage|session|weekly|credit) limit|hit your limit|usage limit reached",
    re.IGNORECASE,
)
_NO_ACCESS = re.compile(
    r"unauthorized|api key|not logged in|authentication_failed|upgrade to plus"
    r"|model_not_found|model\b.{0,200}\b(does not exist|not found)|(unknown|invalid) model",
    re.IGNORECASE,
)
_WRONG_SETUP = re.compile(
    rf"{_NO_ACCESS.pattern}|\b40[0-4]\b|invalid_request|model\b.{{0,200}}\bis not supported", re.IGNORECASE
)


class Written(NamedTuple):
    """This pairs a trace with its JSON, so that storing the trace takes no second dump."""

    trace: Trace
    text: str

    @staticmethod
    def of(trace: Trace) -> "Written":
        return Written(trace, trace.to_json())


class Draft:
    """A draft holds plain mappings, which cost a fraction of what shapes do. `facts` has a Trace's other fields."""

    def __init__(self, format: str, origin: str, **facts: Any) -> None:
        self.facts: Json = {"format": format, "origin": origin, **facts}
        self.events: list[Json] = []
        self.t = 0.0

    def add(self, kind: str, **fields: Any) -> Json:
        self.events.append(event := {"kind": kind, "t": self.t, **fields})
        return event

    def say(self, turn: Turn, **fields: Any) -> None:
        if turn.unknown and turn.role not in _NOT_A_MODEL:
            kinds = listed(sorted(set(turn.unknown)), 5)
            self.unread(f"A model's reply has a part that everdict cannot read: {kinds}.")
        # A model's own message holds the results of calls that it made. Any other answers earlier calls.
        if turn.results and not turn.calls:
            self._add_results(turn, fields)
        if turn.text:
            self._add_text(turn.role, turn.preamble or turn.text, fields)
        for call in turn.calls:
            if call.name == UNNAMED:
                self.unread("A tool call does not say which tool it called.")
            self.events.append(dict(fields, kind="tool_call", t=self.t, id=call.id, name=call.name, args=call.args))
        if turn.results and turn.calls:
            self._add_results(turn, fields)
        if turn.preamble:
            self._add_text(turn.role, turn.text, fields)

    def _add_text(self, role: str, text: str, fields: Json) -> None:
        if role in ("user", "assistant"):
            self.events.append(dict(fields, kind="message", t=self.t, role=role, text=text))
        else:
            self.add("env_action", action=f"{role}.message", detail=text, **fields)

    def _add_results(self, turn: Turn, fields: Json) -> None:
        for call_id, ok, output in turn.results:
            self.events.append(dict(fields, kind="tool_result", t=self.t, id=call_id, ok=ok, output=output))

    def unread(self, why: str) -> None:
        """Notes something that may hide a tool call, so that no check passes for not having seen one."""
        if why not in (notes := self.facts.setdefault("unread", [])) and len(notes) < _MOST_UNREAD:
            notes.append(why)

    def end(self, stop: str | None) -> None:
        """Takes the reason why the last reply stopped, and fails the attempt as a live endpoint's would fail."""
        if ending := bad_ending(stop):
            self.fail_unless_failed(ending.code, ending.message)

    def end_without_answer(self) -> None:
        """Makes the answer empty, since an earlier reply must not be graded in place of a last one with no words."""
        if self._said("assistant", self.events):
            self.answer("")

    def answer(self, text: str) -> None:
        """Makes `text` the last thing that the assistant said."""
        if text != self._said("assistant", self.events[::-1]):
            self.add("message", role="assistant", text=text)

    def note(self, field: str, text: str) -> None:
        self.facts.setdefault(field, []).append(text)

    def score(self, name: str, value: Any, explanation: Any = None, passed: Any = None) -> None:
        if type(value) is dict:
            for part, inner in value.items():
                self.score(f"{name}.{part}", inner, explanation)
        elif value is not None:
            is_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
            label = None if is_number else as_text(value)
            number = float(value) if label is None else _GRADES.get(label)
            score = {"name": name, "value": number, "pass": passed, "label": label, "explanation": explanation}
            self.facts.setdefault("scores", []).append(score)

    def fail(self, code: str, message: str) -> None:
        self.facts["failure"] = error_of(code, message)

    def stop_short(self, message: str, gap: str) -> None:
        """Marks a record that ends before its attempt does, and so has no verdict."""
        self.fail("TRACE_COLLECT_FAILED", message)
        self.facts["unfinished"] = True
        self.note("gaps", gap)

    def fail_unless_failed(self, code: str, message: str) -> None:
        if not self.facts.get("failure"):
            self.fail(code, message)

    def calls(self) -> list[Json]:
        return [event for event in self.events if event["kind"] == "llm_call"]

    def write(self) -> Written:
        if self.facts.get("task") is None:
            self.facts["task"] = self._said("user", self.events)
        if (self.facts.get("durationMs") or 0) > (self.events[-1]["t"] if self.events else 0):
            self.add("env_action", action="trace.end", t=self.facts["durationMs"])
        document, origin = {**self.facts, "events": self.events}, self.facts["origin"]
        try:
            text = to_json(document, inf_nan_mode="strings")
            if len(text) > limits.TRACE_BYTES:
                raise TooLarge(f"{origin}: the trace is over the limit of {limits.in_mib(limits.TRACE_BYTES)}.")
            if b"\\u0000" not in text:
                return Written(Trace.model_validate_json(text), text.decode())
        except (PydanticSerializationError, ValidationError):
            pass
        # The slow way mends text that a database would refuse, and explains whatever else is wrong.
        return Written.of(parse(Trace, tidy(document), origin))

    @staticmethod
    def _said(role: str, events: list[Json]) -> Any:
        return next((event["text"] for event in events if event["kind"] == "message" and event["role"] == role), None)


def error_of(code: str, message: str) -> Json:
    """Returns the failure for an error. Whatever the code, a rate limit is nobody's fault and worth another try."""
    return failure_of("RATE_LIMITED" if _RATE_LIMITED.search(message) else code, message)


def failure_of(code: str, message: str) -> Json:
    stage, fault, retryable = _FAILURES[code]
    text = message[: limits.DETAIL_CHARS]
    return {"stage": stage, "class": fault, "code": code, "message": text, "retryable": retryable}


def reconcile(calls: list[Json], totals: Json) -> None:
    """Makes model calls add up to the totals reported for them. What none of them accounts for goes on the last."""
    for measure, total in totals.items():
        if total is not None and calls:
            costs = [call.setdefault("cost", {}) for call in calls]
            for cost in costs:
                cost[measure] = cost.get(measure) or 0
            costs[-1][measure] += max(total - sum(cost[measure] for cost in costs), 0)


@contextmanager
def malformed(place: object, what: str, refusal: Callable[[str], Exception] = BadRequest) -> Iterator[None]:
    """Turns a crash on a record of the wrong shape into an error for users. For speed, readers check no shapes."""
    try:
        yield
    except KeyError as error:
        raise refusal(f"{place}: not valid {what}: the key {error} is missing.") from error
    except (TypeError, AttributeError, IndexError) as error:
        raise refusal(f"{place}: not valid {what}: a value has the wrong type ({error}).") from error
    except RecursionError as error:
        raise refusal(f"{place}: not valid {what}: values are nested too deep.") from error
    except (ValueError, OverflowError) as error:
        raise refusal(f"{place}: not valid {what}: {str(error)[:300]}.") from error


def denies_access(message: str) -> bool:
    """Says whether a provider's error is about the key, the credit or the model's name, and not about the request."""
    return bool(_SPENT_QUOTA.search(message) or _NO_ACCESS.search(message))


def failure_from(message: str) -> Json:
    """Decides whose fault a coding agent's error is, by the phrases that Claude Code 2.1 and Codex 0.177 print."""
    if _OWN_FAILURE.search(message):
        return failure_of("AGENT_EXITED", message)
    if _SPENT_QUOTA.search(message):
        return failure_of("HARNESS_RUN_FAILED", message)
    return error_of("HARNESS_RUN_FAILED" if _WRONG_SETUP.search(message) else "UPSTREAM_ERROR", message)
