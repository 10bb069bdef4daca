from everdict.api.operations import Routes
from everdict.errors import Conflict
from everdict.schemas.base import Page
from everdict.schemas.scorecards import RunFilter, RunLogs, RunRecord, Trajectory
from everdict.schemas.submissions import SingleRun
from everdict.workspaces.access import Caller
from scorecards.lifecycle import control
from scorecards.records.runs import find_run, run_logs, run_record, runs_page
from scorecards.submission.submit import submit_single_run

routes = Routes()


@routes.add("POST", "/runs", needs="runs:submit", status=202)
def submit_run(caller: Caller, body: SingleRun, idempotency_key: str | None) -> RunRecord:
    """Run one case once, graded by its own graders."""
    return get_run(caller, submit_single_run(caller, body, idempotency_key=idempotency_key).id)


@routes.add("GET", "/runs", needs="runs:read")
def list_runs(caller: Caller, query: RunFilter) -> Page[RunRecord]:
    """Single runs, newest first; or every attempt of one scorecard, in order; or, with scope=all or runner, both."""
    return runs_page(caller, query)


@routes.add("GET", "/runs/{id}", needs="runs:read")
def get_run(caller: Caller, id: str) -> RunRecord:
    """One run with its result."""
    return run_record(find_run(caller, id))


@routes.add("GET", "/runs/{id}/trajectory", needs="runs:read")
def get_run_trajectory(caller: Caller, id: str) -> Trajectory:
    """A finished run's trace."""
    result = get_run(caller, id).result
    return Trajectory(run_id=id, events=result.trace if result else [])


@routes.add("GET", "/runs/{id}/logs", needs="runs:read")
def get_run_logs(caller: Caller, id: str) -> RunLogs:
    """The end of what the agent has printed, with secrets masked. Ask again to follow it while it runs."""
    return run_logs(find_run(caller, id))


@routes.add("POST", "/runs/{id}/cancel", needs="runs:submit")
def cancel_run(caller: Caller, id: str) -> RunRecord:
    """Stop a single run."""
    run = find_run(caller, id)
    if run.trial_id is not None:
        raise Conflict(f"This run belongs to the scorecard {run.scorecard_id}. Cancel that instead.")
    control.cancel(run.scorecard)
    return get_run(caller, id)
