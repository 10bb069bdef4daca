"""This module takes out of a request or a reply what everdict itself varies between trials, and puts it back."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

# Claude Code also spells its folder with a dash for each slash and underscore.
_FOLDER = re.compile(r"everdict-sandboxes-[\w-]{8}[/-](?:worker-)?[0-9a-f]+")
_GATEWAY_ADDRESS = re.compile(r"127\.0\.0\.1:\d+/[0-9a-f]{32}(?:\.[0-9a-f]{32})?")
_PATTERNS = (_FOLDER, _GATEWAY_ADDRESS)
_PLACEHOLDER = re.compile(r"<<everdict (\d+)>>")
_DATA = re.compile(r"^(data: ?)(\{.*\})(?=\r?$)", re.MULTILINE)
_PIECES = ("text", "partial_json", "content", "arguments", "delta", "refusal", "thinking", "reasoning_content")
_PLACES = ("index", "output_index", "content_index", "summary_index")
# The provider signs these, and would refuse them if they came back changed.
_SIGNED = re.compile(r'"thinking": ?"(?:[^"\\]|\\.)*<<everdict ')


class Varying:
    """It numbers the values in the order in which a trial's requests first hold them, such as its folder and run id."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        """`values` are the trial's own. Folders and the gateway's addresses are known by their form."""
        self._values = list(values)
        self._numbers: dict[str, int] = {}

    def without(self, text: str) -> str:
        for pattern in _PATTERNS:
            text = pattern.sub(lambda found: self._placeholder(found[0]), text)
        for value in self._values:
            if value in text:
                text = text.replace(value, self._placeholder(value))
        return text

    def _placeholder(self, value: str) -> str:
        return f"<<everdict {self._numbers.setdefault(value, len(self._numbers))}>>"

    def restored(self, text: str) -> str | None:
        """Returns None if the text names a value that this trial has not sent."""
        values = list(self._numbers)
        try:
            return _PLACEHOLDER.sub(lambda found: values[int(found[1])], text)
        except IndexError:
            return None


def storable_reply(body: bytes, varying: Varying, mask: Callable[[str], str]) -> str | None:
    """Returns None if a later trial could not be served the very same reply, as when it holds a secret."""
    try:
        text = body.decode()
        joined = _with_pieces_joined(text)
    except (ValueError, RecursionError):
        return None
    if mask(joined) != joined or _PLACEHOLDER.search(joined):
        return None
    portable = varying.without(joined)
    if portable == joined:
        return text
    return None if _SIGNED.search(portable) else portable


def _with_pieces_joined(text: str) -> str:
    """A stream cuts its texts anywhere, so a folder or a secret shows only once each is whole in its first piece."""
    firsts: dict[tuple[Any, ...], tuple[dict[str, Any], list[str]]] = {}
    events = [json.loads(found[2]) for found in _DATA.finditer(text)]
    for event in events:
        for place, holder, name in _pieces_in(event, (event.get("type"),), in_delta=False):
            firsts.setdefault((*place, name), (holder, []))[1].append(holder[name])
            holder[name] = ""
    for place, (holder, pieces) in firsts.items():
        holder[place[-1]] = "".join(pieces)
    lines = (json.dumps(event) for event in events)
    return _DATA.sub(lambda found: found[1] + next(lines), text)


def _pieces_in(value: Any, place: tuple[Any, ...], in_delta: bool) -> Iterator[tuple[tuple[Any, ...], Any, str]]:
    if type(value) is list:
        for item in value:
            yield from _pieces_in(item, place, in_delta)
    elif type(value) is dict:
        place += tuple(str(value[name]) for name in _PLACES if name in value)
        for name, item in value.items():
            if type(item) is not str:
                yield from _pieces_in(item, (*place, name), in_delta or name == "delta")
            elif name in _PIECES and (in_delta or name == "delta"):
                yield place, value, name
