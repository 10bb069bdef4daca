"""This module makes validation stop early. pydantic otherwise keeps an error of 500 bytes for each wrong value."""

from itertools import islice
from typing import Any

# No shape has a tenth as many keys, so a larger mapping is either free-form or wrong.
MOST_KEYS = 1000


def stop_at_first_wrong_item(schema: Any) -> None:
    """Changes the lists and mappings of a pydantic core schema. A shape inside it does that for itself."""
    if isinstance(schema, list | tuple):
        for part in schema:
            stop_at_first_wrong_item(part)
    elif isinstance(schema, dict) and schema.get("type") != "model":
        if schema.get("type") in ("list", "dict"):
            schema["fail_fast"] = True
        for key, part in schema.items():
            if key in ("schema", "items_schema", "values_schema"):
                stop_at_first_wrong_item(part)
            elif key in ("fields", "choices"):
                stop_at_first_wrong_item(list(part.values()) if isinstance(part, dict) else part)


def has_huge_mapping(data: Any) -> bool:
    waiting = [data]
    while waiting:
        value = waiting.pop()
        if type(value) is dict:
            if len(value) > MOST_KEYS:
                return True
            waiting.extend(value.values())
        elif type(value) is list:
            waiting.extend(value)
    return False


def with_first_keys(data: Any) -> Any:
    """Returns a copy in which each mapping is cut short. That is enough to show a shape's unknown keys."""
    if isinstance(data, dict):
        return {key: with_first_keys(value) for key, value in islice(data.items(), MOST_KEYS)}
    return [with_first_keys(item) for item in data] if isinstance(data, list) else data
