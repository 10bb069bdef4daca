"""This module reads what the user says after the task: a list, a cell of a table, or one column for each turn."""

import re
from collections.abc import Sequence
from typing import Any

from everdict.core import limits
from everdict.datasets.cells import Cells, cell_text, is_missing, spelled_structure
from everdict.datasets.values import expected_answer
from everdict.errors import BadRequest, listed

Turn = dict[str, Any]
_TEXT_KEYS = ("content", "task", "user", "input", "text", "message")
_NUMBERED = re.compile(r"(expected)?[\s_.-]*turn[\s_.-]*(\d{1,4})[\s_.-]*(expected)?", re.IGNORECASE)
_A_COUNT = re.compile(r"\s*(?:\d+(?:\.0)?|nan|true|false)\s*", re.IGNORECASE)
_NOT_TURNS = "If the column is your own data, set fields: {turns: false}."


class TurnColumns:
    """The columns that hold a row's turns: one for all, or `turn 1`, `turn 2` and so on, and `turn 2 expected`."""

    def __init__(self, columns: Sequence[str], one_for_all: str | None) -> None:
        self._one_for_all = one_for_all
        self._said: dict[int, str] = {}
        self._expected: dict[int, str] = {}
        for column in columns:
            if found := _NUMBERED.fullmatch(column[:100].strip()):
                by_number = self._expected if found[1] or found[3] else self._said
                if by_number.setdefault(int(found[2]), column) != column:
                    raise BadRequest(f"both {by_number[int(found[2])]!r} and {column!r} are of one turn. Keep one.")
        self.numbered = [*self._said.values(), *self._expected.values()]

    def read(self, row: dict[str, Any], rest: dict[str, Any]) -> list[Turn]:
        """Returns the row's turns, and takes their columns out of `rest`."""
        turns = self._from_numbered(row)
        for column in self.numbered:
            rest.pop(column, None)
        if self._one_for_all:
            column = self._one_for_all
            in_one = _in_cell(row[column], column)
            if in_one is None:
                rest[column] = row[column]
            elif in_one and turns:
                raise BadRequest(f"both {column!r} and {self.numbered[0]!r} hold turns. Keep one.")
            turns = in_one or turns
        if len(turns) >= limits.TURNS:
            raise BadRequest(f"a conversation may have at most {limits.TURNS:,} turns, with its task.")
        return turns

    def _from_numbered(self, row: dict[str, Any]) -> list[Turn]:
        turns, empty = [], None
        for number in sorted({*self._said, *self._expected}):
            said = cell_text(row[self._said[number]]) if number in self._said else ""
            column = self._expected.get(number)
            expected = expected_answer(row[column], column, in_table=isinstance(row, Cells)) if column else None
            if said.strip() and empty is not None:
                raise BadRequest(f"turn {empty} is empty, but turn {number} is not.")
            if said.strip():
                turns.append({"content": said, "expected": expected})
            elif expected is not None:
                raise BadRequest(f"the column {column!r} has an answer, but the user says nothing in turn {number}.")
            else:
                empty = number
        return turns


def _in_cell(value: Any, column: str) -> list[Turn] | None:
    """Returns None for a cell that is empty or that only counts turns, which is the user's own data."""
    if is_missing(value) or _A_COUNT.fullmatch(cell_text(value)):
        return None
    value = spelled_structure(value)
    if isinstance(value, dict):
        value = [value]
    if isinstance(value, list):
        return _in_list(value)
    text = cell_text(value).strip()
    if re.match(r"""\[\s*["'{“‘]""", text):
        raise BadRequest(f'the column {column!r} is not a valid list. Write ["First", "Second"] or First | Second.')
    parts = text.split("|") if "|" in text else text.splitlines()
    return [{"content": part.strip()} for part in parts if part.strip()]


def _in_list(items: list[Any]) -> list[Turn]:
    turns: list[Turn] = []
    for number, item in enumerate(items[: 2 * limits.TURNS], 1):
        role = cell_text(item.get("role", "user")).lower() if isinstance(item, dict) else "user"
        turn = _turn(item, number)
        if role == "user":
            turns.append(turn)
        elif role == "assistant" and turns and turns[-1].get("expected") is None:
            # As in a task that is a list of messages, a reply is the expected answer, which the agent is not shown.
            turns[-1]["expected"] = turn["content"]
        else:
            raise BadRequest(
                f"item {number} of the turns has the role {role!r}. Turns are what the user says, each perhaps "
                "followed by one expected reply. Put other messages in the task."
            )
    return turns


def _turn(item: Any, number: int) -> Turn:
    if not isinstance(item, dict):
        item = {"content": item}
    named = [key for key in _TEXT_KEYS if key in item]
    if len(named) != 1 or item.keys() - {*named, "role", "expected"}:
        raise BadRequest(
            f"item {number} of the turns has the keys {listed(item)}. Write a turn as text, or as "
            f"{{content: TEXT, expected: ANSWER}}. Text with a colon in it needs quotes. {_NOT_TURNS}"
        )
    said = item[named[0]]
    if is_missing(said) or isinstance(said, list | dict):
        raise BadRequest(f"item {number} of the turns must be text that is not empty.")
    return {"content": cell_text(said), "expected": expected_answer(item.get("expected"), "expected", in_table=False)}


def open_with_first_turn(case: dict[str, Any], turns: list[Turn], references: Any) -> None:
    """Makes the first turn the task. `references` may hold an answer for each turn, as MT-Bench has."""
    references = spelled_structure(references)
    if isinstance(references, list) and len(references) == len(turns):
        case.pop("expected", None)
        for turn, reference in zip(turns, references, strict=True):
            turn["expected"] = expected_answer(reference, "reference", in_table=False)
    first = turns.pop(0)
    case["task"] = first["content"]
    if first.get("expected") is not None:
        case["firstExpected" if turns or "expected" in case else "expected"] = first["expected"]


def place_expected(case: dict[str, Any]) -> None:
    """`expected` is for the last reply. Where the last turn has another of its own, it can only mean the first."""
    of_last_turn = case["turns"][-1].get("expected")
    if of_last_turn is not None and "firstExpected" not in case and case.get("expected") not in (None, of_last_turn):
        case["firstExpected"] = case.pop("expected")
