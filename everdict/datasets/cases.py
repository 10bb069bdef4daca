"""This module turns rows into validated cases with stable ids, and the right choice of each into its letter."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from everdict.core import limits
from everdict.core.digests import canonical_json
from everdict.core.text import one_line
from everdict.datasets.cells import cell_text
from everdict.datasets.choices import NOT_CHOICES, Choices
from everdict.datasets.columns import folded, names_the_task, no_column
from everdict.datasets.rows import RowReader
from everdict.datasets.tables import Row, refuse_wide
from everdict.datasets.turns import place_expected
from everdict.errors import BadRequest, TooLarge
from everdict.schemas.base import parse
from everdict.schemas.cases import CHOICE_LETTERS, Columns, EvalCase

_KINDS = ("label", "letter", "index", "text")
_SEPARATOR = re.compile(r"\s*[,;&]\s*(?:and\s+)?|\s+(?:and\s+)?")


def read_cases(rows: Callable[[], Iterable[Row]], name: str, fields: Columns) -> Iterator[tuple[str, EvalCase]]:
    """Yields each case after its place in the file. `rows` is called again where one row does not say enough."""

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
        if "turns" in case:
            place_expected(case)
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
    """Derives an id from the task alone if that is enough, so that editing a notes column does not rename the case."""
    key = _hash(case["task"])
    if key not in repeated_tasks:
        return key
    asked = [case[part] for part in ("choices", "messages") if part in case]
    asked += [turn["content"] for turn in case.get("turns", ())]
    key = _hash(canonical_json([case["task"], case.get("vars"), *asked]))
    if key not in uses:
        return key
    # Published scores count a repeated row each time, so it is a case of its own.
    uses[key] += 1
    return f"{key}-{uses[key]}"


def expected_letters(expected: Any, choices: Choices, kinds_in_file: Callable[[], set[str]]) -> str | list[str]:
    """`A, C` means that both must be chosen, and a list that any of its items will do."""
    letters = [letter for key in _keys(expected) for letter in _letters(key, choices, kinds_in_file)]
    letters = list(dict.fromkeys(letters))
    return letters[0] if len(letters) == 1 else letters


def common_kinds(cases: Iterable[tuple[Any, Choices]]) -> set[str]:
    """Returns the ways of naming a choice that fit every case. They settle what `2` means if choices are numbers."""
    kinds = set(_KINDS)
    for expected, choices in cases:
        for key in _keys(expected):
            # A key that fits no choice is refused at its own line.
            kinds &= _readings(key, choices).keys() or kinds
    return kinds


def _keys(expected: Any) -> list[Any]:
    return expected if isinstance(expected, list) else [expected]


def _letters(key: Any, choices: Choices, kinds_in_file: Callable[[], set[str]]) -> tuple[str, ...]:
    readings = _readings(key, choices)
    shown = repr(one_line(cell_text(key), 60))
    if not readings:
        last = len(choices.texts) - 1
        raise BadRequest(
            f"the expected answer {shown} is none of the choices. Give a letter from A to {CHOICE_LETTERS[last]}, "
            f"an index from 0 to {last}, or a choice's text. {NOT_CHOICES}"
        )
    if len(set(readings.values())) > 1:
        readings = {kind: letters for kind, letters in readings.items() if kind in kinds_in_file()} or readings
    if len(set(readings.values())) > 1:
        meanings = " or ".join(f"the {kind} of choice {letters[0]}" for kind, letters in readings.items())
        example = next(iter(readings.values()))[0]
        raise BadRequest(f"the expected answer {shown} could be {meanings}. Write the letter as ({example}).")
    return next(iter(readings.values()))


def _readings(key: Any, choices: Choices) -> dict[str, tuple[str, ...]]:
    """Maps each way of naming a choice that fits the key to the answers that it would make acceptable."""
    text = cell_text(key).strip()
    count = len(choices.texts)
    parts = [part.strip("().:").upper() for part in _SEPARATOR.split(text, maxsplit=count)]
    if len(text) <= count and text.isalpha() and text.isupper() and list(text) == sorted(set(text)):
        parts = list(text)
    # A column of whole numbers that has a gap is saved by pandas as 1.0 and 2.0.
    numbers = [re.sub(r"^(\d+)\.0$", r"\1", part) for part in parts]
    readings = {"label": _named(numbers, choices.labels), "text": _with_text(text, choices.texts)}
    if readings["label"] and not choices.numbered_columns:
        return {"label": readings["label"]}
    readings["letter"] = _named(parts, list(CHOICE_LETTERS[:count]))
    readings["index"] = _named(numbers, [str(index) for index in range(count)])
    if (lettered := re.fullmatch(r"\(?([A-Z])[).:]\s*(.+)", text, re.DOTALL)) and (
        lettered[1] in _with_text(lettered[2], choices.texts)
    ):
        readings["text"] = readings["text"] or (lettered[1],)
    return {kind: readings[kind] for kind in _KINDS if readings[kind]}


def _named(parts: list[str], names: list[str]) -> tuple[str, ...]:
    if not set(parts) <= set(names):
        return ()
    return (", ".join(sorted({CHOICE_LETTERS[names.index(part)] for part in parts})),)


def _with_text(text: str, texts: list[str]) -> tuple[str, ...]:
    """Letter case counts only where it tells choices apart."""
    lettered = list(zip(CHOICE_LETTERS, texts, strict=False))
    exact = tuple(letter for letter, choice in lettered if choice.strip() == text)
    return exact or tuple(letter for letter, choice in lettered if folded(choice) == folded(text))
