"""Datasets in the shapes in which benchmarks and other tools publish them."""

import csv
import io
import json
from datetime import date

import carquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from everdict.core import limits
from everdict.errors import BadRequest, TooLarge
from tests.datasets.kit import read, read_rows

PLANETS = ["Moon", "Venus", "Sun"]
CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Capital?"}]


def table(*rows):
    file = io.StringIO()
    csv.writer(file).writerows(rows)
    return file.getvalue()


def parquet(**columns):
    carquet.write_table(columns, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "row",
    [
        {"choices": PLANETS, "answer": "B"},
        {"choices": PLANETS, "answer": "(b)"},
        {"choices": PLANETS, "answer": 1},
        {"choices": PLANETS, "answer": 1.0},
        {"choices": PLANETS, "answer": "venus"},
        {"choices": PLANETS, "answer": "B. Venus"},
        {"endings": PLANETS, "label": "1"},
        {"options": ["A)Moon", "B)Venus", "C)Sun"], "correct": "B"},
        {"options": {"A": "Moon", "B": "Venus", "C": "Sun"}, "answer": "Venus"},
        {"choices": {"text": PLANETS, "label": ["1", "2", "3"]}, "answerKey": "2"},
        {"choices": [{"label": "ABC"[n], "text": text} for n, text in enumerate(PLANETS)], "answerKey": "B"},
        {"A": "Moon", "B": "Venus", "C": "Sun", "D": None, "Answer": "B"},
        {"a": "Moon", "b": "Venus", "c": "Sun", "Answer": "b"},
        {"option_1": "Moon", "option_2": "Venus", "option_3": "Sun", "answer": "B"},
        {"choices": "Moon | Venus | Sun", "answer": "B"},
        {"choices": "['Moon' 'Venus'\n 'Sun']", "answer": "1"},
        {"choices": f"{{'text': array({PLANETS}, dtype=object), 'label': array(['A', 'B', 'C'])}}", "answer": "B"},
    ],
    ids=str,
)
@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_choices_read_the_same_however_they_are_published(row, form):
    row = {"question": "Which is a planet?"} | row
    [case] = read_rows(row) if form == "jsonl" else read(table(row, row.values()))
    assert case.model_dump(include={"choices", "expected", "vars"}) == {"choices": PLANETS, "expected": "B", "vars": {}}
    assert case.prompt == "Which is a planet?\n\nA. Moon\nB. Venus\nC. Sun"


@pytest.mark.parametrize(
    ("key", "letters"),
    [("C,A", "A, C"), ("AC", "A, C"), ("a and c", "A, C"), ("0; 2", "A, C"), ([0, "Sun"], ["A", "C"])],
)
def test_several_choices_may_be_right(key, letters):
    assert read_rows({"task": "t", "choices": PLANETS, "expected": key})[0].expected == letters


@pytest.mark.parametrize(("other_key", "letter"), [("0", "C"), ("7", "B")])
def test_the_other_rows_settle_whether_a_number_is_an_index(other_key, letter):
    rows = [["task", "choices", "answer"], ["a", "[1, 2, 3]", "2"], ["b", "[7, 8, 9]", other_key]]
    assert read(table(*rows))[0].expected == letter


@pytest.mark.parametrize(("keys", "letters"), [("12", ["A", "B"]), ("10", ["B", "A"])])
def test_the_other_rows_settle_how_numbered_columns_are_counted(keys, letters):
    rows = [["task", "choice1", "choice2", "label"], *([f"t{key}", "x", "y", key] for key in keys)]
    assert [case.expected for case in read(table(*rows))] == letters


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"choices": [1, 2, 3], "answer": 2}, r"index of choice C or the text of choice B\. Write the letter as \(C\)"),
        ({"choices": ["B", "A"], "answer": "A"}, "letter of choice A or the text of choice B"),
        (
            {"choices": PLANETS, "answer": 3},
            "'3' is none of the choices. Give a letter from A to C, an index from 0 to 2",
        ),
        ({"choices": "Moon, Venus", "answer": "B"}, "must list the choices"),
        ({"options": "Moon, Venus", "answer": "B"}, "must list the choices"),
        ({"choices": list(range(27))}, "at most 26 choices"),
    ],
)
def test_choices_that_cannot_be_read_one_way_are_refused(row, message):
    with pytest.raises(BadRequest, match=f"^cases.jsonl, line 1: .*{message}"):
        read_rows({"task": "t"} | row)


@given(st.lists(st.text("AB12(). ", min_size=1, max_size=3), min_size=2, max_size=5), st.data())
def test_a_letter_in_brackets_never_names_another_choice(choices, data):
    letter = data.draw(st.sampled_from("ABCDE"[: len(choices)]))
    try:
        assert read_rows({"task": "t", "choices": choices, "expected": f"({letter})"})[0].expected == letter
    except BadRequest:
        assert f"({letter})" in [choice.strip() for choice in choices]


def test_columns_that_only_look_like_choices_stay_the_users_own():
    assert read("task,a,b,expected\nadd,1,2,3\n")[0].vars == {"a": "1", "b": "2"}
    assert read("task,options,expected\nrun,--fast,ok\n")[0].vars == {"options": "--fast"}
    assert read_rows({"task": "t", "choices": ["x", "y"]}, choices=False)[0].vars == {"choices": '["x", "y"]'}


def test_fields_name_the_columns_of_choices():
    assert read("task,x,y,answer\nt,Moon,Venus,1\n", choices=["x", "y"])[0].choices == ["Moon", "Venus"]


def test_choices_that_the_task_lists_are_not_shown_twice():
    task = "Which?\n(A) Moon\n(B) Venus\n(C) Sun"
    assert read_rows({"task": task, "choices": PLANETS})[0].prompt == task


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('["Bombay", "Mumbai"]', ["Bombay", "Mumbai"]),
        ("['Bombay' \"it's\"]", ["Bombay", "it's"]),
        ('{"a": [1, 2.50]}', {"a": [1, 2.5]}),
        ("[[1, 2]]", [[1, 2]]),
        ("[0, 1]", "[0, 1]"),
        ("[]", "[]"),
        ("{1, 2}", "{1, 2}"),
        ("[citation needed]", "[citation needed]"),
        ("NaN", None),
        ("nan", None),
        ('["NaN"]', ["NaN"]),
    ],
)
def test_a_cell_may_spell_a_list_or_an_object(cell, expected):
    assert read(table(["task", "expected"], ["t", cell]))[0].expected == expected


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")).filter(str.strip), min_size=1))
def test_any_list_of_answers_survives_being_printed_in_a_cell(answers):
    for cell in (json.dumps(answers), repr(answers), f"[{' '.join(map(repr, answers))}]"):
        assert read(table(["task", "expected"], ["t", cell]))[0].expected == answers


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("[1.10, true, null]", ["1.10", "true"]),
        ('{"a": null}', {"a": None}),
        ('"[\\"a\\"]"', '["a"]'),
        ('{"text": ["x", "y"], "answer_start": [1, 2]}', ["x", "y"]),
        ("NaN", None),
        ('"NaN"', "NaN"),
        ("[]", None),
    ],
)
def test_json_keeps_the_type_of_an_expected_answer(value, expected):
    assert read(f'{{"task": "t", "expected": {value}}}', "c.jsonl")[0].expected == expected


def test_nan_is_missing_in_every_column():
    [case] = read('{"id": NaN, "task": "t", "tags": NaN, "note": NaN}', "c.jsonl")
    assert case == read("id,task,tags,note\n,t,,\n")[0]


@pytest.mark.parametrize(
    "row",
    [
        {"input": CHAT, "ideal": "Oslo"},
        {"input": json.dumps(CHAT), "target": "Oslo"},
        {"input": repr(CHAT), "target": "Oslo"},
        {"inputs": {"messages": CHAT}, "outputs": {"answer": "Oslo"}},
        {"messages": [*CHAT, {"role": "assistant", "content": "Oslo"}]},
        {"task": "Capital?", "messages": CHAT, "expected": "Oslo"},
        {"task": "Capital?", "messages": CHAT[:1], "expected": "Oslo"},
        {"input": [CHAT[0], {"role": "user", "id": "m", "content": [{"text": "Capital?"}]}], "target": "Oslo"},
        {
            "conversations": [{"from": "system", "value": "Be brief."}, {"from": "human", "value": "Capital?"}],
            "gold": "Oslo",
        },
    ],
)
def test_a_conversation_reads_the_same_however_it_is_published(row):
    [case] = read_rows(row)
    wanted = {"task": "Capital?", "messages": CHAT, "expected": "Oslo", "vars": {}}
    assert case.model_dump(include=set(wanted)) == wanted


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (
            {"role": "user", "content": [{"type": "image_url", "image_url": {}}]},
            "message 2 has a part that is not text",
        ),
        ({"role": "robot", "content": "x"}, "message 2 needs"),
        ({"role": "user", "content": " "}, "the task .* is empty"),
    ],
)
def test_a_conversation_that_cannot_be_kept_whole_is_refused(second, message):
    with pytest.raises(BadRequest, match=f"line 1: {message}"):
        read_rows({"input": [CHAT[0], second]})


@pytest.mark.parametrize(
    "row",
    [
        {"input": "Capital?", "expected_output": "Oslo", "actual_output": "Bergen"},
        {"Input": "Capital?", "Expected Output": "Oslo"},
        {"user_input": "Capital?", "reference": "Oslo", "response": "Bergen"},
        {"question": "Capital?", "answer": "Bergen", "ground_truth": "Oslo"},
        {"question": "Capital?", "answer": "Oslo", "reference": "An atlas"},
        {"name": "a", "inputs": "Capital?", "expected_output": "Oslo", "evaluators": []},
        {"inputs": {"question": "Capital?"}, "outputs": {"answer": "Oslo"}},
        {"input_question": "Capital?", "output_answer": "Oslo"},
        {"input": "Capital?", "expected": "Oslo", "output": "Bergen", "metadata": {}},
        {"input": [{"role": "user", "content": "Capital?"}], "ideal": "Oslo"},
        {"vars": {"question": "Capital?", "answer": "Oslo"}},
    ],
    ids=lambda row: "-".join(row),
)
def test_the_columns_of_other_tools_are_known(row):
    [case] = read_rows(row)
    assert case.model_dump(include={"task", "expected"}) == {"task": "Capital?", "expected": "Oslo"}


@pytest.mark.parametrize(
    "check",
    [{"evaluators": [{"LLMJudge": "Polite"}]}, {"grader": [{"id": "steps"}]}, {"judges": '[{"rubric": "Polite"}]'}],
)
def test_a_check_under_another_name_is_not_ignored(check):
    with pytest.raises(BadRequest, match=f"line 1: a case has no '{min(check)}'"):
        read_rows({"inputs": "t"} | check)


def test_a_repeated_row_is_a_case_of_its_own():
    first, _, second, third = (case.id for case in read("task,expected\na,1\nb,1\na,1\na,2\n"))
    assert [second, third] == [f"{first}-2", f"{first}-3"]


def test_cases_that_differ_only_in_their_choices_keep_their_ids_in_any_order():
    rows = [{"task": "Which?", "choices": ["x", other]} for other in "yz"]
    assert read_rows(*rows) == read_rows(*reversed(rows))[::-1]


@pytest.mark.parametrize(
    ("cell", "config"),
    [
        ("icontains: hallo", {"type": "icontains", "value": "hallo"}),
        ("not-regex:^a:b", {"type": "regex", "value": "^a:b", "not": True}),
        ('contains-any: a, "b, c"', {"type": "contains-any", "value": ["a", "b, c"]}),
        ("is-json", {"type": "is-json"}),
    ],
)
def test_an_assertion_of_promptfoo_becomes_a_grader(cell, config):
    [case] = read(table(["question", "__expected"], ["t", cell]), expected="__expected")
    wanted = {"task": "t", "graders": [{"id": "text-check", "config": config}]}
    assert case.model_dump(exclude_defaults=True, exclude={"id"}) == wanted


def test_every_column_of_promptfoo_has_its_effect():
    [case] = read("input,__expected1,__expected2,__prefix,__suffix\nt,https://a.example,contains:a,<,>\n")
    assert case.task == "<t>"
    assert case.expected == "https://a.example"
    assert [grader.id for grader in case.graders] == ["answer-match", "text-check"]


def test_a_yaml_test_of_promptfoo_is_read():
    [case] = read("- vars: {question: t}\n  assert: [{type: contains-all, value: [a, 1]}]", "tests.yaml")
    assert case.graders[0].config == {"type": "contains-all", "value": ["a", "1"]}


@pytest.mark.parametrize(
    "cell", ["llm-rubric: polite", "similar(0.8):hi", "javascript: 1", "is-sql", "perplexity(100)"]
)
def test_any_other_assertion_of_promptfoo_is_refused(cell):
    with pytest.raises(BadRequest, match=f"line 2: promptfoo's assertion '{cell[:4]}"):
        read(table(["question", "__expected"], ["t", cell]))


@pytest.mark.parametrize(
    "cell", ['[{"id": "answer-match"}]', "[{'id': 'answer-match'}]", "{id: answer-match}", "answer-match"]
)
def test_a_column_of_graders_holds_the_cases_graders(cell):
    cases = read(table(["task", "Graders"], ["a", cell], ["b", ""]))
    assert [[grader.id for grader in case.graders] for case in cases] == [["answer-match"], []]


@pytest.mark.parametrize(
    ("name", "content", "fields"),
    [
        ("c.tsv", "Well, now, what is 2+2?\t4\n", {}),
        ("c.csv", '"Well, now, what is 2+2?",4\nAnd 1+1?,2\n', {}),
        ("c.csv", '1;"Well, now, what is 2+2?";4\n2;x;2\n', {"id": 1, "task": 2, "expected": 3}),
        ("c.tsv", "Well, now, what is 2+2?\t4\t\n", {}),
        ("c.csv", '0,1\n"Well, now, what is 2+2?",4\n', {"task": 0, "expected": 1}),
    ],
)
def test_a_table_needs_no_header(name, content, fields):
    case = read(content, name, **fields)[0]
    assert case.model_dump(include={"task", "expected"}) == {"task": "Well, now, what is 2+2?", "expected": "4"}


def test_a_number_beside_several_words_is_no_header():
    assert read("Add 2 and 2,4\n")[0].expected == "4"


def test_a_first_message_with_no_role_does_not_turn_the_conversation_into_text():
    with pytest.raises(BadRequest, match="message 1 needs"):
        read_rows({"input": [{"content": "Be brief."}, CHAT[1]]})


def test_a_table_of_choices_needs_no_header():
    assert read("Planet,Moon,Venus,Sun,B\n") == read("task,A,B,C,answer\nPlanet,Moon,Venus,Sun,B\n")


@pytest.mark.parametrize("content", ["Frage,Antwort\nWas ist das?,4\n", "Say hi to Bo, then stop.\n"])
def test_a_first_line_that_may_be_a_header_is_not_taken_for_a_case(content):
    with pytest.raises(BadRequest, match=r"no header, give the columns' numbers"):
        read(content)


def test_parquet_reads_as_json_does():
    columns = {"question": ["a", "b"], "choices": [PLANETS, PLANETS], "answer": [1, 2], "score": [0.5, float("nan")]}
    rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    assert read(parquet(**columns), "c.parquet") == read_rows(*rows)


def test_a_date_in_parquet_reads_as_in_a_spreadsheet():
    assert read(parquet(task=["t"], expected=[date(2024, 3, 5)]), "c.parquet")[0].expected == "2024-03-05"


def test_an_image_in_parquet_is_refused():
    with pytest.raises(BadRequest, match="row 1: the column 'photo' holds bytes"):
        read(parquet(task=["t"], photo=[b"\x89PNG"]), "c.parquet")


@pytest.mark.parametrize("limit", ["CASES", "COLUMNS", "DATASET_BYTES", "ROW_GROUP_VALUES"])
def test_parquet_past_a_limit_is_refused_before_its_rows_are_read(monkeypatch, limit):
    content = parquet(task=["", "b"], expected=["a", "b"])
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(TooLarge):
        read(content, "c.parquet")


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("c.json", '[\n {"task": "a"},\n\n {"task": ""  , "x": 1}]', "line 4, case 2"),
        ("c.json", '{"a": {"cases": [1]},\n"cases": [{"task": "a"},\n{"task": "", "x": 1}]}', "line 3, case 2"),
        ("c.yaml", "name: cases\ncases:\n- task: a\n  tags: [x]\n- {task: '', x: 1}\n", "line 5, case 2"),
    ],
)
def test_an_error_in_a_list_gives_its_line(name, content, place):
    with pytest.raises(BadRequest, match=f"^{name}, {place}: the task"):
        read(content, name)
