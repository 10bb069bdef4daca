"""From a failure or a trace to a case."""

import io
import re

import pytest

from everdict.datasets import adding
from everdict.errors import BadRequest, NotFound
from tests.conversations.kit import a_user, conversation, replies
from tests.datasets.kit import read
from tests.support.evals import an_eval
from tests.support.mock_model import MockModel

WRONG_ON_C1 = "[ {{case_id}} = c1 ] && echo wrong || echo {{task}}"
CHAT = [("user", "I am in Norway."), ("assistant", "Welcome."), ("user", "Capital?"), ("assistant", "Bergen")]


def exported(api, card, **options):
    api.client.export(card["id"], file := io.BytesIO(), "csv", **options)
    return file.getvalue()


def cases_of(api, dataset):
    return api.get(f"/datasets/{dataset}/versions/latest/cases")["items"]


def test_failed_cases_are_exported_once_each_and_run_as_they_are(api):
    card = api.run(an_eval(WRONG_ON_C1, 3, trials=2))
    content = exported(api, card, outcome="failed", as_dataset=True)
    assert b"wrong" not in content
    again = api.run(an_eval() | {"dataset": {"file": api.upload("failed.csv", content)}})
    assert {one["caseId"]: one["outcome"] for one in again["scorecard"]["results"]} == {"c1": "passed"}
    assert re.findall(rb'(?m)^"(c\d)"', exported(api, card, outcome="failed")) == [b"c1", b"c1"]
    with pytest.raises(NotFound, match="no case to export"):
        exported(api, card, outcome="error", as_dataset=True)


def test_a_trace_brings_its_conversation_and_not_its_answer(api):
    events = [{"kind": "message", "role": role, "text": text} for role, text in [*CHAT, ("user", "Thanks.")]]
    card = api.run({"traces": [{"trace": events}]}, "/scorecards/ingest")
    [of_export] = read(exported(api, card, as_dataset=True))
    added = api.client.add_case("seen", run_id=card["caseRuns"][0]["runId"])
    assert added.case == of_export
    assert [(message.role, message.content) for message in added.case.messages] == CHAT[:3]
    assert added.case.expected is None


def test_a_trace_with_no_task_is_left_out_and_counted(api):
    events = [{"kind": "message", "role": role, "text": text} for role, text in CHAT]
    card = api.run({"traces": [{"trace": events[-1:]}, {"trace": events}]}, "/scorecards/ingest")
    assert api.client.export(card["id"], file := io.BytesIO(), as_dataset=True) == 1
    assert [case.task for case in read(file.getvalue())] == ["Capital?"]


def test_adding_keeps_the_other_cases_and_adding_again_corrects_the_answer(api):
    api.post("/datasets", {"id": "kept", "version": "2.0.0", "cases": [{"id": "c0", "task": "Another task"}]})
    run = api.run(an_eval("echo wrong", 1))["caseRuns"][0]["runId"]
    assert api.client.add_case("kept", run_id=run).case.expected == "word0"
    corrected = api.client.add_case("kept", run_id=run, expected='["one", "two"]')
    assert str(corrected.dataset) == "kept@2.0.2"
    assert {case["task"]: case.get("expected") for case in cases_of(api, "kept")} == {
        "Another task": None,
        "word0": ["one", "two"],
    }


def test_an_answer_must_be_one_of_the_choices(api):
    card = api.run(an_eval("echo A", [{"task": "Planet?", "choices": ["Moon", "Venus"], "expected": "A"}]))
    run = card["caseRuns"][0]["runId"]
    assert api.client.add_case("quiz", run_id=run, expected="Venus").case.expected == "B"
    with pytest.raises(BadRequest, match="none of the choices"):
        api.client.add_case("quiz", run_id=run, expected="Mars")


def test_what_a_simulated_user_said_becomes_the_script(api):
    with MockModel("three", "###STOP###") as model:
        first = api.only_result(conversation(turns=["two"]) | a_user(model))
    api.client.add_case("chats", run_id=first["runId"])
    assert replies(api.only_result(conversation() | {"dataset": {"id": "chats"}})) == replies(first)


def test_two_that_add_at_once_lose_no_case(api, monkeypatch):
    first, second = (run["runId"] for run in api.run(an_eval())["caseRuns"])
    find_latest = adding._latest

    def overtaken(*arguments):
        latest = find_latest(*arguments)
        monkeypatch.setattr(adding, "_latest", find_latest)
        api.client.add_case("raced", run_id=second)
        return latest

    monkeypatch.setattr(adding, "_latest", overtaken)
    api.client.add_case("raced", run_id=first)
    assert [case["id"] for case in cases_of(api, "raced")] == ["c1", "c0"]
