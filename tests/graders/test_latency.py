import json

import pytest

from everdict.wording.explanations import in_one_line
from everdict.wording.facts import facts
from tests.support.evals import an_eval

ANSWER = {"kind": "message", "role": "assistant", "text": "word0"}


def traced(events, then="true", **config):
    harness = {"trace": {"kind": "file"}, "params": {"events": json.dumps(events)}}
    graders = [{"id": "answer-match"}, {"id": "latency", "config": config}]
    return an_eval(f"echo {{{{events}}}} > everdict-trace.json; {then}", 1, harness=harness, graders=graders)


def latency(result):
    return next(score["value"] for score in result["scores"] if score["metric"] == "span")


def test_latency_comes_from_the_agents_own_trace_to_the_end_of_its_last_step(api):
    events = [ANSWER | {"t": 0}, {"kind": "tool_call", "name": "save", "t": 90_000, "durationMs": 5_000}]
    card = api.run(traced(events))
    assert latency(card["scorecard"]["results"][0]) == 95_000
    assert next(api.client.verdicts(card["id"])).trace_ms == 95_000


@pytest.mark.parametrize("body", [traced([ANSWER]), traced([ANSWER | {"t": 90_000}], then="exit 1")])
def test_a_trace_with_no_clock_and_an_agent_that_crashed_are_timed_from_outside(api, body):
    assert 0 < latency(api.only_result(body)) < 60_000


def test_people_read_and_type_latency_and_programs_keep_span(api):
    card = api.client.scorecard(api.run(traced([ANSWER | {"t": 90_000}], max=10))["id"])
    assert dict(facts(card))["latency"].endswith("mean 90.0 s")
    assert "span" not in in_one_line(next(api.client.verdicts(card.id)))
    by_name = {name: api.get("/scorecards/trend", metric=name) for name in ("latency", "span")}
    assert by_name["latency"]["points"] == by_name["span"]["points"] != []
    assert by_name["span"]["scope"]["metrics"] == ["answer_match", "latency"]
