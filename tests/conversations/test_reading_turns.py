"""Turns in dataset files."""

import csv
import io
import json
import random

import pytest

from everdict.errors import BadRequest
from tests.datasets.kit import read, read_rows


def table(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def said(case):
    return [case.task, *(turn.content for turn in case.turns)]


@pytest.mark.parametrize(
    "rows",
    [
        [["task", "turns"], ["a", "b | c"]],
        [["task", "Turns"], ["a", "b\r\nc\r\n"]],
        [["task", "follow ups"], ["a", '["b", "c"]']],
        [["task", "turns"], ["a", "['b', 'c']"]],
        [["task", "turns"], ["a", '[{"role": "user", "content": "b"}, {"user": "c"}]']],
        [["task", "turn_10", "turn_2", "turn_11"], ["a", "c", "b", ""]],
        [["Turn 1", "Turn 2", "Turn 3"], ["a", "b", "c"]],
        [["turns"], ["a | b | c"]],
    ],
)
def test_a_table_may_spell_them_in_several_ways(rows):
    [case] = read(table(*rows))
    assert said(case) == ["a", "b", "c"]
    assert case.vars == {}


@pytest.mark.parametrize(
    ("row", "by_turn", "of_last_reply"),
    [
        ({"task": "a", "turns": ["b"], "expected": 2}, {}, "2"),
        ({"task": "a", "turns": [{"content": "b", "expected": 2}], "expected": 1}, {1: "1", 2: "2"}, None),
        ({"task": "a", "turns": [{"content": "b", "expected": 2}], "expected": 2}, {2: "2"}, "2"),
        ({"task": "a", "turns": ["b", {"role": "assistant", "content": "2"}, "c"]}, {2: "2"}, None),
        ({"turn 1": "a", "turn 1 expected": "1", "turn 2": "b", "expected_turn_2": "2"}, {1: "1", 2: "2"}, None),
        ({"question_id": 81, "turns": ["a", "b"], "reference": ["", "2"]}, {2: "2"}, None),
    ],
)
def test_each_expected_answer_goes_with_its_reply(row, by_turn, of_last_reply):
    [case] = read_rows(row)
    assert case.expected_by_turn == by_turn
    assert case.expected == of_last_reply
    assert read_rows(case.model_dump(exclude_defaults=True)) == [case]


def test_a_count_of_turns_and_a_column_that_is_declined_stay_data():
    assert read("task,turns\na,3\n")[0].vars == {"turns": "3"}
    assert read("task,turns,turn 1\na,left,up\n", turns=False)[0].vars == {"turns": "left", "turn 1": "up"}
    assert said(read("task,then\na,b\n", turns="then")[0]) == ["a", "b"]


def test_conversations_that_open_alike_keep_their_ids_in_any_order():
    rows = [{"task": "Hi", "turns": [text]} for text in "abc"]
    assert [case.id for case in read_rows(*rows)] == [case.id for case in reversed(read_rows(*reversed(rows)))]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"turns": ["b", ""]}, "item 2 of the turns must be text"),
        ({"turns": [{"content": "b", "expect": "2"}]}, "has the keys"),
        ({"turns": [{"role": "system", "content": "b"}]}, "Put other messages in the task"),
        ({"turns": '["b", "c]'}, "not a valid list"),
        ({"turns": ["b"] * 200}, "at most 200 turns"),
        ({"turn 2": "", "turn 2 expected": "2"}, "says nothing in turn 2"),
        ({"turn 2": "", "turn 3": "c"}, "turn 2 is empty"),
        ({"task": "", "turns": ["b"]}, "the task .* is empty"),
    ],
)
def test_turns_that_cannot_be_played_are_refused(row, message):
    with pytest.raises(BadRequest, match=message):
        read_rows({"task": "a"} | row)


def test_any_text_survives_a_list_in_a_cell():
    chance = random.Random(20)
    scripts = [["x" + "".join(chance.choices("a |,;\"'\n[]{}\\é1", k=8)) for _ in range(3)] for _ in range(200)]
    cases = read(table(["task", "turns"], *(["a", json.dumps(script)] for script in scripts)))
    assert [said(case)[1:] for case in cases] == scripts
