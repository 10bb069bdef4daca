import random
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scorecards.rules.gate.variants import gap_from_best
from scorecards.rules.statistics.frontier import frontier_of


def standing(name, score, usd, priced=10):
    return SimpleNamespace(scorecard_id=name, score=score, usd_per_trial=usd, priced_trials=priced, trials=10)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), max_size=8), st.sampled_from([1, -1]))
def test_the_frontier_is_what_nothing_beats(points, sign):
    def beaten(score, cost):
        return any(sign * s >= sign * score and c <= cost and (s, c) != (score, cost) for s, c in points)

    found = frontier_of([standing(name, *point) for name, point in enumerate(points)], sign=sign)
    assert found == {name for name, point in enumerate(points) if not beaten(*point)}


def test_an_unknown_cost_or_score_neither_beats_nor_is_marked():
    unknown = [standing("free?", 1, None), standing("few priced", 1, 0, priced=7), standing("no score", None, 0)]
    assert frontier_of([*unknown, standing("known", 0.1, 5)]) == {"known"}


def test_with_two_variants_the_test_is_mcnemars():
    gap = gap_from_best({(1, 0, 1): 8, (0, 1, 0): 1, (1, 1, 0): 11}, trials=1, variants=2)
    assert gap.model_dump() == {
        "difference": -0.35,
        "worseCases": 8,
        "betterCases": 1,
        "p": pytest.approx(2 * (1 + 9) / 2**9),
        "significant": True,
    }


def test_errors_lower_a_variants_rate_and_do_not_make_it_worse():
    gap = gap_from_best({(1, 0, 0): 30, (1, 1, 0): 10}, trials=1, variants=2)
    assert gap.model_dump(include={"difference", "significant"}) == {"difference": -0.75, "significant": False}


def test_of_six_equal_variants_one_is_seldom_called_worse():
    draw, alarms = random.Random(1), 0
    for _ in range(200):
        chances = [draw.betavariate(1, 1) for _ in range(100)]
        best, *others = sorted(([int(draw.random() < p) for p in chances] for _ in range(6)), key=sum, reverse=True)
        pairs = [Counter((b, o, 1 - o) for b, o in zip(best, other, strict=True)) for other in others]
        alarms += any(gap_from_best(pair, trials=1, variants=6).significant for pair in pairs)
    assert alarms <= 10
