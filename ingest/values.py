"""This module reads values as tracing tools spell them: JSON inside text, numbers as text, and three kinds of clock."""

import json
import math
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic_core import from_json

Json = dict[str, Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def decoded(value: Any) -> Any:
    """Parses text that holds a JSON object, list or string. Any other value stays as it is."""
    if type(value) is str and value[:1] in '{["':
        try:
            return from_json(value)
        except (ValueError, TypeError):
            # The fast parser refuses half a surrogate pair, which is left when text is cut in an emoji.
            with suppress(ValueError, RecursionError):
                return json.loads(value)
    return value


def mapping_in(value: Any) -> Json:
    found = decoded(value)
    return found if type(found) is dict else {}


def first(mapping: Json, *keys: str) -> Any:
    for key in keys:
        if (value := mapping.get(key)) is not None:
            return value
    return None


def amount(value: Any) -> float | None:
    """Reads a count or a price. One that cannot be read is refused, as 0 or nothing would make a total too low."""
    if value is None or value == "":
        return None
    number = float(value)
    if not 0 <= number < math.inf:
        raise ValueError(f"{value!r} is not a count or a price")
    return number


def count(value: Any) -> int | None:
    if type(value) is int and value >= 0:
        return value
    number = amount(value)
    return None if number is None else int(number)


def nanoseconds(moment: str | datetime) -> int:
    """A time without a zone is UTC, as LangSmith writes it."""
    parsed = moment if isinstance(moment, datetime) else datetime.fromisoformat(moment)
    return (parsed.replace(tzinfo=parsed.tzinfo or UTC) - _EPOCH) // _MICROSECOND * 1000


def moment_of(since_epoch_ns: int) -> datetime:
    return _EPOCH + timedelta(microseconds=since_epoch_ns // 1000)
