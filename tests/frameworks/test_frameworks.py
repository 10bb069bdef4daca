"""Agents on real frameworks, with nothing of everdict's in them or in their interpreter."""

import os
import threading
from pathlib import Path

import pytest

from tests.gateway.kit import KEY
from tests.python_agents.kit import python_eval, results_of
from tests.support.mock_model import MockModel, Raw
from tests.support.provider import looks_up, refusal, steps_for, steps_in

pytestmark = pytest.mark.frameworks

AGENTS = Path(__file__).with_name("agents")
FRAMEWORKS = ["openai", "anthropic", "pydantic_ai", "openai_agents", "langgraph", "litellm"]
AT_ONCE = 32
# Without these, the libraries would look for new versions and prices.
QUIET = {"DO_NOT_TRACK": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}
EDITED_TOOL = """
import on_anthropic

@on_anthropic.beta_async_tool
async def lookup(query: str) -> str:
    "Look a query up."
    return f"I found {query}"

on_anthropic.lookup = lookup
"""


@pytest.fixture
def run(api, tmp_path):
    if not (folder := os.environ.get("EVERDICT_TEST_FRAMEWORKS")):
        pytest.skip("run `make test-frameworks`")
    tries = tmp_path / "tries"

    def run(framework, function, model, count, whole=False, edit="", **options):
        api.put("/secrets/KEY", {"value": KEY, "origins": [model.origin]})
        env = {"OPENAI_BASE_URL": f"{model.origin}/v1", "ANTHROPIC_BASE_URL": model.origin, "TRIES": str(tries)}
        env |= {name: {"secretRef": "KEY"} for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY")}
        cases = [
            {"id": f"c{n:02}", "task": f"word{n}", "expected": f"word{n}", "vars": {"way": str(n // 2)}}
            for n in range(count)
        ]
        source = f"import offline\nfrom on_{framework} import {function} as answer\n{edit}"
        harness = {"interpreter": str(Path(folder, "bin/python").absolute()), "env": env | QUIET}
        document = python_eval(api, source, cases, harness=harness, concurrency=AT_ONCE, **options)
        document["harness"]["files"] += [api.upload(path.name, path.read_bytes()) for path in AGENTS.glob("*.py")]
        card = api.run(document)
        return card if whole else results_of(card)

    yield run
    assert not tries.exists(), tries.read_text()


@pytest.mark.parametrize("function", ["answer", "answer_async"])
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_every_trace_has_exactly_its_own_calls_tools_and_tokens(run, framework, function):
    count = AT_ONCE
    everyone = threading.Barrier(count, timeout=40)

    def once_all_have_asked(request):
        everyone.wait()
        return looks_up(request)

    with MockModel(*[once_all_have_asked] * count, looks_up) as model:
        results = run(framework, function, model, count)
    assert [result.get("failure", result["outcome"]) for result in results] == ["passed"] * count
    assert [steps_in(result["trace"]) for result in results] == [steps_for(number) for number in range(count)]
    calls = [event for result in results for event in result["trace"] if event["kind"] == "llm_call"]
    assert len(calls) == len(model.requests)
    assert all(call["cost"]["usd"] > 0 for call in calls)
    assert {result["evidenceStatus"]["trace"] for result in results} == {"complete"}
    assert all(KEY in str(request.headers) for request in model.requests)


@pytest.mark.parametrize(
    ("framework", "named"),
    [("pydantic_ai", "agents[0]"), ("pydantic_ai", "agents[0].run_sync"), ("openai_agents", "agents[0]")],
)
def test_an_eval_can_name_the_agent_itself(run, framework, named):
    with MockModel(looks_up) as model:
        results = run(framework, "answer", model, 3, edit=f"from on_{framework} import agents\nanswer = {named}")
    assert [result.get("failure", result["outcome"]) for result in results] == ["passed"] * 3
    assert [steps_in(result["trace"]) for result in results] == [steps_for(number) for number in range(3)]


def test_a_rate_limit_that_outlasts_the_sdks_own_tries_is_an_error_that_is_retried(run):
    with MockModel(*[refusal(429)] * 3, looks_up) as model:
        [result] = run("openai", "answer", model, 1, retries=1)
    assert result["outcome"] == "passed"
    assert len(model.requests) == 3 + 2


@pytest.mark.parametrize("function", ["answer", "answer_async"])
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_an_unchanged_agent_reuses_every_reply(run, framework, function):
    with MockModel(looks_up) as model:
        baseline = run(framework, function, model, 12, whole=True, record=True)
        gate = {"baseline": baseline["id"], "reuse": True}
        [decision] = run(framework, function, model, 12, whole=True, gate=gate)["gates"]
    reuse = decision["evidence"]["reuse"]
    assert decision["decision"] == "pass"
    assert reuse["differences"] == []
    assert reuse["reusedCalls"] == 30, reuse


def test_a_thread_that_the_provider_has_lost_is_sent_again_and_reused_in_turn(run):
    known = set()

    def keeps_threads(request):
        if request.body.get("thread", {}).get("previous_message_id") not in {None, *known}:
            error = {"type": "not_found_error", "message": "Gone.", "details": {"error_code": "thread_not_found"}}
            return Raw(404, {"type": "error", "error": error})
        answer = looks_up(request)
        known.add(answer.body["id"])
        return answer

    def gated(baseline):
        gate = {"baseline": baseline["id"], "reuse": True}
        return run("anthropic", "answer_async", model, 1, whole=True, gate=gate, edit=EDITED_TOOL)

    with MockModel(keeps_threads) as model:
        baseline = run("anthropic", "answer_async", model, 1, whole=True, record=True)
        known.clear()
        changed = gated(baseline)
        unchanged = gated(changed)
    assert changed["outcome"]["result"] == "pass"
    assert changed["gates"][0]["evidence"]["reuse"]["touchedCases"] == 1
    assert unchanged["outcome"]["result"] == "pass"
    assert unchanged["gates"][0]["evidence"]["reuse"]["freeRuns"] == 1
