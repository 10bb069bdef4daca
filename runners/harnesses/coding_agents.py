"""These harnesses drive Claude Code and Codex, whose streams of events are read as ingested ones would be."""

import json
from abc import abstractmethod
from typing import ClassVar

from everdict.core import limits
from everdict.errors import BadRequest
from everdict.schemas.cases import EvalCase
from everdict.schemas.harnesses import HarnessSpec
from everdict.schemas.platforms import Trace
from everdict.schemas.results import Failure
from everdict.schemas.trace import LlmCall
from runners.commands.template import command_template
from runners.failures import failure
from runners.harnesses.command import CommandHarness
from runners.job import AgentRun, HarnessContext, Job
from runners.sandboxes.base import Exit

_STREAM = "stream.jsonl"
# The task goes in on standard input, where it is never taken for an option and may be of any size. Only the end of
# standard output is kept, which serves the live log, so the whole stream also goes to a file.
_WRAPPER = 't=$1 f=$2; shift 2; { "$@" <"$t"; echo $? >"$f.code"; } | tee "$f"; read -r c <"$f.code"; exit "${c:-1}"'
_RETRIED_FOR = {"rate_limit": "RATE_LIMITED", "authentication_failed": "HARNESS_RUN_FAILED"}


class CodingAgent(CommandHarness):
    program: ClassVar[str]
    permission_options: ClassVar[tuple[str, ...]]

    def __init__(self, spec: HarnessSpec, context: HarnessContext | None = None) -> None:
        super().__init__(spec.model_copy(update={"command": spec.command or self.program}), context)
        if command_template(self.spec.command, "harness.command").needs_shell or self.placeholders & {"task"}:
            raise BadRequest(
                f"harness.command: for {spec.kind}, give only the program and options of your own, as in "
                f"`{self.program} OPTION`. Everdict adds the task and the options that it needs."
            )
        self.placeholders.add("task_file")
        ways_round = [name for name in spec.env if name.startswith(("CLAUDE_CODE_USE_", "CODEX_HOME"))]
        if spec.gateway and ways_round:
            raise BadRequest(f"harness.gateway: with {ways_round[0]}, {spec.kind} would not call its model through it.")

    def check(self, case: EvalCase) -> None:
        """A coding agent takes any case, and gets a conversation as one text."""

    @abstractmethod
    def options(self, job: Job) -> list[str]: ...

    @abstractmethod
    def permissions(self, *, contained: bool) -> list[str]:
        """Outside a container the agent runs as the user, so it may edit its folder and no more."""

    def argv(self, job: Job) -> list[str]:
        own = super().argv(job)
        chosen = any(word.partition("=")[0] in self.permission_options for word in own)
        words = [*own, *self.options(job), *([] if chosen else self.permissions(contained=job.contained))]
        words += [f"--model={self.spec.model}"] if self.spec.model else []
        task_file = job.hand_over("whole-task.txt", self.as_prompt(job.case.whole_task))
        return ["sh", "-c", _WRAPPER, "sh", task_file, job.hand_over(_STREAM, ""), *words]

    def as_prompt(self, task: str) -> str:
        return task

    def collect(self, job: Job, run: AgentRun, ended: Exit) -> bool:
        from runners.harnesses import traces

        run.answer, run.answer_cut = None, False
        content = job.sandbox.get(f"{job.sandbox.scratch}/{_STREAM}", limits.TRACE_BYTES + 1) or b""
        # A program that was stopped may have left half a line, and a wrapper may print lines of its own.
        events = [line for line in content.split(b"\n") if _is_event(line)]
        if not events:
            run.failure = self._never_started(run.failure, ended)
            return True
        whole = content if len(content) > limits.TRACE_BYTES else b"\n".join(events)
        found = traces.from_file(whole, f"The output of {self.spec.kind}", None)
        if isinstance(found, Failure):
            run.failure = run.failure or found
            return True
        self.complete(found, events)
        run.failure = _cause(run.failure, found)
        traces.attach(run, found)
        run.source_trace_id, run.stdout_is_trace = found.trace_id, True
        return True

    def _never_started(self, cause: Failure | None, ended: Exit) -> Failure:
        if cause and cause.code == "OOM_KILLED":
            return cause
        message = f"`{self.spec.command}` printed no event (exit code {ended.code})."
        hint = " Install it in the image, or with harness.setup." if ended.code == 127 else ""
        return failure("HARNESS_RUN_FAILED", message + hint, ended.stderr)

    def complete(self, trace: Trace, events: list[bytes]) -> None:
        """Adds what everdict knows and the stream does not."""


def _is_event(line: bytes) -> bool:
    try:
        return line.startswith(b"{") and "type" in json.loads(line)
    except (ValueError, RecursionError):
        return False


def _cause(of_exit: Failure | None, trace: Trace) -> Failure | None:
    """The stream knows whose fault an exit was, and the exit knows why a stream was cut short."""
    if not trace.unfinished:
        return trace.failure or of_exit
    last = trace.events[-1] if trace.events else None
    if of_exit and last and last.kind == "env_action" and last.action == "api_retry":
        code = _RETRIED_FOR.get(str(last.detail), "UPSTREAM_ERROR")
        return failure(code, f"{of_exit.message} It was waiting for its model's API ({last.detail}).")
    return of_exit or trace.failure


class ClaudeCode(CodingAgent):
    program = "claude"
    permission_options = ("--permission-mode", "--dangerously-skip-permissions")

    def options(self, job: Job) -> list[str]:
        return ["--print", "--verbose", "--output-format=stream-json"]

    def as_prompt(self, task: str) -> str:
        """Claude Code takes what starts with a slash for its own command, even with --disable-slash-commands."""
        return f" {task}" if task.startswith("/") else task

    def permissions(self, *, contained: bool) -> list[str]:
        return ["--dangerously-skip-permissions"] if contained else ["--permission-mode=acceptEdits"]

    def environment(self, job: Job) -> dict[str, str]:
        own = super().environment(job)
        # A fresh folder, so that the worker's own settings and memory are no part of the result.
        usual = {"CLAUDE_CONFIG_DIR": f"{job.sandbox.scratch}/claude", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        if job.contained:
            # As root, it skips permissions only in what is declared to be a sandbox.
            usual["IS_SANDBOX"] = "1"
        if "ANTHROPIC_BASE_URL" in self.variables(job.case) and not own.keys() & {
            "ANTHROPIC_AUTH_TOKEN",
            "CLAUDE_CODE_OAUTH_TOKEN",
        }:
            # It will not start with no key, even for an endpoint that needs none.
            usual["ANTHROPIC_API_KEY"] = "none"
        return usual | own


class Codex(CodingAgent):
    program = "codex exec"
    permission_options = ("-s", "--sandbox", "--full-auto", "--dangerously-bypass-approvals-and-sandbox")

    def options(self, job: Job) -> list[str]:
        return ["--json", "--skip-git-repo-check"]

    def permissions(self, *, contained: bool) -> list[str]:
        return ["--dangerously-bypass-approvals-and-sandbox"] if contained else ["--sandbox=workspace-write"]

    def environment(self, job: Job) -> dict[str, str]:
        own = super().environment(job)
        usual = {"CODEX_HOME": job.hand_over("codex/config.toml", _codex_config(own)).rpartition("/")[0]}
        return usual | ({"CODEX_API_KEY": own["OPENAI_API_KEY"]} if "OPENAI_API_KEY" in own else {}) | own

    def complete(self, trace: Trace, events: list[bytes]) -> None:
        """Adds the model, which Codex's stream does not name."""
        for event in trace.events:
            if isinstance(event, LlmCall):
                event.model = self.spec.model


def _codex_config(variables: dict[str, str]) -> str:
    if "OPENAI_BASE_URL" not in variables:
        return ""
    lines = ['model_provider = "everdict"', "[model_providers.everdict]", 'name = "everdict"', 'wire_api = "responses"']
    # A JSON string is a TOML string.
    lines.append(f"base_url = {json.dumps(variables['OPENAI_BASE_URL'], ensure_ascii=False)}")
    lines += [f'env_key = "{name}"' for name in ("CODEX_API_KEY", "OPENAI_API_KEY") if name in variables][:1]
    return "\n".join(lines) + "\n"
