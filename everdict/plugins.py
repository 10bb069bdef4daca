"""The registry of kinds, and all that a plug-in imports. docs/plugins.md says how to write one.

The classes lie in packages above this one, and some are slow to load, so each is named here and imported on first use.
"""

import inspect
import pkgutil
from typing import Any

from everdict.core.home import import_apps
from everdict.errors import BadRequest, suggest

_EXPORTS = {
    "everdict.errors": ("BadRequest",),
    "everdict.schemas.base": ("Shape",),
    "everdict.schemas.cases": ("EvalCase",),
    "everdict.schemas.platforms": ("ExportItem", "TraceSummary"),
    "everdict.schemas.results": ("ExecutionManifest",),
    "everdict.schemas.scores": ("Score",),
    "everdict.schemas.trace": ("Message",),
    "ingest.connection": ("UpstreamError", "segment"),
    "ingest.formats.otlp": ("spans_of",),
    "ingest.sinks.base": ("Mark", "Sink"),
    "ingest.sources.base": ("Window", "summary"),
    "ingest.sources.remote": ("RemoteSource",),
    "ingest.spans.span": ("Span",),
    "judges.graders.base": ("CannotMeasure", "GradeContext", "Grader"),
    "runners.failures": ("Interrupted", "TrialError"),
    "runners.harnesses.base": ("Harness",),
    "runners.harnesses.command": ("CommandHarness",),
    "runners.job": ("AgentRun", "Job"),
    "runners.runtimes.base": ("LocalRuntime", "Runtime"),
    "runners.runtimes.containers": ("ContainerRuntime", "Engine"),
    "runners.sandboxes.base": ("Exit", "File", "Output", "Requirements", "Sandbox"),
    "runners.sandboxes.containers.container": ("Container", "Started", "Stream"),
    "runners.sandboxes.local": ("LocalSandbox",),
}


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            import_apps("ingest", "runners", "judges")
            return pkgutil.resolve_name(f"{module}:{name}")
    raise AttributeError(f"everdict.plugins has no {name!r}")


class Kinds:
    """The classes of one role, by the kind that an eval names. An installed package cannot replace a built-in one."""

    may_import = False
    """Whether an eval may name a `MODULE:CLASS`. It never may on a server."""

    def __init__(self, noun: str, group: str, base: str, package: str, built_in: dict[str, str]) -> None:
        self._noun, self._group, self._base = noun, group, base
        self.built_in = {kind: f"{package}.{target}" for kind, target in built_in.items()}
        self._found: dict[str, Any] = {}

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.built_in, *sorted(name for name, _ in self._installed())]))

    def find(self, kind: str) -> Any:
        """Returns the kind's class. Raises BadRequest if it is not installed or cannot be loaded."""
        if kind not in self._found:
            self._found[kind] = self.load(self.target(kind))
        return self._found[kind]

    def target(self, kind: str) -> str:
        """Returns `MODULE:CLASS`. Entry points are slow to list, so they are not read for a built-in kind."""
        if kind in self.built_in:
            return self.built_in[kind]
        targets = sorted({target for name, target in self._installed() if name == kind})
        if not targets:
            raise BadRequest(f"There is no {self._noun} {kind!r}. {suggest(kind, self.names())}")
        if len(targets) > 1:
            raise BadRequest(f"The {self._noun} {kind!r} is installed twice, as {' and '.join(targets)}. Remove one.")
        return targets[0]

    def load(self, target: str) -> Any:
        try:
            found = pkgutil.resolve_name(target)
        except (Exception, SystemExit) as error:
            raise BadRequest(f"The {self._noun} {target} cannot be loaded. {type(error).__name__}: {error}") from error
        if not (isinstance(found, type) and issubclass(found, __getattr__(self._base))):
            raise BadRequest(f"{target} must be a subclass of everdict.plugins.{self._base}.")
        if inspect.isabstract(found):
            raise BadRequest(f"{target} must define {', '.join(sorted(vars(found)['__abstractmethods__']))}.")
        return found

    def _installed(self) -> list[tuple[str, str]]:
        from importlib.metadata import entry_points

        return [(point.name, point.value) for point in entry_points(group=self._group)]


_GRADERS = {
    "answer-match": "answers:AnswerMatch",
    "tests-pass": "commands:TestsPass",
    "command": "commands:CommandCheck",
    "python": "python:PythonGrader",
    "script": "script:Script",
    "script-score": "commands:ScriptScore",
    "text-metric": "answers:TextMetric",
    "steps": "traces:Steps",
    "cost": "traces:Cost",
    "latency": "traces:Latency",
    "trace-check": "traces:TraceCheck",
    "reward-file": "rewards:RewardFile",
    "swe-bench": "swe_bench:SweBench",
    "dom-contains": "pages:DomContains",
    "url-matches": "pages:UrlMatches",
    "text-check": "checks.text:TextCheck",
    "length-check": "checks.text:LengthCheck",
    "json-check": "checks.structure:JsonCheck",
    "tool-args": "checks.structure:ToolArgs",
    "similarity": "checks.similarity:Similarity",
    "retrieval": "checks.retrieval:Retrieval",
    "weighted": "checks.combined:Weighted",
    "weighted-code": "checks.combined:WeightedCode",
    "assertion": "checks.assertion:Assertion",
    "todo": "checks.combined:Todo",
}
_HARNESSES = {
    "command": "command:CommandHarness",
    "python": "python:PythonHarness",
    "oracle": "oracle:OracleHarness",
    "claude-code": "coding_agents:ClaudeCode",
    "codex": "coding_agents:Codex",
    "service": "service.harness:ServiceHarness",
}
_SANDBOXES = {"local": "base:LocalRuntime", "docker": "containers:DockerRuntime", "k8s": "containers:ClusterRuntime"}
_SINKS = {
    "mlflow": "mlflow:Mlflow",
    "phoenix": "phoenix:Phoenix",
    "langfuse": "langfuse:Langfuse",
    "langsmith": "langsmith:LangSmith",
}
_SOURCES = {"otel": "jaeger:Jaeger", **_SINKS}

GRADERS = Kinds("grader", "everdict.graders", "Grader", "judges.graders", _GRADERS)
HARNESSES = Kinds("harness kind", "everdict.harnesses", "Harness", "runners.harnesses", _HARNESSES)
SANDBOXES = Kinds("runtime kind", "everdict.sandboxes", "Runtime", "runners.runtimes", _SANDBOXES)
SOURCES = Kinds("trace source kind", "everdict.sources", "RemoteSource", "ingest.sources", _SOURCES)
SINKS = Kinds("trace sink kind", "everdict.sinks", "Sink", "ingest.sinks", _SINKS)
