"""This module turns one row into the fields of a case. Its task may be a list of chat messages."""

import re
from collections.abc import Sequence
from typing import Any

from everdict.core.documents import with_numbers
from everdict.datasets import values
from everdict.datasets.cells import Cells, cell_text, is_missing, spelled_structure
from everdict.datasets.choices import (
    NOT_CHOICES,
    Choices,
    choice_columns,
    choices_in_cell,
    choices_in_columns,
    refuse_many_choices,
)
from everdict.datasets.columns import TASK_NAMES, assign_roles, no_column, plain
from everdict.datasets.promptfoo import read_promptfoo
from everdict.datasets.turns import TurnColumns, open_with_first_turn
from everdict.datasets.values import read_settings_and_vars
from everdict.errors import BadRequest
from everdict.schemas.cases import Columns

_ANSWER_KEYS = ("label", "correct", "correctoption", "answerindex", "answeridx")
Message = dict[str, Any]
# These are the keys of the speaker and of the text, as OpenAI, ShareGPT and LangChain write them.
_FORMS = (("role", "content"), ("from", "value"), ("type", "content"))
_ROLES = {role: role for role in ("system", "developer", "user", "assistant", "tool", "function")}
# A chat API refuses other keys, such as the `id` and `source` that tools add for themselves.
_KEPT_KEYS = ("name", "tool_calls", "tool_call_id", "function_call")


class RowReader:
    """Reads the rows that have these columns. Its methods raise BadRequest, without the row's place."""

    def __init__(self, columns: Sequence[str], fields: Columns) -> None:
        self.roles = assign_roles(columns, fields)
        self._chosen = fields.choices is not None
        self._choice_columns = {} if "choices" in self.roles else choice_columns(columns, fields)
        self._answer_key = next((column for column in columns if plain(column) in _ANSWER_KEYS), None)
        self._from_promptfoo = any(column.startswith("__") or column == "assert" for column in columns)
        self._has_history = "messages" in columns and self.roles.get("task") != "messages"
        self._turn_columns = TurnColumns(() if fields.turns is False else columns, self.roles.get("turns"))

    def case_fields(self, row: dict[str, Any]) -> dict[str, Any] | None:
        """Returns an EvalCase's fields, perhaps with no id, and with `choices` as Choices. An empty row gives None."""
        rest = dict(row)
        cells = {role: rest.pop(column, row[column]) for role, column in self.roles.items()}
        case: dict[str, Any] = {}
        for role in ("id", "image", "timeoutSec"):
            if role in cells and (text := cell_text(cells[role]).strip()):
                case[role] = text
        if "tags" in cells:
            case["tags"] = values.tags(cells["tags"])
        if "graders" in cells:
            case["graders"] = values.graders(cells["graders"])
        if "expected" in cells and not self.roles["expected"].startswith("__expected"):
            _set_expected(case, row, self.roles["expected"])
        self._read_task(cells.get("task"), rest, case)
        self._read_turns(row, rest, case)
        if not case["task"].strip():
            if all(map(is_missing, row.values())):
                return None
            if "task" not in self.roles:
                raise BadRequest(no_column("task", row, Columns()))
            raise BadRequest(f"the task (column {self.roles['task']!r}) is empty.")
        if self._from_promptfoo:
            for column in read_promptfoo(row, case):
                rest.pop(column, None)
        if "choices" in cells or self._choice_columns:
            self._read_choices(row, rest, case)
        read_settings_and_vars(rest, case, in_table=isinstance(row, Cells))
        return case

    def _read_task(self, value: Any, rest: dict[str, Any], case: dict[str, Any]) -> None:
        if self.roles.get("task") == "inputs":
            value = _only_input(value)
        messages = chat_messages(value)
        if not messages:
            case["task"] = cell_text(value)
            if not (self._has_history and (history := chat_messages(rest.get("messages")))):
                return
            del rest["messages"]
            messages = leading_to(case["task"], history)
        if len(messages) > 1 and messages[-1]["role"] == "assistant":
            # Data for fine-tuning ends in the reply, which the agent must not be shown.
            reply = messages.pop()["content"]
            if "expected" in case:
                rest.setdefault("reply", reply)
            elif reply.strip():
                case["expected"] = reply
        case["task"] = messages[-1]["content"]
        if len(messages) > 1 or messages[0]["role"] != "user":
            case["messages"] = messages

    def _read_turns(self, row: dict[str, Any], rest: dict[str, Any], case: dict[str, Any]) -> None:
        if column := self.roles.get("firstExpected"):
            _set_expected(case, row, column, "firstExpected")
        if "turns" in self.roles or self._turn_columns.numbered:
            turns = self._turn_columns.read(row, rest)
            if turns and "task" not in self.roles:
                open_with_first_turn(case, turns, row.get("reference"))
            if turns:
                case["turns"] = turns

    def _read_choices(self, row: dict[str, Any], rest: dict[str, Any], case: dict[str, Any]) -> None:
        key_column = self.roles.get("expected", self._answer_key)
        key = cell_text(row[key_column]) if key_column else ""
        choices = self._choices(row, keyed_by_letter=bool(re.fullmatch(r"\W*[A-Za-z]\W*", key)))
        if choices is None:
            if "choices" in self.roles:
                rest[self.roles["choices"]] = row[self.roles["choices"]]
            return
        for column in self._choice_columns.values():
            rest.pop(column, None)
        refuse_many_choices(len(choices.texts))
        if choices.texts:
            case["choices"] = choices
            if key_column and "expected" not in self.roles:
                _set_expected(case, row, key_column)
                rest.pop(key_column, None)

    def _choices(self, row: dict[str, Any], *, keyed_by_letter: bool) -> Choices | None:
        """Returns None where columns with such names hold the user's own data, such as `a` and `b`, or `answer1`."""
        surely_choices = self._chosen or keyed_by_letter
        if columns := self._choice_columns:
            first = plain(next(iter(columns.values())))
            doubtful = first.startswith("answer") or (first == "a" and len(columns) < 4)
            return None if doubtful and not surely_choices else choices_in_columns(row, columns)
        column = self.roles["choices"]
        choices = choices_in_cell(row[column])
        if choices is None and (surely_choices or plain(column) == "choices"):
            raise BadRequest(
                f'the column {column!r} must list the choices, as ["Moon", "Venus"] or Moon | Venus. {NOT_CHOICES}'
            )
        return choices


def _set_expected(case: dict[str, Any], row: dict[str, Any], column: str, key: str = "expected") -> None:
    expected = values.expected_answer(row[column], column, in_table=isinstance(row, Cells))
    if expected is not None:
        case[key] = expected


def _only_input(value: Any) -> Any:
    """LangSmith and pydantic-evals wrap a task in an object, as in `{"question": ...}`."""
    inputs = spelled_structure(value)
    if isinstance(inputs, dict) and len(inputs) == 1:
        [(name, task)] = inputs.items()
        if plain(name) in TASK_NAMES:
            return task
    return value


_ROLES |= {"human": "user", "ai": "assistant", "gpt": "assistant"}


def chat_messages(value: Any) -> list[Message]:
    """Returns the messages that a value holds or spells, or none if the value is no conversation."""
    if isinstance(value, str):
        if "{" not in value[:20]:
            return []
        value = spelled_structure(value)
    if isinstance(value, dict) and value.keys() == {"messages"}:
        value = value["messages"]
    if not (isinstance(value, list) and any(map(_form, value))):
        return []
    return [_message(item, number) for number, item in enumerate(value, 1)]


def leading_to(task: str, messages: list[Message]) -> list[Message]:
    """Returns the conversation up to the task. A row's messages either hold its task or come before it."""
    for end in range(len(messages), 0, -1):
        if messages[end - 1]["content"] == task and messages[end - 1]["role"] != "assistant":
            return messages[:end]
    return [*messages, {"role": "user", "content": task}]


def _form(item: Any) -> tuple[str, str] | None:
    if not isinstance(item, dict):
        return None
    for speaker, text in _FORMS:
        if cell_text(item.get(speaker)).lower() in _ROLES and (text in item or "tool_calls" in item):
            return speaker, text
    return None


def _message(item: Any, number: int) -> Message:
    form = _form(item)
    if form is None:
        raise BadRequest(f"message {number} needs a 'content', and a 'role' of system, user, assistant or tool.")
    speaker, text = form
    kept = {key: with_numbers(item[key]) for key in _KEPT_KEYS if item.get(key)}
    return {"role": _ROLES[item[speaker].lower()], "content": _text(item.get(text), number)} | kept


def _text(content: Any, number: int) -> str:
    if not isinstance(content, list):
        return cell_text(content)
    parts = [part.get("text") if isinstance(part, dict) else part for part in content]
    if not all(isinstance(part, str) for part in parts):
        raise BadRequest(f"message {number} has a part that is not text, such as an image. A task is text only.")
    return "\n".join(map(str, parts))
