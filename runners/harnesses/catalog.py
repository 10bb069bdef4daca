"""Finding a harness by its kind."""

from collections.abc import Iterator

from everdict.errors import BadRequest, suggest
from everdict.plugins import HARNESSES, SOURCES
from everdict.schemas.harnesses import OWN_TRACE_KINDS, HarnessSpec
from everdict.schemas.scorecards import Tracing
from runners.harnesses.base import Harness
from runners.harnesses.command import CommandHarness
from runners.harnesses.oracle import ORACLE
from runners.job import HarnessContext


def harness_for(spec: HarnessSpec, context: HarnessContext | None = None) -> Harness:
    """Raises BadRequest if the spec cannot work."""
    kind: type[Harness] = HARNESSES.find(spec.kind)
    if (spec.command or spec.setup or spec.gateway) and not issubclass(kind, CommandHarness):
        raise BadRequest(f"harness: the kind {spec.kind} has no 'command' and no 'setup' or 'gateway'.")
    if spec.trace.kind not in (*OWN_TRACE_KINDS, *SOURCES.built_in):
        known = [*OWN_TRACE_KINDS, *SOURCES.names()]
        if spec.trace.kind not in known:
            raise BadRequest(f"harness.trace: there is no kind {spec.trace.kind!r}. {suggest(spec.trace.kind, known)}")
    return kind(spec, context)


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
