import math
import random

import pytest

from benchmarks import gate as benchmark
from everdict.schemas.gate_decisions import GatePolicy
from scorecards.rules.gate.planner import Planner
from scorecards.rules.gate.reruns import Batch, Size
from scorecards.rules.gate.rounds import Group, ladders, suite_rounds, with_alphas
from scorecards.rules.gate.suspects import case_looks
from tests.gate.builders import confirm, critical, kinds, named, repeating, side, suite

STORED = suite(100, "P" * 8)
ONE_FAILS = suite(100, "P", c042="F")


def test_a_clean_run_passes_at_no_further_cost():
    decision, batches = confirm(STORED, suite(100, "P"), repeating(), budget=0)
    assert decision.decision == "pass"
    assert batches == []
    assert decision.evidence.extra_runs == 0


@pytest.mark.parametrize(("stored", "replayable"), [(8, False), (8, True), (3, True), (1, True), (3, False)])
@pytest.mark.parametrize("first_run", [1, 2, 8])
def test_a_broken_case_blocks_and_is_named(stored, replayable, first_run):
    candidate = suite(100, "P" * first_run, c042="F" * first_run)
    decision, batches = confirm(suite(100, "P" * stored), candidate, repeating({"c042": "F"}), replayable)
    assert decision.decision == "block"
    assert "c042" in decision.reasons[0].detail
    assert all(batch.request.case_ids == ["c042"] for batch in batches)


def test_a_case_that_passes_one_time_in_five_is_not_cleared():
    decision, _ = confirm(STORED, ONE_FAILS, repeating({"c042": "FPFFF"}))
    assert decision.decision == "block"
    assert named(decision.evidence.broken) == ["c042"]


def test_a_flake_passes_and_is_set_apart():
    decision, _ = confirm(STORED, ONE_FAILS, repeating())
    assert decision.decision == "pass"
    assert named(decision.evidence.flaky) == ["c042"]
    assert decision.evidence.suspects == []


@pytest.mark.parametrize(("stored", "cases"), [(1, 100), (2, 100), (3, 2000)])
def test_a_thin_baseline_never_passes_a_broken_case(stored, cases):
    decision, _ = confirm(suite(cases, "P" * stored), suite(cases, "P", c042="F"), repeating({"c042": "F"}))
    assert decision.decision == "blocked_missing"
    assert kinds(decision) == {"unconfirmed_regression"}
    assert "everdict baseline record" in decision.summary
    assert decision.evidence.extra_runs < 16


def test_a_small_suite_that_broke_blocks_even_on_a_thin_baseline():
    decision, _ = confirm(suite(3, "P", hard="F"), suite(3, "F", hard="F"), repeating(otherwise="F"))
    assert decision.decision == "block"


@pytest.mark.parametrize("cases", [1, 3, 100])
@pytest.mark.parametrize("stored", ["P", "PF", "P" * 8])
def test_an_agent_that_crashes_everywhere_blocks(cases, stored):
    decision, _ = confirm(suite(cases, stored), suite(cases, "C"), repeating(otherwise="F"))
    assert decision.decision == "block"
    assert decision.reasons[0].kind == "agent_crashed"
    assert decision.evidence.extra_runs <= 16


def test_one_crash_in_a_tiny_suite_may_be_a_flake():
    assert confirm({"a": "PPPPPPPF"}, {"a": "C"}, repeating())[0].decision == "pass"


@pytest.mark.parametrize(("pattern", "expected"), [("F", "block"), ("FFP", "pass")])
def test_a_critical_case_is_rerun_and_blocks_if_it_never_passes(pattern, expected):
    baseline, candidate = STORED | {"c042": "PPFFFFFF"}, side(ONE_FAILS, critical("c042"))
    decision, batches = confirm(baseline, candidate, repeating({"c042": pattern}), max_regressions=5)
    assert decision.decision == expected
    assert bool(batches) is True


def test_no_tolerance_covers_a_critical_case_that_rarely_passes():
    candidate = side(ONE_FAILS, critical("c042"))
    decision, _ = confirm(STORED, candidate, repeating({"c042": "FPFFF"}), max_regressions=5)
    assert decision.decision == "block"
    assert kinds(decision) == {"critical_case_failed"}


def test_tolerated_regressions_pass():
    candidate = suite(100, "P") | suite(4, "F")
    for tolerated, expected in ((4, "pass"), (3, "block")):
        assert confirm(STORED, candidate, repeating(suite(4, "F")), max_regressions=tolerated)[0].decision == expected


@pytest.mark.parametrize(
    ("candidate", "expected"),
    [
        (side(ONE_FAILS, replaced_verdicts=1), "not_comparable"),
        (side(suite(100, "E", c001="P")), "blocked_missing"),
        (side(suite(99, "P", c042="F"), critical("c099"), subset=True), "block"),
    ],
)
def test_nothing_runs_where_no_run_could_help(candidate, expected):
    decision, batches = confirm(STORED, candidate, repeating())
    assert decision.decision == expected
    assert batches == []


def test_an_outage_is_tried_three_times():
    decision, batches = confirm(STORED, ONE_FAILS, repeating(otherwise="E"))
    assert decision.decision == "blocked_missing"
    assert kinds(decision) == {"reruns_failed"}
    assert len(batches) == 3


def test_trials_that_never_came_back_count_as_errors():
    planner, batches = Planner(side(STORED), side(ONE_FAILS), GatePolicy(), replayable=False), []
    for _ in range(3):
        batches += [Batch(request, {}) for request in planner.step(batches).requests]
    assert planner.step(batches).decision == "blocked_missing"


def test_an_occasional_error_is_made_up_for():
    assert confirm(STORED, ONE_FAILS, repeating({"c042": "FFEFFFF"}))[0].decision == "block"


@pytest.mark.parametrize("cases", [1, 3, 100])
def test_a_baseline_that_no_longer_works_does_not_clear_a_case(cases):
    candidate = suite(cases, "P", c000="F")
    agent = repeating({"c000": "F"}, baseline=suite(cases, "F"))
    decision, _ = confirm(suite(cases, "P"), candidate, agent, replayable=True)
    assert decision.decision == "blocked_missing"
    assert kinds(decision) == {"baseline_not_reproduced"}


def test_a_lucky_pass_in_a_working_baseline_is_no_regression():
    agent = repeating({"c042": "F"}, baseline={"c042": "F" * 20 + "P"})
    assert confirm(suite(100, "P"), ONE_FAILS, agent, replayable=True)[0].decision == "pass"


def test_only_a_round_of_every_case_can_block_the_suite():
    baseline, candidate = suite(60, "P", idle="F"), suite(60, "P", idle="F") | suite(5, "F")
    agent = repeating(suite(60, "PF") | suite(5, "FPPP") | {"idle": "F"}, {"idle": "F"})
    decision, batches = confirm(baseline, candidate, agent, replayable=True)
    assert kinds(decision) == {"suite_regression"}
    assert [batch.request.case_ids for batch in batches if "idle" in batch.request.case_ids] == [["idle"], ["idle"]]


@pytest.mark.parametrize("replayable", [False, True])
@pytest.mark.parametrize("first", [Size(1, 1), Size(3, 1), Size(8, 1), Size(1, 8), Size(8, 3), Size(100, 100)])
def test_the_tests_never_spend_more_than_alpha(first, replayable):
    assert math.fsum(one.alpha for one in suite_rounds(first, 0.025, replayable)) == pytest.approx(0.025)
    for alpha in (0.025, 0.025 / 100, 0.025 / 100_000):
        assert math.fsum(look.alpha for look in case_looks(first, alpha, replayable)) <= alpha * (1 + 1e-12)


@pytest.mark.parametrize("seed", range(150))
def test_invariants_on_random_agents(seed):
    rng = random.Random(seed)
    old = {f"c{number}": rng.choice([0, 0.3, 0.7, 1, 1]) for number in range(rng.randint(1, 25))}
    rates = {"baseline": old, "candidate": {key: rate * rng.choice([0.2, *[1] * 12]) for key, rate in old.items()}}
    replayable, errors = rng.random() < 0.5, rng.choice([0, 0, 0.1, 0.6])
    baseline, candidate = (
        {key: ["PF"[rng.random() >= rate] for _ in range(trials)] for key, rate in rates[name].items()}
        for name, trials in (("baseline", rng.choice([1, 3, 8])), ("candidate", rng.choice([1, 1, 3])))
    )

    def agent(name, case_id, number):
        own = random.Random(f"{seed}/{name}/{case_id}/{number}")
        return None if own.random() < errors else own.random() < rates[name][case_id]

    decision, batches = confirm(baseline, candidate, agent, replayable)
    trials = [
        (request.side, case_id, request.first_trial + offset)
        for request, *_ in batches
        for case_id in request.case_ids
        for offset in range(request.trials)
    ]
    assert len(trials) == len(set(trials)) == decision.evidence.extra_runs
    assert replayable or all(name == "candidate" for name, _, _ in trials)
    assert (decision.decision == "pass") == (not kinds(decision))

    backwards = [dict(reversed(results.items())) for results in (baseline, candidate)]
    assert confirm(*backwards, agent, replayable) == (decision, batches)
    if trials:
        short, _ = confirm(baseline, candidate, agent, replayable, budget=len(trials) - 1)
        assert short.decision != "pass"
        assert short.evidence.extra_runs < len(trials)


@pytest.mark.parametrize("gate", benchmark.SUPPORTED, ids=lambda gate: gate.label)
def test_an_unchanged_agent_is_rarely_stopped_and_a_worse_one_is(gate):
    agent = benchmark.made_up_agent("typical", 50)
    assert benchmark.simulate(gate, agent, benchmark.unchanged, 200, "test").stopped <= 0.05
    assert benchmark.simulate(gate, agent, benchmark.drops_by(20), 50, "test").stopped >= 0.95


@pytest.mark.parametrize(("stored", "expected"), [(1, "blocked_missing"), (8, "block")])
def test_replays_that_contradict_the_stored_trials_clear_no_case(stored, expected):
    agent = repeating({"c042": "F"}, baseline={"c042": "F"})
    decision, _ = confirm(suite(500, "P" * stored), suite(500, "P", c042="F"), agent, replayable=True)
    assert decision.decision == expected


def test_replays_that_fell_with_the_candidate_do_not_hide_a_drop_in_the_suite():
    patterns = {case_id: "FPP"[number % 3 :] + "FPP"[: number % 3] for number, case_id in enumerate(suite(9, ""))}
    first = {case_id: pattern[0] for case_id, pattern in patterns.items()}
    decision, _ = confirm(suite(9, "PPP"), first, repeating(patterns, patterns), replayable=True)
    assert kinds(decision) == {"suite_regression"}


def test_a_broken_case_blocks_though_another_has_no_verdict():
    assert confirm(STORED, ONE_FAILS | {"c001": "E"}, repeating({"c042": "F"}))[0].decision == "block"


@pytest.mark.parametrize("case_id", ["c042", "new"])
@pytest.mark.parametrize(
    ("pattern", "runs", "expected"), [("P", 7, "pass"), ("PPPF", 15, "pass"), ("PPF", 15, "block")]
)
def test_a_critical_case_runs_8_or_16_times_and_five_failures_block(case_id, pattern, runs, expected):
    candidate = side(suite(100, "P") | {case_id: "P"}, critical(case_id))
    decision, _ = confirm(STORED, candidate, repeating({case_id: pattern}))
    assert decision.decision == expected
    assert decision.evidence.extra_runs == runs


def test_all_tests_of_groups_share_one_alpha():
    kinds_of_group = [("suite", ""), ("tag", "a"), ("tag", "b"), ("metric", "usd")]
    groups = [Group(kind, name, [], None, anchored) for kind, name in kinds_of_group for anchored in (False, True)]
    levels = [
        one.alpha
        for group, alpha in with_alphas(groups, 0.025)
        for rounds in ladders(group, Size(1, 1), alpha, replayable=True)
        for one in rounds
    ]
    assert math.fsum(levels) == pytest.approx(0.025)
