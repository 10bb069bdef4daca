"""Which column plays which part in a case."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from everdict.documents import with_numbers
from everdict.errors import BadRequest, listed
from everdict.schemas.cases import Columns
from everdict.text import as_text

USUAL_NAMES = {
    "task": ("task", "input", "prompt", "question"),
    "expected": ("expected", "answer", "target"),
    "id": ("id",),
    "tags": ("tags",),
    "image": (),
    "timeoutSec": ("timeoutsec", "timeout sec", "timeout_sec"),
}
# These keys are settings of the case only when they hold a structure; as plain cells they are the user's own data.
_STRUCTURED = {"graders": list, "milestones": list, "vars": dict, "placement": dict, "resources": dict, "network": dict}
_QUOTED = re.compile(r"\B'[^']*'|\"[^\"]*\"")


def folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def names_the_task(cells: Iterable[str], fields: Columns) -> bool:
    wanted = [folded(fields.task)] if fields.task else USUAL_NAMES["task"]
    return any(folded(cell) in wanted for cell in cells)


def assign_roles(columns: Sequence[str], fields: Columns) -> dict[str, str]:
    """Maps each role that the columns fill to its column."""
    chosen = fields.model_dump(exclude_none=True)
    taken = {folded(name) for name in chosen.values()}
    roles = {}
    for role, usual in USUAL_NAMES.items():
        if role not in chosen:
            found = [column for column in columns if folded(column) in usual and folded(column) not in taken]
        elif chosen[role] in columns:
            found = [chosen[role]]
        else:
            found = [column for column in columns if folded(column) == folded(chosen[role])]
        if len(found) > 1:
            raise BadRequest(
                f"both {found[0]!r} and {found[1]!r} could be the {role}. The columns are: {listed(columns)}. "
                + (f"Choose one with fields: {{{role}: {found[0]}}}." if role in Columns.model_fields else "Keep one.")
            )
        if found:
            roles[role] = found[0]
    if "task" not in roles:
        raise BadRequest(no_column("task", columns, fields))
    return roles


def no_column(role: str, columns: Iterable[str], fields: Columns) -> str:
    if name := getattr(fields, role):
        return f"there is no column {name!r} (fields.{role}). The columns are: {listed(columns)}."
    return (
        f"no column holds the {role}. The columns are: {listed(columns)}. "
        f"Call one {' or '.join(USUAL_NAMES[role])}, or choose it with fields: {{{role}: COLUMN}}."
    )


def case_fields(row: dict[str, Any], roles: dict[str, str]) -> dict[str, Any]:
    """The row in the form of an EvalCase, perhaps without an id."""
    case: dict[str, Any] = {}
    extras = {}
    for column, value in row.items():
        if _is_setting(column, value):
            case[column] = value
        elif column not in roles.values():
            extras[column] = _cell_text(value)
    if extras:
        case["vars"] = extras | case.get("vars", {})
    for role, column in roles.items():
        if role == "tags":
            case[role] = _tags(row[column])
        elif (text := _cell_text(row[column])).strip():
            case[role] = text.strip() if role in ("id", "image") else text
    return case


def _is_setting(column: str, value: Any) -> bool:
    if column == "env":
        return isinstance(value, dict) and "kind" in value
    if column == "fixtures" and isinstance(value, list):
        # No store is seeded, so such a case must be refused rather than run without its data.
        return any(isinstance(item, dict) and {"store", "seed"} <= item.keys() for item in value)
    return _STRUCTURED.get(column) is type(value)


def _cell_text(value: Any) -> str:
    if isinstance(value, str):
        return str(value)
    return "" if value is None else as_text(with_numbers(value))


def _tags(value: Any) -> list[str]:
    if isinstance(value, str) and (written_list := re.fullmatch(r"\s*\[(.*)\]\s*", value, re.DOTALL)):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            # pandas saves a list as Python or NumPy prints it: ['a', 'b'] or ['a' 'b'].
            value = [item[1:-1] for item in _QUOTED.findall(value)] or written_list[1]
    if isinstance(value, list):
        return [_cell_text(item) for item in value]
    return [tag.strip() for tag in re.split("[,;]", _cell_text(value)) if tag.strip()]
