"""This module places agents on a chart of quality against cost, in percentages of the plot."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from django.urls import reverse

from everdict.schemas.analytics import Standing
from everdict.templatetags.dashboard import number, percent
from everdict.wording.matrices import dollars
from scorecards.pages.charts import round_bounds
from scorecards.rules.statistics.frontier import known_cost

# Past this ratio of the dearest to the cheapest, a plain axis would heap most agents on its left edge.
_WIDE_RANGE = 20
_MOST_TICKS = 4


class Contender(NamedTuple):
    name: str
    standing: Standing
    frontier: bool


class Point(NamedTuple):
    name: str
    figures: str
    link: str
    x: float
    y: float
    reach: tuple[float, float] | None


class FrontierChart(NamedTuple):
    frontier: list[Point]
    """From the cheapest to the dearest."""
    beaten: list[Point]
    score_ticks: list[tuple[float, str]]
    cost_ticks: list[tuple[float, str]]
    logarithmic: bool
    left_out: int


def frontier_chart(contenders: Sequence[Contender]) -> FrontierChart | None:
    """There is no chart unless two agents have both a score and a cost."""
    placed = [
        (cost, contender.standing.score, contender)
        for contender in contenders
        if (cost := known_cost(contender.standing)) is not None and contender.standing.score is not None
    ]
    if len(placed) < 2 or not any(contender.frontier for contender in contenders):
        return None
    placed.sort(key=lambda entry: entry[0])
    intervals = [contender.standing.interval for *_, contender in placed if contender.standing.interval]
    ends = [end for interval in intervals for end in (interval.low, interval.high)]
    score_ticks = round_bounds([*ends, *(score for _, score, _ in placed)])
    cheapest, dearest = placed[0][0], placed[-1][0]
    logarithmic = cheapest > 0 and dearest / cheapest > _WIDE_RANGE
    cost_ticks = _powers_of_ten(cheapest, dearest) if logarithmic else round_bounds([0, dearest])
    x = _axis(cost_ticks[0], cost_ticks[-1], math.log10 if logarithmic else float)
    y = _axis(score_ticks[-1], score_ticks[0], float)

    def point(cost: float, score: float, contender: Contender) -> Point:
        interval = contender.standing.interval
        return Point(
            name=contender.name,
            figures=f"{percent(score) if interval else number(score)} at {dollars(cost)}",
            link=reverse("dashboard:scorecard", args=[contender.standing.scorecard_id]),
            x=x(cost),
            y=y(score),
            reach=(y(interval.low), y(interval.high)) if interval else None,
        )

    every_nth = math.ceil(len(cost_ticks) / _MOST_TICKS)
    return FrontierChart(
        frontier=[point(*entry) for entry in placed if entry[2].frontier],
        beaten=[point(*entry) for entry in placed if not entry[2].frontier],
        score_ticks=[(y(tick), f"{round(tick * 100, 4):g}%" if intervals else number(tick)) for tick in score_ticks],
        cost_ticks=[(x(tick), "$" + f"{tick:,.12f}".rstrip("0").rstrip(".")) for tick in cost_ticks[::every_nth]],
        logarithmic=logarithmic,
        left_out=len(contenders) - len(placed),
    )


def _powers_of_ten(least: float, most: float) -> list[float]:
    return [10.0**power for power in range(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)]


def _axis(start: float, end: float, scale: Callable[[float], float]) -> Callable[[float], float]:
    return lambda value: round(100 * (scale(value) - scale(start)) / (scale(end) - scale(start)), 2)
