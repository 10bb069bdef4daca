"""Each key of an eval has its effect, or is refused."""

import pytest

from everdict.errors import BadRequest
from tests.support.evals import an_eval

MODEL = {"provider": "openai", "model": "m", "baseUrl": "http://127.0.0.1:1/v1"}
CRITERIA = [{"id": "kind", "description": "It is kind."}]


def at_a_url(**harness):
    return an_eval("", harness={"kind": "service", "url": "http://127.0.0.1:1"} | harness)


def judged(**judge):
    return an_eval(judges=[{"id": "j", "kind": "model", "rubric": "Right?", "model": MODEL} | judge])


UNUSED = {
    "params.style would change nothing": an_eval(harness={"params": {"style": "brief"}}),
    "params.temperature would not be sent": at_a_url(model="m", params={"temperature": 0}),
    "has no column 'language'": at_a_url(model="m", params={"system": "Speak {{vars.language}}."}),
    "harness.model: placeholders": an_eval(harness={"model": "{{vars.model}}"}),
    "the kind none has no 'path'": an_eval(harness={"trace": {"path": "trace.json"}}),
    "the kind file has no 'endpoint'": an_eval(harness={"trace": {"kind": "file", "endpoint": "http://127.0.0.1:1"}}),
    "mapping would change nothing": an_eval(harness={"trace": {"mapping": {}}}),
    "never reach an agent at a URL": at_a_url(image="my/agent"),
    "has the tag biling": an_eval(
        rows=[{"task": "a", "expected": "a", "tags": "auth"}], cases={"tags": ["auth", "biling"]}
    ),
    "not on both": judged(criteria=CRITERIA, rubric={"criteria": CRITERIA}),
    "has no {dom}": judged(inputs=["dom"], promptTemplate="{final_answer} {verdict_instruction}"),
    "without a 'model'": an_eval(judges=[{"id": "j", "kind": "code", "code": "pass", "provider": "openai"}]),
    "not filled in a judge's code": an_eval(judges=[{"id": "j", "kind": "code", "code": "print({{vars.x}})"}]),
}


def test_a_setting_with_no_effect_is_refused(idle_api):
    for message, body in UNUSED.items():
        with pytest.raises(BadRequest, match=message):
            idle_api.post("/scorecards/plan", body)


def test_an_ingest_scores_only_the_chosen_cases(api):
    body = an_eval(cases={"ids": ["c1"]}, harness={})
    traces = [
        {"caseId": f"c{n}", "trace": [{"kind": "message", "role": "assistant", "text": f"word{n}"}]} for n in (0, 1)
    ]
    card = api.run(body | {"harness": {"id": "agent"}, "traces": traces}, "/scorecards/ingest")
    assert [result["caseId"] for result in card["scorecard"]["results"]] == ["c1"]
