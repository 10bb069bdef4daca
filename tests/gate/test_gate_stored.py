import pytest

from everdict.errors import BadRequest
from everdict.schemas.base import parse
from everdict.schemas.gate_decisions import GateDecision, GatePolicy
from everdict.schemas.results import Findings
from scorecards.rules.verdicts.policy import LADDER, stamp
from tests.gate.builders import FINDINGS, critical, gate, kinds, manifest, named, score, side, suite

TEN = suite(10, "P")
EVERY_WAIVER = {
    "comparability": "allow_partial",
    "max_regressions": 1000,
    "allow_unverified_identity": True,
    "allow_unconfirmed": True,
}
INGESTED = {"ingested": True, "manifest": None, "platforms": set()}


def ruling(decision):
    return decision.decision, kinds(decision)


@pytest.mark.parametrize(
    ("old", "new"),
    [({}, {}), (INGESTED, INGESTED), ({}, {"manifest": manifest("new image")}), ({}, {"policy": critical("c001")})],
)
def test_ordinary_comparisons_need_no_waiver(old, new):
    decision = gate(side(TEN, **old), side(TEN, **new))
    assert decision.decision == "pass"
    assert decision.reasons == []


@pytest.mark.parametrize(
    ("changes", "kind"),
    [
        ({"matches_receipts": False}, "input_diverged"),
        ({"replaced_verdicts": 1}, "verdicts_replaced"),
        ({"policy": None}, "policy_unresolvable"),
        ({"policy": critical("c001"), "stamp": stamp(LADDER)}, "policy_unresolvable"),
        ({"policy": LADDER.model_copy(update={"fallback": "judge"})}, "policy_mismatch"),
        ({"mixed_agents": True}, "mixed_agents"),
        ({"grading": dict.fromkeys(TEN, "other")}, "no_shared_cases"),
        ({"judges": {"new": "digest"}}, "no_shared_cases"),
    ],
)
def test_what_is_not_comparable_on_either_side_gets_no_figures(changes, kind):
    for sides in ((TEN, side(TEN, **changes)), (side(TEN, **changes), TEN)):
        decision = gate(*sides, **EVERY_WAIVER)
        assert ruling(decision) == ("not_comparable", {kind})
        assert decision.evidence.regressions is decision.evidence.suite is None


@pytest.mark.parametrize(
    ("changes", "waiver"),
    [
        ({"content": dict.fromkeys(TEN, "edited")}, {"allow_confounds": ["dataset_content"]}),
        ({"platforms": set()}, {"allow_unverified_identity": True}),
    ],
)
def test_a_waiver_passes_and_is_still_listed(changes, waiver):
    assert gate(TEN, side(TEN, **changes)).decision == "not_comparable"
    decision = gate(TEN, side(TEN, **changes), **waiver)
    assert decision.decision == "pass"
    assert [reason.waived for reason in decision.reasons] == [True]


def test_sides_with_no_case_in_common():
    assert ruling(gate({"a": "P"}, {"b": "P"}, **EVERY_WAIVER)) == ("not_comparable", {"no_shared_cases"})


@pytest.mark.parametrize("trials", ["PE", "PU", "P", "EE"])
def test_a_trial_with_no_verdict_never_passes(trials):
    whole, holed = suite(10, "PP"), suite(10, "PP", c003=trials)
    for sides in ((whole, holed), (holed, whole)):
        decision = gate(*sides, **EVERY_WAIVER)
        assert ruling(decision) == ("blocked_missing", {"missing_verdicts"})


def test_errors_pass_only_within_a_stated_limit():
    old, new = suite(10, "PP"), suite(10, "PP", c003="PE")
    assert gate(old, new, max_unmeasured_fraction=0.05).decision == "pass"
    assert gate(old, new, max_unmeasured_fraction=0.04).decision == "blocked_missing"


def test_a_total_outage_cannot_be_waived():
    down = side(suite(10, "E"), platforms=set())
    assert gate(TEN, down).reasons[0].kind == "missing_verdicts"
    assert gate(TEN, down, **EVERY_WAIVER, max_unmeasured_fraction=1).decision == "blocked_missing"


@pytest.mark.parametrize(
    ("candidate", "by_case", "strict"),
    [
        (side(suite(15, "P")), "pass", "blocked_missing"),
        (side(suite(8, "P")), "pass", "blocked_missing"),
        (side(suite(7, "P")), "blocked_missing", "blocked_missing"),
        (side(suite(9, "P"), subset=True), "blocked_missing", "blocked_missing"),
        (side(TEN | {"c001": "F"}, content={"c001": "reworded"}), "pass", "not_comparable"),
        (side(suite(8, "P"), content={"c001": "reworded"}), "blocked_missing", "not_comparable"),
        (side(TEN, critical("c001"), content={"c001": "reworded"}), "blocked_missing", "not_comparable"),
        (side(suite(7, "P", c001="F")), "block", "block"),
    ],
)
def test_identity_is_by_case_unless_the_policy_is_strict(candidate, by_case, strict):
    assert gate(TEN, candidate).decision == by_case
    assert gate(TEN, candidate, comparability="require_full").decision == strict


def test_removing_a_critical_case_with_its_rule_does_not_pass():
    assert kinds(gate(side(TEN, critical("c009")), suite(9, "P"))) == {"critical_case_lost"}


def test_missing_cases_and_their_limits():
    for limits, expected in (
        ({}, "pass"),
        ({"max_missing_cases": 2, "max_missing_fraction": 0.2}, "pass"),
        ({"max_missing_cases": 1}, "blocked_missing"),
        ({"max_missing_fraction": 0.1}, "blocked_missing"),
    ):
        assert gate(TEN, suite(8, "P"), comparability="allow_partial", **limits).decision == expected


def test_lost_metrics_and_their_limits():
    def with_cost(**more):
        return [Findings(scores=[*FINDINGS["P"].scores, score("usd", 1, **more)])]

    old, new = suite(10, with_cost()), suite(10, with_cost(), c001="P")
    assert ruling(gate(old, new)) == ("blocked_missing", {"missing_metrics"})
    assert gate(TEN, old).decision == "pass"
    assert kinds(gate(TEN, old, comparability="require_full")) == {"missing_metrics"}
    assert gate(old, new, comparability="allow_partial", max_metric_loss_fraction=0.1).decision == "pass"
    assert gate(old, new, comparability="allow_partial", max_metric_loss_fraction=0.05).decision == "blocked_missing"
    labelled = suite(10, with_cost(label="dear"))
    assert kinds(gate(old, labelled, comparability="allow_partial")) == {"kind_changed"}
    assert gate(old, labelled, comparability="allow_partial", allow_metric_kind_change=True).decision == "pass"


@pytest.mark.parametrize("candidate", [suite(9, "PPP"), suite(10, "PPP", c009="EEE"), suite(10, "PPP", c009="FFF")])
@pytest.mark.parametrize("policy", [critical("c009"), critical(prefix="c009")])
def test_a_critical_case_blocks_whatever_is_tolerated(candidate, policy):
    decision = gate(suite(10, "PPP", c009="PFF"), side(candidate, policy, subset=True), **EVERY_WAIVER)
    assert decision.decision == "block"
    assert decision.reasons[0].case_id == "c009"
    assert decision.evidence.critical_failures == 1


@pytest.mark.parametrize("policy", [critical("login"), critical(prefix="auth/")])
def test_a_critical_case_that_neither_side_ran_blocks(policy):
    assert ruling(gate(TEN, side(TEN, policy))) == ("block", {"critical_case_failed"})


def test_with_one_trial_a_flip_blocks_and_says_how_to_confirm_it():
    decision = gate(TEN, suite(10, "P", c004="F"))
    assert ruling(decision) == ("block", {"regression"})
    assert named(decision.evidence.broken) == ["c004"]
    assert "--baseline card" in decision.reasons[0].advice


@pytest.mark.parametrize("old", [1, 2, 3, 4, 8, 30])
@pytest.mark.parametrize("new", [1, 2, 3, 4, 8, 30])
def test_no_number_of_trials_lets_a_broken_case_pass(old, new):
    assert gate(suite(100, "P" * old), suite(100, "P" * new, c050="F" * new)).decision in ("block", "blocked_missing")
    assert gate(suite(100, "P" * old), suite(100, "F" * new)).decision == "block"


def test_a_collapse_in_too_few_trials_is_unconfirmed():
    sides = suite(10, "PPP"), suite(10, "PPP", c004="FFF")
    assert ruling(gate(*sides)) == ("blocked_missing", {"unconfirmed_regression"})
    waived = gate(*sides, allow_unconfirmed=True)
    assert waived.decision == "pass"
    assert named(waived.evidence.suspects) == ["c004"]


def test_a_thin_drop_over_the_suite_blocks_though_no_case_does():
    decision = gate(suite(100, "PPPP"), suite(100, "PPPP") | suite(10, "PPPF"))
    assert ruling(decision) == ("block", {"suite_regression"})
    assert decision.evidence.suite.difference == pytest.approx(-0.025)
    assert len(decision.evidence.suspects) == 10
    assert decision.evidence.flaky == []


def test_fdr_is_on_unless_it_is_null_and_flaky_cases_are_set_apart():
    old, new = suite(50, "PPPPPFFF", a="P" * 8), suite(50, "PPPPPFFF", a="PPPFFFFF")
    decision = gate(old, new)
    assert decision.decision == "pass"
    assert decision.evidence.suppressed_by_fdr == 1
    assert named(decision.evidence.suspects) == ["a"]
    assert len(decision.evidence.flaky) == 50
    assert ruling(gate(old, new, fdr_alpha=None)) == ("block", {"trial_regression"})
    assert gate(old, new, fdr_alpha=None, min_delta=0.7).decision == "pass"


def test_the_suite_test_does_not_undo_max_regressions():
    sides = suite(10, "P" * 8), suite(10, "P" * 8, c001="F" * 8)
    assert gate(*sides).decision == "block"
    assert gate(*sides, max_regressions=1).decision == "pass"


@pytest.mark.parametrize("cases", [1, 100])
def test_an_agent_that_crashes_everywhere_blocks(cases):
    decision = gate(suite(cases, "PF"), suite(cases, "CC"), max_unmeasured_fraction=0)
    assert decision.decision == "block"
    assert decision.reasons[0].kind == "agent_crashed"


def test_a_decision_is_bounded_and_keeps_true_counts():
    decision = gate(suite(3000, "P"), suite(3000, "F"))
    assert decision.evidence.regressions == decision.evidence.totals["broken"] == 3000
    assert decision.evidence.truncated == ["broken"]
    assert len(decision.to_json()) < 100_000


@pytest.mark.parametrize("policy", [{}, {"fdrAlpha": None}, {"alpha": 0.01}])
def test_a_stored_decision_reads_back_the_same(policy):
    decision = gate(TEN, TEN, **policy)
    assert GateDecision.model_validate_json(decision.to_json()) == decision


def test_the_policy_splits_alpha_and_keeps_its_schema():
    assert GatePolicy(alpha=0.01).fdr_alpha == 0.005
    assert GatePolicy(alpha=0.01).suite_alpha == 0.005
    assert "fdrAlpha" in GatePolicy.model_json_schema(mode="serialization")["properties"]
    with pytest.raises(BadRequest, match="maxRegressions"):
        parse(GatePolicy, {"maxRegresions": 1})


def test_a_policy_of_the_first_release_opens_but_a_retired_waiver_cannot_be_asked_for():
    stored = '{"comparability": "require_full", "allowUnverifiedInput": true, "allowUnrecordedJudgments": false}'
    assert GatePolicy.model_validate_json(stored).comparability == "require_full"
    with pytest.raises(BadRequest, match="allowUnverifiedInput"):
        parse(GatePolicy, {"allowUnverifiedInput": True})


def test_a_regression_blocks_if_it_holds_whichever_way_the_errors_would_have_gone():
    old = suite(100, "PP")
    assert gate(old, old | suite(61, "PF") | suite(3, "EE")).reason.kind == "suite_regression"
    # Six more failures than the baseline are significant, unless its own lost trials would have failed.
    dropped = old | suite(6, "PF")
    assert gate(old, dropped).decision == "block"
    assert gate(old | {"c098": "PE", "c099": "PE"}, dropped).reason.kind == "missing_verdicts"


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        ("P" * 8, "PPPPPPPF", "pass"),
        ("P" * 8, "PPPPPFFF", "blocked_missing"),
        ("P" * 8, "PF" * 4, "block"),
        ("PPPPPPPF", "PF" * 4, "pass"),
    ],
)
def test_a_critical_case_that_never_failed_is_not_passed_on_course_for_five_failures(before, now, expected):
    candidate = side(suite(30, "P" * 8, c001=now), critical("c001"))
    assert gate(suite(30, "P" * 8, c001=before), candidate).decision == expected


@pytest.mark.parametrize("stored", ["F" * 8, "PFFFFFFF"])
def test_a_baseline_that_shows_no_drop_passes_nothing(stored):
    assert kinds(gate(suite(20, "F" * 8, c001=stored), suite(20, "F"))) == {"blind_baseline"}
