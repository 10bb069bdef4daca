"""This module reads a case's expected answer, tags and graders. Any other column is a setting or one of its `vars`."""

import re
from typing import Any

from everdict.core import limits
from everdict.core.documents import parse_yaml, with_numbers
from everdict.datasets.cells import cell_text, is_missing, spelled_json, spelled_structure
from everdict.datasets.columns import plain
from everdict.errors import BadRequest

# These keys are settings of the case only when they hold a structure; as plain cells they are the user's own data.
_STRUCTURED = {"milestones": list, "vars": dict, "placement": dict, "resources": dict, "network": dict}
_SETTINGS = {*_STRUCTURED, "env", "fixtures"}
# Whoever writes one of these expects a check. As a var it would check nothing, and the case would pass.
_USE_GRADERS = "Write the checks as 'graders'."
_USE_JUDGES = "Put the judge in the eval's 'judges', where it may have 'cases' and its rubric may use {{vars.COLUMN}}."
_CHECKS = dict.fromkeys(("grader", "asserts", "assertions", "evaluators", "scorers"), _USE_GRADERS)
_KEYS_OF_A_CHECK = {"id", "type", "kind", "rubric"}
_NOT_INLINE = _CHECKS | {"timeout": "Write it as 'timeoutSec'."}


def expected_answer(value: Any, column: str, *, in_table: bool) -> Any:
    """Returns text, a list of acceptable answers, an object, or None if there is no answer."""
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


_CHECKS |= dict.fromkeys(("judge", "judges"), _USE_JUDGES)
_NOT_INLINE |= dict.fromkeys(("trials", "retries", "concurrency", "harness"), "Set it for the whole eval.")


def read_settings_and_vars(columns: dict[str, Any], case: dict[str, Any], *, in_table: bool) -> None:
    extras = {}
    for column, value in columns.items():
        if column in _SETTINGS:
            setting = spelled_structure(value) if in_table else value
            if _is_setting(column, setting):
                case[column] = setting
                continue
        elif column.lower() in _CHECKS and _holds_a_check(column, spelled_structure(value)):
            advice = _CHECKS[column.lower()]
            raise BadRequest(f"a case has no {column!r}. {advice} If it is your own data, rename it.")
        extras[column] = cell_text(value)
    if extras:
        case["vars"] = extras | case.get("vars", {})


def refuse_misplaced_keys(row: dict[str, Any], where: str) -> None:
    """Checks a case that is written in the eval itself, where such a key is meant as a setting and not as data."""
    for key, advice in _NOT_INLINE.items():
        if row.get(key):
            raise BadRequest(f"{where}: a case has no {key!r}. {advice} If it is your own data, put it under 'vars'.")


def _is_setting(column: str, value: Any) -> bool:
    if column == "env":
        return isinstance(value, dict) and "kind" in value
    if column == "fixtures" and isinstance(value, list):
        # No store is seeded, so such a case must be refused rather than run without its data.
        return any(isinstance(item, dict) and {"store", "seed"} <= item.keys() for item in value)
    return _STRUCTURED.get(column) is type(value)


def _holds_a_check(column: str, value: Any) -> bool:
    if column == "evaluators" and isinstance(value, list):
        # pydantic-evals writes each by its class's name, and answer-match does the work of this one.
        return any(evaluator != "EqualsExpected" for evaluator in value)
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, dict) and not _KEYS_OF_A_CHECK.isdisjoint(item) for item in items)
