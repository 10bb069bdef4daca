import random
from collections import Counter
from itertools import combinations
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest

from scorecards.rules.statistics.rates import pass_at_k, pass_hat_k, pass_rate, summarize_trials


def single_trials(passed, cases):
    return +Counter({(1, 1): passed, (0, 1): cases - passed})


@given(st.lists(st.booleans(), min_size=1, max_size=8), st.data())
def test_the_estimators_agree_with_enumeration(trials, data):
    k = data.draw(st.integers(1, len(trials)))
    draws = list(combinations(trials, k))
    assert pass_at_k(sum(trials), len(trials), k) == pytest.approx(mean(map(any, draws)))
    assert pass_hat_k(sum(trials), len(trials), k) == pytest.approx(mean(map(all, draws)))


@given(st.integers(1, 500), st.data())
def test_with_one_trial_a_case_the_interval_is_wilsons(cases, data):
    passed = data.draw(st.integers(0, cases))
    interval = pass_rate(single_trials(passed, cases)).interval
    assert (interval.low, interval.high) == pytest.approx(binomtest(passed, cases).proportion_ci(method="wilsoncc"))


@pytest.mark.parametrize("cases", [1, 3, 10, 30])
def test_the_interval_holds_for_small_suites(cases):
    intervals = [pass_rate(single_trials(passed, cases)).interval for passed in range(cases + 1)]
    for truth in (percent / 100 for percent in range(1, 100)):
        covering = [passed for passed, interval in enumerate(intervals) if interval.low <= truth <= interval.high]
        assert binom.pmf(covering, cases, truth).sum() >= 0.945


@pytest.mark.parametrize("cases", [5, 20, 100])
@pytest.mark.parametrize(
    "rates", [[0, 1], [0.5], [0.95] * 9 + [0], [0.5] * 9 + [0], [0.7] * 3 + [0], [0, 0.3, 0.6, 0.9, 1, 1]], ids=str
)
def test_the_interval_holds_for_repeated_trials(cases, rates):
    rng, covered = random.Random(1), 0
    for _ in range(400):
        tallies = Counter((sum(rng.random() < rate for _ in range(8)), 8) for rate in rng.choices(rates, k=cases))
        interval = pass_rate(tallies).interval
        covered += interval.low <= mean(rates) <= interval.high
    assert covered / 400 >= 0.93


def test_repeats_narrow_the_interval_only_if_they_add_information():
    def width(tallies):
        interval = pass_rate(tallies).interval
        return interval.high - interval.low

    assert width(Counter({(10, 10): 50, (0, 10): 50})) == pytest.approx(width(single_trials(50, 100)))
    assert width(Counter({(5, 10): 100})) < width(single_trials(50, 100)) / 2


def test_k_is_the_fewest_trials_that_any_case_has():
    summary = summarize_trials(Counter({(3, 3): 1, (1, 2): 1}), [])
    assert summary.k == 2
    assert summary.pass_hat_k == [0.75, 0.5]
    assert summary.pass_at_k == 1
    assert summary.flaky_cases == 1
