"""These shapes hold what one trial produced."""

from typing import Literal

from pydantic import Field

from everdict.schemas.base import Shape
from everdict.schemas.cases import OperatingSystem
from everdict.schemas.conversations import Conversation
from everdict.schemas.judge_evidence import TraceEvidence
from everdict.schemas.reuse import TrialReuse
from everdict.schemas.runners import Provenance
from everdict.schemas.scores import Score
from everdict.schemas.trace import TraceEvent, Usage

EVIDENCE_VERSION = 2

Stage = Literal["dispatch", "install", "run", "collect", "grade"]
FailureClass = Literal["infra", "config", "harness", "agent"]
Outcome = Literal["passed", "failed", "unmeasured", "error", "cancelled"]


class Failure(Shape):
    """What went wrong and whose fault it was. Only the class `agent` can lead to a failing verdict."""

    stage: Stage
    fault: FailureClass = Field(alias="class")
    code: str
    message: str
    retryable: bool = False
    log_tail: str | None = None


class ExecutionManifest(Shape):
    """Where a trial ran, as its sandbox saw it. Absent if no sandbox started."""

    os: OperatingSystem
    os_resolved: Literal["declared", "defaulted"]
    driver: str
    image: str | None = None
    image_digest: str | None = None
    services: dict[str, str] | None = Field(default=None, description="The image of each, with its digest.")
    kept_processes: bool | None = Field(default=None, description="The agent's processes ran on during grading.")


class PromptSnapshot(Shape):
    kind: Literal["prompt"]
    output: str = ""


class RepoSnapshot(Shape):
    """What the agent changed, against the files as they were when it started."""

    kind: Literal["repo"]
    diff: str = ""
    changed_files: list[str] = []
    head_sha: str | None = Field(default=None, description="The commit that was seeded.")
    problem: str | None = Field(default=None, description="Why the diff is missing or incomplete.")


class BrowserSnapshot(Shape):
    kind: Literal["browser"]
    url: str = ""
    dom: str = ""
    text: str | None = Field(default=None, description="What the page shows. Absent if only its DOM is known.")
    dom_ref: str | None = None
    screenshot: str | None = Field(default=None, description="Base64.")
    screenshot_ref: str | None = None
    console: list[str] | None = Field(default=None, description="The last 200 messages of the page that is shown.")
    problem: str | None = Field(default=None, description="Why the page is missing or incomplete.")


Snapshot = PromptSnapshot | RepoSnapshot | BrowserSnapshot


class TraceRef(Shape):
    """A trace that is still owed. A retry fetches it, and does not run the agent again."""

    kind: str
    run_id: str


class Evidence(Shape):
    """The heavy part of a result."""

    trace: list[TraceEvent]
    snapshot: Snapshot = Field(default_factory=lambda: PromptSnapshot(kind="prompt"))
    execution: ExecutionManifest | None = None
    evidence: TraceEvidence | None = Field(default=None, description="Slots that a mapping filled.")
    source_trace_id: str | None = None
    trace_ref: TraceRef | None = None
    provenance: Provenance | None = None
    evidence_version: int = EVIDENCE_VERSION
    trace_sealed: bool = Field(default=False, description="The producer saw the collection through to its end.")
    truncated: list[Literal["stdout", "stderr"]] | None = Field(default=None, description="Only the end was kept.")
    traced_ms: float | None = Field(default=None, description="How long the agent worked, by its own trace.")
    untraced_usage: Usage | None = Field(
        default=None, description="What was paid beside the trace, as for a try that was discarded."
    )
    may_lack_calls: bool | None = Field(default=None, description="A part is missing that may have held model calls.")


class Findings(Shape):
    """The light part of a result, which is all that a verdict needs."""

    scores: list[Score]
    failure: Failure | None = None
    conversation: Conversation | None = None
    reuse: TrialReuse | None = Field(default=None, description="What its agent reused of a baseline's replies.")
    user_reuse: TrialReuse | None = Field(default=None, description="What its simulated user reused.")


class Decider(Shape):
    metric: str
    grader_id: str
    passed: bool = Field(alias="pass")


class VerdictBasis(Shape):
    authority: Literal["ground_truth", "objective", "judge", "trace_check", "agent_failure"]
    aggregation: Literal["all"] = "all"
    deciders: list[Decider]


class EvidenceStatus(Shape):
    trace: Literal["complete", "partial", "missing", "deferred"]
    snapshot: Literal["complete", "missing"]


class ResultIdentity(Shape):
    case_id: str
    task: str | None = Field(default=None, description="The start of the task, if the case's id was derived.")
    trial: int
    run_id: str
    harness: str
    outcome: Outcome | None = Field(default=None, description="Absent if the verdict policy cannot be resolved.")
    verdict: bool | None = None
    verdict_basis: VerdictBasis | None = None


class TrialVerdict(Findings, ResultIdentity):
    """A result without its evidence."""

    trace_ms: float | None = Field(default=None, description="By the agent's own trace, else from start to answer.")


class CaseResult(Evidence, Findings, ResultIdentity):
    evidence_status: EvidenceStatus
