"""This module lays out the leaderboard's page: its sortable headings, and its chart of quality against cost."""

from collections import Counter
from typing import Any, NamedTuple

from everdict.core import limits
from everdict.schemas.analytics import Leaderboard, LeaderboardQuery, LeaderboardRow
from everdict.wording.matrices import FRONTIER_NOTE
from scorecards.pages.frontier_chart import Contender, frontier_chart

_OPTIONAL = ("rank", "model", "k", "priced_trials", "errors", "frontier")


class _Heading(NamedTuple):
    column: str
    """What it sorts by. The column of bars has none."""
    label: str = ""
    classes: str = "num"
    descending: bool = False


def leaderboard_context(board: Leaderboard, query: LeaderboardQuery, every_row: list[LeaderboardRow]) -> dict[str, Any]:
    """The chart and the lowest cost come from `every_row`, since the table may show only the first."""
    rates = any(row.interval for row in board.rows)
    per_pass = [row.usd_per_pass for row in every_row if row.usd_per_pass is not None]
    has = {name: any(getattr(row, name) for row in board.rows) for name in _OPTIONAL} | {"usd_per_pass": bool(per_pass)}
    shown = {
        _Heading("name", "Harness and model" if has["model"] else "Harness", ""): True,
        _Heading("rank", "Pass rate" if rates else "Mean", descending=board.direction != "lower_is_better"): True,
        _Heading(""): True,
        _Heading("couldRank", "Could rank"): rates,
        _Heading("passHatK", "Every trial passes", descending=True): has["k"],
        _Heading("cost", "Cost a trial"): has["priced_trials"],
        _Heading("costPerPass", "Cost a pass"): has["usd_per_pass"],
        _Heading("errors", "Errors"): has["errors"],
    }
    return {
        "board": board,
        "sorted": query,
        "headings": [
            heading._replace(descending=heading.descending != query.reverse) for heading in shown if shown[heading]
        ],
        # An agent that was edited between two matrices has the same values twice, and only its version differs.
        "shared_names": {name for name, count in Counter(row.name for row in board.rows).items() if count > 1},
        "rates": rates,
        "has": has,
        "top": max((abs(row.score or 0) for row in board.rows), default=0),
        "least_per_pass": min(per_pass, default=None),
        "frontier_note": FRONTIER_NOTE,
        "most_rows": limits.PAGE_ITEMS,
        "chart": frontier_chart([Contender(row.name, row, row.frontier) for row in every_row]),
    }
