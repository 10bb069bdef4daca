"""Reading JSON from an answer, and comparing it with the values that a user expects."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from everdict.core.text import one_line

MISSING: Any = object()
_START = re.compile(r"[\[{]")
_MOST_STARTS = 2000
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["/\\])++')
# Python's reader accepts NaN and Infinity, which JSON does not have, and `int` raises ValueError for them.
_DECODER = json.JSONDecoder(parse_constant=int)


def json_value(text: str) -> Any:
    """Returns MISSING if the whole text is not JSON."""
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return MISSING


def json_object(text: str) -> dict[str, Any] | list[Any] | None:
    value = json_value(text)
    return value if isinstance(value, dict | list) else None


def json_within(text: str) -> Iterator[Any]:
    """Yields the outermost objects and lists that stand in a text, as in a code fence."""
    position = 0
    # Each false start may be read to the end of the text, so their number is limited.
    for _ in range(_MOST_STARTS):
        start = _START.search(text, position)
        if start is None:
            return
        position = start.end()
        with suppress(ValueError, RecursionError):
            value, position = _DECODER.raw_decode(text, start.start())
            yield value


def unescaped(text: str) -> str:
    """Reads JSON's escapes for letters and marks wherever they stand, since JSON may be fenced or cut off."""
    return _ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text)


def same_value(expected: Any, actual: Any) -> bool:
    """Expected text also matches the number, boolean or list that it spells, since a column's value is always text."""
    if isinstance(expected, str) and not isinstance(actual, str):
        expected = json_value(expected)
        return not isinstance(expected, str) and same_value(expected, actual)
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and all(same_value(expected[key], actual[key]) for key in expected)
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(same_value, expected, actual))
    # Python takes true for 1.
    return isinstance(expected, bool) == isinstance(actual, bool) and expected == actual and actual is not MISSING


def shown(value: Any) -> str:
    return one_line(json.dumps(value, ensure_ascii=False), 200)
