from django.http import FileResponse

from everdict.api.operations import Routes
from everdict.models import Runner
from everdict.schemas.base import Page, PageQuery
from everdict.schemas.leases import Acceptance, Heartbeat, JobResult, Lease, LeaseRequest, StopOrders
from everdict.schemas.runners import Pairing, RunnerRecord
from everdict.storage.paging import page_of
from everdict.workspaces.access import Caller
from scorecards.placement import runners
from scorecards.self_hosted import leases

routes = Routes()
WORK = "runner:work"
_ALIAS = "Every runner is the workspace's, so it is the same as under /runners."


@routes.add(
    "POST", "/workspace/runners", needs="runtimes:write", status=201, name="pair_workspace_runner", no_tool=_ALIAS
)
@routes.add("POST", "/runners", needs="runtimes:write", status=201)
def pair_runner(caller: Caller, body: Pairing) -> RunnerRecord:
    """Make a token for `everdict runner`. Its machine gets the secrets and the answers of the trials that it runs."""
    return runners.pair(caller, body)


@routes.add("GET", "/workspace/runners", needs="runtimes:read", name="list_workspace_runners", no_tool=_ALIAS)
@routes.add("GET", "/runners", needs="runtimes:read")
def list_runners(caller: Caller, query: PageQuery) -> Page[RunnerRecord]:
    """The workspace's self-hosted runners, and whether each is online."""
    return page_of(Runner.objects.filter(workspace_id=caller.workspace), query, runners.record_of)


@routes.add(
    "DELETE",
    "/workspace/runners/{id}",
    needs="runtimes:write",
    status=204,
    name="revoke_workspace_runner",
    no_tool=_ALIAS,
)
@routes.add("DELETE", "/runners/{id}", needs="runtimes:write", status=204)
def revoke_runner(caller: Caller, id: str) -> None:
    """Revoke a runner's token at once, by its id or its label."""
    runners.revoke(caller.workspace, id)


@routes.add("POST", "/runner/lease", needs=WORK)
def lease_job(caller: Caller, body: LeaseRequest) -> Lease:
    """Take trials that this runner can run."""
    return leases.lease(caller, body)


@routes.add("POST", "/runner/heartbeat", needs=WORK)
def heartbeat_job(caller: Caller, body: Heartbeat) -> StopOrders:
    """Renew this runner's leases, and learn which jobs to stop."""
    return StopOrders(stop=leases.heartbeat(caller, body))


@routes.add("POST", "/runner/jobs/{job}/result", needs=WORK)
def submit_job_result(caller: Caller, job: str, body: JobResult) -> Acceptance:
    """Hand in a job's result, which counts only while its lease is held."""
    return Acceptance(accepted=leases.hand_in(caller, job, body))


@routes.add("POST", "/runner/jobs/{job}/release", needs=WORK)
def release_job(caller: Caller, job: str) -> Acceptance:
    """Give a job back, to be run again."""
    return Acceptance(accepted=leases.hand_in(caller, job, None))


@routes.add("GET", "/runner/jobs/{job}/files/{sha256}", needs=WORK, no_tool="It sends a file.")
def get_job_file(caller: Caller, job: str, sha256: str) -> FileResponse:
    """A file of the job's harness or case."""
    return FileResponse(leases.job_file(caller, job, sha256), content_type="application/octet-stream")
