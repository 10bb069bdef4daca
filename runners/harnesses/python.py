"""The Python harness calls a function of the user's: on warm workers, or in the trial's own sandbox if it must."""

import json
import re
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from everdict.core import limits
from everdict.errors import BadRequest
from everdict.schemas.cases import EvalCase
from everdict.schemas.harnesses import HarnessSpec, with_secrets
from everdict.schemas.scorecards import UNUSABLE
from runners.failures import TrialError, failure
from runners.harnesses.command import CommandHarness
from runners.job import AgentRun, HarnessContext, Job
from runners.python_workers import one_call
from runners.python_workers.endings import Ending
from runners.python_workers.pool import Caller, WorkerPool
from runners.python_workers.program import Function, local_interpreter
from runners.python_workers.runs import add_answer, answer_of, failure_of, run_of
from runners.python_workers.template import Recipe
from runners.sandboxes.base import COULD_NOT_START, Exit, File

if TYPE_CHECKING:
    from runners.gateway.callers import SharedProcess

_OFFERED = ("vars", "params", "model", "messages", "case_id", "trial")
_NUMBER_OR_BOOLEAN = re.compile(r"true|false|-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")


class PythonHarness(CommandHarness):
    loads_hook = True

    def __init__(self, spec: HarnessSpec, context: HarnessContext | None = None) -> None:
        super().__init__(spec.model_copy(update={"command": "python3"}), context)
        assert spec.python
        self.spec = spec
        self._function = Function(spec.python, _OFFERED, "task", self._settings_to_take())
        # Which values the function declares is known only once it is imported, and is checked then.
        self.placeholders |= {"task", "messages", *spec.params}
        if spec.model:
            self.placeholders.add("model")
        self._files: list[File] = []
        self._pool: WorkerPool | None = None
        self._shared_gateway: SharedProcess | None = None
        self._makes_untied_calls = False
        self._opening = threading.Lock()
        self._callers: dict[str, Caller] = {}

    def _settings_to_take(self) -> dict[str, str]:
        """What `setup` uses has an effect already, and so has a registered model, which sets variables."""
        must_take = {}
        if self.spec.params.keys() - self.placeholders:
            must_take["params"] = "harness.params would change nothing"
        if self.spec.model and "model" not in self.placeholders and self.context.model is None:
            must_take["model"] = "harness.model would change nothing"
        return must_take

    def check(self, case: EvalCase) -> None:
        if self.spec.replayable and not self.spec.image and not _holds_module(self.spec):
            raise BadRequest(
                f"harness.replayable: {self.spec.python} is not among the harness's files, so a replay would find "
                "today's code and hide a regression."
            )

    def _has_own_trace(self, job: Job) -> bool:
        return self.spec.trace.kind == "file" or bool(job.tracing and job.tracing.pulled)

    def _needs_sandbox(self, job: Job) -> bool:
        """A trace of the agent's own is tied to its trial by a file or by variables, and workers share both."""
        has_environment = job.case.env is not None and job.case.env.kind != "prompt"
        uses_folder = job.sandbox_is_graded or has_environment or bool(self.spec.setup)
        return job.contained or uses_folder or self._has_own_trace(job)

    def install(self, job: Job, files: list[File]) -> None:
        self._files = files
        if self._needs_sandbox(job):
            super().install(job, files)

    def run(self, job: Job, *, started: bool = False) -> AgentRun:
        if self._needs_sandbox(job):
            return self._run_in_sandbox(job, started)
        if job.is_conversation or not self._makes_untied_calls:
            run = self._run_on_worker(job)
            if job.is_conversation or run.failure or not (job.gateway and job.gateway.met_untied_call):
                return run
            # Only a process that was started for one trial ties every model call to it.
            self._makes_untied_calls, job.printed = True, None
            job.gateway.start()
        super().install(job, self._files)
        return super().run(job)

    def _run_on_worker(self, job: Job) -> AgentRun:
        pool = self._open(job)
        caller = self._callers.get(job.run_id) or self._new_caller(job, pool)
        caller.printed.clear()
        pool.names(caller)
        with ExitStack() as stack:
            if job.gateway and self._shared_gateway:
                # The wait for the import is no part of the trial's time.
                job.gateway.start()
                caller.before_again = job.gateway.start
                stack.enter_context(self._shared_gateway.running(job.gateway))
            ending = pool.call(caller, partial(self._request_on_worker, job), job.timeout_sec)
        if not job.is_conversation:
            pool.release(caller)
        return run_of(job, ending, caller.printed)

    def _request_on_worker(self, job: Job, names: Sequence[str]) -> dict[str, Any]:
        return self._request(job, names) | {"token": job.gateway.token if job.gateway else None}

    def _stays_between_turns(self, job: Job) -> bool:
        """A trace of the agent's own may be complete only once its process has ended."""
        return job.is_conversation and not self._has_own_trace(job)

    def _run_in_sandbox(self, job: Job, started: bool) -> AgentRun:
        if job.keeps_processes or not self._stays_between_turns(job):
            return super().run(job, started=started)
        job.after_last_turn = job.sandbox.kill_processes
        run = super().run(replace(job, keeps_processes=True))
        run.kept_processes = False
        return run

    def _open(self, job: Job) -> WorkerPool:
        with self._opening:
            if self._pool is None:
                interpreter = local_interpreter(self.spec.interpreter, job.root)
                env = with_secrets(self.spec.env, job.secrets)
                if job.gateway:
                    self._shared_gateway = job.gateway.gateway.for_process()
                    env = self._shared_gateway.variables(job.sandbox, env, hooked=True)
                import_sec = max(job.timeout_sec, limits.IMPORT_SEC)
                self._pool = WorkerPool(Recipe(self._function, interpreter, self._files, env, import_sec))
            return self._pool

    def _new_caller(self, job: Job, pool: WorkerPool) -> Caller:
        """A conversation has a process to itself, since the agent may keep it in memory from turn to turn."""
        caller = Caller(job.case.id, job.check, fresh=self.spec.isolate or job.isolated or job.is_conversation)
        self._callers[job.run_id], job.printed = caller, caller.printed.output
        job.at_end(lambda: pool.release(self._callers.pop(job.run_id)))
        return caller

    def close(self) -> None:
        with self._opening:
            pool, self._pool = self._pool, None
        if pool:
            pool.close()
        if self._shared_gateway:
            self._shared_gateway.close()

    def _request(self, job: Job, names: Sequence[str]) -> dict[str, Any]:
        case = job.case
        if "messages" not in names and len(case.messages) > 1 and job.turn == 1:
            raise TrialError(UNUSABLE, f"{_sees_one_message(case)}: {self.spec.python} has no parameter `messages`.")
        params = {name: self._param(job, name) for name in self.spec.params}
        values = {"vars": case.vars, "params": params, "model": self.spec.model}
        offered: dict[str, Any] = values | {"messages": case.conversation, "case_id": case.id, "trial": job.trial}
        given = {name: value for name, value in offered.items() if name in names and value is not None}
        return {"values": given | {"task": case.prompt}}

    def _param(self, job: Job, name: str) -> Any:
        text = job.value(name)
        return json.loads(text) if name in self.spec.json_params and _NUMBER_OR_BOOLEAN.fullmatch(text) else text

    def argv(self, job: Job) -> list[str]:
        function = self._function
        if len(job.case.messages) > 1 and job.turn == 1:
            function = function._replace(must_take={**function.must_take, "messages": _sees_one_message(job.case)})
        named = self.spec.interpreter
        interpreter = (named or "python3") if job.contained else local_interpreter(named, job.root)
        request = self._request(job, _OFFERED) | {"stays": self._stays_between_turns(job), "turn": job.turn}
        return one_call.command_for(job.sandbox, interpreter, function, request)

    def collect(self, job: Job, run: AgentRun, ended: Exit) -> bool:
        try:
            ending = one_call.ending_in(job.sandbox)
        except TrialError as error:
            run.answer, run.failure = None, error.failure
            return True
        if ending is None and ended.code in COULD_NOT_START:
            run.failure = failure(UNUSABLE, f"The interpreter cannot run. {ended.stderr.strip()}")
        elif ending is None:
            run.failure = run.failure or failure_of(Ending("exited"), job.timeout_sec, ended.stderr)
        else:
            run.failure = failure_of(ending, job.timeout_sec, ended.stderr)
            run.traced_ms = ending.ms
        answer, run.answer_cut = answer_of(ending)
        run.answer, ran_well = answer, run.failure is None
        super().collect(job, run, ended)
        if ran_well and run.failure is None:
            # What the function returned is its answer, whatever its own trace ends in.
            run.answer = answer
            add_answer(run)
        return True


def _holds_module(spec: HarnessSpec) -> bool:
    stem = (spec.python or "").partition(":")[0].replace(".", "/")
    paths = {file.path.removeprefix("src/") for file in spec.files}
    return not paths.isdisjoint((f"{stem}.py", f"{stem}/__init__.py"))


def _sees_one_message(case: EvalCase) -> str:
    return f"The case {case.id!r} is a conversation, and the agent would see only its newest message"
