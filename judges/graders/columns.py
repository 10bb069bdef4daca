"""A case's values in a grader's config or in a rubric: `{{vars.COLUMN}}`, `{{expected}}`, `{{task}}`, `{{case_id}}`."""

import json
import re
from collections.abc import Iterator
from typing import Any

from everdict.errors import BadRequest
from everdict.schemas.cases import EvalCase
from everdict.schemas.scores import GraderSpec
from runners.commands.placeholders import PLACEHOLDER, fill, names_in, refuse_misspelt, require_known, require_values

OF_THE_CASE = ("task", "expected", "case_id")

# A sandbox grader fills these keys itself when it runs, since they also take the agent's answer.
_FILLED_WHEN_GRADING = ("cmd", "files")
# Source code and patches have double braces of their own, so only `{{vars.COLUMN}}` is a placeholder there.
_SOURCE_KEYS = ("code", "applyPatch", "testPatch")
_TOOL_KEYS = ("used", "never", "order")
_PATTERN_KEYS = ("extract", "pattern", "passPattern", "scorePattern")


def case_value(case: EvalCase, name: str) -> str:
    """Raises BadRequest if the case has no such value."""
    require_values([name], case)
    if name == "task":
        return case.prompt
    if name == "expected":
        return case.expected_text or ""
    if name == "case_id":
        return case.id
    return case.vars[name.removeprefix("vars.")]


def depends_on_case(spec: GraderSpec) -> bool:
    return any(names_in(text, _known_in(key)) for key, text in _texts_of(spec))


def refuse_unknown_placeholders(spec: GraderSpec) -> None:
    """A misspelt placeholder would stay as typed, and `never: ["{{tool}}"]` would then pass everything."""
    for key, text in _texts_of(spec):
        if key not in _SOURCE_KEYS:
            require_of_the_case(text, f"{spec.id}: {key}")


def require_of_the_case(text: str, where: str) -> None:
    refuse_misspelt(text, where)
    for name in PLACEHOLDER.findall(text):
        if name in ("answer", "answer_file"):
            raise BadRequest(f"{where}: {{{{{name}}}}} is filled only in a grader's cmd and files.")
        require_known([name], OF_THE_CASE, where)


def filled_for(spec: GraderSpec, case: EvalCase) -> GraderSpec:
    config = dict(spec.config)
    for key, value in spec.config.items():
        if key not in _FILLED_WHEN_GRADING:
            is_a_pattern = key == "value" and spec.config.get("type") == "regex"
            config[key] = _fill_value("pattern" if is_a_pattern else key, value, case)
    return spec.model_copy(update={"config": config})


def _known_in(key: str) -> tuple[str, ...]:
    return () if key in _SOURCE_KEYS else OF_THE_CASE


def _texts_of(spec: GraderSpec) -> Iterator[tuple[str, str]]:
    for key, value in spec.config.items():
        if key not in _FILLED_WHEN_GRADING:
            for text in _texts_in(value):
                yield key, text


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        for item in items:
            yield from _texts_in(item)


def _is_one_placeholder(key: str, value: Any) -> bool:
    return isinstance(value, str) and bool(PLACEHOLDER.fullmatch(value) and names_in(value, _known_in(key)))


def _fill_value(key: str, value: Any, case: EvalCase) -> Any:
    if isinstance(value, dict):
        return {name: _fill_value(key, item, case) for name, item in value.items()}
    if isinstance(value, list):
        return [filled for item in value for filled in _fill_item(key, item, case)]
    if not isinstance(value, str):
        return value
    filled = _fill_text(key, value, case)
    # An empty pattern or text is found in everything.
    if _is_one_placeholder(key, value) and not filled.strip() and key != "env":
        raise BadRequest(f"The case {case.id!r} has an empty value for {value}, which the grader's {key} needs.")
    return filled


def _fill_item(key: str, item: Any, case: EvalCase) -> list[Any]:
    """A cell that holds a JSON list, or several tools' names, gives the list all its items."""
    if not _is_one_placeholder(key, item):
        return [_fill_value(key, item, case)]
    cell = _fill_text(key, item, case)
    if key in _TOOL_KEYS:
        names = [name.strip("[]'\" \t\r") for name in re.split(r"[,;|\n]", cell)]
        # An empty cell forbids no tool, which is a check that any trace passes and not a mistake in the config.
        return [name for name in names if name or key == "never"]
    try:
        items = json.loads(cell)
    except ValueError:
        return [cell]
    return items if isinstance(items, list) else [cell]


def _fill_text(key: str, text: str, case: EvalCase) -> str:
    """A cell may be a whole pattern or command. As a part of a pattern it is literal text."""
    known = _known_in(key)
    if not _is_one_placeholder(key, text) and names_in(text, known):
        if key == "testCmd":
            raise BadRequest("testCmd can be a column as a whole, but a value cannot stand inside it.")
        if key in _PATTERN_KEYS:
            return fill(text, known, lambda name: re.escape(case_value(case, name)))
    return fill(text, known, lambda name: case_value(case, name))
