"""This module reads labels from a file, in any format that a dataset can have."""

import re
from pathlib import Path
from typing import Any

from everdict.client.local_files import opened
from everdict.core.text import as_text
from everdict.datasets.files import file_rows
from everdict.datasets.tables import Row
from everdict.errors import BadRequest, listed
from everdict.schemas.base import parse
from everdict.schemas.calibration import NewLabel, pass_or_fail
from everdict.schemas.cases import Columns

# `verdict` is not here: in exported results it is the judge's own, and would agree with the judge perfectly.
_LABEL_COLUMNS = ("label", "pass", "passed", "correct", "human")
_OTHER_COLUMNS = {
    "runId": ("runid", "run"),
    "caseId": ("caseid", "case", "id"),
    "trial": ("trial",),
    "note": ("note", "notes", "comment", "comments"),
}


def read_labels(path: Path) -> list[NewLabel]:
    """A row with an empty label is one that nobody has got to yet, and is left out."""
    labels: dict[object, tuple[str, NewLabel]] = {}
    for where, row in _rows(path):
        if label := _label(row, where):
            first, earlier = labels.setdefault((label.run_id, label.case_id, label.trial), (where, label))
            if earlier.passed != label.passed:
                raise BadRequest(f"{where}: this run has the opposite label at {first}.")
    if not labels:
        raise BadRequest(f"{path.name} holds no labels.")
    return [label for _, label in labels.values()]


def _rows(path: Path) -> list[Row]:
    """A table's header is found by one column that it must have, so each name for the label is tried."""
    columns = ""
    for name in _LABEL_COLUMNS:
        try:
            with opened(path) as file:
                return list(file_rows(file, path.name, Columns(task=name)))
        except BadRequest as error:
            _, lacks_it, columns = error.message.partition("(fields.task). ")
            if not lacks_it:
                raise
    raise BadRequest(f"{path.name}: no column holds the label. {columns} Call one 'label'.")


def _label(row: dict[str, Any], where: str) -> NewLabel | None:
    column = _column(row, ("label",), where) or _column(row, _LABEL_COLUMNS, where)
    if column is None or not (said := _text(row[column])):
        return None
    passed = pass_or_fail(said)
    if passed is None:
        raise BadRequest(f"{where}: the label {said[:60]!r} is neither pass nor fail. Leave it empty to skip the run.")
    found = {role: _column(row, names, where) for role, names in _OTHER_COLUMNS.items()}
    cells = {role: text for role, name in found.items() if name and (text := _text(row[name]))}
    if not cells.keys() & {"runId", "caseId"}:
        raise BadRequest(f"{where}: nothing names the run. Fill in runId or caseId. The columns are: {listed(row)}.")
    return parse(NewLabel, cells | {"pass": passed}, where)


def _column(row: dict[str, Any], names: tuple[str, ...], where: str) -> str | None:
    by_name = [(re.sub(r"[\s_-]", "", column).casefold(), column) for column in row]
    found = [(name, column) for name, column in by_name if name in names]
    # A bare `id` beside `caseId` is only the row's number.
    found = [(name, column) for name, column in found if name != "id"] or found
    if len(found) > 1:
        raise BadRequest(f"{where}: both {found[0][1]!r} and {found[1][1]!r} could be the {names[0]}. Rename one.")
    return found[0][1] if found else None


def _text(cell: Any) -> str:
    return "" if cell is None else as_text(cell).strip()
