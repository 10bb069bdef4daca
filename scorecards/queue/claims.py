"""This module defines a claim on a trial, and its result in the form that is stored."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from everdict.core.digests import text_digest
from everdict.core.text import storable
from everdict.schemas.results import Evidence, Failure, Findings, Outcome
from everdict.schemas.scores import UNGRADED, Score
from everdict.schemas.trace import Error, Usage, stored_usage
from everdict.wording.explanations import in_one_line
from runners.reuse.recordings import StoredRecording
from scorecards.rules.causes.signs import signs_of
from scorecards.rules.verdicts.evidence import evidence_status
from scorecards.rules.verdicts.ladder import Decision


class Traits(NamedTuple):
    """These are the columns of a run that spare its readers the evidence."""

    model: str | None
    usd: float | None
    trace_status: str
    snapshot_status: str
    trace_ms: float | None
    size: int
    signs: str


def traits_of(evidence: Evidence, failure: Failure | None, usd: float | None, size: int) -> Traits:
    models = Counter(event.model for event in evidence.trace if event.kind == "llm_call" and event.model)
    status = evidence_status(evidence, failure)
    model = storable(models.most_common(1)[0][0][:200]) if models else None
    took = max(evidence.trace[-1].t - evidence.trace[0].t, 0) if evidence.trace else None
    return Traits(
        model, usd, status.trace, status.snapshot, evidence.traced_ms or took, size, signs_of(evidence).stored()
    )


_STEPS: dict[Outcome, tuple[str, str]] = {
    "passed": ("ok", "PASS"),
    "failed": ("failed", "FAIL"),
    "unmeasured": ("info", "NO VERDICT"),
    "error": ("failed", "ERROR"),
    "cancelled": ("info", "CANCELLED"),
}


class Place(NamedTuple):
    """A place is where a run was put and what it counts for there. A scorecard with no pool leaves it empty."""

    runtime: str | None = None
    cpu: float | None = None
    memory_mb: int | None = None


_NOWHERE = Place()


class Paid(NamedTuple):
    usd: float
    tokens: int
    user_usage: Usage | None


@dataclass(slots=True)
class Claim:
    """The run's id is the lease: a result counts only while the trial still names it."""

    trial_id: int
    run_id: str
    case_id: str
    number: int
    retries_used: int = 0
    source: str | None = None
    """This is the trial's link to a trace, if it runs no agent."""
    case_document: str = ""
    trace_document: str | None = None
    checkpoint: str | None = None
    """This is set while the run has a sandbox that another worker could adopt."""
    lost: str = ""
    """This is why its sandbox was not there to adopt."""
    abandoned: bool = False
    """Its scorecard has ended, so nobody will adopt its sandbox."""
    adopted: bool = False
    """Its run was stored by an earlier claim."""
    place: Place = _NOWHERE
    paid: Paid | None = None
    """This is what its run is known to have cost by the time that it was interrupted."""
    recordings: dict[str, StoredRecording] = field(default_factory=dict)
    """These are what the baseline's trial of the same case and number recorded, by caller."""

    @property
    def lease(self) -> str:
        return self.run_id


Admitted = tuple[list[Claim], int | None]
"""These are the trials that may start, and how many more could, if a limit is in sight."""


class Finished:
    def __init__(
        self,
        claim: Claim,
        findings: Findings,
        evidence: Evidence,
        decision: Decision,
        started_at: datetime | None = None,
    ) -> None:
        self.claim = claim
        self.outcome = decision.outcome
        self.state: str = decision.outcome
        self.failure = findings.failure
        self.findings = findings.to_json()
        self.evidence = evidence.to_json()
        self.digest = result_digest(self.findings, self.evidence)
        usage = stored_usage(evidence.trace, may_lack_calls=bool(evidence.may_lack_calls))
        self.usage = usage.to_json() if usage else None
        self.usd = usage.usd if usage else 0.0
        self.tokens = usage.total_tokens if usage else 0
        marks = findings.reuse
        self.is_free = bool(marks and marks.whole)
        if marks:
            # Its usage is what it would have cost, and these are what was paid.
            self.usd = (0 if marks.whole else max(self.usd - marks.reused_usd, 0)) + marks.check_usd
            self.tokens = (0 if marks.whole else max(self.tokens - marks.reused_tokens, 0)) + marks.check_tokens
        if untraced := evidence.untraced_usage:
            self.usd += untraced.usd
            self.tokens += untraced.total_tokens
        self.reused_calls = sum(one.reused_calls for one in (findings.reuse, findings.user_reuse) if one)
        self.recordings: dict[str, StoredRecording] = {}
        self.user_usage = findings.conversation.user_usage if findings.conversation else None
        self.second_chance = ""
        """This is why it goes again without using up a retry."""
        self.finished_at = datetime.now(UTC)
        self.started_at = started_at
        self.step_status, self.step_message = step_for(self.outcome, findings)
        if self.reused_calls:
            self.step_message += " · reused"
        self.unpriced = bool(usage and usage.unpriced_calls)
        self.cost_unknown = self.unpriced or (self.failure is not None and self.failure.code == "TRACE_COLLECT_FAILED")
        usd = usage.usd if usage and not self.cost_unknown else None
        self.traits = traits_of(evidence, self.failure, usd, len(self.evidence))

    def goes_again(self, retries: int) -> bool:
        retryable = self.failure is not None and self.failure.retryable and self.claim.retries_used < retries
        return retryable or bool(self.second_chance)

    @property
    def cut_short(self) -> bool:
        """Its agent was stopped, or died, before it could say what it had spent."""
        if self.failure is None or self.failure.code == "USER_FAILED":
            return False
        return self.usage is None and self.failure.stage == "run"

    def await_judges(self) -> None:
        self.state, self.step_status, self.step_message = "judging", "info", "Ran, and goes to the judges."

    @property
    def graded(self) -> bool:
        return self.outcome not in ("error", "cancelled")


def step_for(outcome: Outcome, findings: Findings) -> tuple[str, str]:
    """Returns the status and the message of a trial's step."""
    status, message = _STEPS[outcome]
    reason = in_one_line(findings) if outcome != "passed" else ""
    return status, f"{message} · {reason}" if reason else message


def result_digest(findings: str, evidence: str) -> str:
    return text_digest(f"{findings}\n{evidence}")


def ungraded(failure: Failure) -> Findings:
    placeholder = Score(grader_id=UNGRADED, metric="error", status="unmeasured", reason="missing_evidence")
    return Findings(scores=[placeholder], failure=failure)


def no_evidence(failure: Failure) -> Evidence:
    return Evidence(trace=[Error(kind="error", message=failure.message)])


def abandoned(claim: Claim, failure: Failure) -> Finished:
    """Returns the result of a run that its worker did not see to the end."""
    decision = Decision("cancelled" if failure.code == "CANCELLED" else "error")
    result = Finished(claim, ungraded(failure), no_evidence(failure), decision)
    if claim.paid:
        result.usd, result.tokens, result.user_usage = claim.paid
    return result
