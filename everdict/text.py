import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from everdict.errors import BadRequest

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """PostgreSQL refuses NUL, and half a surrogate pair is not UTF-8."""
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


def clip(text: str, most: int) -> str:
    """Keeps both ends, since a conclusion or an error usually comes last."""
    if len(text) <= most:
        return text
    head = most // 4
    return f"{text[:head]} … {text[len(text) - (most - head - 3) :]}"


def one_line(text: str, most: int) -> str:
    return clip(" ".join(clip(text, 8 * most).split()), most)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rough_time(seconds: int) -> str:
    if seconds < 120:
        return f"{seconds} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
