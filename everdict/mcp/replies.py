"""This module fits a reply into a model's context. Whatever is cut says so, and can be asked for by itself."""

import json
import re
from typing import Any

from everdict.errors import BadRequest, suggest

REPLY_CHARS = 30_000
# The longest text and the longest list or mapping that may stay, from the mildest cut to the harshest.
_MILD_CUT = (2000, 30)
_CUTS = ((20_000, 200), (8000, 100), _MILD_CUT, (600, 10), (200, 4), (60, 2))
_MOST_FIELDS = 60
# This leaves room for the note and the cursor.
_AROUND_ITEMS = 400
_NOTE = "Parts marked [cut ...] were too long. A read-only tool returns one if you pass its `part`."


def as_text(reply: Any) -> str:
    return json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def items_that_fit(items: list[Any]) -> int:
    """Returns how many of a page's first items fit with no more than a mild cut. One always does."""
    room = REPLY_CHARS - _AROUND_ITEMS
    for index, item in enumerate(items):
        room -= len(as_text(_cut(item, f"items/{index}", *_MILD_CUT))) + 1
        if room < 0:
            return max(index, 1)
    return len(items)


def fitted(reply: Any, part: str = "") -> str:
    """`part` says where in the whole reply this one is from."""
    text = as_text(reply)
    for chars, entries in _CUTS:
        if len(text) <= REPLY_CHARS:
            return text
        shorter = _cut(reply, part, chars, entries)
        text = as_text({"cut": _NOTE} | shorter if isinstance(shorter, dict) else shorter)
    if len(text) > REPLY_CHARS:
        return as_text({"cut": _NOTE, "start": text[: REPLY_CHARS // 2]})
    return text


def part_of(reply: Any, part: str) -> Any:
    """`part` is keys and indexes joined by slashes. A range, as in `result/trace/40:60`, works on text too."""
    for step in part.split("/"):
        span = re.fullmatch(r"(\d{0,12}):(\d{0,12})", step)
        if isinstance(reply, dict) and step in reply:
            reply = reply[step]
        elif span and isinstance(reply, dict | list | str):
            window = slice(int(span[1] or 0), int(span[2]) if span[2] else None)
            reply = dict(list(reply.items())[window]) if isinstance(reply, dict) else reply[window]
        elif isinstance(reply, list) and re.fullmatch(r"\d{1,12}", step) and int(step) < len(reply):
            reply = reply[int(step)]
        else:
            hint = f" {suggest(step, reply)}" if isinstance(reply, dict) else ""
            raise BadRequest(f"part: the reply has no {step[:100]!r} there.{hint}")
    return reply


def _cut(value: Any, where: str, chars: int, entries: int) -> Any:
    def inside(step: object) -> str:
        return f"{where}/{step}" if where else str(step)

    if isinstance(value, str) and len(value) > chars:
        # The end stays too, since a conclusion or an error usually comes last.
        head, tail = chars // 2, len(value) - chars // 2
        return f"{value[:head]}[cut {tail - head} characters: part={inside(f'{head}:{tail}')}]{value[tail:]}"
    if isinstance(value, list):
        kept = [_cut(item, inside(index), chars, entries) for index, item in enumerate(value[:entries])]
        if len(value) <= entries:
            return kept
        return [*kept, f"[cut {len(value) - entries} entries: part={inside(f'{entries}:{len(value)}')}]"]
    if isinstance(value, dict):
        most = max(entries, _MOST_FIELDS)
        fields = {key: _cut(member, inside(key), chars, entries) for key, member in list(value.items())[:most]}
        if "nextCursor" in value and isinstance(value.get("items"), list):
            # The cursor leads past the whole page, so none of its items may go.
            items = enumerate(value["items"])
            fields["items"] = [_cut(item, inside(f"items/{index}"), chars, entries) for index, item in items]
        if len(value) > most:
            fields["..."] = f"[cut {len(value) - most} keys: part={inside(f'{most}:{len(value)}')}]"
        return fields
    return value
