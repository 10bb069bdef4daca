"""This module writes cases as a dataset file, and reads the file back to be sure that it holds the same cases."""

import csv
import io
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import yaml

from everdict.core.text import as_text, is_formula
from everdict.datasets.cases import read_cases
from everdict.datasets.files import file_rows
from everdict.datasets.rows import chat_messages
from everdict.datasets.values import expected_answer
from everdict.errors import BadRequest
from everdict.schemas.cases import Columns, EvalCase

Cases = Callable[[], Iterable[EvalCase]]
"""This gives the same cases each time that it is called, so that they need not all be in memory."""


def dataset_file(cases: Cases, file_format: str) -> IO[bytes]:
    """Returns a temporary file, at its start. Raises BadRequest if the format cannot hold one of the cases."""
    if file_format == "csv":
        layouts = [_csv(cases, var_columns=True), _csv(cases, var_columns=False)]
    else:
        layouts = [_DOCUMENTS[file_format](map(_row, cases()))]
    problem = ""
    for lines in layouts:
        file = tempfile.NamedTemporaryFile()  # noqa: SIM115
        try:
            file.writelines(line.encode() for line in lines)
            _require_the_same(cases(), file, f"cases.{file_format}")
        except BadRequest as error:
            file.close()
            problem = error.message
        else:
            file.seek(0)
            return file
    advice = "" if file_format == "jsonl" else " Try the format jsonl."
    raise BadRequest(f"These cases cannot be written as {file_format}. {problem}{advice}")


def _row(case: EvalCase) -> dict[str, Any]:
    row = case.model_dump(mode="json", exclude_defaults=True)
    if case.messages or chat_messages(case.task):
        row["task"] = row.pop("messages", [{"role": "user", "content": case.task}])
    if case.image:
        row["containerImage"] = row.pop("image")
    if case.choices:
        letters = [_as_a_letter(as_text(answer), case.choices) for answer in case.acceptable_answers]
        if letters:
            row["expected"] = letters[0] if len(letters) == 1 else letters
    return row


def _as_a_letter(letter: str, choices: list[str]) -> str:
    return f"({letter})" if letter.casefold() in (choice.strip().casefold() for choice in choices) else letter


def _json_lines(rows: Iterable[dict[str, Any]]) -> Iterator[str]:
    return (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _json(rows: Iterable[dict[str, Any]]) -> Iterator[str]:
    separator = "[\n"
    for line in _json_lines(rows):
        yield separator + line.removesuffix("\n")
        separator = ",\n"
    yield "\n]\n"


def _yaml(rows: Iterable[dict[str, Any]]) -> Iterator[str]:
    return (yaml.safe_dump([row], allow_unicode=True, sort_keys=False, width=120) for row in rows)


_DOCUMENTS = {"jsonl": _json_lines, "json": _json, "yaml": _yaml}


def _csv(cases: Cases, *, var_columns: bool) -> Iterator[str]:
    """With `var_columns`, each of `vars` has its own column, which is easier to edit but does not suit every name."""
    columns = list(dict.fromkeys(column for case in cases() for column in _cells(case, var_columns)))
    # Without the byte order mark, Excel reads UTF-8 as the local code page.
    yield "\ufeff" + _csv_line(columns)
    for case in cases():
        cells = _cells(case, var_columns)
        yield _csv_line([cells.get(column, "") for column in columns])


def _cells(case: EvalCase, var_columns: bool) -> dict[str, str]:
    """Text that a spreadsheet would run as a formula is spelled as JSON, which reads back as the same case."""
    row = _row(case)
    if isinstance(row["task"], str) and is_formula(case.task):
        row["task"] = [{"role": "user", "content": case.task}]
    expected = row.get("expected")
    if isinstance(expected, str) and (is_formula(expected) or expected_answer(expected, "", in_table=True) != expected):
        row["expected"] = [expected]
    if var_columns:
        row |= row.pop("vars", {})
    return {column: as_text(value) for column, value in row.items()}


def _csv_line(cells: list[str]) -> str:
    if formula := next(filter(is_formula, cells), None):
        raise BadRequest(f"A spreadsheet would run {formula[:60]!r} as a formula.")
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerow(cells)
    return text.getvalue()


def _require_the_same(cases: Iterable[EvalCase], file: IO[bytes], name: str) -> None:
    def rows() -> Iterator[Any]:
        # The reader may look ahead, and so needs the file open more than once.
        with open(file.name, "rb") as again:
            yield from file_rows(again, name, Columns())

    file.flush()
    for case, (_, read) in zip(cases, read_cases(rows, name, Columns()), strict=True):
        if _meaning(read) != _meaning(case):
            raise BadRequest(f"The case {case.id!r} would read differently.")


def _meaning(case: EvalCase) -> EvalCase:
    """A table gives each case an empty value for the columns that only others have."""
    filled = {name: value for name, value in case.vars.items() if value}
    return case.model_copy(update={"vars": filled, "expected": case.acceptable_answers})
