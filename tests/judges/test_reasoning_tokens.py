"""Reasoning that a provider counts only in the total is output, for judges, chat agents and traces alike."""

import json

import pytest

from everdict.schemas.model_specs import Prices
from ingest.spans.conventions import Conventions
from ingest.spans.usage import cost_in_reply, cost_of
from runners.harnesses.service.replies import model_call_in, reply_of
from tests.judges.kit import a_judge, evidence
from tests.support.mock_model import PASS, Said

APART = {"prompt_tokens": 300, "completion_tokens": 10, "total_tokens": 1300}
INSIDE = APART | {"completion_tokens": 1000}
PRICES = {"input": 1, "output": 10}
COUNTED = {"inputTokens": 300, "outputTokens": 1000}


@pytest.mark.parametrize("usage", [APART, INSIDE])
def test_a_judge_pays_for_its_reasoning_once(runner, model, usage):
    model.say(Said(PASS, usage=usage))
    assert runner(a_judge(model.spec(prices=PRICES))).judge(evidence()).usd == pytest.approx(0.0103)


@pytest.mark.parametrize("usage", [APART, INSIDE])
def test_a_chat_agent_pays_for_its_reasoning_once(usage):
    reply = reply_of(json.dumps({"choices": [], "usage": usage}))
    assert model_call_in(reply, "grok", Prices(**PRICES)).cost.usd == pytest.approx(0.0103)


@pytest.mark.parametrize(
    "attributes",
    [
        {"llm.token_count.prompt": 300, "llm.token_count.completion": 10, "llm.token_count.total": 1300},
        {"gen_ai.usage.input_tokens": 300, "gen_ai.usage.output_tokens": 10, "llm.usage.total_tokens": 1300},
        {"mlflow.chat.tokenUsage": {"input_tokens": 300, "output_tokens": 10, "total_tokens": 1300}},
        {"langfuse.observation.usage_details": APART},
        {"langfuse.observation.usage_details": {"input": 300, "output": 10, "total": 1300}},
        # Here it is the cache that stands apart, and that is input.
        {
            "gen_ai.usage.input_tokens": 200,
            "gen_ai.usage.cache_read_input_tokens": 100,
            "gen_ai.usage.output_tokens": 1000,
            "gen_ai.usage.total_tokens": 1300,
        },
    ],
)
def test_a_span_counts_reasoning_as_output(attributes):
    assert cost_of(attributes, Conventions().layout(tuple(attributes))).items() >= COUNTED.items()


def test_a_reply_of_gemini_inside_a_span_counts_its_thoughts():
    usage = {"prompt_token_count": 300, "candidates_token_count": 10, "total_token_count": 1300}
    assert cost_in_reply({"usage_metadata": usage}) == COUNTED
