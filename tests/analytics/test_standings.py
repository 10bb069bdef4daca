from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from scorecards.analytics.scale import Scale
from scorecards.rules.statistics.rates import pass_rate
from scorecards.scores.synopses import Reading


@given(st.integers(0, 300), st.integers(1, 300), st.integers(0, 300))
def test_a_ranking_score_counts_errors_against_and_its_interval_allows_for_either(passed, failed, errors):
    rate = pass_rate(Counter({(1, 1): passed, (0, 1): failed}))
    reading = Reading(rate.total, errors, None, rate.value, rate.interval.low, rate.interval.high)
    score, trials = Scale([reading]).strict(reading), rate.total + errors
    assert abs(score.value - passed / trials) < 1e-11
    assert 0 <= score.low <= score.value <= (passed + errors) / trials + 1e-11 <= score.high + 2e-11 <= 1 + 2e-11
