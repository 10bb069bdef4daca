"""From the way a dataset names the right choice to that choice's letter."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from everdict.core.text import one_line
from everdict.datasets.cells import cell_text
from everdict.datasets.choices import NOT_CHOICES, Choices
from everdict.datasets.columns import folded
from everdict.errors import BadRequest
from everdict.schemas.cases import CHOICE_LETTERS

_KINDS = ("label", "letter", "index", "text")
_SEPARATOR = re.compile(r"\s*[,;&]\s*(?:and\s+)?|\s+(?:and\s+)?")


def expected_letters(expected: Any, choices: Choices, kinds_in_file: Callable[[], set[str]]) -> str | list[str]:
    """`A, C` means that both must be chosen, and a list that any of its items will do."""
    letters = [letter for key in _keys(expected) for letter in _letters(key, choices, kinds_in_file)]
    letters = list(dict.fromkeys(letters))
    return letters[0] if len(letters) == 1 else letters


def common_kinds(cases: Iterable[tuple[Any, Choices]]) -> set[str]:
    """The ways of naming a choice that fit every case. They settle what `2` means where the choices are numbers."""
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
    """For each way of naming a choice that fits the key, the answers that it would make acceptable."""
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
