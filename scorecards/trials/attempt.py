"""An attempt is one run of a trial: sandbox, agent, graders, result. Only `save` reaches the database."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal

from pydantic import ConfigDict

from everdict.core.disk import disk_watch, require_room
from everdict.errors import crash_message
from everdict.schemas.base import Shape
from everdict.schemas.cases import EvalCase
from everdict.schemas.conversations import Conversation
from everdict.schemas.results import (
    BrowserSnapshot,
    Evidence,
    ExecutionManifest,
    Failure,
    Findings,
    RepoSnapshot,
    TraceRef,
)
from everdict.schemas.scores import Score
from judges.graders.base import GradeContext, Grader
from judges.graders.catalog import may_read_sandbox, run_grader
from judges.graders.commands import SandboxGrader
from judges.simulated_user import SimulatedUser
from runners.conversation import converse
from runners.environments.base import BROWSER_PORT, Fixture, needs_agents_processes
from runners.environments.catalog import fixture_for
from runners.failures import Interrupted, TrialError, failure
from runners.harnesses.model_calls import require_a_model_call, run_agent
from runners.job import AgentRun, Job
from runners.sandboxes.absent import AbsentSandbox
from runners.sandboxes.base import Output, Requirements, Sandbox
from scorecards.queue.claims import Claim, Finished, Paid, no_evidence, ungraded
from scorecards.rules.verdicts.ladder import Decision
from scorecards.trials.context import TrialContext
from scorecards.trials.replays import RunReplays


class Checkpoint(Shape):
    """The agent's start and time limit are kept by its sandbox, whose clock is the same for every worker."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    handle: dict[str, str]
    execution: ExecutionManifest
    secrets_seal: str
    """This tells whether the agent was given the secrets that this worker would mask."""
    phase: Literal["agent", "grading"] = "agent"
    mark: dict[str, str]
    prepared: list[dict[str, bytes] | None]
    snapshot: RepoSnapshot | None = None


logger = logging.getLogger(__name__)

_FULL_DISK_WAIT_SEC = 1


class Attempt:
    def __init__(self, context: TrialContext, claim: Claim, save: Callable[[Claim], bool]) -> None:
        """`save` stores the claim's checkpoint, and says whether its lease is still held."""
        self.claim = claim
        self._context = context
        self._save = save
        self._execution: ExecutionManifest | None = None
        self._conversation: Conversation | None = None
        self._user: SimulatedUser | None = None
        self._replays: RunReplays | None = None
        self._interrupted = self._leave_running = False
        self._stop = threading.Event()
        self._to_undo = ExitStack()
        self._sandboxes: list[Sandbox] = []
        self._running: Job | None = None

    def interrupt(self, *, leave_running: bool = False) -> None:
        """Any thread may call this. `leave_running` keeps a container for another worker to adopt."""
        self._leave_running = leave_running and (self._leave_running or not self._interrupted)
        self._interrupted = True
        self._stop.set()
        for sandbox in self._sandboxes[:]:
            sandbox.interrupt()

    def output(self) -> Output:
        """Returns what the agent has printed so far, masked, and nothing after the run. Any thread may call this."""
        job = self._running
        printed = (job.printed or job.sandbox.output)() if job else Output()
        return Output(*map(self._context.masker.mask_unfinished, printed))

    def run(self) -> Finished | None:
        """Returns None if it was interrupted. The claim then has a checkpoint only if its sandbox still runs."""
        try:
            return self._run()
        finally:
            # The job refers back to this attempt. Unless that cycle is broken, the agent's output stays in memory until
            # the garbage collector next runs, which may be hundreds of trials later.
            self._running = None

    def _run(self) -> Finished | None:
        started_at = datetime.now(UTC)
        try:
            findings, evidence = self._run_and_grade()
            if disk_watch.started and not all(score.passed for score in findings.scores):
                self._require_room()
        except Interrupted:
            self._let_go()
            return None
        except Exception as error:
            if disk_watch.note(error):
                # The trial goes back with no result. The wait keeps it from spinning until the command stops.
                self._stop.wait(_FULL_DISK_WAIT_SEC)
                self.interrupt()
            if self._interrupted:
                self._let_go()
                return None
            cause = _cause_of(error, self.claim.run_id)
            findings, evidence = ungraded(cause), no_evidence(cause)
        self._remove()
        if self._running and self._running.gateway:
            evidence.untraced_usage = self._running.gateway.untraced_usage()
        evidence.execution, findings.conversation = self._execution, self._conversation
        decision = self._context.ladder.decide(findings)
        self._context.masker.make_storable(findings, evidence)
        recordings = self._replays.finish(findings) if self._replays else {}
        finished = Finished(self.claim, findings, evidence, decision, started_at)
        finished.recordings = recordings
        if self._replays and self._replays.must_restart:
            finished.second_chance = "runs again with live replies"
        return finished

    def _require_room(self) -> None:
        """An agent that could not write to its folder has not failed its case."""
        if self._execution and self._execution.driver == "local":
            require_room(self._sandboxes[0].workdir)

    def _let_go(self) -> None:
        if self._leave_running and self.claim.checkpoint and not self.claim.abandoned:
            self._sandboxes[0].detach()
        else:
            self._remove()
            self.claim.paid = self._paid_so_far()

    def _paid_so_far(self) -> Paid | None:
        """The trial starts again, but budgets count what this run cost, in the way of a finished one."""
        if self._running is None:
            return None
        trace, findings = self._running.trace_so_far, Findings(scores=[])
        self._context.prices.price_trace(trace)
        if self._replays:
            self._replays.finish(findings)
        part = Finished(self.claim, findings, Evidence(trace=trace), Decision("cancelled"))
        return Paid(part.usd, part.tokens, self._user.usage if self._user else None)

    def _remove(self) -> None:
        self.claim.checkpoint = None
        self._to_undo.close()
        if self._sandboxes:
            self._sandboxes[0].stop()

    def _check(self) -> None:
        if self._interrupted:
            raise Interrupted

    def _new_sandbox(self, requirements: Requirements, suffix: str = "") -> Sandbox:
        runtime, sandbox_id = self._context.runtime, self.claim.run_id + suffix
        sandbox = AbsentSandbox() if requirements.idle else runtime.sandbox(sandbox_id, requirements)
        self._sandboxes.append(sandbox)
        self._check()
        return sandbox

    def _run_and_grade(self) -> tuple[Findings, Evidence]:
        context, harness = self._context, self._context.harness
        case = EvalCase.model_validate_json(self.claim.case_document)
        graders, fixture = context.graders(case), fixture_for(case)
        job = self._running = self._job(case, context.requirements(case, graders))
        job.sandbox_is_graded = any(map(may_read_sandbox, graders))
        saved, agent_started = self._adopt(job) if self.claim.checkpoint else (None, False)
        prepared: list[Any]
        if saved:
            self._execution, mark, prepared = saved.execution, saved.mark, saved.prepared
        else:
            self._execution = job.sandbox.start()
            fixture.seed(job)
            self._execution = harness.install(job, context.files) or self._execution
            prepared, mark = [grader.prepare(job) for grader in graders], fixture.mark(job)
            # A conversation's messages and a gateway's calls are held by this worker alone, so another starts again.
            if harness.adoptable and not (job.is_conversation or job.gateway) and (handle := job.sandbox.handle):
                saved = Checkpoint(
                    handle=handle,
                    execution=self._execution,
                    secrets_seal=context.secrets_seals[0],
                    mark=mark,
                    prepared=prepared,
                )
                self._checkpoint(saved)

        if BROWSER_PORT in mark:
            job.browser_url = f"http://127.0.0.1:{mark[BROWSER_PORT]}"
        job.keeps_processes |= fixture.outlives_agent
        user = self._user = SimulatedUser(context.user_model, job) if context.user_model else None
        if context.reuse and (job.gateway or user):
            self._replays = RunReplays(context.reuse, self.claim, job, user)
        if job.is_conversation:
            run = converse(job, partial(run_agent, harness), user)
            self._conversation = run.conversation
        else:
            run = run_agent(harness, job, started=agent_started)
        job.trace_so_far = run.trace
        if job.gateway:
            job.gateway.close()
            require_a_model_call(job, run)
        if self._replays:
            self._replays.note_run(run)
        context.prices.price_trace(run.trace)
        if run.kept_processes and not fixture.outlives_agent:
            self._execution.kept_processes = True
        lacks_steps = not run.steps_collected and bool(job.tracing or run.gaps)
        sealed = (run.failure is None or run.failure.fault == "agent") and not lacks_steps
        evidence = Evidence(trace=run.trace, trace_sealed=sealed, truncated=run.truncated or None)
        evidence.traced_ms, evidence.may_lack_calls = run.traced_ms, run.may_lack_calls or None
        if tracing := job.tracing:
            evidence.evidence, evidence.source_trace_id = run.slots, run.source_trace_id
            evidence.snapshot = run.browser or evidence.snapshot
            if run.trace_owed:
                evidence.trace_ref = TraceRef(
                    kind=tracing.source.kind if tracing.source else "everdict", run_id=run.trace_owed
                )
        if run.failure and not run.gradeable:
            return ungraded(run.failure), evidence
        again = saved is not None and saved.phase == "grading"
        if saved and again:
            run.snapshot = saved.snapshot
        else:
            _take_snapshot(fixture, job, mark, run)
        evidence.snapshot = run.snapshot or run.browser or evidence.snapshot
        if saved:
            # Grading stops the processes that were kept for it, so it could not be done a second time.
            repeatable = not (run.kept_processes or fixture.outlives_agent) and all(
                grader.repeatable for grader in graders
            )
            self._checkpoint(self._grading(saved, run.snapshot) if repeatable else None)
        scores = [
            _doubted(grader, score) if again else score
            for grader, before in zip(graders, prepared, strict=True)
            for score in run_grader(grader, GradeContext(job, run, before))
        ]
        return Findings(scores=scores, failure=run.failure), evidence

    def _job(self, case: EvalCase, requirements: Requirements) -> Job:
        context = self._context
        gateway = context.gateway.for_trial() if context.gateway else None
        if gateway:
            self._to_undo.callback(gateway.close)
        return Job(
            run_id=self.claim.run_id,
            trial=self.claim.number,
            case=case,
            harness=context.harness.spec,
            sandbox=self._new_sandbox(requirements),
            timeout_sec=case.timeout_sec or context.plan.timeout_sec,
            root=context.plan.root,
            secrets=context.secrets,
            case_files=context.case_files if case.env else None,
            keeps_processes=context.plan.graders is None and needs_agents_processes(case),
            new_sandbox=self._new_sandbox,
            check=self._check,
            stop=self._stop,
            at_end=self._to_undo.callback,
            runtime=context.runtime,
            workspace=context.workspace,
            tracing=context.plan.tracing,
            why_no_local_code=context.why_no_local_code,
            isolated=bool(context.plan.isolate),
            gateway=gateway,
            is_conversation=bool(case.turns or context.plan.user),
        )

    def _adopt(self, job: Job) -> tuple[Checkpoint, bool]:
        saved = Checkpoint.model_validate_json(self.claim.checkpoint or "")
        if saved.secrets_seal not in self._context.secrets_seals:
            self.claim.lost = "Its secrets have changed, so its output could not be masked."
            raise Interrupted
        try:
            return saved, job.sandbox.attach(saved.handle)
        except TrialError as error:
            # Like any lost lease, this uses up none of the trial's retries.
            self.claim.lost = f"Its sandbox could not be adopted. {error}"
            raise Interrupted from error

    def _grading(self, saved: Checkpoint, snapshot: RepoSnapshot | None) -> Checkpoint:
        masked = snapshot and self._context.masker.masked_copy(snapshot)
        return saved.model_copy(update={"phase": "grading", "snapshot": masked})

    def _checkpoint(self, saved: Checkpoint | None) -> None:
        earlier, self.claim.checkpoint = self.claim.checkpoint, saved.to_json() if saved else None
        if not self._save(self.claim):
            # Another worker may have adopted the sandbox, but only if it had a checkpoint to go by.
            self.claim.checkpoint = earlier
            self.interrupt(leave_running=True)
            raise Interrupted


def _take_snapshot(fixture: Fixture, job: Job, mark: dict[str, str], run: AgentRun) -> None:
    snapshot = fixture.snapshot(job, mark)
    if isinstance(snapshot, BrowserSnapshot):
        run.browser = snapshot
    else:
        run.snapshot = snapshot
    if fixture.outlives_agent:
        job.sandbox.kill_processes()


def _doubted(grader: Grader, score: Score) -> Score:
    """A command may fail only because its first, cut-short run has changed the sandbox."""
    if score.passed is not False or not isinstance(grader, SandboxGrader) or grader.own_sandbox:
        return score
    why = "It failed, but in a sandbox where a lost worker had already started it."
    return grader.not_measured("grader_error", why).model_copy(update={"metric": score.metric})


def _cause_of(error: Exception, run_id: str) -> Failure:
    if not isinstance(error, TrialError):
        logger.error("The run %s crashed.", run_id, exc_info=error)
        return failure("INTERNAL", crash_message(error))
    # A sandbox that runs out of memory blames the agent, but here the agent had not started.
    return failure("HARNESS_INSTALL_FAILED", str(error)) if error.failure.fault == "agent" else error.failure
