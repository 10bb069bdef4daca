import time

import pytest

from everdict.schemas.diffs import ScorecardDiff, Significance
from everdict.schemas.gate_decisions import GatePolicy
from everdict.schemas.policy import Match, MetricRule
from everdict.schemas.results import Findings
from scorecards.rules.gate.comparison import Comparison
from scorecards.rules.gate.diff import diff_sides
from scorecards.rules.gate.sides import Platform
from scorecards.rules.statistics.rollup import roll_up
from scorecards.rules.verdicts.policy import LADDER, compose
from tests.gate.builders import FINDINGS, UNMEASURED, manifest, named, score, side, suite


def passing(*scores):
    return Findings(scores=[*FINDINGS["P"].scores, *scores])


def test_a_metric_is_read_by_its_direction():
    old = side({"a": [passing(score("usd", 1), score("span", 5), score("words", 5))]})
    new = side({"a": [passing(score("usd", 2), score("span", 4), score("words", 6))]})
    readings = {metric.metric: metric.reading for metric in diff_sides(old, new).metrics}
    assert readings == {"answer_match": "unchanged", "usd": "regressed", "span": "improved", "words": "unknown"}


def test_means_agree_with_the_scorecards_own_summary():
    repeats = [passing(score("answer_match", 0, False)), passing(UNMEASURED), *FINDINGS.values()]
    built = side({"a": repeats})
    [summary] = roll_up((("a", findings) for findings in repeats), LADDER, len(repeats)).summary
    assert diff_sides(built, built).metrics[0].candidate_mean == summary.mean


def test_transitions_put_what_changed_first():
    diff = diff_sides(side({"a": "P", "b": "F", "c": "P", "d": "P"}), side({"a": "P", "b": "P", "c": "E", "d": "F"}))
    assert [(one.case_id, one.change) for one in diff.case_transitions] == [
        ("d", "broke"),
        ("b", "fixed"),
        ("c", "unmeasured"),
        ("a", "same"),
    ]
    assert named(diff.regressions) == ["d"]
    assert named(diff.improvements) == ["b"]
    assert diff.comparability == "partial"
    assert diff.missing.unscored_cases == ["c"]
    assert diff.trials is None


def test_each_side_is_judged_under_its_own_policy():
    results = {"a": [passing(score("style", 0, False))]}
    lenient = compose([MetricRule(match=Match(metric="style"), authority="observational")], [])
    diff = diff_sides(side(results, lenient), side(results))
    assert diff.case_transitions[0].change == "broke"
    assert diff.comparability == "none"
    assert diff.policy_mismatch


def test_an_unresolvable_policy_withholds_the_transitions():
    diff = diff_sides(side({"a": "P"}, None), side({"a": "F"}))
    assert diff.case_transitions == []
    assert diff.transitions_unavailable is True
    assert diff.suite is None
    assert diff.policy_unresolvable == ["baseline"]
    assert diff.comparability == "none"


def test_a_label_is_not_compared_with_a_number():
    diff = diff_sides(side({"a": [passing(score("tone", 1))]}), side({"a": [passing(score("tone", 1, label="warm"))]}))
    assert [metric.metric for metric in diff.incomparable] == ["tone"]
    assert [metric.metric for metric in diff.metrics] == ["answer_match"]


def test_neither_more_trials_nor_a_crash_is_lost_coverage():
    assert diff_sides(side(suite(3, "P" * 7)), side(suite(3, "PCP", c000="CCC"))).comparability == "full"


def test_fdr_marks_what_it_suppresses():
    old, new = side(suite(50, "PPPP")), side(suite(50, "PPPP", c007="FFFF"))
    first = diff_sides(old, new).trials.cases[0]
    assert first.case_id == "c007"
    assert first.significant is False
    assert first.fdr_suppressed is True
    assert named(diff_sides(old, new, Significance(fdr_alpha=None)).trials.regressions) == ["c007"]


INGESTED = {"ingested": True, "manifest": None, "platforms": set()}


@pytest.mark.parametrize(
    ("old", "new", "confounds", "unverified"),
    [
        ({}, {}, [], []),
        (INGESTED, INGESTED, [], []),
        ({}, INGESTED, [], ["harness_model", "execution_world"]),
        ({}, {"content": {"a": "edited"}}, ["dataset_content"], []),
        ({}, {"grading": {"a": "edited"}}, ["grading_plan"], []),
        ({}, {"manifest": manifest(version=2)}, [], ["dataset_content", "grading_plan"]),
        ({}, {"judges": {"j": "one"}}, ["judge_set"], []),
        ({"judges": {"j": "one"}}, {"judges": {"j": "two"}}, ["judge_set"], []),
        ({"judges": {"j": "unresolved"}}, {"judges": {"j": "unresolved"}}, [], ["judge_set"]),
        ({"manifest": manifest(model="a")}, {"manifest": manifest(model="b")}, ["harness_model"], []),
        ({"manifest": manifest(model="a")}, {"manifest": manifest("new spec", "b")}, [], []),
        ({"manifest": manifest(model="a")}, {}, [], ["harness_model"]),
        ({}, {"platforms": {Platform("linux", "docker")}}, ["execution_world"], []),
    ],
)
def test_every_axis_has_three_states(old, new, confounds, unverified):
    strict = GatePolicy(comparability="require_full")
    identity = Comparison(side({"a": "P"}, **old), side({"a": "P"}, **new), strict).experiment
    assert [one.axis for one in identity.confounds] == confounds
    assert [one.axis for one in identity.unverified] == unverified
    assert len(identity.held) == 5 - len(confounds) - len(unverified)


def test_a_large_diff_is_quick_and_bounded():
    old, new = side(suite(10_000, "PP")), side(suite(9_000, "FF"))
    started = time.process_time()
    diff = diff_sides(old, new)
    assert time.process_time() - started < 2
    assert diff.totals["caseTransitions"] == diff.transition_counts["broke"] == 18_000
    assert diff.totals["missing.casesOnlyInBaseline"] == 1000
    assert {"caseTransitions", "trials.cases", "regressions"} <= set(diff.truncated)
    assert len(diff.to_json()) < 200_000
    assert ScorecardDiff.model_validate_json(diff.to_json()) == diff
