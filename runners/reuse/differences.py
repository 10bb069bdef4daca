"""This module words how a request, or an answer, first differs from the baseline's."""

import difflib
import json
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from typing import Any

from everdict.core.text import one_line, storable
from everdict.schemas.reuse import Difference
from ingest.messages.turns import turn_of
from runners.reuse.requests import MESSAGE

_MOST_LINES = 16
_LINE_CHARS = 160
_CONTEXT_CHARS = 40
# Comparing lines takes quadratic time at worst.
_LINES_COMPARED = 500
_SYSTEM_PROMPT = "the system prompt"
_PLACES = {
    "endpoint": "the endpoint",
    "body": "the request",
    ".model": "the model",
    ".tools": "the tools",
    ".system": _SYSTEM_PROMPT,
    ".instructions": _SYSTEM_PROMPT,
    ".input": "the input",
}


def between_requests(before: list[str], now: list[str], call: int) -> Difference:
    """Takes the parts of two requests. One of them is empty if its side made no such call."""
    if not (before and now):
        last = _lines(json.loads((before or now)[-1])[1])
        place = "a call that the baseline did not make" if now else "a call that is no longer made"
        return Difference(place=place, call=call, diff=_diff([], last) if now else _diff(last, []))
    (old_fields, old_messages), (new_fields, new_messages) = _opened(before), _opened(now)
    changed = [name for name in {**old_fields, **new_fields} if _differ(old_fields.get(name), new_fields.get(name))]
    if changed:
        old, new = (
            {name.lstrip("."): side[name] for name in changed if name in side} for side in (old_fields, new_fields)
        )
        places = " and ".join(dict.fromkeys(map(_place_of_field, changed[:3])))
        return Difference(place=places, call=call, diff=_diff(_lines(old or None), _lines(new or None)))
    for old_message, new_message in zip_longest(old_messages, new_messages):
        if _differ(old_message, new_message):
            place = _place_of_message(new_message or old_message, new_messages)
            return Difference(place=place, call=call, diff=_diff(_lines(old_message), _lines(new_message)))
    return Difference(place="the value of a secret", call=call, diff="")


def between_answers(before: str, now: str) -> Difference:
    return Difference(place="the answer, after the same replies", diff=_diff(before.split("\n"), now.split("\n")))


def _differ(old: Any, new: Any) -> bool:
    return json.dumps(old) != json.dumps(new)


def _opened(parts: list[str]) -> tuple[dict[str, Any], list[Any]]:
    named = [json.loads(part) for part in parts]
    fields = {name: value for name, value in named if name != MESSAGE}
    return fields, [value for name, value in named if name == MESSAGE]


def _place_of_field(name: str) -> str:
    return _PLACES.get(name) or one_line(f"the parameter {name[1:]}" if name.startswith(".") else f"the {name}", 80)


def _place_of_message(message: Any, conversation: list[Any]) -> str:
    try:
        turn = turn_of(message, "user")
        if message.get("role") in ("system", "developer"):
            return _SYSTEM_PROMPT
        if not turn.results:
            return "a message of the user" if turn.role == "user" else "an earlier reply, as it is sent back"
        ids = {str(result.id) for result in turn.results}
        tools = {call.name for one in conversation for call in turn_of(one, "user").calls if str(call.id) in ids}
    except (KeyError, TypeError, AttributeError, ValueError):
        return "a message"
    return f"the result of the tool {one_line(' or '.join(sorted(tools)), 80)}" if tools else "the result of a tool"


def _lines(value: Any) -> list[str]:
    return [] if value is None else list(_lines_of(value, "", ""))


def _lines_of(value: Any, label: str, indent: str) -> Iterator[str]:
    if type(value) in (dict, list) and value:
        if label:
            yield f"{indent}{label}"
        inner = f"{indent}  " if label else indent
        items = ((f"{key}:", item) for key, item in value.items()) if type(value) is dict else (("", v) for v in value)
        for name, item in items:
            yield from _lines_of(item, name, inner)
        return
    first, *others = (value if type(value) is str else json.dumps(value)).split("\n")
    yield f"{indent}{label} {first}" if label else f"{indent}{first}"
    yield from (f"{indent}  {line}" for line in others)


def _shared_start(old: Sequence[str], new: Sequence[str]) -> int:
    """Counts the lines, or the characters, that both begin with."""
    differing = (place for place, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))


def _diff(old: list[str], new: list[str]) -> str:
    start = max(_shared_start(old, new) - 1, 0)
    old, new = old[start : start + _LINES_COMPARED], new[start : start + _LINES_COMPARED]
    lines = list(islice(_changed_lines(old, new), _MOST_LINES + 1))
    return storable("\n".join([*lines[:_MOST_LINES], "  …"] if len(lines) > _MOST_LINES else lines))


def _changed_lines(old: list[str], new: list[str]) -> Iterator[str]:
    for number, group in enumerate(difflib.SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(1)):
        if number:
            yield "  …"
        for kind, old_start, old_end, new_start, new_end in group:
            removed, added = old[old_start:old_end], new[new_start:new_end]
            if kind == "equal":
                yield from (f"  {_shown(line)}" for line in removed)
                continue
            shared = _shared_start(removed[0], added[0]) if removed and added else 0
            for sign, lines in (("-", removed), ("+", added)):
                # Both sides must fit among the lines that are shown.
                for place, line in enumerate(lines[: _MOST_LINES // 2 - 1]):
                    yield f"{sign} {_shown(line, 0 if place else shared)}"


def _shown(line: str, first_change: int = 0) -> str:
    """A long line is cut to the part where it changes."""
    if len(line) > _LINE_CHARS and first_change > _CONTEXT_CHARS:
        line = f"…{line[first_change - _CONTEXT_CHARS :]}"
    return line if len(line) <= _LINE_CHARS else f"{line[:_LINE_CHARS]}…"
