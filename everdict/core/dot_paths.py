"""This module follows paths into JSON, such as `choices[0].message.content`."""

import re
from collections.abc import Callable
from typing import Any

_HOP = re.compile(r"\[(-?[0-9]{1,9})\]|([^.\[\]]+)")
_INDEX = re.compile(r"-?[0-9]{1,9}")


def value_at(value: Any, path: str, opened: Callable[[Any], Any] = lambda value: value, absent: Any = None) -> Any:
    """Returns `absent` if the path leads nowhere. `opened` is applied to each value before the path goes into it."""
    for index, key in _HOP.findall(path):
        value = opened(value)
        if type(value) is list and _INDEX.fullmatch(index or key):
            number = int(index or key)
            value = value[number] if -len(value) <= number < len(value) else absent
        else:
            value = value.get(key, absent) if type(value) is dict and key else absent
    return value
