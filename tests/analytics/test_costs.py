"""The leaderboard's frontier, its cost for a pass, and its order."""

import pytest

from tests.analytics.kit import scored
from tests.matrix.kit import SKILLED, a_matrix, finished
from tests.support.evals import an_eval


def test_it_marks_the_frontier_and_sorts_by_any_column_before_it_cuts(api):
    agents = {
        "dear": ("P P P P", 8),
        "thrifty": ("P P F F", 1),
        "wasteful": ("P F F ?", 2),
        "hopeless": ("F F F F", 1.5),
        "unpriced": ("P P P F", None),
    }
    for name, (marks, usd) in agents.items():
        scored(api, marks, name, model=name[::-1], usd=usd)
    board = api.client.analytics.leaderboard

    def names(**query):
        return [row.harness.id for row in board(**query).rows]

    assert {row.harness.id: row.usd_per_pass for row in board().rows} == {
        "dear": 8,
        "thrifty": 2,
        "wasteful": 8,
        "hopeless": None,
        "unpriced": None,
    }
    assert [row.harness.id for row in board().rows if row.frontier] == ["dear", "thrifty"]
    assert names(sort="cost") == ["thrifty", "hopeless", "wasteful", "dear", "unpriced"]
    assert names(sort="cost", reverse=True) == ["dear", "wasteful", "hopeless", "thrifty", "unpriced"]
    assert names(sort="name") == sorted(agents)
    assert names(sort="errors", reverse=True)[0] == "wasteful"
    [cheapest] = board(sort="costPerPass", limit=1).rows
    assert cheapest.model_dump(include={"rank", "frontier"}) == {"rank": 3, "frontier": True}


@pytest.mark.parametrize("metric", ["usd", None])
def test_it_ranks_nothing_that_was_not_measured(api, metric):
    for command in ("echo a", "echo b"):
        api.run(an_eval(command, graders=[{"id": "cost"}, {"id": "latency"}]))
    board = api.client.analytics.leaderboard(metric=metric)
    assert [row.rank for row in board.rows] == [None, None]
    assert board.scope.metrics == ["latency"]


def test_a_variant_keeps_its_values_when_it_runs_again_by_itself(api):
    finished(api, a_matrix([1, 2]))
    alone = api.run(an_eval(SKILLED, 4, harness={"model": 2}))["id"]
    best, other = api.client.analytics.leaderboard().rows
    assert best.model_dump(include={"scorecard_id", "values"}) == {"scorecardId": alone, "values": {"model": "2"}}
    assert other.name == "agent (model=1)"
