"""Edits to an eval that come with a change to its agent. None may hide a worse agent, or stop an unchanged one."""

import pytest

from everdict.errors import Conflict
from tests.gating.test_regrading import GOOD, changes, gated, promoted
from tests.support.evals import an_eval, cases
from tests.support.mock_model import MockModel, a_judge, failing


def failing_on(*words):
    return f"case {{{{task}}}} in {'|'.join(words)}) ;; *) {GOOD} ;; esac"


def test_a_tolerated_regression_stays_tolerated_but_does_not_add_up(api):
    gate = {"policy": {"maxRegressions": 1}}
    promoted(api, trials=8)
    promoted(api, failing_on("word0"), trials=8, gate=gate)
    assert gated(api, failing_on("word0"), gate=gate)["outcome"]["result"] == "pass"
    with pytest.raises(Conflict, match="over several promotions"):
        promoted(api, failing_on("word0", "word1"), trials=8, gate=gate)


def numbered(rows):
    return [case | {"id": str(number)} for number, case in enumerate(rows)]


def test_a_case_is_followed_to_its_new_id(api):
    promoted(api, rows=numbered(cases(6)), trials=4)
    inserted = numbered([{"task": "new", "expected": "new"}, *cases(6)])
    assert changes(gated(api, rows=inserted)) == {"added": 1, "edited": 6}
    deleted = gated(api, rows=numbered(cases(6)[1:]))
    assert changes(deleted) == {"removed": 1, "edited": 5}
    assert deleted["outcome"]["result"] == "pass"
    [broken] = gated(api, failing_on("word2"), inserted)["gates"][0]["evidence"]["broken"]
    assert broken["caseId"] == "3"


def test_a_critical_case_is_not_lost_unseen_when_another_takes_its_id(api):
    critical = {"criticalCases": [{"caseId": "0"}]}
    promoted(api, rows=numbered(cases(6)), **critical)
    for rows in (cases(6)[1:], cases(6)[::-1]):
        card = api.run(an_eval(GOOD, numbered(rows), **critical))
        assert api.client.gate("latest", card["id"]).reasons[0].kind == "critical_case_lost"


def test_an_anchor_follows_its_cases_through_new_ids(api):
    def step(prefix, failures):
        rows = [case | {"id": prefix + case["id"]} for case in cases(3)]
        return promoted(api, f"[ {{{{trial}}}} -lt {failures} ] || {GOOD}", rows, trials=8)

    step("a", 0)
    step("b", 1)
    with pytest.raises(Conflict, match="over several promotions"):
        step("c", 3)


def test_a_tag_is_tested_in_the_change_that_takes_it_off(api):
    def agent(failures):
        return f"case {{{{task}}}} in word[0-2]) [ {{{{trial}}}} -lt {failures} ] && exit ;; esac; {GOOD}"

    promoted(api, agent(0), [case | {"tags": ["refunds"] if case in cases(3) else []} for case in cases(4)], trials=4)
    [decision] = gated(api, agent(3), 4, trials=4, gate={"confirm": False})["gates"]
    assert [tag["tag"] for tag in decision["evidence"]["tags"] if tag["blocks"]] == ["refunds"]


def test_a_renamed_judge_is_not_left_out_and_a_dropped_one_is_named(api):
    rude = f"echo Rudely; {GOOD}"
    with MockModel(failing("Rudely")) as model:
        promoted(api, judges=[a_judge(model)])
        renamed = {"judges": [a_judge(model) | {"id": "polite"}], "rows": numbered(cases(3)), "trials": 2}
        assert api.client.gate("latest", api.run(an_eval(rude, **renamed))["id"]).decision == "not_comparable"
        assert gated(api, rude, **renamed)["gates"][0]["reasons"][0]["metric"] == "judge:polite"
    [reason] = gated(api, rude)["gates"][0]["reasons"]
    assert "no longer measures judge:right" in reason["detail"]


def test_a_cost_that_is_no_longer_reported_does_not_pass_unseen(api):
    def agent(cost):
        return f"""echo '[{{"kind": "llm_call", "cost": {cost}}}]' > everdict-trace.json; {GOOD}"""

    traced = {"harness": {"trace": {"kind": "file"}}}
    promoted(api, agent('{"usd": 0.1}'), **traced)
    unpriced = agent('{"inputTokens": 900000}')
    assert gated(api, unpriced, **traced)["outcome"]["result"] == "could_not_tell"
    assert gated(api, unpriced, **traced, gate={"policy": {"metrics": {"usd": False}}})["outcome"]["result"] == "pass"
