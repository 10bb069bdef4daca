"""This module turns promptfoo's assertions, from `__expected` columns or `assert` lists, into a case's graders."""

import re
from typing import Any, get_args

from everdict.core.text import one_line
from everdict.datasets.cells import cell_text, is_missing, spelled_structure
from everdict.errors import BadRequest
from everdict.schemas.graders import TextCheckType

_SUPPORTED = get_args(TextCheckType)
# promptfoo adds types often, so whatever is shaped like one is taken for one, and refused if it is unknown.
_WITH_VALUE = re.compile(r"([a-z][a-z0-9-]+)(\([\d.]+\))?:(?!//)(.*)|(file)://.*", re.DOTALL)
_ALONE = re.compile(
    r"((?:not-)?(?:(?:is|contains|context)-[a-z-]+|answer-relevance|moderation|guardrails|perplexity(?:-score)?))"
    r"|([a-z][a-z0-9-]+)\([\d.]+\)"
)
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
            case.setdefault("graders", []).extend(map(_from_list, assertions))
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
    if found := _WITH_VALUE.fullmatch(text):
        grader = _grader(found[1] or found[4], (found[3] or "").strip())
    elif found := _ALONE.fullmatch(text):
        grader = _grader(found[1] or found[2], None)
    elif "expected" in case:
        grader = {"id": "answer-match", "config": {"expect": text}}
    else:
        case["expected"] = text
        grader = {"id": "answer-match"}
    case.setdefault("graders", []).append(grader)


def _from_list(assertion: dict[str, Any]) -> dict[str, Any]:
    grader = _grader(cell_text(assertion.get("type")), assertion.get("value"))
    if others := assertion.keys() - {"type", "value", "metric"}:
        raise BadRequest(f"the key {min(others)!r} of a promptfoo assertion has no counterpart here. Remove it.")
    return grader


def _grader(name: str, value: Any) -> dict[str, Any]:
    kind = name.removeprefix("not-")
    if kind not in _SUPPORTED:
        raise BadRequest(
            f"promptfoo's assertion {one_line(name, 60)!r} cannot run here. These can: {', '.join(_SUPPORTED)}. "
            "For a rubric, give it a column, and use {{vars.COLUMN}} in a judge. For plain text, start with equals:."
        )
    if kind.endswith(("-any", "-all")) and isinstance(value, str):
        items = re.findall(r'\s*(?:"((?:[^"]|"")*)"\s*(?=,|$)|([^,]+))', value)
        value = [quoted.replace('""', '"') or bare.strip() for quoted, bare in items]
    config: dict[str, Any] = {"type": kind}
    if isinstance(value, list) and kind.endswith(("-any", "-all")):
        config["value"] = [cell_text(item) for item in value]
    elif not is_missing(value):
        config["value"] = cell_text(value)
    if re.search(r"file://|\{\{(?! *vars\.)", cell_text(config.get("value"))):
        raise BadRequest(f"the value of {name} names a file or a variable. Write it out, or use {{{{vars.COLUMN}}}}.")
    if kind != name:
        config["not"] = True
    return {"id": "text-check", "config": config}
