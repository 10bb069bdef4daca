"""Datasets from the upload to the verdict."""

import pytest

from everdict.errors import BadRequest


def over(dataset, command="cat {{task_file}}"):
    return {"dataset": dataset, "harness": {"command": command}, "graders": [{"id": "answer-match"}]}


def test_each_assertion_of_promptfoo_decides_its_case(api):
    rows = [
        ("passed", "Hallo Welt", "icontains:hallo", "not-contains:Error"),
        ("failed", "Hallo Welt", "contains:hallo", "starts-with:Hallo"),
        ("failed", "Hallo Error", "icontains:hallo", "not-contains:Error"),
        ("passed", "a b", '"contains-all:a,b"', '"icontains-any:x,B"'),
        ("failed", "a", '"contains-all:a,b"', ""),
        ("passed", "[1]", "is-json", "regex:^.1"),
        ("failed", "[NaN]", "is-json", ""),
        ("failed", "Oslo.", "equals:Oslo", ""),
        ("passed", "Oslo", "Oslo", ""),
        ("failed", "Oslo", "Bergen", "contains:Oslo"),
    ]
    lines = [f"c{number},{','.join(row[1:])}" for number, row in enumerate(rows)]
    file = api.upload("tests.csv", "\n".join(["id,input,__expected1,__expected2", *lines]).encode())
    results = api.run(over({"file": file}))["scorecard"]["results"]
    assert {result["caseId"]: result["outcome"] for result in results} == {f"c{n}": r[0] for n, r in enumerate(rows)}


@pytest.mark.parametrize(
    ("content", "command", "message"),
    [
        ("task,expected\na,1\nb,\n", "true", "^c.csv, line 3: answer-match: the case has no expected answer"),
        ("id,task,expected\nit's,b,NaN\n", "true", '^c.csv, line 2: answer-match: the case "it\'s" has no'),
        ("task,expected\na,1\n", "echo {{vars.x}}", "^c.csv, line 2: The case has no column 'x'"),
        ("task,expected,graders\na,1,nope\n", "true", "^c.csv, line 2: There is no grader 'nope'"),
    ],
)
def test_an_error_about_a_case_gives_its_file_and_line(idle_api, content, command, message):
    with pytest.raises(BadRequest, match=message):
        idle_api.post("/scorecards", over({"file": idle_api.upload("c.csv", content.encode())}, command))


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ({"cases": [{"task": "t"}], "sheet": "one"}, "'sheet' goes with an xlsx file"),
        ({"harbor": [], "fields": {"task": "q"}}, "Harbor tasks do not have"),
        ({"cases": [{"task": "t", "trials": 3}]}, "case 1: a case has no 'trials'"),
        ({"cases": [{"task": "t", "timeout": 3}]}, "Write it as 'timeoutSec'"),
    ],
)
def test_a_key_that_would_have_no_effect_is_refused(idle_api, dataset, message):
    with pytest.raises(BadRequest, match=message):
        idle_api.post("/scorecards", over(dataset))
