"""This module notes the few facts of a trace that causes need, so that grouping never has to read a trace again."""

import json
import re
from typing import Any, NamedTuple

from pydantic_core import from_json

from everdict.core.refusals import is_refusal
from everdict.core.text import as_text, storable
from everdict.schemas.results import Evidence
from everdict.schemas.trace import ToolResult, TraceEvent, final_answer
from everdict.wording.exceptions import last_exception

_MOST_TOOLS, _MOST_ERRORS = 50, 5
_NAME_CHARS, _MESSAGE_CHARS, _RESULT_CHARS = 100, 300, 2000
_UNNAMED_TOOL = "(unnamed)"
# The chat APIs have no flag for a failed call, so most frameworks say it in the result's first words.
_READS_AS_ERROR = re.compile(
    r"\s*(?:error\b(?! (?:rate|count|log))|an error occurred|failed to |traceback \("
    r"|\w{1,80}(?:error|exception)[:(])",
    re.I,
)
# Most results report no error, and are not worth parsing.
_MAY_REPORT_AN_ERROR = re.compile(r"""rrors?["']|": ?false""")
_PRINTED_ERROR = re.compile(r"""\{'error': (['"])(.{1,300}?)\1[,}]""")
_MESSAGE_FIELDS = ("message", "reason", "detail", "content", "text")


class Signs(NamedTuple):
    """They are stored as a JSON array, so a new field goes last and has a default."""

    answer: str = ""
    """It is `empty`, `refusal`, or nothing of note."""
    tools: tuple[str, ...] = ()
    tool_errors: tuple[tuple[str, str], ...] = ()
    """These are the tools whose last call failed, each with its message, the latest first."""

    def stored(self) -> str:
        return storable(json.dumps(self, ensure_ascii=False)) if any(self) else ""

    @classmethod
    def read(cls, stored: str) -> "Signs":
        return cls(*from_json(stored)) if stored else _NONE


_NONE = Signs()


def signs_of(evidence: Evidence) -> Signs:
    tools = dict.fromkeys(event.name[:_NAME_CHARS] for event in evidence.trace if event.kind == "tool_call")
    errors = _tool_errors(evidence.trace) if tools else ()
    return Signs(_about_answer(evidence), tuple(tools)[:_MOST_TOOLS], errors)


def _about_answer(evidence: Evidence) -> str:
    snapshot = evidence.snapshot
    answer = (final_answer(evidence.trace) or "").strip()
    # A function that forgot to return has answered with JSON's null.
    if snapshot.kind == "prompt" and (answer or snapshot.output.strip()) in ("", "null"):
        return "empty"
    return "refusal" if is_refusal(answer) else ""


def _tool_errors(trace: list[TraceEvent]) -> tuple[tuple[str, str], ...]:
    """An error that a later call of the same tool got past is left out."""
    names: dict[str | None, str] = {}
    errors: dict[str, str] = {}
    for event in trace:
        if event.kind == "tool_call":
            names[event.id] = names[None] = event.name[:_NAME_CHARS]
        elif event.kind == "tool_result":
            tool = names.get(event.id) or names.get(None, _UNNAMED_TOOL)
            errors.pop(tool, None)
            if (message := _error_of(event)) is not None:
                errors[tool] = message
    return tuple(reversed(errors.items()))[:_MOST_ERRORS]


def _error_of(result: ToolResult) -> str | None:
    reported = _reported_error(result.output)
    if reported is None and result.ok and not (isinstance(result.output, str) and _READS_AS_ERROR.match(result.output)):
        return None
    text = reported or as_text(result.output or "")
    if exception := last_exception(text):
        return str(exception)[:_MESSAGE_CHARS]
    return text.strip()[:_MESSAGE_CHARS].partition("\n")[0]


def _reported_error(output: Any) -> str | None:
    """Reads a result that is an object, and returns its message if it says that the call failed."""
    fields = _as_object(output)
    error = fields.get("error") or fields.get("errors")
    if error and isinstance(error, str | dict | list):
        return _message_in(error)
    is_marked = any(fields.get(name) is True for name in ("error", "isError", "is_error"))
    is_denied = any(fields.get(name) is False for name in ("success", "ok"))
    if is_marked or is_denied or fields.get("status") == "error":
        return _message_in(fields)
    return None


def _as_object(output: Any) -> dict[str, Any]:
    if isinstance(output, str) and output.startswith("{") and _MAY_REPORT_AN_ERROR.search(output[:_RESULT_CHARS]):
        try:
            output = from_json(output)
        except ValueError:
            # Python prints a dictionary with single quotes.
            printed = _PRINTED_ERROR.match(output)
            output = {"error": printed[2]} if printed else None
    return output if isinstance(output, dict) else {}


def _message_in(error: Any) -> str:
    while error and isinstance(error, dict | list):
        if isinstance(error, list):
            error = error[0]
        elif said := next(filter(None, map(error.get, _MESSAGE_FIELDS)), None):
            error = said
        else:
            break
    return as_text(error)
