"""This module reads the choices of a multiple-choice case, in the forms in which datasets publish them."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from everdict.datasets.cells import cell_text, is_missing, spelled_structure
from everdict.datasets.columns import columns_called, plain
from everdict.errors import BadRequest, listed
from everdict.schemas.cases import CHOICE_LETTERS, Columns

NOT_CHOICES = "If these are no choices, set fields: {choices: false}."
_CHOICE_COLUMN = re.compile(r"(option|choice|answer|op(?=[a-z])|)([a-z]|(?<=[ne])\d)")
_LETTERED = re.compile(r"\s*\(?([A-Za-z]) ?[).:]\s*(\S.*)", re.DOTALL)


class Choices(NamedTuple):
    texts: list[str]
    labels: list[str]
    """These are the dataset's own names for the choices. The list is empty if it gives none."""
    numbered_columns: bool = False
    """The labels are the numbers of columns, as in `choice1`, and answers may count from 0 all the same."""


def choice_columns(columns: Sequence[str], fields: Columns) -> dict[str, str]:
    """Where each choice has a column of its own, such as `A` or `option_1`, this maps its label to that column."""
    if isinstance(fields.choices, list):
        named = [columns_called(name, columns) for name in fields.choices]
        if not all(named):
            raise BadRequest(f"a column of fields.choices is missing. The columns are: {listed(columns)}.")
        return {letter: found[0] for letter, found in zip(CHOICE_LETTERS, named, strict=False)}
    if fields.choices is not None:
        return {}
    families: dict[str, dict[str, str]] = {}
    for column in columns:
        if column not in (fields.task, fields.expected) and (found := _CHOICE_COLUMN.fullmatch(plain(column))):
            families.setdefault(found[1], {})[found[2].upper()] = column
    for family in families.values():
        for labels in (CHOICE_LETTERS, "0123456789", "123456789"):
            count = next((place for place, label in enumerate(labels) if label not in family), len(labels))
            if count > 1:
                return {label: family[label] for label in labels[:count]}
    return {}


def refuse_many_choices(count: int) -> None:
    if count > len(CHOICE_LETTERS):
        raise BadRequest(f"a case may have at most {len(CHOICE_LETTERS)} choices. {NOT_CHOICES}")


def choices_in_columns(row: dict[str, Any], columns: dict[str, str]) -> Choices:
    filled = {label: cell_text(row[column]) for label, column in columns.items() if not is_missing(row[column])}
    return Choices(list(filled.values()), list(filled), numbered_columns="A" not in columns)


def choices_in_cell(cell: Any) -> Choices | None:
    """Returns None if the value is in no known form."""
    if is_missing(cell):
        return Choices([], [])
    value = spelled_structure(cell)
    if isinstance(value, str):
        separator = next((mark for mark in "\n|;" if mark in value.strip()), None)
        return _listed([part.strip() for part in value.split(separator) if part.strip()]) if separator else None
    if isinstance(value, dict):
        return _in_object(value)
    if not isinstance(value, list):
        return None
    refuse_many_choices(len(value))
    if value and all(isinstance(item, dict) and "text" in item for item in value):
        return _in_object({key: [item.get(key) for item in value] for key in ("text", "label")})
    if any(isinstance(item, dict) for item in value):
        return None
    return _listed([cell_text(item) for item in value])


def _in_object(value: dict[str, Any]) -> Choices | None:
    texts, labels = value.get("text"), value.get("label")
    if isinstance(texts, list) and isinstance(labels, list) and len(texts) == len(labels):
        if any(map(is_missing, labels)):
            return _listed([cell_text(text) for text in texts])
        return Choices([cell_text(text) for text in texts], [cell_text(label).upper() for label in labels])
    if all(len(key) == 1 for key in value):
        filled = {key.upper(): cell_text(text) for key, text in sorted(value.items()) if not is_missing(text)}
        return Choices(list(filled.values()), list(filled))
    return None


def _listed(texts: list[str]) -> Choices:
    """Choices that come with their letters, as in `(A) Venus`, lose them, since they are lettered when shown."""
    lettered = [found for text in texts if (found := _LETTERED.fullmatch(text))]
    letters = "".join(found[1].upper() for found in lettered)
    if len(lettered) == len(texts) and CHOICE_LETTERS.startswith(letters):
        return Choices([found[2] for found in lettered], [])
    return Choices(texts, [])
