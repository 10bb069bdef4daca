"""This module ranks each harness version and model of one cohort, and marks those that are worth their cost."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from everdict.schemas.analytics import Leaderboard, LeaderboardQuery, LeaderboardRow, LeaderboardSort
from everdict.schemas.matrix_axes import Variant
from everdict.workspaces.access import Caller
from scorecards.analytics.history import Row, readings_of
from scorecards.analytics.scale import Scale, Score, standing
from scorecards.analytics.scope import select
from scorecards.models import Scorecard
from scorecards.rules.statistics.frontier import frontier_of, known_cost
from scorecards.scores.synopses import Reading

_SIGNS = {"higher_is_better": 1, "lower_is_better": -1}
# Each puts the best or the first in front, and gives None for a row that has no such value.
_SORT_KEYS: dict[LeaderboardSort, Callable[[LeaderboardRow], Any]] = {
    "rank": lambda row: row.rank,
    "name": lambda row: row.name.casefold(),
    "model": lambda row: row.model.casefold() if row.model else None,
    "couldRank": lambda row: (row.best_rank, row.worst_rank) if row.best_rank else None,
    "passHatK": lambda row: None if row.pass_hat_k is None else -row.pass_hat_k,
    "cost": lambda row: row.usd_per_trial,
    "costPerPass": lambda row: row.usd_per_pass,
    "errors": lambda row: row.errors,
}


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
    board = [
        LeaderboardRow(
            **standing(row, reading, score),
            rank=None if score.value is None else rank,
            best_rank=None if score.high is None else 1 + len(lows) - bisect_right(lows, score.high),
            worst_rank=None if score.low is None else len(highs) - bisect_left(highs, score.low),
            model_unknown=row.model is None or None,
            judge_models=row.judge_models.split("\n") if row.judge_models else None,
            k=None if query.metric else row.k,
            pass_hat_k=None if query.metric else row.pass_hat_k,
            runs=len(by_agent[row.agent]),
        )
        for rank, (_, row, reading, score) in enumerate(ranked, 1)
    ]
    variants = _variants_by_agent(rows)
    for shown, entrant in zip(board, ranked, strict=True):
        if variant := variants.get(entrant.row.agent):
            shown.variant, shown.values = variant.name, variant.values
    _weigh_costs(board, scale)
    return Leaderboard(
        scope=scope,
        dataset=scope.dataset,
        metric=query.metric,
        direction=scale.direction,
        window=query.window,
        rows=_sorted(board, query)[: query.limit],
        total=len(board),
    )


def _variants_by_agent(rows: list[Row]) -> dict[object, Variant]:
    """An agent keeps the values that a matrix last gave it, also when it has run by itself since."""
    newest = {row.agent: row.id for row in reversed(rows) if row.matrix_id}
    origins = dict(Scorecard.objects.filter(pk__in=newest.values()).values_list("pk", "origin"))
    return {agent: origins[pk].variant for agent, pk in newest.items() if pk in origins}


def _weigh_costs(board: list[LeaderboardRow], scale: Scale) -> None:
    # A metric with no direction does not say which of two agents is better.
    sign = _SIGNS.get(scale.direction or "")
    frontier = frontier_of(board, sign=sign) if sign else set()
    for row in board:
        row.frontier = row.scorecard_id in frontier
        cost = known_cost(row)
        if scale.is_rate and row.score and cost is not None:
            row.usd_per_pass = cost / row.score


def _sorted(board: list[LeaderboardRow], query: LeaderboardQuery) -> list[LeaderboardRow]:
    """Rows that tie stay in the order of their ranks, and rows with no value come last in either direction."""
    key = _SORT_KEYS[query.sort]
    having = sorted((row for row in board if key(row) is not None), key=key, reverse=query.reverse)
    return having + [row for row in board if key(row) is None]
