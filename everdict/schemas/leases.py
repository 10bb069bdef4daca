"""A self-hosted runner and its server send each other these shapes."""

from pydantic import Field

from everdict.core import limits
from everdict.schemas.base import Shape
from everdict.schemas.harnesses import HarnessSpec
from everdict.schemas.policy import VerdictPolicy
from everdict.schemas.results import Evidence, Findings
from everdict.schemas.runners import Machine
from everdict.schemas.scorecards import Orchestration

PROTOCOL = 1


class LeaseRequest(Machine):
    protocol: int
    count: int = Field(default=1, ge=0, le=limits.CONCURRENCY)


class LeasedJob(Shape):
    job_id: str = Field(description="The id of its run. Each lease has a new one, so a stale lease names nothing.")
    scorecard_id: str
    case_id: str
    trial: int
    case_document: str
    harness: HarnessSpec
    orchestration: Orchestration
    policy: VerdictPolicy
    secrets: dict[str, str]
    repo_token: str | None = None
    spent_usd: float | None = Field(default=None, description="By the scorecard so far, if a gateway keeps its budget.")


class Lease(Shape):
    jobs: list[LeasedJob]
    lease_sec: float


class Printed(Shape):
    stdout: str = Field(max_length=2 * limits.LOG_BYTES)
    stderr: str = Field(max_length=2 * limits.LOG_BYTES)


class Heartbeat(Shape):
    jobs: dict[str, Printed | None] = Field(max_length=limits.CONCURRENCY, description="With any new output, by id.")


class StopOrders(Shape):
    stop: list[str] = Field(description="Jobs that were cancelled, paused or given to another runner.")


class JobResult(Shape):
    findings: Findings
    evidence: Evidence


class Acceptance(Shape):
    accepted: bool = Field(description="False for a lease that is no longer held.")
