from everdict.api.operations import Routes
from everdict.schemas.scorecards import ScorecardRecord
from everdict.schemas.submissions import Rerun
from everdict.workspaces.access import Caller
from scorecards.records.scorecards import record_of
from scorecards.scores.lookup import find_scorecard
from scorecards.submission.rerun import rerun

routes = Routes()


@routes.add("POST", "/scorecards/{id}/rerun", needs="scorecards:run", status=202)
def rerun_scorecard(caller: Caller, id: str, body: Rerun, idempotency_key: str | None) -> ScorecardRecord:
    """Run every trial again as a new scorecard, with the same versions, cases, grading and gate."""
    return record_of(rerun(caller, find_scorecard(caller, id), body, idempotency_key), 0)
