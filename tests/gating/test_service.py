import pytest

from everdict.errors import BadRequest, Conflict, Forbidden, NoBaseline
from everdict.models import Case
from scorecards.models import Run, Scorecard
from tests.support.api import Api
from tests.support.evals import an_eval, cases, held_at, starts
from tests.support.mock_model import MockModel, a_judge, failing
from tests.support.services import until

GOOD = "echo {{task}}"
C1_BROKEN = "[ {{case_id}} = c1 ] || echo {{task}}"


def baseline(api, command=GOOD, rows=6, **options):
    card = api.run(an_eval(command, rows, **{"trials": 8} | options))
    api.client.set_baseline(card["id"])
    return card


def gated(api, command, rows=6, **options):
    card = api.run(an_eval(command, rows, **{"gate": {}} | options))
    [decision] = card["gates"]
    return card, decision["decision"], {reason["kind"] for reason in decision["reasons"]}


def test_a_baseline_is_never_inferred(api):
    api.run(an_eval())
    with pytest.raises(NoBaseline, match="everdict baseline record"):
        api.post("/scorecards", an_eval(gate={}))


def test_extra_trials_are_child_scorecards_that_enter_no_rate(api, tmp_path):
    baseline(api)
    card, decision, _ = gated(api, f"echo {{{{case_id}}}}.{{{{trial}}}} >> {tmp_path}/gate.log; {C1_BROKEN}")
    assert decision == "block"
    assert card["casePass"] == {"pass": 5, "total": 6}
    assert [case["caseId"] for case in card["gates"][0]["evidence"]["broken"]] == ["c1"]
    runs = starts(tmp_path / "gate")
    assert len(runs) == len(set(runs)) == 6 + card["gates"][0]["evidence"]["extraRuns"]
    assert len(list(api.client.scorecards())) == 2
    children = list(api.client.scorecards(parentId=card["id"]))
    assert {child.id for child in children} == set(card["gate"]["scorecards"])
    with pytest.raises(BadRequest, match="chosen by their outcome"):
        api.client.set_baseline(children[0].id, "because")
    assert {check.status for check in api.client.verify(children[0].id).checks} == {"match"}


def test_a_flake_is_cleared(api):
    baseline(api)
    assert gated(api, "[ {{case_id}}.{{trial}} = c1.0 ] || echo {{task}}")[1] == "pass"


def test_a_thin_replayable_baseline_is_run_again_with_its_own_files(api):
    def agent(text):
        return {"replayable": True, "files": [api.upload("agent.sh", text.encode())]}

    baseline(api, "sh agent.sh {{task}}", trials=1, harness=agent("echo $1"))
    card, decision, _ = gated(api, "sh agent.sh {{task}}", harness=agent("[ $1 = word1 ] || echo $1"))
    assert decision == "block"
    assert len({child.harness.version for child in api.client.scorecards(parentId=card["id"])}) == 2


def test_a_thin_baseline_that_cannot_be_replayed_is_not_and_does_not_pass(api):
    old = baseline(api, trials=1)
    card, decision, _ = gated(api, C1_BROKEN)
    assert decision == "blocked_missing"
    assert "everdict baseline record" in str(card["gates"][0]["reasons"])
    assert old["harness"] not in [dict(child.harness) for child in api.client.scorecards(parentId=card["id"])]


@pytest.mark.parametrize("runs", [3, 7])
def test_running_out_of_budget_never_passes(api, runs):
    baseline(api)
    lenient = {"policy": {"comparability": "allow_partial", "maxUnmeasuredFraction": 1}}
    _, decision, kinds = gated(api, GOOD if runs == 3 else C1_BROKEN, budget={"runs": runs}, gate=lenient)
    assert decision == "blocked_missing"
    assert ("budget_exhausted" in kinds) is True
    assert sum(Scorecard.objects.exclude(requested=48).values_list("runs_started", flat=True)) <= runs


def test_a_retry_keeps_the_gate(api, tmp_path):
    baseline(api)
    outage = f"[ {{{{case_id}}}} != c2 ] || [ -e {tmp_path}/over ] || exit 75; "
    card, decision, _ = gated(api, outage + C1_BROKEN.replace("c1", "c2"), retries=0)
    assert decision == "blocked_missing"
    (tmp_path / "over").touch()
    retried = api.settled(api.client.retry(card["id"]).id)
    assert [decision["decision"] for decision in retried["gates"]] == ["block"]


def test_what_extra_trials_proved_cannot_be_gated_or_promoted_away(api):
    old = baseline(api, "[ {{case_id}}.{{trial}} = c1.3 ] || echo {{task}}")
    card, decision, _ = gated(api, C1_BROKEN, gate={"policy": {"maxUnmeasuredFraction": 0.01}})
    assert decision == "block"
    assert api.client.gate(old["id"], card["id"]).decision == "block"
    with pytest.raises(Conflict, match="would block it"):
        api.client.set_baseline(card["id"])


def test_judges_alone_can_be_gated_and_a_promotion_keeps_its_scores(api):
    with MockModel(failing("oops")) as model, MockModel(failing("word")) as harsh:
        options = {"graders": None, "judges": [a_judge(model)]}
        old = baseline(api, rows=3, trials=2, **options)
        api.post(f"/scorecards/{old['id']}/score", {"judges": [a_judge(harsh)]})
        assert api.settled(old["id"])["casePass"]["pass"] == 0
        assert gated(api, GOOD, 3, **options)[1] == "pass"
        assert gated(api, "echo oops", 3, graders=None, judges=[a_judge(harsh)])[2] == {"blind_baseline"}


def test_extra_trials_are_judged_too(api):
    with MockModel(failing("oops")) as model:
        options = {"graders": [], "judges": [a_judge(model)]}
        baseline(api, rows=3, **options)
        assert gated(api, C1_BROKEN + " && echo fine; [ {{case_id}} != c1 ] || echo oops", 3, **options)[1] == "block"


@pytest.mark.parametrize("how", ["cancel", "supersede", "pause"])
def test_stopping_covers_the_gate_and_its_trials(api, tmp_path, how):
    baseline(api)
    gate, origin = tmp_path / "gate", {"repo": "r", "prNumber": 1}
    agent = f"[ {{{{trial}}}} = 0 ] || {{ {held_at(gate)}; }} >/dev/null; {C1_BROKEN}"
    card = api.post("/scorecards", an_eval(agent, 6, gate={}, origin=origin))
    until(lambda: starts(gate))
    assert api.get(f"/scorecards/{card['id']}/progress")["stage"] == "gate"
    if how == "supersede":
        api.post("/scorecards", an_eval(origin=origin))
    else:
        api.post(f"/scorecards/{card['id']}/{how}")
    until(lambda: not Run.objects.filter(scorecard__parent=card["id"], status="running").exists())
    if how == "pause":
        gate.touch()
        api.client.resume(card["id"])
    ended = api.settled(card["id"])
    assert [decision["decision"] for decision in ended["gates"]] == ["block"] * (how == "pause")
    assert ended["gate"]["status"] == ("decided" if how == "pause" else "cancelled")


def test_a_stored_decision_is_pinned_overridden_once_and_audited(api):
    old, new = api.run(an_eval(GOOD)), api.run(an_eval(C1_BROKEN))
    ci = Api(role="ci")
    decision = ci.client.gate(old["id"], new["id"])
    assert decision.decision == "block"
    assert decision.candidate_scoring.score_plane_digest == new["scoring"][0]["scorePlaneDigest"]
    assert api.client.diff(old["id"], new["id"]).transition_counts["broke"] == 1
    path, body = f"/scorecards/{new['id']}/gate/override", {"decisionId": decision.id, "reason": "Known."}
    with pytest.raises(Forbidden):
        ci.post(path, body)
    assert api.post(path, body)["decision"] == "block"
    with pytest.raises(Conflict):
        api.post(path, body)
    with pytest.raises(BadRequest, match="same scorecard"):
        api.client.gate(new["id"], new["id"])
    audit = api.get("/workspace/audit/gates")
    assert audit["decisions"]["block"] == 1
    assert audit["overrideRate"] == 1
    assert audit["overrides"]["entries"][0]["reason"] == "Known."
    assert api.get("/workspace/audit/gates", to="2001-01-01")["decisions"]["total"] == 0


@pytest.mark.parametrize(
    ("command", "options", "objection"),
    [
        (GOOD, {"cases": {"limit": 2}}, "only 2 of 6 cases"),
        ("[ {{case_id}} = c1 ] && exit 127; echo {{task}}", {}, "with no verdict"),
        ("exit 1", {}, "crashed"),
        (C1_BROKEN, {"trials": 8}, "would block it"),
        (C1_BROKEN, {"rows": cases(7), "trials": 8}, "would block it"),
        (C1_BROKEN, {"gate": {}}, "would block it"),
        (C1_BROKEN, {"rows": [*cases(5), {"id": "c5", "task": "new", "expected": "new"}], "trials": 8}, "would block"),
    ],
)
def test_promotion_refuses_a_poor_baseline_unless_a_person_forces_it(api, command, options, objection):
    baseline(api)
    card = api.run(an_eval(command, **{"rows": 6} | options))
    with pytest.raises(Conflict, match=objection):
        api.client.set_baseline(card["id"])
    with pytest.raises(Forbidden):
        Api(role="ci").client.set_baseline(card["id"], "because")
    api.client.set_baseline(card["id"], "because")
    assert api.get("/workspace/audit/gates")["forcedPromotions"][0]["forced"] == "because"
    assert api.post("/scorecards/plan", an_eval(gate={}))["baseline"] == card["id"]


def test_tampering_shows_in_the_manifest_check_and_never_passes(api):
    old, new = api.run(an_eval(GOOD)), api.run(an_eval(C1_BROKEN, criticalCases=[{"caseId": "c0"}]))

    def faults():
        return {check.subject: check.status for check in api.client.verify(new["id"]).checks if check.status != "match"}

    assert faults() == {}
    passing = Run.objects.get(scorecard=new["id"], trial__case__key="c0").findings
    Run.objects.filter(scorecard=new["id"]).update(findings=passing)
    assert faults() == {"results": "drifted"}
    assert api.client.gate(old["id"], new["id"]).decision == "not_comparable"

    stored = Scorecard.objects.get(pk=new["id"])
    stored.manifest.verdict_policy.critical_cases = []
    stored.save()
    Case.objects.filter(key="c1").update(document='{"id": "c1", "task": "other"}')
    api.client.request("DELETE", f"/harnesses/agent/versions/{new['harness']['version']}")
    drifted = dict.fromkeys(("results", "verdict_policy", "dataset", "cases"), "drifted")
    assert faults() == drifted | {"harness": "missing"}
    assert "policy_unresolvable" in {reason.kind for reason in api.client.gate(old["id"], new["id"]).reasons}


def test_a_scorecard_resumed_after_an_edit_under_root_is_not_promoted(api, tmp_path):
    script, gate = tmp_path / "agent.sh", tmp_path / "gate"
    script.write_text("true\n")
    agent = f"sh {{{{root}}}}/agent.sh; {held_at(gate, first_held=1)}"
    card = api.post("/scorecards", an_eval(agent, 2, root=str(tmp_path), concurrency=1))
    until(lambda: api.get(f"/scorecards/{card['id']}/progress")["done"])
    api.client.pause(card["id"])
    script.write_text("true; true\n")
    gate.touch()
    api.client.resume(card["id"])
    api.settled(card["id"])
    with pytest.raises(Conflict, match="changed between its trials"):
        api.client.set_baseline(card["id"])
