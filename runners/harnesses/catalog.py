"""Finding a harness by its kind. Each is imported on first use."""

from collections.abc import Iterator

from everdict.schemas.harnesses import HarnessSpec
from everdict.schemas.scorecards import Tracing
from runners.harnesses.base import Harness
from runners.harnesses.command import CommandHarness
from runners.harnesses.oracle import ORACLE, OracleHarness
from runners.job import HarnessContext


def harness_for(spec: HarnessSpec, context: HarnessContext | None = None) -> Harness:
    """Raises BadRequest if the spec cannot work."""
    match spec.kind:
        case "service":
            from runners.harnesses.service.harness import ServiceHarness

            return ServiceHarness(spec, context)
        case "claude-code":
            from runners.harnesses.coding_agents import ClaudeCode

            return ClaudeCode(spec, context)
        case "codex":
            from runners.harnesses.coding_agents import Codex

            return Codex(spec, context)
    return OracleHarness(spec, context) if spec.kind == "oracle" else CommandHarness(spec, context)


def built_in(name: str) -> HarnessSpec | None:
    match name:
        case "oracle":
            return HarnessSpec(kind="oracle", command=ORACLE)
        case "nop":
            return HarnessSpec(command="true")
        case "claude-code" | "codex":
            return HarnessSpec(kind=name)
    return None


def needs_of_database(spec: HarnessSpec, tracing: Tracing | None) -> Iterator[str]:
    """The features that a process with no database cannot run."""
    if spec.services:
        yield "services, which are removed once the scorecard has ended"
    if spec.front_door.completion.mode == "callback":
        yield "the completion mode callback"
    if tracing and tracing.pulled:
        yield "a trace that is pulled from a source"
