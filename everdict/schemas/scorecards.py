"""Scorecards and runs as the API serves them."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from everdict.core import limits
from everdict.schemas.base import PageQuery, Positive, Shape
from everdict.schemas.budgets import Estimate
from everdict.schemas.cases import EvalCase
from everdict.schemas.conversations import SealedUser
from everdict.schemas.fixes import Fixes
from everdict.schemas.gate_records import GateRecord, SubmittedGate
from everdict.schemas.harnesses import Environment, Pins
from everdict.schemas.judges import SealedModel, SealedPart
from everdict.schemas.mappings import SpanAttrMapping
from everdict.schemas.matrix_axes import Variant
from everdict.schemas.model_specs import ModelPrices
from everdict.schemas.platforms import ExportedCase, SourceSpec, TraceSinkRecord
from everdict.schemas.policy import PolicyResolution, PolicyStamp, VerdictPolicy
from everdict.schemas.registry import Ref
from everdict.schemas.results import CaseResult, Evidence, Failure, FailureClass, Outcome
from everdict.schemas.reuse import ReusePlan
from everdict.schemas.runners import Provenance, is_self_hosted
from everdict.schemas.runtimes import PooledRuntime, RuntimeSpec
from everdict.schemas.scores import GraderSpec
from everdict.schemas.submissions import Budget, CallerOrigin, CaseGraders, CaseSelection, Webhook
from everdict.schemas.summaries import Rollup
from everdict.schemas.trace import TraceEvent, Usage

IDENTITY_VERSION = 1

ScorecardStatus = Literal["queued", "running", "succeeded", "failed", "cancelled", "superseded"]
UNSETTLED = ("queued", "running")
Phase = Literal["dispatch", "judges", "offload", "persist"]


class Origin(CallerOrigin):
    source: str
    pin_overrides: Pins | None = None
    variant: Variant | None = Field(default=None, description="Present if a matrix started it.")
    schedule_id: str | None = None
    retry_of: str | None = None
    rerun: bool | None = Field(default=None, description="It took the settings of `retryOf`, and none of its results.")
    replaced_verdicts: int | None = Field(
        default=None, description="Failing verdicts that retries threw away, which makes the rate too good."
    )
    mixed_agents: bool | None = Field(default=None, description="Files under `{{root}}` changed between its trials.")


class Subset(CaseSelection):
    total: int
    selected: int


class Tracing(Shape):
    """How traces are collected. One that is pulled and has no `source` comes from everdict's own store."""

    pulled: bool = False
    source: SourceSpec | None = None
    mapping: SpanAttrMapping | None = None


class GatewayPlan(Shape):
    """This is how a harness's model calls are forwarded, besides what its `env` says."""

    env: Environment = Field(default={}, description="The usual keys and base URLs that were found at submit.")


class Ingested(Shape):
    store_prefix: str = Field(description="Of the keys of its sealed traces.")
    unmatched: int = Field(description="Traces that belong to no case of the dataset, and so were not scored.")
    first_unmatched: list[str]


class Export(Shape):
    sink: str
    status: Literal["pending", "succeeded", "partial", "failed"]
    exported: int = 0
    url: str | None = None
    message: str | None = None
    cases: list[ExportedCase] = Field(default=[], description="The first 200, those that failed first.")
    exported_at: datetime | None = None


class Orchestration(Shape):
    """With the resolved harness, all that a resume or a retry needs."""

    runtime: str = Field(description="Of a pool, the first.")
    runtime_spec: RuntimeSpec | None = None
    pool: list[PooledRuntime] | None = Field(default=None, description="Present if each trial has to be placed.")
    oom_auto_boost: bool = False
    trials: int
    concurrency: int
    retries: int
    timeout_sec: float
    graders: list[GraderSpec] | None = None
    case_graders: CaseGraders = Field(default="replace", description="What `graders` does to a case's own.")
    replaced_graders: dict[str, int] | None = Field(default=None, description="For each, the cases that had it.")
    grader_revisions: dict[str, int] | None = Field(default=None, description="Of the graders' code, where not 1.")
    grader_sources: dict[str, str] | None = Field(default=None, description="A digest of each outside grader's code.")
    grader_folder: str | None = Field(default=None, description="Where a `MODULE:CLASS` is looked for first.")
    judges: list[Ref] = []
    model: SealedModel | None = Field(default=None, description="The registered model that the harness names.")
    service_models: dict[str, SealedModel] = Field(default={}, description="Those that its services name.")
    prices: ModelPrices | None = Field(default=None, description="The eval's own. Each call holds those that it got.")
    user: SealedUser | None = None
    record: bool | None = Field(default=None, description="Its model replies are kept for later gates to reuse.")
    reuse: ReusePlan | None = Field(default=None, description="Present if it may reuse its baseline's replies.")
    min_pass_rate: float | None = None
    tracing: Tracing | None = None
    gateway: GatewayPlan | None = Field(default=None, description="Present if model calls go through the gateway.")
    ingest: Ingested | None = Field(default=None, description="Present if no agent ran.")
    trace_sink: TraceSinkRecord | None = None
    webhook: Webhook | None = None
    budget: Budget | None = None
    root: str | None = None
    isolate: bool | None = Field(default=None, description="No trial shares a process, as in a gate's extra trials.")
    secrets: list[str] = Field(default=[], description="The names of the secrets that its trials use.")
    decides: bool = Field(description="Something in it can give a verdict.")

    @property
    def runs_on(self) -> str:
        return ",".join(member.name for member in self.pool) if self.pool else self.runtime

    @property
    def uses_case_graders(self) -> bool:
        return self.graders is None or self.case_graders == "add"

    @property
    def sees_model_calls(self) -> bool:
        return self.tracing is not None or self.gateway is not None

    def has_every_step(self, evidence: Evidence) -> bool:
        """Says whether a stored trace shows that the agent called no other tools."""
        seen_by_gateway = self.gateway is not None and any(event.kind == "llm_call" for event in evidence.trace)
        return evidence.trace_sealed and (self.tracing is not None or seen_by_gateway)

    @property
    def self_hosted(self) -> bool:
        return is_self_hosted(self.runtime)


class SealedDataset(Ref):
    digest: str


class SealedHarness(Ref):
    spec_digest: str
    model: str | None = None
    model_digest: str | None = None
    service_models: dict[str, str] | None = None


class JudgeSeal(Ref):
    digest: str = Field(description="Of the judge with all that it refers to.")
    spec_digest: str
    rubric: SealedPart | None = None
    model: SealedPart | None = None
    harness: SealedPart | None = None


class Manifest(Shape):
    """Digests of exactly what was evaluated, sealed at submit."""

    identity_version: int
    dataset: SealedDataset
    harness: SealedHarness
    grading: str
    user: str | None = Field(default=None, description="The digest of the simulated user.")
    verdict_policy: VerdictPolicy | None = None
    judges: list[JudgeSeal] | None = Field(default=None, description="Those in force at the scoring revision.")
    cases: dict[str, str] | None = None
    grading_cases: dict[str, str] | None = None


UNUSABLE = "FUNCTION_UNUSABLE"
"""This is the code of a scorecard whose Python agent cannot be imported or called."""


class ScorecardError(Shape):
    code: str
    message: str
    phase: Phase | None = None


class StepRecord(Shape):
    ts: datetime
    phase: str
    status: Literal["started", "ok", "failed", "info"]
    message: str
    case_id: str | None = None


class CaseRun(Shape):
    case_id: str
    trial: int
    run_id: str


class JudgeUsage(Shape):
    """A count or a cost that no call reported is absent, not 0."""

    calls: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    usd: float | None = None


class MovedVerdict(Shape):
    case_id: str
    task: str | None = Field(default=None, description="The start of the task, if the case's id was derived.")
    trial: int
    before: bool | None = None
    after: bool | None = None


class Movement(Shape):
    """How verdicts differ from the revision before."""

    to_pass: int
    to_fail: int
    gained: int = Field(description="Had no verdict, and have one now.")
    lost: int
    trials: list[MovedVerdict] = Field(description="The first 200.")


class ScoringRecord(Shape):
    revision: int
    kind: Literal["initial", "rescore"]
    judges: list[JudgeSeal] = Field(description="Those that this pass ran.")
    removed_judges: list[str] | None = None
    restored: int | None = Field(default=None, description="The earlier revision whose scores it brought back.")
    score_plane_digest: str
    usage: JudgeUsage | None = None
    moved: Movement | None = None
    analysis_ref: str
    created_by: str
    created_at: datetime


class Spending(Shape):
    runs: int = Field(description="Leaves out those whose every reply was reused.")
    reused_runs: int | None = Field(default=None, description="Runs that reused a reply of the baseline.")
    usd: float
    unpriced: int | None = Field(default=None, description="Runs and judges' calls whose cost `usd` lacks.")
    inherited_usd: float | None = Field(
        default=None,
        description="What the runs that it inherited cost. Another scorecard spent that, so `usd` lacks it.",
    )

    @property
    def whole_usd(self) -> float:
        return self.usd + (self.inherited_usd or 0)


class Progress(Shape):
    status: ScorecardStatus = Field(description="`running` for as long as a scoring pass or its gate is, too.")
    interrupted: bool = Field(description="Unfinished, and nothing is running it until it is resumed.")
    stage: Literal["trials", "scoring", "gate"] = Field(default="trials", description="What the counts are of.")
    requested: int
    done: int
    passed: int
    failed: int
    eta_seconds: int | None = Field(default=None, description="Until its agents are done, once the first has finished.")


class ScorecardHeader(Shape):
    id: str
    tenant: str
    kind: Literal["scorecard", "experiment", "confirmation"]
    status: ScorecardStatus
    interrupted: bool | None = None
    dataset: Ref
    harness: Ref
    runtime: str | None = Field(default=None, description="Absent for an ingest.")
    cases: int
    requested: int
    subset: Subset | None = None
    origin: Origin
    error: ScorecardError | None = None
    superseded_by: str | None = None
    parent_id: str | None = Field(default=None, description="The candidate whose gate asked for these trials.")
    revision: int | None = Field(default=None, description="The scoring revision that is shown.")
    scoring_pass: int | None = Field(default=None, description="The revision that a new pass is working on.")
    scoring_error: str | None = Field(default=None, description="Why the last scoring pass took no effect.")
    spent: Spending
    verdict_policy: PolicyStamp
    policy_resolution: PolicyResolution
    headline_pass_rate: float | None = None
    created_by: str
    created_at: datetime
    settled_at: datetime | None = None
    updated_at: datetime


class ScorecardSummary(Rollup, ScorecardHeader):
    """A row of the list."""


class InlineResults(Shape):
    suite_id: str
    harness: str
    results: list[CaseResult]


class FinalOutcome(Shape):
    """What `everdict run` says with its exit code: 0, 1 and 3, in the order of `result`."""

    result: Literal["pass", "below_the_bar", "could_not_tell"]
    reason: str | None = None


class ScorecardRecord(ScorecardSummary):
    outcome: FinalOutcome | None = Field(default=None, description="Absent while its trials, judges or gate still run.")
    orchestration: Orchestration
    manifest: Manifest
    scoring: list[ScoringRecord]
    gate: SubmittedGate | None = None
    gates: list[GateRecord]
    export: Export | None = None
    analysis_ref: str | None = None
    eta_seconds: int | None = None
    fixes: Fixes | None = Field(default=None, description="Of a spot check, once it has its totals.")
    scorecard: InlineResults
    case_runs: list[CaseRun]
    steps: list[StepRecord]
    truncated: list[str] = Field(description="The per-case parts that hold only their first entries.")

    @property
    def decision(self) -> GateRecord | None:
        """Of the gate that its submit asked for."""
        return next((decision for decision in self.gates if self.gate and decision.id == self.gate.id), None)


class Plan(Shape):
    """What a submission would run."""

    dataset: Ref
    harness: Ref
    cases: int
    requested: int
    subset: Subset | None = None
    orchestration: Orchestration
    verdict_policy: PolicyStamp
    baseline: str | None = None
    forecast: Estimate


class RunRecord(Shape):
    id: str
    tenant: str
    harness: Ref
    case_id: str
    trial: int | None = None
    status: Literal["queued", "running", "succeeded", "failed"]
    canonical: bool | None = Field(default=None, description="Whether it counts. Absent until its trial has a receipt.")
    verdict: bool | None = None
    usage: Usage | None = None
    error: Failure | None = None
    parent_scorecard_id: str | None = None
    trigger: str
    runtime: str
    provenance: Provenance | None = None
    created_by: str
    created_at: datetime
    updated_at: datetime
    case_spec: EvalCase | None = None
    result: CaseResult | None = Field(default=None, description="Left out of lists.")


class ScorecardFilter(PageQuery):
    dataset: str | None = None
    harness: str | None = None
    judge: str | None = None
    status: ScorecardStatus | None = None
    schedule: str | None = Field(default=None, description="Those that the schedule with this id started.")
    unfinished: bool = Field(default=False, description="Only those that still have work to do.")
    parent_id: str | None = Field(default=None, description="A gate's extra trials, which are otherwise left out.")


class RevisionQuery(Shape):
    revision: Positive | None = Field(default=None, description="Default: the current scoring revision.")


class ResultFilter(PageQuery, RevisionQuery):
    outcome: Outcome | None = None
    group: str | None = Field(default=None, max_length=100, description="The `key` of a cause or a slice.")
    search: str | None = Field(default=None, max_length=1000, description="Words of the task or of the case's id.")
    case_id: str | None = None
    trial: int | None = Field(default=None, ge=0, lt=2**15)


class ProgressQuery(Shape):
    eta: bool = Field(default=True, description="False leaves out `etaSeconds`, which is a third of the work.")


class RunFilter(PageQuery):
    scorecard_id: str | None = None
    case_id: str | None = Field(default=None, description="Of that scorecard.")
    runner: str | None = Field(default=None, description="A self-hosted runner's id or label: all that it ran.")
    scope: Literal["standalone", "all"] = "standalone"


class RetryQuery(Shape):
    only: FailureClass | Literal["all"] | None = Field(
        default=None,
        alias="class",
        description="Default: every trial with no verdict. `agent` takes failing verdicts, and `all` takes both.",
    )


class InlineQuery(RevisionQuery):
    inline: int = Field(default=limits.INLINE_ITEMS, ge=0, le=limits.INLINE_ITEMS, description="Entries per part.")


class RunLogs(Shape):
    run_id: str
    status: Literal["queued", "running", "succeeded", "failed"]
    stdout: str = ""
    stderr: str = ""


class Trajectory(Shape):
    run_id: str
    events: list[TraceEvent]
