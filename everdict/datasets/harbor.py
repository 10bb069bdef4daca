"""This module turns Harbor and Terminal-Bench 2 task folders into cases.

It names each unsupported setting of a task.toml that would change the task.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import dropwhile
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from everdict.core import limits
from everdict.core.text import storable, text_of
from everdict.errors import BadRequest, TooLarge
from everdict.schemas.base import Count, Seconds, Shape, Text, VariableName, parse
from everdict.schemas.cases import EvalCase
from everdict.schemas.harnesses import Environment, SecretRef
from everdict.schemas.patterns import matching
from everdict.schemas.registry import UploadedFile

_TEMPLATE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}", re.DOTALL)
_SIZE = r"^\s*\d+(\.\d+)?\s*[KkMmGg]([Ii]?[Bb])?\s*$"
_MEGABYTES = {"k": 1 / 1024, "m": 1, "g": 1024}
# They describe the task. Disk space is the engine's to give.
_HARMLESS = {"schema_version", "version", "source", "task", "storage", "storage_mb"}
_HARMLESS |= {"multi_step_reward_strategy"}
NetworkMode = Literal["public", "no-network", "allowlist"]
Read = Callable[[UploadedFile], bytes]
_SCRIPTS = ("tests/test.sh", "solution/solve.sh")
# Harbor takes such comments off the start of an instruction. They mark a benchmark's text, and are not for the agent.
_CANARY = re.compile(r"(?=.*canary)(<!--.*-->|#.*)", re.IGNORECASE)
_UNSUPPORTED_FILES = {
    "environment/docker-compose.yaml": "Docker Compose (environment/docker-compose.yaml)",
    "environment/docker-compose.yml": "Docker Compose (environment/docker-compose.yml)",
    "trajectory.json": "earlier context (trajectory.json)",
}


class _Table(Shape):
    model_config = ConfigDict(alias_generator=None, extra="allow")


class _Variables(_Table):
    env: dict[VariableName, Text] = {}


class _Phase(_Table):
    timeout_sec: Seconds | None = None
    user: Text | None = None
    network_mode: NetworkMode | None = None
    allowed_hosts: list[str] | None = None


class _Environment(_Variables):
    docker_image: Text | None = None
    build_timeout_sec: Seconds = 600
    os: Text = "linux"
    cpus: float | None = Field(default=None, gt=0)
    memory_mb: Count | None = None
    memory: Annotated[str, matching(_SIZE, "a size such as 512M or 2G")] | None = None
    gpus: Count | None = None
    workdir: Text | None = None
    network_mode: NetworkMode | None = None
    allowed_hosts: list[str] | None = None
    allow_internet: bool = True


class _Artifact(_Table):
    source: Text
    exclude: list[Text] = []
    service: Text = "main"


class _Collector(_Table):
    command: Text
    timeout_sec: Seconds = 60
    service: Text = "main"
    user: Text | None = None


class _Verifier(_Phase, _Variables):
    environment_mode: Literal["shared", "separate"] | None = None
    environment: _Environment | None = None
    collect: list[_Collector] = []

    @property
    def is_separate(self) -> bool:
        return self.environment_mode == "separate" or self.environment is not None


class _Task(_Table):
    artifacts: list[Text | _Artifact] = []
    metadata: dict[str, Any] = {}
    environment: _Environment = Field(default_factory=_Environment)
    agent: _Phase = Field(default_factory=_Phase)
    verifier: _Verifier = Field(default_factory=_Verifier)
    solution: _Variables = Field(default_factory=_Variables)


class TaskSettings:
    """`case`, `environment` and `verifier` are parts of an EvalCase, of its `env` and of its grader's config.

    `separate` is part of `env.verifier`, if the tests have a container of their own.
    """

    def __init__(self, document: dict[str, Any], allowed: Environment, where: str) -> None:
        task = parse(_Task, document, where)
        box = task.environment
        self._allowed = allowed
        self.unsupported = _unsupported(task)
        self.image = box.docker_image
        self.case = {
            "image": self.image,
            "timeoutSec": task.agent.timeout_sec,
            "resources": _resources(box),
            "network": _network(box, task.agent),
            "tags": _tags(task.metadata),
        }
        self.environment = {
            "buildTimeoutSec": box.build_timeout_sec,
            "workdir": box.workdir,
            "user": task.agent.user,
            "variables": self._resolved(box.env),
            # Only the oracle needs these, so a missing one does not hold up other harnesses.
            "solutionVariables": self._resolved(task.solution.env, required=False),
        }
        self.separate = _separate_verifier(task) if task.verifier.is_separate else None
        variables = task.verifier.env
        if self.separate:
            variables = (task.verifier.environment or box).env | variables
        self.verifier = {"timeoutSec": task.verifier.timeout_sec or 600, "env": self._resolved(variables)}

    def _resolved(self, variables: dict[str, str], *, required: bool = True) -> dict[str, Any]:
        resolved: dict[str, Any] = {}
        for name, text in variables.items():
            template = _TEMPLATE.fullmatch(text)
            value = self._allowed.get(template[1], template[2]) if template else text
            if value is not None:
                resolved[name] = value.model_dump() if isinstance(value, SecretRef) else value
            elif template and required:
                self.unsupported.append(f"the variable {text}, which dataset.env does not list")
        return resolved


def _separate_verifier(task: _Task) -> dict[str, Any]:
    own = task.verifier.environment
    box = own or task.environment
    return {
        "image": own.docker_image if own else None,
        "buildTimeoutSec": task.environment.build_timeout_sec,
        "workdir": box.workdir,
        "user": task.verifier.user,
        "resources": _resources(box),
        "network": _network(box, task.verifier),
        "artifacts": [{"source": artifact.source, "exclude": artifact.exclude} for artifact in _artifacts(task)],
        "collectors": [{"command": hook.command, "timeoutSec": hook.timeout_sec} for hook in task.verifier.collect],
    }


def _artifacts(task: _Task) -> list[_Artifact]:
    return [_Artifact(source=item) if isinstance(item, str) else item for item in task.artifacts]


def _unsupported(task: _Task) -> list[str]:
    verifier = task.verifier
    verifier_box = verifier.environment or task.environment
    tables = {"": task, "environment.": task.environment, "agent.": task.agent, "verifier.": verifier}
    tables |= {"solution.": task.solution, "verifier.environment.": verifier.environment or _Table()}
    found = [
        f"the setting {prefix}{key}"
        for prefix, table in tables.items()
        for key, value in (table.model_extra or {}).items()
        if value and key not in _HARMLESS
    ]
    networks_differ = _network(task.environment, task.agent) != _network(verifier_box, verifier)
    problems = {f"the operating system {box.os}": box.os.lower() != "linux" for box in (task.environment, verifier_box)}
    problems["allowed_hosts, although its network_mode is public"] = any(
        (phase.allowed_hosts or box.allowed_hosts) and not phase.network_mode and _network(box, phase) is None
        for box, phase in ((task.environment, task.agent), (verifier_box, verifier))
    )
    if verifier.is_separate:
        services = {artifact.service for artifact in _artifacts(task)} | {hook.service for hook in verifier.collect}
        users = {hook.user for hook in verifier.collect}
        problems |= {
            "a verifier.environment, although its environment_mode is shared": verifier.environment_mode == "shared",
            "artifacts of a Docker Compose service": bool(services - {"main"}),
            "another user than the agent's for verifier.collect": bool(users - {None, task.agent.user}),
        }
    else:
        problems |= {
            "the setting verifier.collect": bool(verifier.collect),
            "one network_mode for the agent and another for the verifier": networks_differ,
            "one user for the agent and another for the verifier": task.agent.user != verifier.user,
        }
    return found + [problem for problem, applies in problems.items() if applies]


def _network_mode(box: _Environment, phase: _Phase) -> NetworkMode:
    return phase.network_mode or box.network_mode or ("public" if box.allow_internet else "no-network")


def _network(box: _Environment, phase: _Phase) -> dict[str, Any] | None:
    mode = _network_mode(box, phase)
    if mode == "allowlist":
        hosts = box.allowed_hosts if phase.allowed_hosts is None else phase.allowed_hosts
        return {"mode": mode, "allowedHosts": sorted(hosts or ())}
    return {"mode": "none"} if mode == "no-network" else None


def _resources(box: _Environment) -> dict[str, Any] | None:
    resources = {"cpu": box.cpus, "memoryMb": box.memory_mb or _megabytes(box.memory), "gpu": box.gpus or None}
    return resources if any(resources.values()) else None


def _megabytes(size: str | None) -> int | None:
    found = re.search(r"([\d.]+)\s*(\w)", size or "")
    return max(round(float(found[1]) * _MEGABYTES[found[2].lower()]), 1) if found else None


def _tags(metadata: dict[str, Any]) -> list[str]:
    listed = metadata.get("tags")
    tags = [*(listed if isinstance(listed, list) else []), metadata.get("category"), metadata.get("difficulty")]
    return list(dict.fromkeys(tag for tag in tags if isinstance(tag, str) and tag))


def harbor_cases(
    files: list[UploadedFile], sizes: dict[str, int], read: Read, allowed: Environment
) -> Iterator[tuple[str, EvalCase]]:
    """Each path starts with the folder of its task. `sizes` is by blob, and `read` gives at most one case's size."""
    tasks: dict[str, dict[str, UploadedFile]] = defaultdict(dict)
    for file in sorted(files, key=lambda file: file.path):
        name, _, inside = file.path.partition("/")
        tasks[name][inside] = file
    if not tasks:
        raise BadRequest("dataset.harbor has no tasks.")
    for name, own in tasks.items():
        if sum(sizes[file.blob] for file in own.values()) > limits.TASK_BYTES:
            raise TooLarge(f"The task {name} is over the limit of {limits.in_mib(limits.TASK_BYTES)}.")
        yield name, parse(EvalCase, _case(name, own, read, allowed), f"{name}/task.toml")


def _case(name: str, files: dict[str, UploadedFile], read: Read, allowed: Environment) -> dict[str, Any]:
    if "task.toml" not in files:
        message = f"The task {name} has no task.toml."
        if "task.yaml" in files:
            message += " It is in the format of Terminal-Bench 1, which `harbor tasks migrate` converts."
        raise BadRequest(message)
    settings = TaskSettings(_toml(files["task.toml"], read), allowed, f"{name}/task.toml")
    settings.unsupported += [what for path, what in _UNSUPPORTED_FILES.items() if path in files]
    has_dockerfile = "environment/Dockerfile" in files
    task = _without_canary(_text(files["instruction.md"], read)) if "instruction.md" in files else ""
    if settings.separate and "tests/docker-compose.yaml" in files:
        settings.unsupported.append("Docker Compose (tests/docker-compose.yaml)")
    has_tests = "tests/test.sh" in files or bool(settings.separate and settings.separate["image"])
    # A task of several steps, or for Windows, is laid out otherwise. It is refused for that if it is selected.
    if not settings.unsupported:
        if not (task.strip() and has_tests):
            raise BadRequest(f"The task {name} has no {'tests/test.sh' if task.strip() else 'text in instruction.md'}.")
        if not (settings.image or has_dockerfile):
            raise BadRequest(f"The task {name} has neither environment/Dockerfile nor a docker_image in task.toml.")
        for script in (files[path] for path in _SCRIPTS if path in files):
            if read(script).partition(b"\n")[0].endswith(b"\r"):
                raise BadRequest(f"{script.path} has Windows line ends, which a shell cannot run. Save it with LF.")
    environment = _folder(files, "environment")
    contents = {"build": [] if settings.image else environment, "files": [] if has_dockerfile else environment}
    env = settings.environment | {
        "kind": "harbor",
        **contents,
        "tests": _folder(files, "tests"),
        "solution": _folder(files, "solution"),
        "unsupported": settings.unsupported,
    }
    if settings.separate:
        env["verifier"] = _verifier(settings.separate, _folder(files, "tests"), contents | {"image": settings.image})
    grader = {"id": "reward-file", "config": {"cmd": "/tests/test.sh"} | settings.verifier}
    return settings.case | {"id": name, "task": task, "env": env, "graders": [grader]}


def _verifier(separate: dict[str, Any], tests: list[UploadedFile], agents: dict[str, Any]) -> dict[str, Any]:
    """As in Harbor, its image is the one that it names, or else that of tests/Dockerfile, or else the agent's."""
    if separate["image"]:
        return separate | {"hasTests": True}
    if any(file.path == "Dockerfile" for file in tests):
        context = [file.model_copy(update={"executable": file.executable or file.path == "test.sh"}) for file in tests]
        return separate | {"hasTests": True, "build": context}
    return separate | agents


def _without_canary(instruction: str) -> str:
    lines = list(dropwhile(lambda line: _CANARY.fullmatch(line.strip()), instruction.split("\n")))
    return "\n".join(dropwhile(lambda line: not line.strip(), lines))


def _toml(file: UploadedFile, read: Read) -> dict[str, Any]:
    # The parser's memory grows with the square of the parts of a dotted key.
    if (text := _text(file, read)).count(".") > limits.TASK_TOML_DOTS:
        raise TooLarge(f"{file.path} is over the limit of {limits.TASK_TOML_DOTS:,} dots.")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        cause = "values are nested too deep" if isinstance(error, RecursionError) else error
        raise BadRequest(f"{file.path}: {cause}.") from None


def _text(file: UploadedFile, read: Read) -> str:
    return storable(text_of(read(file), file.path))


def _folder(files: dict[str, UploadedFile], folder: str) -> list[UploadedFile]:
    return [
        file.model_copy(update={"path": str(PurePosixPath(path).relative_to(folder))})
        for path, file in files.items()
        if path.startswith(f"{folder}/")
    ]
