"""From rows to validated cases with stable ids."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from everdict.core import limits
from everdict.core.digests import canonical_json
from everdict.datasets.answer_keys import common_kinds, expected_letters
from everdict.datasets.columns import names_the_task, no_column
from everdict.datasets.rows import RowReader
from everdict.datasets.tables import Row, refuse_wide
from everdict.errors import BadRequest, TooLarge
from everdict.schemas.base import parse
from everdict.schemas.cases import Columns, EvalCase


def read_cases(rows: Callable[[], Iterable[Row]], name: str, fields: Columns) -> Iterator[tuple[str, EvalCase]]:
    """Each case, after its place in the file. `rows` is called again where one row does not say enough."""

    def every_case() -> Iterator[dict[str, Any]]:
        return (case for _, case in _case_fields(rows(), name, fields))

    @cache
    def repeated_tasks() -> set[str]:
        counts = Counter(_hash(case["task"]) for case in every_case() if "id" not in case)
        return {key for key, count in counts.items() if count > 1}

    @cache
    def kinds_of_key() -> set[str]:
        keyed = (case for case in every_case() if "choices" in case and "expected" in case)
        return common_kinds((case["expected"], case["choices"]) for case in keyed)

    uses: Counter[str] = Counter()
    for where, case in _case_fields(rows(), name, fields):
        if choices := case.get("choices"):
            if "expected" in case:
                try:
                    case["expected"] = expected_letters(case["expected"], choices, kinds_of_key)
                except BadRequest as error:
                    raise _placed(error, where, name) from None
            case["choices"] = choices.texts
        if "id" not in case:
            case["id"] = _derived_id(case, repeated_tasks(), uses)
        if case["id"] in uses:
            raise BadRequest(f"{where}: the id {case['id']!r} is already used by an earlier case.")
        uses[case["id"]] = 1
        yield where, parse(EvalCase, case, where)
    if not uses:
        raise BadRequest(f"{name} has no cases.")


def refuse_too_many(count: int, name: str) -> None:
    if count > limits.CASES:
        raise TooLarge(f"{name} has more than {limits.CASES:,} cases.")


def _case_fields(rows: Iterable[Row], name: str, fields: Columns) -> Iterator[tuple[str, dict[str, Any]]]:
    columns: tuple[str, ...] = ()
    reader: RowReader | None = None
    unfilled = {role for role, column in fields if isinstance(column, str)}
    for count, (where, row) in enumerate(rows, 1):
        refuse_too_many(count, name)
        refuse_wide(len(row), where)
        if isinstance(row.get("vars"), dict) and not names_the_task(row, fields):
            # A test of promptfoo keeps all of its inputs there.
            refuse_wide(len(row["vars"]), where)
            row = row["vars"] | {column: value for column, value in row.items() if column != "vars"}
        try:
            if reader is None or tuple(row) != columns:
                columns = tuple(row)
                reader = RowReader(columns, fields)
                unfilled -= reader.roles.keys()
            case = reader.case_fields(row)
        except BadRequest as error:
            raise _placed(error, where, name) from None
        if case:
            yield where, case
    if columns and unfilled:
        raise BadRequest(f"{name}: {no_column(min(unfilled), columns, fields)}")


def _placed(error: BadRequest, where: str, name: str) -> BadRequest:
    """An error that was met while looking ahead in the file has its own place already."""
    return error if error.message.startswith(f"{name},") else BadRequest(f"{where}: {error}")


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _derived_id(case: dict[str, Any], repeated_tasks: set[str], uses: Counter[str]) -> str:
    """From the task alone where that is enough, so that editing a notes column does not rename the case."""
    key = _hash(case["task"])
    if key not in repeated_tasks:
        return key
    asked = [case[part] for part in ("choices", "messages") if part in case]
    key = _hash(canonical_json([case["task"], case.get("vars"), *asked]))
    if key not in uses:
        return key
    # Published scores count a repeated row each time, so it is a case of its own.
    uses[key] += 1
    return f"{key}-{uses[key]}"
