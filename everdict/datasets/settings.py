"""The columns that play no part in a case: each is a setting of the case, or else one of its `vars`."""

from typing import Any

from everdict.datasets.cells import cell_text, spelled_structure
from everdict.errors import BadRequest

# These keys are settings of the case only when they hold a structure; as plain cells they are the user's own data.
_STRUCTURED = {"milestones": list, "vars": dict, "placement": dict, "resources": dict, "network": dict}
_SETTINGS = {*_STRUCTURED, "env", "fixtures"}
# Whoever writes one of these expects a check. As a var it would check nothing, and the case would pass.
_USE_GRADERS = "Write the checks as 'graders'."
_USE_JUDGES = "Put the judge in the eval's 'judges', where its rubric may use {{vars.COLUMN}}."
_CHECKS = dict.fromkeys(("grader", "asserts", "assertions", "evaluators", "scorers"), _USE_GRADERS)
_CHECKS |= dict.fromkeys(("judge", "judges"), _USE_JUDGES)
_KEYS_OF_A_CHECK = {"id", "type", "kind", "rubric"}
_NOT_INLINE = _CHECKS | {"timeout": "Write it as 'timeoutSec'."}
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
    """For a case that is written in the eval itself, where such a key is meant as a setting and not as data."""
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
