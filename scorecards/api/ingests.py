from everdict.api.operations import Routes
from everdict.schemas.ingests import Pull, Push
from everdict.schemas.scorecards import ScorecardRecord
from everdict.workspaces.access import Caller
from scorecards.records.scorecards import record_of
from scorecards.submission.from_traces.submit import ingest

routes = Routes()


@routes.add("POST", "/scorecards/ingest", needs="scorecards:run", status=202)
def ingest_scorecard(caller: Caller, body: Push, idempotency_key: str | None) -> ScorecardRecord:
    """Score traces that are in the request or in uploaded files. No agent runs."""
    return record_of(ingest(caller, body, idempotency_key), 0)


@routes.add("POST", "/scorecards/ingest/pull", needs="scorecards:run", status=202)
def pull_scorecard(caller: Caller, body: Pull, idempotency_key: str | None) -> ScorecardRecord:
    """Score traces from a platform, or from everdict's own store, by their ids or by a window of time."""
    return record_of(ingest(caller, body, idempotency_key), 0)
