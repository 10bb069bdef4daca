"""What every harness does."""

from abc import ABC, abstractmethod

from everdict.errors import BadRequest
from everdict.schemas.base import Configurable
from everdict.schemas.cases import EvalCase
from everdict.schemas.harnesses import Environment, HarnessSpec
from everdict.schemas.results import ExecutionManifest
from runners.commands.placeholders import FOR_AGENTS, FOR_CONVERSATIONS, FOR_GRADERS, names_in
from runners.job import AgentRun, HarnessContext, Job
from runners.sandboxes.base import File


def drops_conversation(case: EvalCase, placeholders: set[str]) -> bool:
    takes_task = "task" in placeholders or "task_file" in placeholders
    return len(case.messages) > 1 and takes_task and placeholders.isdisjoint(FOR_CONVERSATIONS)


class Harness(Configurable, ABC):
    """Its constructor raises BadRequest if the spec cannot work. Many trials use one at once."""

    adoptable = False
    """Its agent runs in the trial's sandbox, where another worker can find it."""

    def __init__(self, spec: HarnessSpec, context: HarnessContext | None = None) -> None:
        self.spec = spec
        self.config = self.read_config(spec)
        self.placeholders: set[str] = set()
        self.context = context or HarnessContext()
        self.known_placeholders = [*FOR_AGENTS, *spec.params]
        if name := min(spec.params.keys() & {*FOR_AGENTS, *FOR_GRADERS}, default=None):
            raise BadRequest(f"harness.params: {name!r} is a built-in placeholder. Choose another name.")
        for environment in (spec.env, *(service.env for service in spec.services)):
            for name, value in environment.items():
                if isinstance(value, str) and names_in(value, self.known_placeholders):
                    raise BadRequest(
                        f"harness.env: placeholders are not filled in here. Start the command with {name}={value}."
                    )

    def check(self, case: EvalCase) -> None:
        """Raises BadRequest, before anything runs, if it could never run this case."""
        if drops_conversation(case, self.placeholders):
            raise BadRequest(
                f"The case {case.id!r} is a conversation, and the agent would see only its newest message. "
                "Give the command {{messages_file}}, which holds every message."
            )

    def check_turns(self, case: EvalCase) -> None:
        """Raises BadRequest if the agent could not tell that several turns belong to one conversation."""

    def variables(self, case: EvalCase) -> Environment:
        return case.variables | self.spec.env

    def install(self, job: Job, files: list[File]) -> ExecutionManifest | None:
        """Says where the agent runs, if that is not the trial's sandbox."""
        job.sandbox.put(files)
        return None

    @abstractmethod
    def run(self, job: Job, *, started: bool = False) -> AgentRun:
        """`started` is for an agent that another worker started."""

    def close(self) -> None:
        """Ends what it keeps between trials. A worker calls this once it has no more trials of the scorecard."""
