"""This is `client.analytics`. Each method takes the fields of its query as keywords, such as `dataset="math"`."""

from collections.abc import Callable
from typing import Any

from everdict.schemas.analytics import (
    FlakeIndex,
    FlakeQuery,
    Leaderboard,
    LeaderboardQuery,
    OpsReport,
    Pivot,
    PivotQuery,
    Trend,
    TrendQuery,
)
from everdict.schemas.base import Shape, ShapeT, parse
from everdict.schemas.gate_records import Period
from everdict.schemas.health import DatasetHealth, HealthQuery


class Analytics:
    def __init__(self, request: Callable[..., Any]) -> None:
        self._request = request

    def trend(self, **query: Any) -> Trend:
        return self._get("/scorecards/trend", TrendQuery, query, Trend)

    def leaderboard(self, **query: Any) -> Leaderboard:
        return self._get("/scorecards/leaderboard", LeaderboardQuery, query, Leaderboard)

    def flakes(self, **query: Any) -> FlakeIndex:
        return self._get("/scorecards/flake", FlakeQuery, query, FlakeIndex)

    def health(self, **query: Any) -> DatasetHealth:
        return self._get("/scorecards/health", HealthQuery, query, DatasetHealth)

    def ops_report(self, **query: Any) -> OpsReport:
        return self._get("/workspace/ops-report", Period, query, OpsReport)

    def pivot(self, **query: Any) -> Pivot:
        reply = self._request("POST", "/scorecards/query", _checked(PivotQuery, query))
        return Pivot.model_validate(reply, extra="ignore")

    def _get(self, path: str, shape: type[Shape], query: dict[str, Any], answer: type[ShapeT]) -> ShapeT:
        reply = self._request("GET", path, **_checked(shape, query).model_dump(mode="json"))
        return answer.model_validate(reply, extra="ignore")


def _checked(shape: type[Shape], query: dict[str, Any]) -> Shape:
    aliases = {name: field.alias for name, field in shape.model_fields.items()}
    return parse(shape, {aliases.get(name, name): value for name, value in query.items() if value is not None})
