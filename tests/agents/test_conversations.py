"""What an agent and a judge are given of a case that has choices or earlier messages."""

import json

import pytest

from everdict.errors import BadRequest
from tests.support.mock_model import MockModel, Raw, Said

CHAT = [
    {"role": "user", "content": "I am in Norway."},
    {"role": "assistant", "content": "Welcome."},
    {"role": "user", "content": "Capital?"},
]
CASE = {"id": "a", "task": CHAT, "choices": ["Bergen", "Oslo"], "expected": "Oslo"}
SENT = [*CHAT[:2], {"role": "user", "content": "Capital?\n\nA. Bergen\nB. Oslo"}]


def over(harness, **more):
    return {"dataset": {"cases": [CASE]}, "harness": harness, "graders": [{"id": "answer-match"}]} | more


def test_a_chat_endpoint_gets_every_message(api):
    with MockModel(lambda request: Said("B")) as server:
        harness = {"kind": "service", "url": server.origin, "model": "m", "params": {"system": "Be brief."}}
        assert api.only_result(over(harness))["outcome"] == "passed"
    assert server.requests[0].body["messages"] == [{"role": "system", "content": "Be brief."}, *SENT]


@pytest.mark.parametrize("request_", [{}, {"bodyTemplate": {"messages": "{{messages}}"}}])
def test_any_other_service_gets_them_in_its_body(api, request_):
    with MockModel(lambda request: Raw(200, {"answer": "B"})) as server:
        api.run(over({"kind": "service", "url": server.origin, "frontDoor": {"request": request_}}))
    assert server.requests[0].body["messages"] == SENT


def test_a_command_gets_the_newest_message_and_a_file_of_all(api):
    result = api.only_result(over({"command": "cat {{messages_file}}; echo; cat {{task_file}}"}))
    [printed] = [event["text"] for event in result["trace"] if event.get("role") == "assistant"]
    messages, _, task = printed.partition("\n")
    assert json.loads(messages) == SENT
    assert task == SENT[-1]["content"]


@pytest.mark.parametrize(
    "harness",
    [
        {"command": "echo {{task}}"},
        {"command": "cat {{task_file}}"},
        {"kind": "service", "url": "http://localhost", "frontDoor": {"request": {"bodyTemplate": {"q": "{{task}}"}}}},
    ],
)
def test_a_harness_that_would_drop_the_conversation_is_refused(idle_api, harness):
    with pytest.raises(BadRequest, match=r"The case 'a' is a conversation.*\{\{messages"):
        idle_api.post("/scorecards", over(harness))


def test_a_judge_sees_the_conversation_and_the_choices(api):
    with MockModel(lambda request: Said('{"reason": "r", "pass": true}')) as server:
        model = {"provider": "openai", "model": "m", "baseUrl": server.origin + "/v1"}
        api.run(over({"command": "echo B"}, judges=[{"id": "j", "kind": "model", "rubric": "Right?", "model": model}]))
    prompt = server.requests[0].body["messages"][-1]["content"]
    assert "user: I am in Norway.\n\nassistant: Welcome.\n\nuser: Capital?\n\nA. Bergen\nB. Oslo" in prompt
