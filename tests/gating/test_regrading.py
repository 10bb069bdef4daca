"""Giving a baseline the candidate's measure."""

import pytest

from everdict.errors import Conflict
from everdict.schemas.model_specs import Prices
from judges.graders.answers import AnswerMatch
from tests.support.evals import an_eval, cases
from tests.support.mock_model import MockModel, a_judge, failing

GOOD = "echo {{task}}"
MATCH = {"id": "answer-match"}


def promoted(api, command=GOOD, rows=3, **options):
    card = api.run(an_eval(command, rows, **{"trials": 2} | options))
    api.client.set_baseline(card["id"])
    return card


def gated(api, command=GOOD, rows=3, **options):
    return api.run(an_eval(command, rows, **{"gate": {}} | options))


def changes(card):
    listed = card["gates"][0]["evidence"]["changes"]
    return {name: len(cases) for name, cases in listed.items() if cases}


def test_a_baseline_of_an_earlier_release_is_graded_with_todays_code(api, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(
            AnswerMatch, "grade", lambda self, context: self.pass_or_fail(context.job.case.id == "c0", None)
        )
        earlier.setattr("scorecards.submission.sealing.REVISIONS", None)
        old = promoted(api, trials=8)
    card = gated(api, "[ {{case_id}} = c1 ] || echo {{task}}", gate={"policy": {"comparability": "require_full"}})
    assert card["outcome"]["result"] == "below_the_bar"
    assert changes(card) == {}
    assert api.get(f"/scorecards/{old['id']}")["scorecard"] == old["scorecard"]


def test_only_a_column_that_the_agent_reads_rewords_a_case(api):
    def rows(tone, note):
        return [case | {"tone": tone, "note": note} for case in cases(3)]

    agent = "true {{vars.tone}}; echo {{task}}"
    promoted(api, agent, rows("warm", "a"))
    assert changes(gated(api, agent, rows("warm", "b"))) == {"edited": 3}
    assert changes(gated(api, agent, rows("cold", "a"))) == {"reworded": 3}


def test_a_grader_that_needs_the_sandbox_cannot_grade_again(api):
    def check(command, **more):
        return {"id": "command", "config": {"cmd": command}} | more

    promoted(api, graders=[MATCH, check("true")])
    fixed = [case | {"expected": case["expected"].upper()} for case in cases(3)]
    assert changes(gated(api, rows=fixed, graders=[MATCH, check("true")])) == {"edited": 3}
    assert changes(gated(api, graders=[MATCH])) == {"edited": 3}
    card = gated(api, graders=[MATCH, check("exit 0")])
    assert changes(card) == {"notRegraded": 3}
    assert card["outcome"]["result"] == "could_not_tell"
    with pytest.raises(Conflict, match="No case can be compared"):
        api.client.set_baseline(card["id"])


def test_a_changed_judge_sees_the_baselines_trials_once(api):
    with MockModel(failing("oops")) as model:
        old = promoted(api, rows=6, graders=[], judges=[a_judge(model)])
        options = {"rows": 6, "graders": [], "judges": [a_judge(model) | {"rubric": "Is it sound?"}]}
        unconfirmed = gated(api, **options, gate={"confirm": False})
        assert changes(unconfirmed) == {"notRegraded": 6}

        model.requests.clear()
        card = gated(api, **options)
        assert card["outcome"]["result"] == "pass"
        assert changes(card) == {"edited": 6}
        assert api.client.gate("latest", card["id"]).decision == "pass"
        assert len(model.requests) == 6 + 12
        assert gated(api, "echo oops", **options)["outcome"]["result"] == "below_the_bar"
    assert api.get(f"/scorecards/{old['id']}")["scoring"] == old["scoring"]


def test_replays_are_graded_as_the_candidate_is(api):
    def agent(text):
        return {"replayable": True, "files": [api.upload("agent.sh", text.encode())]}

    mislabelled = [case | {"expected": "a typo"} if case["id"] == "c1" else case for case in cases(3)]
    promoted(api, "sh agent.sh {{task}}", mislabelled, trials=1, harness=agent("echo $1"))
    card = gated(api, "sh agent.sh {{task}}", harness=agent("[ $1 = word1 ] || echo $1"))
    assert card["outcome"]["result"] == "below_the_bar"
    checks = [check for child in card["gate"]["scorecards"] for check in api.client.verify(child).checks]
    assert {check.status for check in checks} == {"match"}


def test_an_anchor_is_kept_from_deletion_until_a_forced_promotion(api):
    first, second = promoted(api), promoted(api)
    with pytest.raises(Conflict, match="anchor"):
        api.client.request("DELETE", f"/scorecards/{first['id']}")
    api.client.set_baseline(second["id"], "A new start.")
    api.client.request("DELETE", f"/scorecards/{first['id']}")


def test_cached_tokens_are_compared_at_full_price(api):
    def agent(usd):
        events = '[{"kind": "llm_call", "cost": {"inputTokens": 1000000, "outputTokens": 0, "usd": USD}}]'
        return f"echo '{events.replace('USD', usd)}' > everdict-trace.json; {GOOD}"

    prices = Prices(input=1, output=1, cached_input=0.1).model_dump()
    model = {"provider": "openai", "model": "m", "baseUrl": "http://127.0.0.1:9/v1", "prices": prices}
    api.post("/models", {"id": "priced", "version": "1"} | model)
    options = {"rows": 6, "harness": {"trace": {"kind": "file"}, "model": "priced"}}
    promoted(api, agent("0.1"), **options)
    [usd] = [
        one for one in gated(api, agent("1"), **options)["gates"][0]["evidence"]["metrics"] if one["metric"] == "usd"
    ]
    assert usd["delta"] == 0
