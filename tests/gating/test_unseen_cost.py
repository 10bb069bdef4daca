"""A cost that is known only in part is a lower bound. It can show a rise, but it cannot rule one out."""

import csv
import io
import json

import pytest

from tests.analytics.test_export import exported
from tests.gating.test_regrading import GOOD, gated, promoted
from tests.python_agents.kit import python_eval
from tests.support.evals import an_eval, cases
from tests.support.mock_model import MockModel
from tests.support.provider import looks_up

AGENT = """
    import json, os, urllib.request

    def answer(task, params):
        body = json.dumps({"model": "gpt-4.1", "messages": [{"role": "user", "content": task}]}).encode()
        for url in [os.environ["OPENAI_BASE_URL"], *params["also"].split()]:
            urllib.request.urlopen(urllib.request.Request(url + "/chat/completions", body)).read()
        return task
"""
TRACED = {"harness": {"trace": {"kind": "file"}}}
CALL = {"kind": "llm_call", "cost": {"inputTokens": 100, "outputTokens": 10}}
UNCOUNTED_CALL = {"kind": "llm_call"}


def writing(*events, **facts):
    return f"echo '{json.dumps({'events': events, **facts})}' > everdict-trace.json; {GOOD}"


PARTLY_KNOWN = {
    "a call with no counts": writing(CALL, UNCOUNTED_CALL),
    "a trace with gaps": writing(CALL, gaps=["A span is missing."]),
}


def test_a_candidate_that_starts_to_call_past_the_gateway_does_not_pass(api):
    def an_agent(*also, **options):
        body = python_eval(api, AGENT, cases(3), **options)
        body["harness"] |= {"env": {"OPENAI_BASE_URL": f"{model.origin}/v1"}, "params": {"also": " ".join(also)}}
        return api.run(body)

    with MockModel(looks_up) as model, MockModel(looks_up) as elsewhere:
        api.client.set_baseline(an_agent()["id"])
        assert an_agent(gate={})["outcome"]["result"] == "pass"
        card = an_agent(*[f"{elsewhere.origin}/v1"] * 5, gate={})
    assert card["outcome"]["result"] == "could_not_tell"
    assert "In 3 of 3 cases, the candidate's usd is unknown or known only in part" in card["outcome"]["reason"]


@pytest.mark.parametrize("command", PARTLY_KNOWN.values(), ids=PARTLY_KNOWN)
def test_a_cost_that_is_now_known_only_in_part_does_not_pass_unless_it_is_left_out(api, command):
    promoted(api, writing(CALL), **TRACED)
    assert gated(api, command, **TRACED)["outcome"]["result"] == "could_not_tell"
    left_out = {"policy": {"metrics": {"tokens": False}}}
    assert gated(api, command, **TRACED, gate=left_out)["outcome"]["result"] == "pass"


def test_a_cost_that_was_always_known_in_part_is_still_compared(api):
    promoted(api, writing(CALL, UNCOUNTED_CALL), 12, **TRACED)
    assert gated(api, writing(CALL, UNCOUNTED_CALL), 12, **TRACED)["outcome"]["result"] == "pass"
    tripled = writing(CALL, CALL, CALL, UNCOUNTED_CALL)
    assert gated(api, tripled, 12, **TRACED)["outcome"]["result"] == "below_the_bar"


def for_tasks(pattern, command, otherwise):
    return f"case {{{{task}}}} in {pattern}) {command} ;; *) {otherwise} ;; esac"


def test_one_uncounted_call_among_many_trials_is_named_but_does_not_stop_a_release(api):
    promoted(api, writing(CALL), 12, **TRACED)
    card = gated(api, for_tasks("word0", writing(CALL, UNCOUNTED_CALL), writing(CALL)), 12, **TRACED)
    assert card["outcome"]["result"] == "pass"
    [reason] = card["gates"][0]["reasons"]
    assert reason["detail"].startswith("In 1 of 12 cases, the candidate's tokens is unknown")


def test_calls_that_go_uncounted_by_chance_do_not_stop_a_release(api):
    uncounted = writing(CALL, UNCOUNTED_CALL)
    promoted(api, for_tasks("word0", uncounted, writing(CALL)), 8, **TRACED)
    card = gated(api, for_tasks("word[123]", uncounted, writing(CALL)), 8, **TRACED)
    assert card["outcome"]["result"] == "pass"


@pytest.mark.parametrize(
    "elsewhere",
    [
        writing(CALL | {"model": "our-own"}),
        writing({"kind": "tool_call", "name": "x"}, gaps=["A span is missing."]),
        GOOD,
    ],
    ids=["a model with no price", "gaps and no call", "no trace"],
)
def test_a_candidate_whose_cost_is_known_for_one_case_alone_does_not_pass(api, elsewhere):
    priced = writing(CALL | {"model": "gpt-4.1"})
    promoted(api, priced, 6, **TRACED)
    assert gated(api, for_tasks("word0", priced, elsewhere), 6, **TRACED)["outcome"]["result"] == "could_not_tell"


@pytest.mark.parametrize(
    ("command", "tokens"),
    [
        (writing(CALL, CALL), "220"),
        (writing(CALL, {"kind": "llm_call", "cost": {"usd": 0.1}}), ""),
        *[(command, "") for command in PARTLY_KNOWN.values()],
    ],
)
def test_an_export_has_tokens_only_if_all_were_counted(api, command, tokens):
    card = api.run(an_eval(command, 1, **TRACED))
    [row] = csv.DictReader(io.StringIO(exported(api, card["id"], "csv")))
    assert row["tokens"] == tokens


def test_a_candidate_with_no_cost_does_not_pass_a_baseline_that_called_a_model_for_half_its_cases(api):
    promoted(api, for_tasks("word[0-4]", writing(CALL), GOOD), 10, **TRACED)
    assert gated(api, GOOD, 10, **TRACED)["outcome"]["result"] == "could_not_tell"


def test_tokens_stand_in_for_the_cases_whose_cost_the_baseline_did_not_know(api):
    priced, unpriced = CALL | {"model": "gpt-4.1"}, CALL | {"model": "our-own"}
    promoted(api, for_tasks("word0", writing(priced), writing(priced, unpriced)), 6, **TRACED)
    card = gated(api, for_tasks("word0", writing(priced), GOOD), 6, **TRACED)
    assert card["outcome"]["result"] == "could_not_tell"
    assert "In 5 of 6 cases, the candidate's tokens" in card["outcome"]["reason"]
