"""A dataset that everdict writes reads back as the same cases."""

import random

import pytest

from everdict.datasets.writing import dataset_file
from everdict.errors import BadRequest
from everdict.schemas.cases import EvalCase
from tests.datasets.kit import read

FORMATS = ["csv", "jsonl", "json", "yaml"]
CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
CASES = [
    {"task": "Plain, with a comma", "expected": "007", "tags": ["a, b", "c"], "vars": {"level": "1.10"}},
    {"task": "=1+1", "expected": "=2", "vars": {"answer": "a column with a usual name", "sum": "@all"}},
    {"task": "Hi", "messages": CHAT, "expected": ["Hello", "Hi"]},
    {"task": '[{"role": "user", "content": "only text"}]', "expected": '["only text"]'},
    {"task": "JSON?", "expected": {"age": 36, "share": 0.5}, "graders": [{"id": "answer-match"}], "timeoutSec": 9},
    {"task": "Which?", "choices": ["B", "A", "C"], "expected": "A"},
    {"task": "a", "firstExpected": "1", "turns": [{"content": "b | c", "expected": "2"}], "expected": "3"},
    {"task": "Fix it.", "image": "python:3", "env": {"kind": "repo", "source": {"files": {"a.py": "x = 1\n"}}}},
]


def written(cases, file_format):
    with dataset_file(lambda: cases, file_format) as file:
        return file.read()


def gist(case):
    fields = case.model_dump() | {"expected": case.acceptable_answers}
    return fields | {"vars": {name: value for name, value in case.vars.items() if value}}


@pytest.mark.parametrize("file_format", FORMATS)
def test_every_part_of_a_case_survives(file_format):
    cases = [EvalCase(id=str(number), **case) for number, case in enumerate(CASES)]
    assert list(map(gist, read(written(cases, file_format), f"a.{file_format}"))) == list(map(gist, cases))


@pytest.mark.parametrize("file_format", FORMATS)
def test_any_text_survives(file_format):
    chance = random.Random(21)

    def text():
        return (
            "".join(chance.choices([*"a1 ,;|\"'\n\t=-#:[]{}\\é日", "null", "no", "nan"], k=chance.randint(0, 6))) + "x"
        )

    cases = [EvalCase(id=f"c{n}", task=text(), expected=text(), vars={"note": text()}) for n in range(150)]
    assert list(map(gist, read(written(cases, file_format), f"a.{file_format}"))) == list(map(gist, cases))


def test_a_table_gives_each_var_a_column_and_holds_no_formula():
    cases = [EvalCase(id="a", task="=1+1", vars={"level": "easy"})]
    assert written(cases, "csv").decode("utf-8-sig").splitlines() == [
        '"id","task","level"',
        '"a","[{""role"": ""user"", ""content"": ""=1+1""}]","easy"',
    ]
    with pytest.raises(BadRequest, match=r"as a formula.*jsonl"):
        written([EvalCase(id="=a", task="b")], "csv")
