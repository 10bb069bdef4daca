"""This module places a chart's marks in percentages of the plot, so that it fits any width with legible text."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from everdict.schemas.summaries import Interval

COLOURS = 8
_STEPS = 4
_LABELS = 4


class Mark(NamedTuple):
    place: int
    """This says which of the chart's columns it is in."""
    value: float
    interval: Interval | None
    title: str
    link: str | None = None
    tone: str = ""


class Dot(NamedTuple):
    mark: Mark
    x: float
    y: float
    reach: tuple[float, float] | None


class Line(NamedTuple):
    label: str
    dots: list[Dot]


class Chart(NamedTuple):
    lines: list[Line]
    ticks: list[tuple[float, str]]
    labels: list[tuple[float, str]]


def whole_percent(rate: float) -> str:
    return f"{round(rate * 100, 4):g}%"


def round_bounds(values: Iterable[float]) -> list[float]:
    """Returns evenly spaced round numbers that take in all the values."""
    low, high = min(every := list(values)), max(every)
    rough = (high - low) / _STEPS or abs(high) / _STEPS or 0.25
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    if first == last:
        first, last = (first - 1, last) if first > 0 else (first, last + 1)
    return [step * count for count in range(first, last + 1)]


def line_chart(
    series: Sequence[tuple[str, list[Mark]]], columns: Sequence[str], word: Callable[[float], str]
) -> Chart | None:
    marks = [mark for _, line in series for mark in line]
    if not marks:
        return None
    shared = len({mark.place for mark in marks}) < len(marks)
    ends = [end for mark in marks if mark.interval for end in (mark.interval.low, mark.interval.high)]
    ticks = round_bounds([*ends, *(mark.value for mark in marks)])

    def x(place: int) -> float:
        return round(100 * (place + 0.5) / len(columns), 2)

    def y(value: float) -> float:
        return round(100 * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 2)

    def dot(mark: Mark, order: int) -> Dot:
        # Marks of one column stand side by side, or their bars would hide each other.
        aside = (order - (len(series) - 1) / 2) * min(1.5, 50 / len(columns) / len(series)) if shared else 0
        reach = (y(mark.interval.low), y(mark.interval.high)) if mark.interval else None
        return Dot(mark, round(x(mark.place) + aside, 2), y(mark.value), reach)

    labelled = sorted({round(count * (len(columns) - 1) / (_LABELS - 1)) for count in range(_LABELS)})
    return Chart(
        [Line(label, [dot(mark, order) for mark in line]) for order, (label, line) in enumerate(series)],
        [(y(tick), word(tick)) for tick in ticks],
        [(x(place), columns[place]) for place in labelled],
    )
