"""This module turns promptfoo's assertions, from `__expected` columns or `assert` lists, into a case's graders."""

import re
from typing import Any

from everdict.core.text import one_line
from everdict.datasets.assertions import (
    LANGUAGES,
    Assertion,
    Grader,
    NoCounterpart,
    assertion_in_cell,
    base_type,
    grader_for,
)
from everdict.datasets.cells import cell_text, is_missing, spelled_structure
from everdict.errors import BadRequest

_UNSUPPORTED_COLUMNS = ("__threshold", "__config", "__providerOutput")


def read_promptfoo(row: dict[str, Any], case: dict[str, Any]) -> list[str]:
    """Gives promptfoo's own columns their effect on the case, and returns the ones that it used."""
    used = []
    for column, value in row.items():
        if column.startswith("__expected"):
            _add_expected(cell_text(value).strip(), case)
        elif column == "__prefix":
            case["task"] = cell_text(value) + case["task"]
        elif column == "__suffix":
            case["task"] += cell_text(value)
        elif column == "assert" and (assertions := _assertions(value)):
            case.setdefault("graders", []).extend(map(_grader, assertions))
        elif column.startswith(_UNSUPPORTED_COLUMNS) and not is_missing(value):
            raise BadRequest(f"promptfoo's column {column} has no counterpart here. Remove it.")
        else:
            continue
        used.append(column)
    return used


def _assertions(value: Any) -> list[dict[str, Any]]:
    value = spelled_structure(value)
    items = value if isinstance(value, list) else [value]
    if not any(isinstance(item, dict) for item in items):
        return []
    return [item if isinstance(item, dict) else {"type": item} for item in items]


def _add_expected(text: str, case: dict[str, Any]) -> None:
    if not text:
        return
    if assertion := assertion_in_cell(text):
        grader = _grader(assertion)
    elif "expected" in case:
        grader = {"id": "answer-match", "config": {"expect": text}}
    else:
        case["expected"] = text
        grader = {"id": "answer-match"}
    case.setdefault("graders", []).append(grader)


def _grader(assertion: Assertion) -> Grader:
    name = one_line(cell_text(assertion.get("type")), 60)
    try:
        if base_type(assertion) in LANGUAGES:
            raise NoCounterpart("It is code.")
        grader = grader_for(assertion)
    except NoCounterpart as cause:
        raise BadRequest(
            f"promptfoo's assertion {name!r} cannot run from a dataset. {cause} `everdict import` carries over more. "
            "For plain text, start with equals:."
        ) from None
    if re.search(r"file://|\{\{(?! *vars\.)", cell_text(assertion.get("value"))):
        raise BadRequest(f"the value of {name} names a file or a variable. Write it out, or use {{{{vars.COLUMN}}}}.")
    return grader
