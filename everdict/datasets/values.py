"""The expected answer, the tags and the graders of a case, from the values of their columns."""

import re
from typing import Any

from everdict.core import limits
from everdict.core.documents import parse_yaml, with_numbers
from everdict.datasets.cells import cell_text, is_missing, spelled_json, spelled_structure
from everdict.datasets.columns import plain
from everdict.errors import BadRequest


def expected_answer(value: Any, column: str, *, in_table: bool) -> Any:
    """Text, a list of acceptable answers or an object. None if there is none."""
    if in_table:
        value = _spelled_answer(value)
    if isinstance(value, dict):
        value = _unwrapped(value, column)
    if isinstance(value, list):
        return [_answer(item) for item in value if not is_missing(item)] or None
    return None if is_missing(value) else _answer(value)


def _answer(value: Any) -> Any:
    return with_numbers(value) if isinstance(value, list | dict) else cell_text(value)


def _spelled_answer(cell: str) -> Any:
    """A cell such as `[0, 1]` stays text, since it is more often one answer than two. So does `[]`."""
    if cell == "nan":
        return None
    value = spelled_structure(cell)
    if isinstance(value, list) and any(type(item) in (str, list, dict) for item in value):
        return value
    if isinstance(value, dict) and isinstance(spelled_json(cell), dict):
        return value
    return cell


def _unwrapped(value: dict[str, Any], column: str) -> Any:
    """Some objects only wrap the answer: LangSmith's outputs, texts with their places, and a name with its aliases."""
    if plain(column) in ("outputs", "referenceoutputs") and len(value) == 1:
        return next(iter(value.values()))
    if value.keys() == {"text", "answer_start"}:
        return value["text"]
    if {"value", "normalized_aliases"} <= value.keys() and isinstance(value.get("aliases"), list):
        return [value["value"], *value["aliases"]]
    return value


def tags(value: Any) -> list[str]:
    value = spelled_structure(value)
    if isinstance(value, list):
        return [cell_text(item) for item in value]
    text = re.sub(r"(?s)\A\s*\[(.*)\]\s*\Z", r"\1", cell_text(value))
    return [tag.strip() for tag in re.split("[,;]", text) if tag.strip()]


def graders(value: Any) -> list[Any]:
    """A cell may hold them as an eval file does, or only their ids."""
    if is_missing(value):
        return []
    value = spelled_structure(value)
    if isinstance(value, str):
        value = parse_yaml(value, "the cell of graders")
    if isinstance(value, str):
        value = tags(value)
    items = value if isinstance(value, list) else [value]
    if len(items) > limits.CASE_GRADERS:
        raise BadRequest(f"a case may have at most {limits.CASE_GRADERS:,} graders.")
    return [{"id": item} if isinstance(item, str) else item for item in items]
