"""From rows to validated cases with stable ids."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from everdict import limits
from everdict.datasets.columns import assign_roles, case_fields, no_column
from everdict.datasets.tables import Row
from everdict.digests import canonical_json
from everdict.errors import BadRequest, TooLarge
from everdict.schemas.base import parse
from everdict.schemas.cases import Columns, EvalCase


def read_cases(rows: Callable[[], Iterable[Row]], name: str, fields: Columns) -> Iterator[tuple[str, EvalCase]]:
    """Each case, after its place in the file. `rows` is called again if a case has no id."""
    repeated_tasks: set[str] | None = None
    seen: set[str] = set()
    for where, case in _case_fields(rows(), name, fields):
        named = "id" in case
        if not named:
            if repeated_tasks is None:
                repeated_tasks = _repeated_tasks(_case_fields(rows(), name, fields))
            case["id"] = _derived_id(case, repeated_tasks)
        if case["id"] in seen:
            cause = f"the id {case['id']!r} is" if named else "the same task, with no id to tell them apart, is"
            raise BadRequest(f"{where}: {cause} already used by an earlier case.")
        seen.add(case["id"])
        yield where, parse(EvalCase, case, where)
    if not seen:
        raise BadRequest(f"{name} has no cases.")


def refuse_too_many(count: int, name: str) -> None:
    if count > limits.CASES:
        raise TooLarge(f"{name} has more than {limits.CASES:,} cases.")


def _case_fields(rows: Iterable[Row], name: str, fields: Columns) -> Iterator[tuple[str, dict[str, Any]]]:
    columns: tuple[str, ...] = ()
    roles: dict[str, str] = {}
    unfilled = set(fields.model_dump(exclude_none=True))
    for count, (where, row) in enumerate(rows, 1):
        refuse_too_many(count, name)
        if not roles or tuple(row) != columns:
            columns = tuple(row)
            try:
                roles = assign_roles(columns, fields)
            except BadRequest as error:
                raise BadRequest(f"{where}: {error}") from None
            unfilled -= roles.keys()
        case = case_fields(row, roles)
        if "task" in case:
            yield where, case
        elif any(value not in ("", None) for value in row.values()):
            raise BadRequest(f"{where}: the task (column {roles['task']!r}) is empty.")
    if columns and unfilled:
        raise BadRequest(f"{name}: {no_column(min(unfilled), columns, fields)}")


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _repeated_tasks(cases: Iterable[tuple[str, dict[str, Any]]]) -> set[str]:
    seen: set[str] = set()
    repeated: set[str] = set()
    for _, case in cases:
        if "id" not in case:
            (repeated if (key := _hash(case["task"])) in seen else seen).add(key)
    return repeated


def _derived_id(case: dict[str, Any], repeated_tasks: set[str]) -> str:
    """From the task alone where that is enough, so that editing a notes column does not rename the case."""
    key = _hash(case["task"])
    return _hash(canonical_json([case["task"], case.get("vars")])) if key in repeated_tasks else key
