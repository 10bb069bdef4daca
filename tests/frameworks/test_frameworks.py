"""Agents on real frameworks, with nothing of everdict's in them or in their interpreter."""

import os
import threading
from pathlib import Path

import pytest

from tests.gateway.kit import KEY
from tests.python_agents.kit import python_eval, results_of
from tests.support.mock_model import MockModel
from tests.support.provider import looks_up, refusal, steps_for, steps_in

pytestmark = pytest.mark.frameworks

AGENTS = Path(__file__).with_name("agents")
FRAMEWORKS = ["openai", "anthropic", "pydantic_ai", "openai_agents", "langgraph", "litellm"]
AT_ONCE = 32
# Without these, the libraries would look for new versions and prices.
QUIET = {"DO_NOT_TRACK": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}


@pytest.fixture
def run(api, tmp_path):
    if not (folder := os.environ.get("EVERDICT_TEST_FRAMEWORKS")):
        pytest.skip("run `make test-frameworks`")
    tries = tmp_path / "tries"

    def run(framework, function, model, count, whole=False, **options):
        api.put("/secrets/KEY", {"value": KEY, "origins": [model.origin]})
        env = {"OPENAI_BASE_URL": f"{model.origin}/v1", "ANTHROPIC_BASE_URL": model.origin, "TRIES": str(tries)}
        env |= {name: {"secretRef": "KEY"} for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY")}
        cases = [
            {"id": f"c{n:02}", "task": f"word{n}", "expected": f"word{n}", "vars": {"way": str(n // 2)}}
            for n in range(count)
        ]
        source = f"import offline\nfrom on_{framework} import {function} as answer"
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
    # Anthropic's tool runner asks the provider to keep the conversation.
    assert reuse["reusedCalls"] == (0 if (framework, function) == ("anthropic", "answer_async") else 30), reuse
