"""A command with `gateway: true`, from the submission to the stored result."""

import json
import sys

import pytest

from everdict.errors import BadRequest, Forbidden
from scorecards.models import Scorecard
from tests.gateway.kit import KEY, USD_A_CALL, gateway_eval
from tests.support.provider import looks_up, refusal, saying, steps_for, steps_in

NO_CALL = "The agent made no model call that everdict could see."


def test_each_trace_has_its_own_calls_tools_and_cost(api, model):
    graders = [{"id": "answer-match"}, {"id": "cost"}, {"id": "trace-check", "config": {"never": ["delete"]}}]
    results = api.run(gateway_eval(api, model, 4, graders=graders))["scorecard"]["results"]
    assert [result["outcome"] for result in results] == ["passed"] * 4
    assert [steps_in(result["trace"]) for result in results] == [steps_for(number) for number in range(4)]
    assert results[0]["scores"][1]["value"] == pytest.approx(2 * USD_A_CALL)
    assert results[0]["evidenceStatus"]["trace"] == "complete"
    assert {request.headers["authorization"] for request in model.requests} == {f"Bearer {KEY}"}
    assert KEY not in json.dumps(results)


def test_the_key_is_in_none_of_the_agents_variables_under_any_name(api, model):
    document = gateway_eval(api, model, command="env | rev")
    document["harness"]["env"]["ALSO"] = {"secretRef": "KEY"}
    printed = api.only_result(document)["trace"][1]["text"][::-1]
    assert "ALSO=everdict-holds-the-OPENAI_API_KEY" in printed
    assert KEY not in printed


def test_an_agent_that_makes_no_call_has_no_cost_and_passes_no_check_on_tools(api, model):
    graders = [{"id": "answer-match"}, {"id": "cost"}, {"id": "trace-check", "config": {"never": ["delete"]}}]
    result = api.only_result(gateway_eval(api, model, command="echo {{task}}", graders=graders))
    assert result["outcome"] == "unmeasured"
    assert [score.get("detail") for score in result["scores"][1:]] == [NO_CALL, NO_CALL]


def test_a_trial_that_ends_on_a_rate_limit_is_retried_even_if_the_agent_apologises(api, model):
    model.say(refusal(429), looks_up)
    command = f"{sys.executable} -S agent.py {{{{task}}}} || echo Sorry."
    card = api.run(gateway_eval(api, model, command=command, retries=1))
    assert card["scorecard"]["results"][0]["outcome"] == "passed"
    assert any("Slow down." in step["message"] and "retry 1" in step["message"] for step in card["steps"])


def test_a_budget_stops_an_agent_that_would_never_end(api, model):
    model.say(saying(calls=[("lookup", {"query": "again"})]))
    card = api.run(gateway_eval(api, model, 5, concurrency=1, budget={"usd": 3.5 * USD_A_CALL}))
    assert len(model.requests) == 4
    assert card["scorecard"]["results"][0]["failure"]["code"] == "BUDGET_SPENT"
    assert card["spent"]["usd"] == pytest.approx(4 * USD_A_CALL)
    assert card["error"]["code"] == "BUDGET_EXCEEDED"


def test_each_turn_of_a_conversation_has_its_own_calls(api, model):
    case = {"task": "word0", "turns": ["word2"], "expected": "word2"}
    result = api.only_result(gateway_eval(api, model, [case], command=f"{sys.executable} -S agent.py {{{{task}}}}"))
    assert steps_in(result["trace"]) == steps_for(0) + steps_for(2)


def test_a_key_goes_only_to_an_origin_that_its_secret_lists(idle_api, model):
    document = gateway_eval(idle_api, model)
    document["harness"]["env"]["OPENAI_BASE_URL"] = "http://127.0.0.1:1/v1"
    with pytest.raises(Forbidden, match="may not be sent to"):
        idle_api.post("/scorecards", document)


def test_a_key_that_may_not_enter_a_sandbox_reaches_no_grader_and_no_runner(idle_api, model):
    grader = {"id": "tests-pass", "config": {"cmd": "true", "env": {"A": {"secretRef": "KEY"}}}}
    idle_api.post("/runners", {"label": "desk"})
    for options in ({"graders": [grader]}, {"runtime": "self"}):
        with pytest.raises(Forbidden, match="may not enter a sandbox"):
            idle_api.post("/scorecards", gateway_eval(idle_api, model, **options))


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"OPENAI_BASE_URL": "localhost:8000"}, "OPENAI_BASE_URL: A URL must start"),
        ({"OPENAI_BASE_URL": "http://127.0.0.1:1", "OPENAI_API_BASE": "http://127.0.0.1:2"}, "can forward to only one"),
    ],
)
def test_a_base_url_that_cannot_work_is_refused(idle_api, model, env, words):
    with pytest.raises(BadRequest, match=words):
        idle_api.post("/scorecards", gateway_eval(idle_api, model, harness={"env": env}))


@pytest.fixture
def shell_variables(settings, monkeypatch, model):
    settings.SECRETS_FROM_ENVIRONMENT = True
    monkeypatch.setenv("OPENAI_API_KEY", "sk-from-the-shell")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.origin}/v1")


def test_the_shells_key_goes_to_the_shells_base_url_and_is_not_stored(api, model, shell_variables):
    assert api.only_result(gateway_eval(api, model, harness={"env": {}}))["outcome"] == "passed"
    assert model.requests[0].headers["authorization"] == "Bearer sk-from-the-shell"
    assert "sk-from-the-shell" not in str(list(Scorecard.objects.values()))


def test_the_shells_key_does_not_go_to_an_endpoint_that_the_eval_names(api, model, shell_variables):
    document = gateway_eval(api, model, harness={"env": {"OPENAI_BASE_URL": f"{model.origin}/v1"}})
    assert api.only_result(document)["outcome"] == "passed"
    assert "sk-from-the-shell" not in model.requests[0].headers["authorization"]


def test_a_shells_dummy_key_is_not_masked_in_the_results(api, model, shell_variables, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "word0")
    assert api.only_result(gateway_eval(api, model, harness={"env": {}}))["trace"][0]["text"] == "word0"


def test_a_coding_agent_that_would_go_round_the_gateway_is_refused(idle_api, model):
    harness = {"kind": "claude-code", "command": "claude", "env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}
    with pytest.raises(BadRequest, match="would not call its model through it"):
        idle_api.post("/scorecards", gateway_eval(idle_api, model, harness=harness))
