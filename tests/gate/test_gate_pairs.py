"""The planner of a gate that reuses replies."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import gate_reuse
from benchmarks.gate import Agent
from everdict.schemas.gate_decisions import GatePolicy, GateStep
from scorecards.rules.gate.paired_planner import PairedPlanner
from scorecards.rules.gate.reruns import Batch
from scorecards.rules.gate.sides import Series
from scorecards.rules.verdicts.policy import LADDER
from tests.gate.builders import critical, kinds, named, side, suite

EIGHT = "P" * 8


def confirm(baseline, changed=None, live="P", trials=1, rules=LADDER, anchor=None, budget=None, **policy):
    """In `changed`, a trial is paid and ends as its letter says, or is free: `p` passes, and `.` ends as it did."""
    changed, paid = changed or {}, 0

    def run(case_id, number):
        nonlocal paid
        stored = baseline[case_id]
        letter = changed.get(case_id, "." * len(stored))[number] if number < len(stored) else live
        paid += letter.isupper()
        return (stored[number] if letter == "." else letter.upper()), not letter.isupper()

    def free_among(results):
        return {key: {at for at, (_, is_free) in enumerate(ran) if is_free} for key, ran in results.items()}

    first = {case_id: [run(case_id, number) for number in range(trials)] for case_id in baseline}
    letters = {case_id: [letter for letter, _ in ran] for case_id, ran in first.items()}
    sides, batches = (side(baseline, rules), side(letters, rules, free=free_among(first))), []
    for _ in range(60):
        planner = PairedPlanner(*sides, GatePolicy(**policy), replayable=False, anchor=anchor and side(anchor))
        if not isinstance(answer := planner.step(batches, budget), GateStep):
            return answer, paid
        for request in answer.requests:
            numbers = range(request.first_trial, request.first_trial + request.trials)
            assert all((number < sides[0].trials) == request.paired for number in numbers)
            ran = {case_id: [run(case_id, number) for number in numbers] for case_id in request.case_ids}
            verdicts = {key: [{"P": True, "F": False}.get(one) for one, _ in some] for key, some in ran.items()}
            batches.append(Batch(request, verdicts, free=free_among(ran)))
    raise AssertionError("The gate never decided.")


def test_an_untouched_agent_costs_nothing_however_flaky_or_critical():
    decision, paid = confirm(suite(20, "FPFPFPPP"), rules=critical("c001"), anchor=suite(20, EIGHT))
    assert {"decision": decision.decision, "paid": paid} == {"decision": "pass", "paid": 0}
    assert decision.evidence.pass_rate.delta == 0
    assert decision.evidence.flaky == []


def test_a_break_in_trials_after_the_first_is_found():
    decision, paid = confirm(suite(100, EIGHT), {f"c{number:03}": "......F." for number in range(8)})
    assert kinds(decision) == {"suite_regression"}
    assert paid == 8


@pytest.mark.parametrize("letters", ["F" * 8, "f" * 8])
def test_one_broken_case_among_many_is_proven_with_live_trials(letters):
    decision, _ = confirm(suite(500, EIGHT), {"c007": letters}, live="F")
    assert named(decision.evidence.broken) == ["c007"]


def test_a_failure_on_the_same_replies_is_named_even_if_it_proves_nothing():
    decision, _ = confirm(suite(20, EIGHT), {"c003": "..f....."})
    assert decision.decision == "pass"
    assert named(decision.evidence.suspects) == ["c003"]


def test_a_paired_trial_that_keeps_ending_in_an_error_is_no_pass():
    decision, _ = confirm(suite(5, EIGHT), {"c003": ".....E.."})
    assert kinds(decision) == {"reruns_failed"}


def test_a_spent_budget_stops_the_search():
    assert kinds(confirm(suite(5, EIGHT), budget=0)[0]) == {"budget_exhausted"}


def test_a_touched_critical_case_has_its_own_rule():
    decision, _ = confirm(suite(50, EIGHT), {"c001": "PPFPFPPF"}, live="F", rules=critical("c001"))
    assert "critical_case_failed" in kinds(decision)


def test_a_small_step_is_held_to_the_anchor():
    decision, _ = confirm(suite(6, "PPPPPPFF"), {"c000": "F" + "P" * 5 + "FF"}, anchor=suite(6, EIGHT))
    assert kinds(decision) == {"drift"}


def test_a_thin_baseline_goes_on_with_live_trials():
    decision, _ = confirm(suite(30, "PP"), {f"c{number:03}": "FP" for number in range(5)}, live="F")
    assert decision.decision == "block"


def test_a_value_keeps_its_trials_number_when_an_earlier_one_has_none():
    series = Series(None)
    for number in (0, 2, 3):
        series.add("case", number, (number * 10,))
    assert series.by_number("case") == {0: 0, 2: 20, 3: 30}


@settings(max_examples=60)
@given(st.data(), st.sampled_from([1, 3, 8, 10]), st.sampled_from([1, 2, 9]), st.sampled_from([None, 0.9]))
def test_it_always_decides_and_passes_no_trial_without_a_verdict(data, stored, trials, tolerated):
    def cases(letters):
        return {f"c{n}": data.draw(st.text(letters, min_size=stored, max_size=stored)) for n in range(3)}

    baseline, changed = cases("PPPFE" if tolerated else "PPPF"), cases("...PFfE")
    live = data.draw(st.sampled_from("PFE"))
    decision, _ = confirm(baseline, changed, live, trials, max_unmeasured_fraction=tolerated)
    if not tolerated and any(letters[0] == "E" for letters in changed.values()):
        assert decision.decision != "pass"


@pytest.mark.parametrize("coupling", [gate_reuse.after_a_pass, gate_reuse.opposite])
def test_false_alarms_are_rare_however_the_trials_depend_on_the_baselines(coupling):
    rng, agent = random.Random(0), Agent({f"c{number}": 0.6 for number in range(10)})
    edit = gate_reuse.Edit(agent, agent, set(agent.rates))
    assert sum(gate_reuse.run_gate(edit, coupling, rng)[0] for _ in range(100)) <= 5
