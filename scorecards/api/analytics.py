from django.http import StreamingHttpResponse

from everdict.api.operations import Routes
from everdict.schemas.analytics import (
    Backfill,
    ExportQuery,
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
from everdict.schemas.gate_records import Period
from everdict.schemas.health import DatasetHealth, HealthQuery
from everdict.schemas.new_cases import LEFT_OUT
from everdict.workspaces.access import Caller
from scorecards.analytics.export import MEDIA_TYPES, export_results
from scorecards.analytics.leaderboard import leaderboard
from scorecards.analytics.ops import ops_report
from scorecards.analytics.pivot import pivot
from scorecards.analytics.trend import trend
from scorecards.scores.lookup import find_scorecard
from scorecards.scores.synopses import backfill

routes = Routes()
READ = "scorecards:read"


@routes.add("GET", "/scorecards/trend", needs=READ)
def trend_scorecards(caller: Caller, query: TrendQuery) -> Trend:
    """The pass rate or a metric over time, for scorecards with the same cases and grading. `scope` says which."""
    return trend(caller, query)


@routes.add("GET", "/scorecards/leaderboard", needs=READ)
def leaderboard_scorecards(caller: Caller, query: LeaderboardQuery) -> Leaderboard:
    """Harness versions and models ranked on one dataset, with cost. Rows whose intervals overlap may be equal."""
    return leaderboard(caller, query)


@routes.add("GET", "/scorecards/flake", needs=READ)
def flake_scorecards(caller: Caller, query: FlakeQuery) -> FlakeIndex:
    """The cases that both pass and fail for the same agent on the same runtime, the least steady first."""
    from scorecards.analytics.flakes import flake_index

    return flake_index(caller, query)


@routes.add("GET", "/scorecards/health", needs=READ)
def get_dataset_health(caller: Caller, query: HealthQuery) -> DatasetHealth:
    """A dataset's doubtful cases: those that no agent passes, those where most agree on another answer, and repeats."""
    from scorecards.analytics.health import dataset_health

    return dataset_health(caller, query)


@routes.add("POST", "/scorecards/query", needs=READ)
def query_scorecards(caller: Caller, body: PivotQuery) -> Pivot:
    """Filter and group scorecards, and pool a measure over each group, as a table or as lines over time."""
    return pivot(caller, body)


@routes.add("POST", "/scorecards/backfill-models", needs="scorecards:run")
def backfill_scorecard_models(caller: Caller) -> Backfill:
    """Repair analytics: add up the model and totals of any settled scorecard that lacks them. Safe to repeat."""
    scanned, updated = backfill(caller.workspace)
    return Backfill(scanned=scanned, updated=updated)


@routes.add("GET", "/workspace/ops-report", needs=READ)
def get_workspace_ops_report(caller: Caller, query: Period) -> OpsReport:
    """How often the platform, and not the agent, was at fault: errors, missing verdicts and missing evidence."""
    return ops_report(caller, query)


@routes.add(
    "GET", "/scorecards/{id}/export", needs=READ, no_tool="It is a file of any size. Use list_scorecard_results."
)
def export_scorecard_results(caller: Caller, id: str, query: ExportQuery) -> StreamingHttpResponse:
    """The results of a settled scorecard, as CSV or JSON Lines, or their cases as a dataset."""
    card = find_scorecard(caller, id)
    content, left_out = export_results(card, query)
    headers = {"Content-Disposition": f'attachment; filename="{card.id}.{query.format}"', LEFT_OUT: str(left_out)}
    return StreamingHttpResponse(content, content_type=MEDIA_TYPES[query.format], headers=headers)
