"""This module turns Harbor and Terminal-Bench 2 task folders into cases."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import dropwhile
from pathlib import PurePosixPath
from typing import Any

from everdict.core import limits
from everdict.core.text import storable, text_of
from everdict.datasets.harbor_settings import TaskSettings
from everdict.errors import BadRequest, TooLarge
from everdict.schemas.base import parse
from everdict.schemas.cases import EvalCase
from everdict.schemas.harnesses import Environment
from everdict.schemas.registry import UploadedFile

Read = Callable[[UploadedFile], bytes]
_SCRIPTS = ("tests/test.sh", "solution/solve.sh")
# Harbor takes such comments off the start of an instruction. They mark a benchmark's text, and are not for the agent.
_CANARY = re.compile(r"(?=.*canary)(<!--.*-->|#.*)", re.IGNORECASE)
_UNSUPPORTED_FILES = {
    "environment/docker-compose.yaml": "Docker Compose (environment/docker-compose.yaml)",
    "environment/docker-compose.yml": "Docker Compose (environment/docker-compose.yml)",
    "trajectory.json": "earlier context (trajectory.json)",
}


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
