"""This is a trial that reads a trace in place of running an agent."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from django.db import connection

from everdict.errors import crash_message
from everdict.schemas.base import Shape
from everdict.schemas.cases import EvalCase
from everdict.schemas.platforms import Trace
from everdict.schemas.results import Evidence, Failure, Findings, Snapshot
from everdict.schemas.scores import Score
from everdict.schemas.trace import Message
from everdict.storage.database import DATABASE_TROUBLE
from ingest.models import Trajectory
from ingest.store import seal
from judges.graders.base import Grader
from judges.graders.catalog import grade_without_sandbox
from judges.graders.commands import SandboxGrader
from judges.graders.traces import Cost, Latency, Steps
from runners.failures import failure
from runners.harnesses.traces import attach, collect
from runners.job import AgentRun
from scorecards.models import Run
from scorecards.queue.claims import Claim, Finished, no_evidence, ungraded
from scorecards.trials.context import TrialContext


class TraceLink(Shape):
    key: str | None = None
    """This is the key of our own sealed copy."""
    external_id: str | None = None
    """This is its id at the scorecard's source, until the copy is sealed."""
    earlier_run: str | None = None
    """This is a run whose agent is done, and that lacks only its trace."""
    snapshot: Snapshot | None = None
    scores: list[Score] | None = None


logger = logging.getLogger(__name__)

_ALWAYS: list[Grader] = [Steps(), Cost(), Latency()]


def load_traces(workspace: str, claims: Sequence[Claim]) -> None:
    """Loads them for a whole batch of claims in one query."""
    keys = {TraceLink.model_validate_json(claim.source).key: claim for claim in claims if claim.source}
    rows = Trajectory.objects.filter(workspace_id=workspace, key__in=list(filter(None, keys)))
    for key, document in rows.values_list("key", "document"):
        keys[key].trace_document = document


class TraceAttempt:
    def __init__(self, context: TrialContext, claim: Claim) -> None:
        assert claim.source
        self.claim = claim
        self._context = context
        self._link = TraceLink.model_validate_json(claim.source)
        self._case = EvalCase.model_validate_json(claim.case_document)

    def interrupt(self, *, leave_running: bool = False) -> None:
        """A reading is short, and a result that comes too late is refused anyway."""

    def run(self) -> Finished | None:
        started_at = datetime.now(UTC)
        try:
            findings, evidence = self._complete() if self._link.earlier_run else self._read()
        except DATABASE_TROUBLE:
            return None
        except Exception as error:
            logger.exception("The run %s crashed.", self.claim.run_id)
            cause = failure("INTERNAL", crash_message(error))
            findings, evidence = ungraded(cause), no_evidence(cause)
        finally:
            connection.close()
        decision = self._context.ladder.decide(findings)
        self._context.masker.make_storable(findings, evidence)
        return Finished(self.claim, findings, evidence, decision, started_at)

    def _sealed_trace(self) -> Trace | Failure:
        if self.claim.trace_document:
            return Trace.model_validate_json(self.claim.trace_document)
        context, link = self._context, self._link
        if link.external_id is None or link.key is None:
            return failure("TRACE_COLLECT_FAILED", "Its sealed trace is no longer in the store.")
        assert context.plan.tracing
        found = collect(context.workspace, context.plan.tracing, link.external_id, tries=1, for_run=False)
        return found if isinstance(found, Failure) else next(seal(context.workspace, [(link.key, found)]))[1]

    def _read(self) -> tuple[Findings, Evidence]:
        trace, link = self._sealed_trace(), self._link
        if isinstance(trace, Failure):
            cause = trace.model_copy(update={"stage": "dispatch"})
            return ungraded(cause), no_evidence(cause)
        run = AgentRun([], None)
        if trace.task and not any(event.kind == "message" and event.role == "user" for event in trace.events):
            run.trace.append(Message(kind="message", role="user", text=trace.task))
        attach(run, trace)
        self._context.prices.price_trace(run.trace)
        if run.answer is None and trace.unread:
            run.failure = run.failure or failure("ANSWER_MISSING", " ".join(trace.unread))
        run.duration_ms = trace.duration_ms
        evidence = Evidence(trace=run.trace, evidence=run.slots, source_trace_id=trace.trace_id or link.external_id)
        evidence.may_lack_calls = run.may_lack_calls or None
        if snapshot := link.snapshot or run.browser:
            evidence.snapshot = snapshot
        if run.failure and not run.gradeable:
            return ungraded(run.failure), evidence
        graders = self._context.graders(self._case)
        graders = [*graders, *(grader for grader in _ALWAYS if grader.kind not in {own.kind for own in graders})]
        scores = self._grade(graders, run) + (link.scores or [])
        return Findings(scores=scores, failure=run.failure), evidence

    def _complete(self) -> tuple[Findings, Evidence]:
        """Fetches the trace that an earlier run still lacked, and grades again what depends on it."""
        context, link = self._context, self._link
        assert link.external_id and link.earlier_run and context.plan.tracing
        earlier = Run.objects.get(pk=link.earlier_run)
        findings = Findings.model_validate_json(earlier.findings or "")
        evidence = Evidence.model_validate_json(earlier.evidence or "")
        trace = collect(context.workspace, context.plan.tracing, link.external_id, tries=1)
        if isinstance(trace, Failure):
            return Findings(scores=findings.scores, failure=trace.model_copy(update={"retryable": False})), evidence
        events = [event for event in evidence.trace if event.kind != "error"]
        printed = next((event for event in events if event.kind == "message" and event.role == "assistant"), None)
        run = AgentRun([*events[:1]], printed.text if printed else None, duration_ms=events[-1].t)
        attach(run, trace)
        context.prices.price_trace(run.trace)
        run.browser = evidence.snapshot if evidence.snapshot.kind == "browser" else run.browser
        if printed and context.harness.spec.kind == "service":
            # What a service replied is its answer, whatever its trace says.
            run.answer, printed = printed.text, None
        run.trace += [event for event in events[1:] if event is not printed or trace.answer is None]
        graders = [grader for grader in context.graders(self._case) if not isinstance(grader, SandboxGrader)]
        kept = [score for score in findings.scores if score.grader_id not in {grader.grader_id for grader in graders}]
        whole: dict[str, Any] = {
            "trace": run.trace,
            "evidence": run.slots,
            "trace_ref": None,
            "trace_sealed": run.failure is None and run.steps_collected,
            "may_lack_calls": run.may_lack_calls or None,
        }
        whole |= {"source_trace_id": trace.trace_id}
        return Findings(scores=kept + self._grade(graders, run), failure=run.failure), evidence.model_copy(update=whole)

    def _grade(self, graders: list[Grader], run: AgentRun) -> list[Score]:
        why = "It needs the agent's sandbox, and a trace has none. Give the ingest other 'graders'."
        claim = self.claim
        return grade_without_sandbox(
            graders,
            run,
            run_id=claim.run_id,
            trial=claim.number,
            case=self._case,
            root=self._context.plan.root,
            why_no_local_code=self._context.why_no_local_code,
            why=why,
        )
