"""The service harness: it puts each case to an agent behind HTTP, and waits for the end."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING

from everdict.core.text import as_text
from everdict.outbound.http import Outbound
from everdict.schemas.cases import EvalCase
from everdict.schemas.harnesses import HarnessSpec
from everdict.schemas.platforms import Trace
from everdict.schemas.results import ExecutionManifest, Failure
from everdict.schemas.trace import Error, Log, Message
from everdict.workspaces.outbound_policy import configured_policy
from runners.failures import TrialError, failure
from runners.harnesses.base import Harness
from runners.harnesses.service import checks
from runners.harnesses.service.exchange import Exchange
from runners.harnesses.service.replies import (
    Reply,
    answer_in,
    model_call_in,
    reply_of,
    reports_error,
    tool_calls_in,
    why_no_answer,
)
from runners.harnesses.service.requests import ISOLATION_KEYS, Templates
from runners.job import AgentRun, HarnessContext, Job, Mailbox
from runners.sandboxes.base import File
from runners.topologies.order import front_door_of

if TYPE_CHECKING:
    from runners.topologies.topology import Topology

_MAILBOX_SEC = 0.25


class ServiceHarness(Harness):
    def __init__(self, spec: HarnessSpec, context: HarnessContext | None = None) -> None:
        super().__init__(spec, context)
        checks.require_sound(spec)
        # With neither, the address is that of a registered model, which binding fills in.
        url = f"http://localhost:{front_door_of(spec).port}" if spec.services else spec.url or "http://localhost"
        self._templates = Templates(spec, url, self.context.model)
        self.placeholders = checks.placeholders_of(spec, self._templates, self.known_placeholders)
        self._door = spec.front_door
        self._topologies: dict[str, Topology] = {}
        self._lock = threading.Lock()

    def check(self, case: EvalCase) -> None:
        checks.require_servable(self.spec, case, self._templates)

    def check_turns(self, case: EvalCase) -> None:
        checks.require_a_thread(case, self._templates)

    @cached_property
    def _http(self) -> Outbound:
        return Outbound(configured_policy())

    def install(self, job: Job, files: list[File]) -> ExecutionManifest:
        job.sandbox.put(files)
        if not self.spec.services:
            return ExecutionManifest(os="linux", os_resolved="defaulted", driver="http")
        from runners.runtimes.containers import ContainerRuntime
        from runners.topologies.topology import Topology

        assert isinstance(job.runtime, ContainerRuntime)
        with self._lock:
            if (site := job.runtime.spec.to_json()) not in self._topologies:
                self._topologies[site] = Topology(self.spec, job.runtime, self.context, files)
        job.services = self._topologies[site].up(job)
        return job.services.execution.model_copy()

    def run(self, job: Job, *, started: bool = False) -> AgentRun:
        run = AgentRun([Message(kind="message", role="user", text=job.case.prompt)], None)
        exchange = Exchange(job.services.http if job.services else self._http, job, self._door.completion)
        try:
            with self._mailbox(job, exchange.limit_sec) as mailbox:
                ending, trace_id = self._converse(job, exchange, mailbox)
            run.duration_ms = exchange.elapsed_ms
            self._read(job, run, ending, trace_id)
        except TrialError as error:
            run.failure, run.duration_ms = error.failure, exchange.elapsed_ms
        if run.failure and job.services:
            run.failure = job.services.breakdown() or run.failure
        if run.failure:
            run.trace.append(Error(kind="error", t=run.duration_ms, message=run.failure.message))
        return run

    def _mailbox(self, job: Job, seconds: float) -> AbstractContextManager[Mailbox]:
        if self._door.completion.mode != "callback":
            return nullcontext(Mailbox("", lambda: None))
        assert self.context.callbacks
        return self.context.callbacks.open(job.run_id, self._door.completion, seconds)

    def _converse(self, job: Job, exchange: Exchange, mailbox: Mailbox) -> tuple[Reply | Trace | Failure, str]:
        """What ended the run, and the id by which the agent knows it."""
        request = self._templates.submit(_values(job, mailbox.url, job.run_id), job.secrets)
        reply = exchange.submit(request)
        known_as = job.run_id
        if path := self._door.correlate.path:
            if not isinstance(found := reply.at(path), str | int) or found == "":
                raise TrialError("HARNESS_RUN_FAILED", f"The agent's reply has no id at {path}.", reply.text)
            known_as = as_text(found)
        match self._door.completion.mode:
            case "poll":
                return exchange.poll(self._templates.status(request, _values(job, "", known_as))), known_as
            case "callback":
                for _ in exchange.looks(_MAILBOX_SEC):
                    if (text := mailbox.look()) is not None:
                        return reply_of(text), known_as
                raise exchange.timed_out(reply.text)
            case "trace":
                return self._await_trace(job, exchange, known_as), known_as
        return reply, known_as

    def _await_trace(self, job: Job, exchange: Exchange, trace_id: str) -> Trace | Failure:
        """The span of the request itself may have ended long before the work, so a whole trace is not enough."""
        from runners.harnesses import traces

        assert job.tracing
        found: Trace | Failure = failure(traces.COLLECT_FAILED, "There was no time to look for its trace.")
        for _ in exchange.looks((self._door.completion.interval_ms or 2000) / 1000):
            found = traces.peek(job.workspace, job.tracing, trace_id)
            if isinstance(found, Trace) and not found.gaps and not _has_own_root(found):
                found = failure(
                    traces.COLLECT_FAILED, "No span of the agent's own holds its calls, so its end is unknown."
                )
                continue
            if isinstance(found, Trace) and not found.gaps and (found.answer is not None or found.failure):
                traces.forget(job.workspace, job.tracing, trace_id)
                return found
            if isinstance(found, Failure) and not found.retryable:
                return found
        if isinstance(found, Trace):
            raise exchange.timed_out()
        return found

    def _read(self, job: Job, run: AgentRun, ending: Reply | Trace | Failure, trace_id: str) -> None:
        if not isinstance(ending, Reply):
            from runners.harnesses.traces import take

            take(run, ending, owed_as=trace_id)
            return
        if ending.matches(self._door.completion.failed):
            run.failure = failure("AGENT_EXITED", "The agent reported that it had failed.", ending.text)
        elif self._is_error(ending):
            raise TrialError("UPSTREAM_ERROR", "The endpoint reports an error in a successful response.", ending.text)
        elif bad := ending.bad_ending():
            run.failure = failure(bad.code, bad.message)
            if run.failure.fault != "agent":
                raise TrialError(bad.code, bad.message, ending.text)
        self._add_steps(job, run, ending, trace_id)
        t = run.duration_ms or 0
        if (answer := answer_in(ending, self._door.answer)) is not None:
            run.answer = answer
            run.trace.append(Message(kind="message", t=t, role="assistant", text=answer))
        elif run.answer is None or self._door.answer:
            run.answer = None
            run.trace.append(Log(kind="log", t=t, stream="stdout", text=ending.text))
            # What a browser agent did is in the page, so it need not say anything.
            if self._door.answer or not job.browser_url:
                missing = failure("ANSWER_MISSING", why_no_answer(ending, self._door.answer), ending.text)
                run.failure = run.failure or missing

    def _is_error(self, reply: Reply) -> bool:
        if self.spec.is_chat:
            return bool(reply.at("error")) or not (reply.at("choices") or reply.streamed or self._door.answer)
        return reports_error(reply)

    def _add_steps(self, job: Job, run: AgentRun, reply: Reply, trace_id: str) -> None:
        if self._door.trace_inline or (job.tracing and job.tracing.pulled):
            from runners.harnesses import traces

            assert job.tracing
            if inline := self._door.trace_inline:
                steps = reply.at(inline.path) if inline.path else reply.document
                traces.take(run, traces.from_reply(steps, inline.path, job.tracing.mapping))
            else:
                found = traces.pull_for_run(job.workspace, job.tracing, trace_id, patient=run.failure is None)
                traces.take(run, found, owed_as=trace_id)
        elif call := model_call_in(reply, self.spec.model, self.context.prices):
            call.latency_ms = run.duration_ms
            run.trace += [call, *tool_calls_in(reply)]
            run.cost_collected, run.steps_collected = True, self.spec.offers_tools
        else:
            run.trace += tool_calls_in(reply)


def _has_own_root(trace: Trace) -> bool:
    """Calls that hang straight from the request's `traceparent` look like a whole trace after each of them."""
    steps = [event for event in trace.events if event.duration_ms is not None]
    ids = {step.span_id for step in steps}
    return any(step.parent_id is None or (step.kind == "span" and step.parent_id not in ids) for step in steps)


def _values(job: Job, callback_url: str, run_id: str) -> Callable[[str], str]:
    def value(name: str) -> str:
        if name in ISOLATION_KEYS:
            return ISOLATION_KEYS[name].format(job.run_id)
        own = {"callback_url": callback_url, "run_id": run_id, "traceparent": job.traceparent}
        return own[name] if name in own else job.value(name)

    return value
