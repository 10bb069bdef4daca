"""Metrics, tags and anchors."""

import itertools
import random

import pytest

from everdict.errors import BadRequest
from everdict.schemas.base import parse
from everdict.schemas.gate_decisions import GatePolicy
from everdict.schemas.results import Findings
from everdict.wording.figures import figures
from scorecards.rules.gate.metrics import Limit, as_passes
from scorecards.rules.gate.suite import anchors_to_raise, stratified_p
from scorecards.rules.gate.tallies import Tally
from tests.gate.builders import FINDINGS, gate, kinds, score, side, suite


def measuring(metric, value, trials=8, passed=None):
    return [Findings(scores=[*FINDINGS["P"].scores, score(metric, value, passed)])] * trials


@pytest.mark.parametrize(
    ("metric", "before", "now", "limits", "expected"),
    [
        ("usd", 1, 1.5, {}, "pass"),
        ("usd", 1, 1.6, {}, "block"),
        ("usd", 1, 0.1, {}, "pass"),
        ("usd", 1, 1.3, {"usd": {"maxIncrease": 0.2}}, "block"),
        ("usd", 1, 9, {"usd": False}, "pass"),
        ("span", 100, 900, {}, "pass"),
        ("span", 100, 900, {"latency": {"maxIncrease": 0.5}}, "block"),
        ("judge:quality", 0.9, 0.86, {}, "pass"),
        ("judge:quality", 0.9, 0.84, {}, "block"),
        ("judge:quality", 0.9, 0.84, {"judge:quality": {"maxDrop": 0.1}}, "pass"),
        ("judge:quality", 4.5, 4, {}, "block"),
        ("words", 10, 90, {}, "pass"),
        ("words", 10, 90, {"words": {"maxIncrease": 1}}, "block"),
        ("words", 10, 10, {"word": {"maxIncrease": 1}}, "blocked_missing"),
    ],
)
def test_a_metric_blocks_if_its_change_is_significant_and_large(metric, before, now, limits, expected):
    decision = gate(suite(10, measuring(metric, before)), suite(10, measuring(metric, now, 1)), metrics=limits)
    assert decision.decision == expected


@pytest.mark.parametrize(("metric", "before", "now"), [("span", 0.1, 0.4), ("span", 5000, 5010), ("usd", 1, 1.001)])
def test_a_change_too_small_to_show_is_not_called_worse_and_does_not_block(metric, before, now):
    limits = {metric: {"maxIncrease": 0.2}}
    decision = gate(suite(10, measuring(metric, before)), suite(10, measuring(metric, now, 1)), metrics=limits)
    assert decision.decision == "pass"
    assert {(row.change, row.reading) for row in list(figures(decision.evidence))[1:]} == {("+0%", "")}


@pytest.mark.parametrize(("now", "is_shown"), [(0, False), (1, True)])
def test_a_metric_that_is_zero_on_both_sides_has_no_row(now, is_shown):
    decision = gate(suite(10, measuring("tool_calls", 0)), suite(10, measuring("tool_calls", now, 1)))
    assert ("tool_calls" in [row.name for row in figures(decision.evidence)]) is is_shown


def test_a_judge_that_slips_under_its_threshold_blocks_though_its_score_barely_moves():
    old, new = measuring("judge:tone", 0.71, passed=True), measuring("judge:tone", 0.69, passed=False)
    assert gate(suite(10, old), suite(10, new)).reason.metric == "judge:tone (passes)"


def test_one_dear_trial_is_not_significant_but_a_few_runaways_are():
    rng = random.Random(0)

    def costs(trials, runaways=0):
        return {
            f"c{n}": [measuring("usd", rng.uniform(1, 2) * (100 if n < runaways else 1))[0] for _ in range(trials)]
            for n in range(60)
        }

    assert gate(costs(8), costs(1, runaways=1)).decision == "pass"
    assert kinds(gate(costs(8), costs(1, runaways=5))) == {"metric_regression"}


@pytest.mark.parametrize("seed", range(20))
def test_the_test_of_a_metric_keeps_its_level_whatever_the_values(seed):
    rng = random.Random(seed)
    values = [rng.choice([0, 0, 1, rng.paretovariate(0.5)]) for _ in range(7)]
    limit = Limit(0.5, higher_is_worse=seed % 2 == 0, relative=True)
    deals = [
        as_passes([[v for i, v in enumerate(values) if i not in hand]], [[values[i] for i in hand]], limit)
        for hand in itertools.combinations(range(7), 3)
    ]
    for marked_alike in zip(*deals, strict=True):
        p_values = [stratified_p(strata) for strata in marked_alike]
        assert all(sum(p <= level for p in p_values) / len(deals) <= level + 1e-12 for level in p_values)


@pytest.mark.parametrize("limit", [{}, {"maxDrop": 1, "maxIncrease": 1}, {"maxDrop": -1}, True, 0.5])
def test_a_limit_says_which_way_is_worse(limit):
    with pytest.raises(BadRequest, match=r"metrics\.usd"):
        parse(GatePolicy, {"metrics": {"usd": limit}})


def test_a_tag_blocks_though_gains_elsewhere_hold_the_suite_level():
    old = suite(12, "PF" * 4)
    tags = {"lost": list(old)[:6], "won": list(old)[6:]}
    decision = gate(old, side(suite(12, "P" * 8) | suite(6, "F" * 8), tags=tags))
    assert [reason.tag for reason in decision.reasons] == ["lost"]
    assert {tag.tag: tag.delta for tag in decision.evidence.tags if tag.moved} == {"lost": -0.5, "won": 0.5}


@pytest.mark.parametrize(("fallen", "expected"), [(32, set()), (33, {"drift"})])
def test_a_drop_from_the_anchor_must_be_over_four_points(fallen, expected):
    present = suite(100, "P" * 8) | suite(fallen, "PPPPPPPF")
    assert kinds(gate(present, present, anchor=suite(100, "P" * 8))) == expected


def test_a_cost_that_creeps_up_is_held_to_its_anchor():
    anchor, present, now = (suite(10, measuring("usd", usd)) for usd in (1, 1.4, 1.9))
    assert gate(present, now).decision == "pass"
    assert gate(present, now, anchor=anchor).reason.detail.startswith("usd rose from $1.00 to $1.90")


def test_anchors_move_up_only_where_a_baseline_is_significantly_better():
    level = dict.fromkeys(suite(50, ""), Tally(4, 8, 4, 8))
    assert anchors_to_raise(level | {"fixed": Tally(0, 8, 8, 8), "lucky": Tally(4, 8, 8, 8)}) == ["fixed"]
    assert anchors_to_raise(dict.fromkeys(level, Tally(4, 8, 6, 8))) == list(level)


@pytest.mark.parametrize(("errors", "expected"), [(1, "block"), (9, "blocked_missing")])
def test_a_higher_cost_blocks_if_it_holds_whatever_the_trials_with_no_verdict_cost(errors, expected):
    candidate = suite(10, measuring("usd", 3, 1)) | suite(errors, "E")
    assert gate(suite(10, measuring("usd", 1)), candidate).decision == expected
