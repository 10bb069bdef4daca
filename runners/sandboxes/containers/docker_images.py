"""This module pulls and builds Docker images.

On a server it refuses a Dockerfile that makes the engine fetch from its own machine, where no firewall applies.
"""

import io
import re
import tarfile
import time
from collections import deque
from collections.abc import Iterator
from functools import partial
from string import Template
from typing import Any, NamedTuple

from docker.errors import NotFound
from docker.utils.build import PatternMatcher

from everdict.core import limits
from runners.failures import TrialError
from runners.sandboxes.base import Build, File, Requirements
from runners.sandboxes.containers.container import (
    Pause,
)
from runners.sandboxes.containers.docker_engine import DockerEngine, engine_errors
from runners.sandboxes.containers.docker_firewall import Firewalls
from runners.sandboxes.shared_work import SharedWork


class Image(NamedTuple):
    name: str
    id: str
    digest: str
    user: str
    entrypoint: list[str]
    arguments: list[str]
    on_build: list[str]


class Images:
    def __init__(self, engine: DockerEngine, firewalls: Firewalls | None) -> None:
        self._engine, self._firewalls = engine, firewalls
        # A tag that moves while a scorecard runs does not change the image under it.
        self._images = SharedWork[Image](10_000)

    def get(self, requirements: Requirements, pause: Pause) -> Image:
        build = requirements.build
        name = f"everdict-task:{build.digest[-32:]}" if build else requirements.image or ""
        seconds = build.timeout_sec if build else self._engine.spec.start_timeout_sec
        try:
            return self._images.result(name, partial(self._obtain, name, build), lambda: pause(0), seconds)
        except TimeoutError:
            doing = "Building the task's image" if build else f"Pulling the image {name}"
            raise TrialError("IMAGE_UNAVAILABLE", f"{doing} took more than {seconds:g} s.") from None

    def _obtain(self, name: str, build: Build | None) -> Image:
        with engine_errors("IMAGE_UNUSABLE" if build else "IMAGE_UNAVAILABLE", f"get the image {name}"):
            try:
                found = self._engine.api.inspect_image(name)
            except NotFound:
                if build:
                    self._build(name, build)
                else:
                    self._pull(name)
                found = self._engine.api.inspect_image(name)
        digest = (found.get("RepoDigests") or [found["Id"]])[0].rpartition("@")[2]
        config = found.get("Config") or {}
        entrypoint, arguments = config.get("Entrypoint") or [], config.get("Cmd") or []
        on_build = config.get("OnBuild") or []
        return Image(name, found["Id"], digest, config.get("User") or "", entrypoint, arguments, on_build)

    def _pull(self, name: str) -> None:
        for event in self._engine.api.pull(name, stream=True, decode=True):
            if "error" in event:
                raise TrialError("IMAGE_UNAVAILABLE", f"Docker cannot pull the image {name}: {event['error']}")

    def _build(self, name: str, build: Build) -> None:
        files = build.context()
        if self._firewalls is None:
            self._run_build(name, build, files, None)
            return
        for file in files:
            if file.path.lower() == "dockerfile":
                self._require_no_fetch(file.content.decode(errors="replace"))
        with self._firewalls.spare() as firewall:
            self._run_build(name, build, files, f"container:{firewall}")

    def _require_no_fetch(self, dockerfile: str) -> None:
        inherited: list[str] = []
        for name in base_images(dockerfile):
            if re.search(r"""[$"'\\`]""", name):
                raise TrialError("IMAGE_UNUSABLE", f"On a server, FROM {name} must be a plain name or a plain ARG.")
            inherited += self._obtain(name, None).on_build
        if any(map(adds_from_url, [dockerfile, *inherited])):
            raise TrialError(
                "IMAGE_UNUSABLE",
                "On a server, the task's Dockerfile or its base image may not ADD a URL or a variable, since Docker "
                "would fetch it from the operator's network. Download it in a RUN step, or use COPY.",
            )

    def _run_build(self, name: str, build: Build, files: list[File], network: str | None) -> None:
        deadline = time.monotonic() + build.timeout_sec
        log: deque[str] = deque(maxlen=100)
        options: dict[str, Any] = {"container_limits": {"memory": self._engine.spec.memory_mb * limits.MIB}}
        options |= {"custom_context": True, "forcerm": True, "rm": True, "timeout": build.timeout_sec}
        for event in self._engine.api.build(
            fileobj=_archive(files), tag=name, network_mode=network, decode=True, **options
        ):
            log.append(event.get("stream", ""))
            if problem := event.get("error") or (time.monotonic() > deadline and "It took too long."):
                raise TrialError("IMAGE_UNUSABLE", f"The task's Dockerfile does not build. {problem}", "".join(log))


def _archive(files: list[File]) -> io.BytesIO:
    rules = next((file.content.decode(errors="replace") for file in files if file.path == ".dockerignore"), "")
    ignored: Any = PatternMatcher([rule for rule in map(str.strip, rules.splitlines()) if rule[:1] not in ("", "#")])
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for file in files:
            if file.path == "Dockerfile" or not ignored.matches(file.path):
                entry = tarfile.TarInfo(file.path)
                entry.size, entry.mode = len(file.content), 0o755 if file.executable else 0o644
                archive.addfile(entry, io.BytesIO(file.content))
    packed.seek(0)
    return packed


def adds_from_url(dockerfile: str) -> bool:
    """Says whether an ADD may name a URL. A variable or an escape could spell one."""
    for keyword, arguments in _instructions(dockerfile):
        if keyword == "ADD":
            in_json = "[" in "".join(arguments[:1])
            if re.search(r"[:$\\]", "".join(arguments if in_json else arguments[:-1])):
                return True
    return False


def base_images(dockerfile: str) -> list[str]:
    """Returns the images whose ONBUILD steps would run. A name keeps its `$` if no ARG plainly gives its value."""
    images: list[str] = []
    values: dict[str, str] = {}
    stages = {"scratch"}
    for keyword, arguments in _instructions(dockerfile):
        if keyword == "ARG" and not images:
            for name, _, value in (argument.partition("=") for argument in arguments):
                values[name] = value.strip("\"'")
        elif keyword == "FROM" and arguments:
            images.append(Template(arguments[0]).safe_substitute(values))
            if images[-1] in stages:
                images[-1] = "scratch"
            stages.update(name.lower() for name in arguments[2:])
    return [image for image in images if image != "scratch"]


def _instructions(dockerfile: str) -> Iterator[tuple[str, list[str]]]:
    """Yields each keyword with its arguments, less any ONBUILD before it and its flags."""
    lines = dockerfile.removeprefix("\ufeff").split("\n")
    continuation = _continuation(lines)
    code = "\n".join(line for line in lines if line.strip()[:1] not in ("", "#"))
    for line in re.sub(rf"{re.escape(continuation)}[ \t\r]*\n", "", code).split("\n"):
        words = [word for word in line.split() if not word.startswith("--")]
        if words and words[0].upper() == "ONBUILD":
            words.pop(0)
        if words:
            yield words[0].upper(), words[1:]


def _continuation(lines: list[str]) -> str:
    """A directive among the first lines may choose another character to continue a line."""
    for line in lines:
        directive = re.fullmatch(r"\s*#\s*(escape|syntax|check)\s*=\s*(\S.*?)\s*", line, re.IGNORECASE)
        if directive is None:
            break
        if directive[1].lower() == "escape":
            return directive[2]
    return "\\"
