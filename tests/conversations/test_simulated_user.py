"""Conversations whose user is a model."""

import json
import threading

import pytest

from everdict.errors import BadRequest
from tests.conversations.kit import PRICES, a_user, conversation, dialogue, replies
from tests.python_agents.kit import python_eval
from tests.support.evals import an_eval
from tests.support.mock_model import MockModel, Raw, Said
from tests.support.services import until

STOP = "Thanks. ###STOP###"
MATCH = {"id": "answer-match", "config": {"mode": "contains"}}


class Hang:
    """A reply that comes only once it is released."""

    def __init__(self):
        self.asked, self.released = threading.Event(), threading.Event()

    def __call__(self, request):
        self.asked.set()
        self.released.wait(60)
        return STOP


def one_more_message(request):
    return "two" if len(request.body["messages"]) < 5 else STOP


def test_it_goes_on_from_the_script_until_it_stops_and_its_cost_is_apart(api):
    with MockModel("<think>My plan.</think> three", STOP) as model:
        body = conversation(graders=[MATCH], turns=["two"], expected="3 three")
        card = api.run(body | a_user(model, spec={"prices": PRICES}))
    [result] = card["scorecard"]["results"]
    assert [text for _, text in dialogue(result)] == ["one", "1 one", "two", "2 two", "three", "3 three", STOP]
    assert result["outcome"] == "passed"
    used = {"promptTokens": 200, "completionTokens": 20, "totalTokens": 220, "usd": 0.22, "calls": 2}
    assert result["conversation"] == {"turns": 3, "endedBy": "user", "userUsage": used}
    assert "usage" not in api.get(f"/runs/{result['runId']}")
    assert card["spent"]["usd"] == 0.22
    usage = api.get("/budget")["usage"]
    assert {name: usage[name]["usd"] for name in ("agents", "simulatedUsers")} == {"agents": 0, "simulatedUsers": 0.22}


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_it_sees_only_what_a_person_in_the_chat_would(api, provider):
    api.put("/secrets/TOKEN", {"value": "hidden-token-123"})
    call = {"id": "1", "type": "function", "function": {"name": "hidden_tool", "arguments": "{}"}}
    task = [
        {"role": "system", "content": "hidden policy"},
        {"role": "user", "content": "Hi."},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "hidden result", "tool_call_id": "1"},
        {"role": "user", "content": "Well?"},
    ]
    step = json.dumps([{"kind": "tool_call", "name": "hidden_step"}])
    command = f"echo '{step}' > everdict-trace.json; echo hidden log >&2; echo \"<think>hidden</think>Use $TOKEN\""
    body = conversation(command, [MATCH], task=task, expected="hidden answer", goal="a refund", note="hidden note")
    body["harness"] |= {"trace": {"kind": "file"}, "env": {"TOKEN": {"secretRef": "TOKEN"}}}
    with MockModel(STOP) as model:
        api.run(body | a_user(model, "You want {{vars.goal}}.", spec={"provider": provider}))
    [request] = model.requests
    assert "hidden" not in json.dumps(request.body)
    assert "You want a refund." in (request.body.get("system") or request.body["messages"][0]["content"])
    assert request.body["messages"][-2:] == [
        {"role": "assistant", "content": "Hi.\n\nWell?"},
        {"role": "user", "content": "Use ***"},
    ]


def test_reaching_max_turns_is_recorded_and_a_rerun_keeps_the_user(api):
    with MockModel("more") as model:
        first = api.run(conversation(graders=[MATCH], expected="3 more") | a_user(model, maxTurns=3))
        card = api.settled(api.post(f"/scorecards/{first['id']}/rerun", {})["id"])
    [result] = card["scorecard"]["results"]
    assert replies(result) == ["1 one", "2 more", "3 more"]
    assert result["conversation"]["endedBy"] == "maxTurns"
    assert card["conversations"]["reachedMaxTurns"] == 1
    assert card["manifest"]["user"] == first["manifest"]["user"]


@pytest.mark.parametrize("reply", [Raw(401), Said(""), Said("Half a mess", cut_off=True)])
def test_its_failure_is_an_error_and_never_the_agents(api, reply):
    with MockModel(reply) as model:
        result = api.only_result(conversation(graders=[MATCH], expected="1 one") | a_user(model))
    assert result["outcome"] == "error"
    assert result["failure"]["code"] == "USER_FAILED"
    assert replies(result) == ["1 one"]


@pytest.mark.parametrize(("spec", "code"), [({"prices": PRICES}, "BUDGET_EXCEEDED"), ({}, "COST_UNKNOWN")])
def test_a_budget_covers_it(api, spec, code):
    with MockModel(STOP) as model:
        card = api.run(an_eval(rows=20, concurrency=1, budget={"usd": 0.2}) | a_user(model, spec=spec))
    assert card["error"]["code"] == code
    assert len(model.requests) <= 3


def test_a_cancel_does_not_wait_for_its_model(api):
    hang = Hang()
    with MockModel(hang) as model:
        card = api.post("/scorecards", conversation() | a_user(model))
        assert hang.asked.wait(30)
        api.post(f"/scorecards/{card['id']}/cancel")
        outcomes = api.settled(card["id"])["outcomes"]
        hang.released.set()
    assert outcomes["cancelled"] == 1


def test_a_gate_holds_it_constant(api):
    with MockModel(one_more_message) as model:

        def run(user, **more):
            return api.run(an_eval(rows=[{"task": "one", "expected": "two"}], **more) | user)

        api.client.set_baseline(run(a_user(model))["id"])
        users = {
            "priced": a_user(model, spec={"prices": PRICES}),
            "instructions": a_user(model, "Be easy to please."),
            "model": a_user(model, spec={"model": "other"}),
            "maxTurns": a_user(model, maxTurns=2),
        }
        cards = {name: run(user, gate={}) for name, user in users.items()}
    results = {name: card["outcome"]["result"] for name, card in cards.items()}
    assert results == dict.fromkeys(users, "could_not_tell") | {"priced": "pass"}
    api.client.set_baseline(cards["model"]["id"])


@pytest.mark.parametrize(
    ("user", "message"),
    [
        ({"instructions": "Get {{expected}}."}, "never sees the expected answer"),
        ({"instructions": "Get {{vars.goal}}."}, "no column 'goal'"),
        ({"instructions": "Get {{goal}}."}, "not a placeholder"),
        ({"maxTurns": 1}, "more scripted turns than user.maxTurns"),
        ({"model": "claude-haiku-4-5"}, "user.model: .*ANTHROPIC_API_KEY"),
    ],
)
def test_a_user_that_could_not_play_is_refused(idle_api, user, message):
    model = {"provider": "openai", "model": "m", "baseUrl": "http://127.0.0.1:9/v1"}
    body = conversation(turns=["two"]) | {"user": {"model": model, "instructions": "Ask."} | user}
    with pytest.raises(BadRequest, match=message):
        idle_api.post("/scorecards", body)


def test_a_python_agent_gets_the_messages_so_far(api):
    source = """
        def answer(task, messages):
            return "+".join(message["content"] for message in messages)
    """
    case = {"task": "a", "expected": "a+a+two"}
    with MockModel(one_more_message) as model:
        assert api.only_result(python_eval(api, source, [case]) | a_user(model))["outcome"] == "passed"


def test_a_resumed_conversation_starts_again_in_a_fresh_sandbox(api):
    hang = Hang()
    with MockModel("two", hang, one_more_message) as model:
        card = api.post("/scorecards", conversation() | a_user(model))["id"]
        assert hang.asked.wait(30)
        api.client.pause(card)
        until(lambda: "running" not in {run.status for run in api.client.runs(card)})
        hang.released.set()
        api.client.resume(card)
        [result] = api.settled(card)["scorecard"]["results"]
    assert replies(result) == ["1 one", "2 two"]


def test_a_gate_reuses_its_messages_only_while_the_agent_replies_as_before(api):
    def repeats_the_agent(request):
        messages = request.body["messages"]
        return messages[-1]["content"] if len(messages) < 5 else STOP

    with MockModel(repeats_the_agent) as model:

        def run(command, **more):
            model.requests.clear()
            return api.run(an_eval(command, 4, **more) | a_user(model, spec={"prices": PRICES}))

        api.client.set_baseline(run("echo {{task}}", trials=8)["id"])
        unchanged = run("echo {{task}}", gate={"reuse": True})
        # The one live call checks that the model still answers.
        assert len(model.requests) == 1
        assert unchanged["spent"]["usd"] == 0.11
        assert unchanged["outcome"]["result"] == "pass"
        worse = run("if [ -e ran ]; then echo {{task}}; else touch ran; echo wrong; fi", gate={"reuse": True})
    assert replies(worse["scorecard"]["results"][0]) == ["wrong", "wrong"]
    assert worse["outcome"]["result"] == "below_the_bar"


def test_what_an_interrupted_conversation_had_cost_is_counted(api):
    source = """
        import json, os, urllib.request

        def answer(task):
            for word in ("first", task):
                body = json.dumps({"model": "m", "messages": [{"role": "user", "content": word}]}).encode()
                urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()
            return task
    """
    hang = Hang()
    with MockModel("ok", "ok", "ok", hang) as agents_model, MockModel("two") as users_model:
        harness = {"env": {"OPENAI_BASE_URL": f"{agents_model.origin}/v1"}}
        body = python_eval(api, source, ["one"], harness=harness, prices={"m": {"input": 100, "output": 100}})
        card = api.post("/scorecards", body | a_user(users_model, spec={"prices": PRICES}))["id"]
        assert hang.asked.wait(30)
        api.client.pause(card)
        until(lambda: "running" not in {run.status for run in api.client.runs(card)})
        hang.released.set()
    spent = api.client.scorecard(card).spent
    # Three calls of the agent and one of the user had been answered.
    assert spent.usd == pytest.approx(3 * 0.011 + 0.11)
    assert spent.unpriced
    api.client.cancel(card)
