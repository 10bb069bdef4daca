import itertools
import math
import random
from collections import Counter

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from everdict.schemas.diffs import Significance
from scorecards.rules.gate.suite import SMALLEST_P, stratified_p, suite_test
from scorecards.rules.gate.tallies import Strata, Tally, case_tests, fdr_cutoff, fisher_two_sided, fisher_worse

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


@st.composite
def tallies(draw, fewest=1, most=100):
    old, new = draw(st.integers(fewest, most)), draw(st.integers(fewest, most))
    return Tally(draw(st.integers(0, old)), old, draw(st.integers(0, new)), new)


def table(tally):
    old, old_trials, new, new_trials = tally
    return [[new, new_trials - new], [old, old_trials - old]]


def close(expected):
    return pytest.approx(expected, rel=1e-8, abs=0)


@seeded
@given(tallies())
def test_fisher_agrees_with_scipy(tally):
    assert fisher_worse(tally) == close(stats.fisher_exact(table(tally), "less").pvalue)
    assert fisher_two_sided(tally) == close(stats.fisher_exact(table(tally)).pvalue)


@seeded
@given(tallies(fewest=30).filter(lambda tally: tally.noise))
def test_from_30_trials_a_case_gets_the_z_test(tally):
    test = case_tests(Strata([tally]), Significance())[tally]
    assert test.method == "z"
    assert test.p == close(stats.chi2_contingency(table(tally), correction=False).pvalue)
    assert test.z * tally.delta >= 0


@seeded
@given(st.lists(st.sampled_from([1e-5, 0.0011, 0.0043, 0.0091, 0.017, 0.031, 0.2, 1.0]), min_size=1, max_size=30))
def test_fdr_agrees_with_scipy(p_values):
    cutoff = fdr_cutoff(Counter(p_values), 0.025)
    assert [p <= cutoff for p in p_values] == list(stats.false_discovery_control(p_values) <= 0.025)


@seeded
@given(st.lists(tallies(most=3), min_size=1, max_size=4))
def test_the_suite_test_agrees_with_dealing_out_the_trials_in_every_way(cases):
    deals = [
        [sum(hand) for hand in itertools.combinations([1] * t.passed + [0] * (t.trials - t.passed), t.candidate_trials)]
        for t in cases
    ]
    totals = [sum(deal) for deal in itertools.product(*deals)]
    observed = sum(tally.candidate_passed for tally in cases)
    assert stratified_p(Strata(cases)) == close(sum(total <= observed for total in totals) / len(totals))


@pytest.mark.parametrize(("broke", "fixed"), [(1, 0), (6, 0), (0, 6), (9, 3), (101, 0), (50_500, 49_500), (9000, 7000)])
def test_with_one_trial_it_is_mcnemars(broke, fixed):
    strata = +Strata({Tally(1, 1, 0, 1): broke, Tally(0, 1, 1, 1): fixed, Tally(1, 1, 1, 1): 40})
    assert stratified_p(strata) == close(stats.binomtest(fixed, broke + fixed, alternative="less").pvalue)


def test_a_p_too_small_to_compute_is_not_zero():
    assert stratified_p(Strata({Tally(8, 8, 0, 8): 100_000})) == SMALLEST_P


def drawn(rng, rates, trials, kept=1.0):
    old, new = rng.binomial(trials[0], rates).tolist(), rng.binomial(trials[1], rates * kept).tolist()
    return Strata(Tally(before, trials[0], after, trials[1]) for before, after in zip(old, new, strict=True))


def test_100_000_cases_with_trials_agree_with_the_normal_limit():
    rng = numpy.random.default_rng(0)
    strata = drawn(rng, rng.random(100_000), (8, 8), kept=0.997)
    shortfall = sum(cases * (t.passed / 2 - t.candidate_passed) for t, cases in strata.items())
    variance = sum(cases * stats.hypergeom(16, t.passed, 8).var() for t, cases in strata.items() if t.noise)
    assert stratified_p(strata) == pytest.approx(stats.norm.sf((shortfall - 0.5) / math.sqrt(variance)), rel=0.01)


def test_the_order_of_the_cases_does_not_move_p():
    rng = numpy.random.default_rng(1)
    cases = list(drawn(rng, rng.random(200), (8, 3)).elements())
    assert stratified_p(Strata(cases)) == stratified_p(Strata(random.Random(0).sample(cases, len(cases))))


@pytest.mark.parametrize("trials", [(1, 1), (8, 1), (8, 8)])
@pytest.mark.parametrize("cases", [10, 100])
def test_the_interval_covers_the_true_difference(trials, cases):
    rng = numpy.random.default_rng(2)
    rates = rng.beta(0.45, 0.3, cases)
    intervals = [suite_test(drawn(rng, rates, trials, kept=0.9), 0.025).interval for _ in range(300)]
    assert sum(one.low <= -0.1 * rates.mean() <= one.high for one in intervals) >= 0.93 * len(intervals)


@pytest.mark.parametrize("trials", [(1, 1), (8, 1), (8, 8)])
@pytest.mark.parametrize("rate", [0.5, 1.0])
def test_the_detectable_drop_is_caught_about_four_times_in_five(trials, rate):
    rng, rates = numpy.random.default_rng(3), numpy.full(200, rate)
    drop = suite_test(drawn(rng, rates, trials), 0.025).detectable_drop
    caught = sum(stratified_p(drawn(rng, rates, trials, kept=1 - drop / rate)) <= 0.025 for _ in range(200))
    assert 0.72 <= caught / 200 <= 0.97


def test_a_tiny_suite_claims_to_see_nothing():
    assert suite_test(Strata({Tally(1, 1, 1, 1): 3}), 0.025).detectable_drop is None
