import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from everdict.errors import BadRequest

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_DIRECTION_OVERRIDES = "\u202a-\u202e\u2066-\u2069"
_ESCAPE_SEQUENCES = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
_CONTROLS = re.compile(rf"{_ESCAPE_SEQUENCES}|[\x00-\x08\x0b-\x1f\x7f-\x9f{_DIRECTION_OVERRIDES}]")
# GitHub's runner obeys a line that starts with `::`, and its comparison passes over characters that have no width.
_NO_WIDTH = "[\u00ad\u034f\u061c\u180e\u200b-\u200f\u2060-\u206f\ufe00-\ufe0f\ufeff\U000e0000-\U000e0fff]"
_COMMAND_AT_LINE_START = re.compile(rf"^((?:[^\S\n]|{_NO_WIDTH})*:)(?={_NO_WIDTH}*:.*:{_NO_WIDTH}*:)", re.MULTILINE)
# GitHub, Azure Pipelines and TeamCity obey these anywhere in a line.
_BRACKET = rf"{_NO_WIDTH}*(?:vso|teamcity)?\["
_COMMAND_IN_LINE = re.compile(rf"(#{_NO_WIDTH}*#)(?={_BRACKET})")
_RAW_IN_JSON = re.compile(rf"#(?={_BRACKET})|[\x7f-\x9f{_DIRECTION_OVERRIDES}]")


def storable(text: str) -> str:
    """PostgreSQL refuses NUL, and half a surrogate pair is not UTF-8."""
    if text.isascii() and "\x00" not in text:
        return text
    return _UNSTORABLE.sub("\ufffd", text)


@contextmanager
def must_be_utf8(name: object) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 20].decode(errors="replace")
        raise BadRequest(f"{name} is not UTF-8 text, near {near!r}. Save it as UTF-8.") from None


def text_of(content: bytes, name: object) -> str:
    with must_be_utf8(name):
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()


def decode_output(data: bytes | bytearray) -> str:
    return data.decode(errors="replace").replace("\x00", "\ufffd")


def without_controls(text: str) -> str:
    """Removes what would move a terminal's cursor, colour it, or make text read in another order than it has."""
    return _CONTROLS.sub("", text)


def without_log_commands(text: str) -> str:
    """Puts a space into whatever a CI runner would take for a command, such as `::error::`."""
    return _COMMAND_IN_LINE.sub(r"\1 ", _COMMAND_AT_LINE_START.sub(r"\1 ", text))


def json_for_a_log(document: str) -> str:
    """Returns the same JSON value, with escapes for what a terminal or a CI runner would obey."""
    return _RAW_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", document)


def clip(text: str, most: int) -> str:
    """Keeps both ends, since a conclusion or an error usually comes last."""
    if len(text) <= most:
        return text
    head = most // 4
    return f"{text[:head]} … {text[len(text) - (most - head - 3) :]}"


def one_line(text: str, most: int) -> str:
    return clip(without_controls(" ".join(clip(text, 8 * most).split())), most)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rough_time(seconds: int) -> str:
    if seconds < 120:
        return f"{seconds} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


# What makes a spreadsheet take a cell for a formula. Some skip spaces first, and some read the full-width forms too.
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?\s*")


def is_formula(cell: str) -> bool:
    return cell.lstrip().startswith(_FORMULA_STARTS) and not _NEGATIVE_NUMBER.fullmatch(cell)
