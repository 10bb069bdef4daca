"""Cost from tokens."""

import json

import pytest

from everdict.pricing import PriceList
from everdict.schemas.model_specs import Prices
from everdict.schemas.trace import Cost, LlmCall
from ingest.spans.usage import cost_in_reply
from tests.support.evals import an_eval, cases
from tests.support.mock_model import a_judge

TOKENS = {"inputTokens": 1000, "outputTokens": 10}
OURS = {"ours": Prices(input=1, output=100)}


def priced(model, endpoint=None, asked=None, **cost):
    call = LlmCall(kind="llm_call", model=model, cost=Cost.model_validate(TOKENS | cost))
    PriceList(OURS).price_call(call, endpoint, asked)
    return call.cost.usd


@pytest.mark.parametrize(
    ("call", "usd"),
    [
        ({"model": "gpt-4.1"}, 0.00208),
        ({"model": "openai/gpt-4.1"}, 0.00208),
        ({"model": "gpt-4.1", "endpoint": "http://127.0.0.1:9/v1", "cachedInputTokens": 800}, 0.00088),
        ({"model": "claude-sonnet-4-5", "cacheWriteTokens": 1000}, 0.0039),
        ({"model": "claude-sonnet-4-5", "endpoint": "https://api.anthropic.com", "inputTokens": 10**6}, 6.000225),
        ({"model": "claude-sonnet-4-5", "inputTokens": 10**6}, 3.00015),
        ({"model": "ours-2026-01-31"}, 0.002),
        ({"model": "/models/weights.gguf", "asked": "ours"}, 0.002),
        ({"model": "gpt-4.1", "usd": 7}, 7),
        ({"model": "gpt-4.1", "outputTokens": None}, None),
        ({"model": "ours-mini"}, None),
        ({"model": None}, None),
    ],
)
def test_the_price_of_one_call(call, usd):
    assert priced(**call) == pytest.approx(usd)


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 800}},
        {"input_tokens": 1000, "output_tokens": 10, "input_tokens_details": {"cached_tokens": 800}},
        {"input_tokens": 200, "output_tokens": 10, "cache_read_input_tokens": 800, "cache_creation": {"other": 0}},
        {"input_tokens": 1000, "output_tokens": 10, "input_token_details": {"cache_read": 800}},
    ],
)
def test_a_trace_keeps_its_cached_tokens(usage):
    assert cost_in_reply({"usage": usage}) == TOKENS | {"cachedInputTokens": 800}


def calling(model, **options):
    harness = {"trace": {"kind": "file"}, "params": {"calls": json.dumps([one_call(model)], indent=0)}}
    return an_eval("echo {{calls}} > everdict-trace.json; echo {{task}}", 6, harness=harness, **options)


def one_call(model):
    return {"kind": "llm_call", "model": model, "cost": TOKENS}


def test_an_agent_and_its_judge_are_priced_and_the_prices_are_sealed(api, model):
    prices = {model.spec()["model"]: {"input": 0, "output": 0}}
    card = api.run(calling("gpt-4.1", judges=[a_judge(model)], prices=prices))
    assert card["spent"] == {"runs": 6, "usd": pytest.approx(6 * 0.00208)}
    assert card["orchestration"]["prices"] == prices
    [call] = [event for event in card["scorecard"]["results"][0]["trace"] if event["kind"] == "llm_call"]
    assert call["prices"] == {"input": 2, "output": 8, "cachedInput": 0.5, "listedAs": "openai/gpt-4.1"}


def test_an_ingested_trace_is_priced(api):
    said = {"kind": "message", "role": "assistant", "text": "word0"}
    body = {"traces": [{"caseId": "c0", "trace": [one_call("ours"), said]}], "dataset": {"cases": cases(1)}}
    card = api.run(body | {"prices": {"ours": {"input": 1, "output": 100}}}, "/scorecards/ingest")
    assert [score["value"] for score in card["scorecard"]["results"][0]["scores"] if score["metric"] == "usd"] == [
        0.002
    ]


@pytest.mark.parametrize("more", [[], [{"id": "cost"}]])
def test_a_gate_prices_both_sides_alike(api, more):
    def run(model, price, **options):
        prices = {"ours": {"input": price, "output": price}, "large": {"input": 3 * price, "output": 3 * price}}
        return api.run(calling(model, prices=prices, graders=[{"id": "answer-match"}, *more], **options))

    api.client.set_baseline(run("ours", 3, trials=2)["id"])
    assert run("ours", 30, gate={})["outcome"]["result"] == "pass"
    assert run("large", 1, gate={})["outcome"]["result"] == "below_the_bar"
