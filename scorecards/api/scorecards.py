from django.http import FileResponse, HttpResponse

from everdict.api.operations import Routes
from everdict.core import limits
from everdict.core.disk import disk_watch
from everdict.schemas.base import Page, PageQuery
from everdict.schemas.ingests import Pull, Push
from everdict.schemas.matrices import MatrixPlan, MatrixRecord
from everdict.schemas.results import CaseResult, TrialVerdict
from everdict.schemas.scorecards import (
    InlineQuery,
    Plan,
    Progress,
    ProgressQuery,
    ResultFilter,
    RetryQuery,
    RevisionQuery,
    ScorecardFilter,
    ScorecardRecord,
    ScorecardSummary,
    StepRecord,
)
from everdict.schemas.submissions import Experiment, Rerun, Submission
from everdict.workspaces.access import Caller
from scorecards.analytics.matrices import find_variants, matrix_record
from scorecards.lifecycle import control
from scorecards.records import scorecards as reading
from scorecards.records.analysis import open_analysis
from scorecards.records.results import results_page_json, verdicts_page
from scorecards.records.scorecards import progress, record_of
from scorecards.scores.lookup import find_scorecard
from scorecards.submission import submit
from scorecards.submission.matrices import plan_matrix, submit_matrix
from scorecards.submission.rerun import rerun
from scorecards.submission.retry import retry

routes = Routes()
READ, RUN = "scorecards:read", "scorecards:run"


@routes.add("POST", "/scorecards", needs=RUN, status=202)
def run_scorecard(caller: Caller, body: Submission, idempotency_key: str | None) -> ScorecardRecord | MatrixRecord:
    """Run a dataset against a harness, or a `matrix` of them. The reply comes at once; then follow its progress."""
    if body.matrix:
        return matrix_record(find_variants(caller, submit_matrix(caller, body, idempotency_key)))
    return record_of(submit.submit(caller, body, idempotency_key=idempotency_key), 0)


@routes.add("POST", "/scorecards/plan", needs=RUN)
def plan_scorecard(caller: Caller, body: Submission) -> Plan | MatrixPlan:
    """Check a submission and say what it would run. Nothing is stored."""
    return plan_matrix(caller, body) if body.matrix else submit.plan(caller, body)


@routes.add("POST", "/groups", needs=RUN, status=202)
def run_experiment(caller: Caller, body: Experiment, idempotency_key: str | None) -> ScorecardRecord:
    """Run a harness on a dataset or on one prompt, and grade nothing."""
    return record_of(submit.submit_experiment(caller, body, idempotency_key=idempotency_key), 0)


@routes.add("GET", "/scorecards", needs=READ)
def list_scorecards(caller: Caller, query: ScorecardFilter) -> Page[ScorecardSummary]:
    """Scorecards and experiments, newest first, with their totals and no per-case parts."""
    return reading.scorecards_page(caller, query)


@routes.add("GET", "/groups/{id}", needs=READ, name="get_group", no_tool="It is get_scorecard under another path.")
@routes.add("GET", "/scorecards/{id}", needs=READ)
def get_scorecard(caller: Caller, id: str, query: InlineQuery) -> ScorecardRecord:
    """A scorecard with its totals and the first entries of each per-case part."""
    return record_of(find_scorecard(caller, id), query.inline, query.revision)


@routes.add("DELETE", "/scorecards/{id}", needs="scorecards:delete", status=204)
def delete_scorecard(caller: Caller, id: str) -> None:
    """Delete a finished scorecard for good, with its runs and traces. Not one that is in use as a baseline."""
    from scorecards.operations import deletion

    deletion.delete_scorecard(caller, find_scorecard(caller, id))


@routes.add("GET", "/scorecards/{id}/progress", needs=READ)
def get_scorecard_progress(caller: Caller, id: str, query: ProgressQuery) -> Progress:
    """The status and a few counts, cheap enough to poll."""
    disk_watch.raise_noted(f"Stored trials are kept. To go on: everdict resume {id}")
    return progress(find_scorecard(caller, id), with_eta=query.eta)


@routes.add("GET", "/scorecards/{id}/results", needs=READ, returns=Page[CaseResult])
def list_scorecard_results(caller: Caller, id: str, query: ResultFilter) -> HttpResponse:
    """The result that counts for each finished trial, in the dataset's order."""
    return HttpResponse(results_page_json(find_scorecard(caller, id), query), "application/json")


@routes.add("GET", "/scorecards/{id}/verdicts", needs=READ)
def list_scorecard_verdicts(caller: Caller, id: str, query: ResultFilter) -> Page[TrialVerdict]:
    """The same results with only their verdicts, scores and failures, so a page is small however long the traces."""
    return verdicts_page(find_scorecard(caller, id), query)


@routes.add("GET", "/scorecards/{id}/steps", needs=READ)
def list_scorecard_steps(caller: Caller, id: str, query: PageQuery) -> Page[StepRecord]:
    """What happened, in order."""
    return reading.steps_page(find_scorecard(caller, id), query)


@routes.add("GET", "/scorecards/{id}/analysis", needs=READ, media_type="application/json")
def get_scorecard_analysis(caller: Caller, id: str, query: RevisionQuery) -> FileResponse:
    """One JSON document with the totals and every trial's verdict and scores."""
    card = find_scorecard(caller, id)
    bundle = open_analysis(card, query.revision or card.revision or 1)
    return FileResponse(bundle, content_type="application/json", filename=f"{card.id}.json")


@routes.add("POST", "/scorecards/{id}/cancel", needs=RUN)
def cancel_scorecard(caller: Caller, id: str) -> ScorecardRecord:
    """Stop a scorecard for good. Finished trials are kept."""
    control.cancel(find_scorecard(caller, id))
    return record_of(find_scorecard(caller, id), limits.INLINE_ITEMS)


@routes.add("POST", "/scorecards/{id}/pause", needs=RUN)
def pause_scorecard(caller: Caller, id: str) -> Progress:
    """Stop a scorecard's agents until it is resumed. Trials that were cut short will run again."""
    control.pause(find_scorecard(caller, id))
    return progress(find_scorecard(caller, id))


@routes.add("POST", "/scorecards/{id}/resume", needs=RUN)
def resume_scorecard(caller: Caller, id: str) -> Progress:
    """Carry on with a scorecard that was paused, or whose embedded process died."""
    control.resume(find_scorecard(caller, id))
    return progress(find_scorecard(caller, id))


@routes.add("POST", "/scorecards/{id}/retry", needs=RUN, status=202)
def retry_scorecard(caller: Caller, id: str, query: RetryQuery) -> ScorecardRecord:
    """Make a new scorecard that runs this one's errors again and inherits its other results."""
    return record_of(retry(caller, find_scorecard(caller, id), query.only), 0)


@routes.add("POST", "/scorecards/{id}/rerun", needs="scorecards:run", status=202)
def rerun_scorecard(caller: Caller, id: str, body: Rerun, idempotency_key: str | None) -> ScorecardRecord:
    """Run every trial again as a new scorecard, with the same versions, cases, grading and gate."""
    return record_of(rerun(caller, find_scorecard(caller, id), body, idempotency_key), 0)


@routes.add("POST", "/scorecards/ingest", needs="scorecards:run", status=202)
def ingest_scorecard(caller: Caller, body: Push, idempotency_key: str | None) -> ScorecardRecord:
    """Score traces that are in the request or in uploaded files. No agent runs."""
    from scorecards.submission.from_traces.submit import ingest

    return record_of(ingest(caller, body, idempotency_key), 0)


@routes.add("POST", "/scorecards/ingest/pull", needs="scorecards:run", status=202)
def pull_scorecard(caller: Caller, body: Pull, idempotency_key: str | None) -> ScorecardRecord:
    """Score traces from a platform, or from everdict's own store, by their ids or by a window of time."""
    from scorecards.submission.from_traces.submit import ingest

    return record_of(ingest(caller, body, idempotency_key), 0)
