"""This module reads one value of a row: whether it is missing, its text, and the list or object that it spells."""

import ast
import json
import re
import warnings
from typing import Any

from everdict.core import limits
from everdict.core.documents import SpelledNumber, parse_json, tidy, with_numbers
from everdict.core.text import as_text
from everdict.errors import BadRequest

# Python warns of an escape such as \d in a literal, which here is only a user's text.
warnings.filterwarnings("ignore", message=".*invalid (escape sequence|decimal literal)", module="<cell>")

_QUOTED = r"""(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")"""
# NumPy prints no commas between items, and wraps an array that is inside an object in array(...).
_NUMPY = re.compile(rf"(?P<item>{_QUOTED}|\}})(?P<gap>\s+(?=['\"{{]))?|array(?=\(\[)|(?<=\]),\s*dtype=[\w'<]+")


class Cells(dict[str, Any]):
    """A row of CSV or of a spreadsheet has no types, so a list or an object in it is spelled as text."""


def is_missing(value: Any) -> bool:
    if isinstance(value, SpelledNumber):
        return value == "NaN"
    return value is None or (isinstance(value, str) and not value.strip())


def cell_text(value: Any) -> str:
    if type(value) is str:
        return value
    if is_missing(value):
        return ""
    return str(value) if isinstance(value, str) else as_text(with_numbers(value))


def spelled_json(value: Any) -> Any:
    """Returns the list or object that a text spells in JSON. Any other value is returned as it is."""
    if not _is_bracketed(value):
        return value
    try:
        return parse_json(value, "a cell")
    except BadRequest:
        return value


def spelled_structure(value: Any) -> Any:
    """Also reads a list or an object as Python or NumPy prints it, which is how pandas saves one in CSV."""
    value = spelled_json(value)
    if not _is_bracketed(value) or len(value) > limits.PRINTED_CELL_CHARS:
        return value
    try:
        literal = ast.literal_eval(ast.parse(_NUMPY.sub(_as_python, value.strip()), "<cell>", "eval"))
        # This refuses what JSON cannot hold, such as a set.
        json.dumps(literal, allow_nan=False)
        return tidy(literal) if isinstance(literal, list | dict) else value
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return value


def _is_bracketed(value: Any) -> bool:
    return isinstance(value, str) and value.lstrip().startswith(("[", "{")) and value.rstrip().endswith(("]", "}"))


def _as_python(found: re.Match[str]) -> str:
    item = found["item"] or ""
    return f"{item}," if found["gap"] else item
