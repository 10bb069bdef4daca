"""This module ranks each harness version and model of one cohort."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import NamedTuple

from everdict.schemas.analytics import Leaderboard, LeaderboardQuery, LeaderboardRow
from everdict.workspaces.access import Caller
from scorecards.analytics.history import Row, readings_of
from scorecards.analytics.scale import Scale, Score, standing
from scorecards.analytics.scope import select
from scorecards.scores.synopses import Reading


class _Entrant(NamedTuple):
    order: tuple[bool, float, int]
    """The best comes first, then the newest. One with no score goes last."""
    row: Row
    reading: Reading
    score: Score


def leaderboard(caller: Caller, query: LeaderboardQuery) -> Leaderboard:
    rows, scope = select(caller, query, query.metric)
    readings = readings_of(rows, query.metric)
    scale = Scale(readings)
    by_agent = defaultdict(list)
    for age, (row, reading) in enumerate(zip(rows, readings, strict=True)):
        score = scale.strict(reading)
        order = (score.value is None, -scale.sign * (score.value or 0), age)
        by_agent[row.agent].append(_Entrant(order, row, reading, score))
    ranked = sorted(runs[0] if query.window == "latest" else min(runs) for runs in by_agent.values())
    lows = sorted(entrant.score.low for entrant in ranked if entrant.score.low is not None)
    highs = sorted(entrant.score.high for entrant in ranked if entrant.score.high is not None)
    return Leaderboard(
        scope=scope,
        dataset=scope.dataset,
        metric=query.metric,
        direction=scale.direction,
        window=query.window,
        rows=[
            LeaderboardRow(
                **standing(row, reading, score),
                rank=rank,
                best_rank=None if score.high is None else 1 + len(lows) - bisect_right(lows, score.high),
                worst_rank=None if score.low is None else len(highs) - bisect_left(highs, score.low),
                model_unknown=row.model is None or None,
                judge_models=row.judge_models.split("\n") if row.judge_models else None,
                k=None if query.metric else row.k,
                pass_hat_k=None if query.metric else row.pass_hat_k,
                runs=len(by_agent[row.agent]),
            )
            for rank, (_, row, reading, score) in enumerate(ranked[: query.limit], 1)
        ],
        total=len(ranked),
    )
