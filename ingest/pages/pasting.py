"""This module reads a trace that was pasted into a form. It may be in any format that a file may."""

from typing import Any

from everdict.core.documents import parse_json, with_numbers
from everdict.errors import BadRequest

PASTED = "The pasted trace"


def in_own_format(text: str) -> list[Any] | None:
    """Returns the items of a request's `traces`, or None for text that is left to the readers of files."""
    try:
        pasted = with_numbers(parse_json(text, PASTED))
    except BadRequest:
        return None
    if not isinstance(pasted, list):
        return None
    keys = {key for item in pasted if isinstance(item, dict) for key in item}
    if "trace" in keys:
        return pasted
    return [{"trace": pasted}] if "kind" in keys and not keys & {"spanId", "span_id"} else None
