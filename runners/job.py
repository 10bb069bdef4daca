"""A Job is one attempt at one case, and an AgentRun is what came of it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import IO, TYPE_CHECKING, Literal, NamedTuple, Protocol

from everdict.core.ids import new_id
from everdict.core.text import as_text
from everdict.schemas.cases import EvalCase
from everdict.schemas.completions import Completion
from everdict.schemas.conversations import Conversation
from everdict.schemas.environments import RepoSource
from everdict.schemas.harnesses import HarnessSpec
from everdict.schemas.judge_evidence import TraceEvidence
from everdict.schemas.model_specs import ModelSpec, Prices
from everdict.schemas.registry import UploadedFile
from everdict.schemas.results import BrowserSnapshot, ExecutionManifest, Failure, RepoSnapshot
from everdict.schemas.scorecards import Tracing
from everdict.schemas.trace import TraceEvent
from runners.commands.placeholders import IN_PARAMS, fill
from runners.sandboxes.base import Connection, File, Output, Requirements, Sandbox

if TYPE_CHECKING:
    from everdict.outbound.http import Outbound
    from runners.gateway.callers import TrialGateway


class CaseFiles(Protocol):
    """This fetches what a case's environment needs from outside the sandbox. Its methods raise TrialError."""

    def files(self, uploaded: list[UploadedFile]) -> list[File]: ...

    def checkout(self, source: RepoSource, check: Callable[[], None]) -> tuple[str, IO[bytes]]:
        """Returns a commit's id, and a tar archive of its repository."""


class AgentHost(Protocol):
    """This is where an agent runs: a sandbox, or the container of a service."""

    scratch: str

    def script(self, text: str, *arguments: str) -> str:
        """Returns what a short shell script prints."""

    def dial(self, port: int) -> Connection: ...


class Services(AgentHost, Protocol):
    """These are an agent's own containers, all ready. As an AgentHost, they are the one that takes the cases."""

    http: "Outbound"
    execution: ExecutionManifest

    def breakdown(self) -> Failure | None: ...

    def has_lost_one(self) -> bool:
        """Says whether a service has ended. It asks the engine only every few seconds, so it is cheap to call."""


@dataclass
class Job:
    run_id: str
    trial: int
    case: EvalCase
    harness: HarnessSpec
    sandbox: Sandbox
    timeout_sec: float
    root: str | None
    secrets: dict[str, str]
    case_files: CaseFiles | None = None
    keeps_processes: bool = False
    """What the agent leaves running stays for the graders, as Harbor's tests of a server need."""
    new_sandbox: Callable[[Requirements, str], Sandbox] | None = None
    """This makes another sandbox on the same runtime, whose id has the given suffix."""
    check: Callable[[], None] = lambda: None
    """Raises Interrupted if the trial has been."""
    stop: threading.Event = field(default_factory=threading.Event)
    """This is set when the trial is interrupted, for waits that no sandbox would end."""
    at_end: Callable[[Callable[[], None]], object] = lambda undo: None
    """Takes what must be undone, however the trial ends, outside its sandbox."""
    runtime: object = None
    """An agent's services run on this. Graders import this module, and so it cannot name the class."""
    services: Services | None = None
    """The harness's `install` sets this if the agent has containers of its own."""
    browser_url: str = ""
    workspace: str = ""
    tracing: Tracing | None = None
    gateway: "TrialGateway | None" = None
    """The agent reaches its models through this, if the harness uses the model gateway."""
    is_conversation: bool = False
    """The harness is run once a turn, and `case` then holds the messages so far."""
    turn: int = 1
    trace_so_far: list[TraceEvent] = field(default_factory=list)
    """If the trial is interrupted, this tells what the agent had spent."""
    after_last_turn: Callable[[], None] = lambda: None
    """A harness sets this to end what it keeps running from turn to turn."""
    sandbox_is_graded: bool = True
    """A grader may look at what the agent leaves in the sandbox, so the agent must run in there."""
    why_no_local_code: str | None = "it is off here"
    """This is None if a user's code may run on this machine, as on the local runtime."""
    isolated: bool = False
    """The agent must start in a process that has run no other trial."""
    printed: Callable[[], Output] | None = None
    """A harness sets this if its agent runs outside the sandbox. It returns what that has printed so far."""

    @property
    def contained(self) -> bool:
        return self.sandbox.handle is not None

    @property
    def traceparent(self) -> str:
        return f"00-{self.run_id}-{self.run_id[16:]}-01"

    def load(self, uploaded: list[UploadedFile]) -> list[File]:
        assert self.case_files
        return self.case_files.files(uploaded) if uploaded else []

    @contextmanager
    def elsewhere(self, requirements: Requirements) -> Iterator["Job"]:
        """This job in a fresh sandbox, which the agent has never touched."""
        assert self.new_sandbox
        sandbox = self.new_sandbox(requirements, f"-{new_id(19)[-8:]}")
        try:
            sandbox.start()
            yield replace(self, sandbox=sandbox)
        finally:
            sandbox.stop()

    def value(self, name: str) -> str:
        """Returns the value of a placeholder that an agent may be given."""
        match name:
            case "task":
                return self.case.prompt
            case "task_file":
                return self.hand_over("task.txt", self.case.prompt)
            case "messages":
                return as_text(self.case.conversation)
            case "messages_file":
                return self.hand_over("messages.json", self.value("messages"))
            case "case_id":
                return self.case.id
            case "trial":
                return str(self.trial)
            case "run_id":
                return self.run_id
            case "model":
                return self.harness.model or ""
            case "root":
                return self.root or ""
            case "browser_cdp_url":
                return self.browser_url
        if name.startswith("vars."):
            return self.case.vars[name[5:]]
        return fill(self.harness.params[name], IN_PARAMS, self.value)

    def hand_over(self, name: str, text: str) -> str:
        """Writes a file outside the working directory, afresh each time, and returns its path."""
        path = f"{self.sandbox.scratch}/{name}"
        self.sandbox.put([File(path, text.encode())])
        return path


@dataclass
class AgentRun:
    trace: list[TraceEvent]
    answer: str | None
    """This is None if the answer is unknown, which is not the same as empty."""
    answer_cut: bool = False
    steps_collected: bool = False
    """The trace holds the agent's own tool calls and model calls."""
    cost_collected: bool = False
    """The trace holds what the agent spent, even if not its steps."""
    stdout_is_trace: bool = False
    gaps: list[str] | None = None
    failure: Failure | None = None
    truncated: list[Literal["stdout", "stderr"]] = field(default_factory=list)
    kept_processes: bool = False
    snapshot: RepoSnapshot | None = None
    duration_ms: float | None = None
    traced_ms: float | None = None
    """This is how long the agent worked by its own trace, which leaves out starting its process or container."""
    slots: TraceEvidence | None = None
    browser: BrowserSnapshot | None = None
    source_trace_id: str | None = None
    trace_owed: str | None = None
    """This is the id of a trace that may yet arrive."""
    conversation: Conversation | None = None

    @property
    def may_lack_calls(self) -> bool:
        return bool(self.gaps) and not self.cost_collected

    @property
    def gradeable(self) -> bool:
        return self.failure is None or self.failure.fault == "agent" or self.failure.stage == "collect"


class Mailbox(NamedTuple):
    url: str
    look: Callable[[], str | None]
    """This returns the callback that ended the run, once it has come."""


class Callbacks(Protocol):
    def open(self, run_id: str, completion: Completion, seconds: float) -> AbstractContextManager[Mailbox]: ...


class HarnessContext(NamedTuple):
    """This holds what a harness needs of its scorecard in order to run. To be checked, it needs none of it."""

    scorecard_id: str = ""
    secrets_seal: str = ""
    model: ModelSpec | None = None
    callbacks: Callbacks | None = None

    @property
    def prices(self) -> Prices | None:
        return self.model.prices if self.model else None
