"""The Docker engine that DOCKER_HOST names, and its images."""

import io
import re
import secrets
import tarfile
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

import docker
from docker.errors import APIError, DockerException, NotFound
from docker.utils.build import PatternMatcher
from urllib3.exceptions import HTTPError

from everdict.core import limits
from everdict.schemas.runtimes import RuntimeSpec
from runners.failures import TrialError
from runners.sandboxes.base import Build, File, Requirements
from runners.sandboxes.containers.container import (
    GROUP_SUFFIX,
    INSTALLATION_LABEL,
    SANDBOX_LABEL,
    Pause,
    Unreachable,
    container_name,
)
from runners.sandboxes.containers.docker_firewall import Firewalls, firewall_name
from runners.sandboxes.containers.dockerfiles import adds_from_url, base_images
from runners.sandboxes.shared_work import SharedWork

_GROUP_LABEL = "everdict.group"


class Image(NamedTuple):
    name: str
    id: str
    digest: str
    user: str
    entrypoint: list[str]
    arguments: list[str]
    on_build: list[str]


@contextmanager
def engine_errors(code: str, doing: str) -> Iterator[None]:
    """`code` is for a refusal by the engine."""
    try:
        yield
    except APIError as error:
        raise TrialError(code, f"Docker cannot {doing}: {error.explanation}") from error
    except (DockerException, OSError, HTTPError) as error:
        raise Unreachable(f"Cannot reach Docker. Start it, or set DOCKER_HOST. ({error})") from error


class DockerEngine:
    def __init__(self, spec: RuntimeSpec, installation: str, *, firewalled: bool = False, server_url: str = "") -> None:
        self.spec = spec
        self.installation = installation
        self.firewalls = Firewalls(self, server_url) if firewalled else None
        # A tag that moves while a scorecard runs does not change the image under it.
        self._images = SharedWork[Image](10_000)

    @cached_property
    def api(self) -> docker.APIClient:
        with engine_errors("DRIVER_PROVISION_FAILED", "be used"):
            return docker.from_env(timeout=120).api

    def describe(self) -> str:
        with engine_errors("DRIVER_PROVISION_FAILED", "be used"):
            return f"Docker {self.api.version()['Version']}"

    def sandbox_ids(self) -> list[str]:
        """Networks come last, since one can be removed only after its containers."""
        ours: Any = {"label": f"{INSTALLATION_LABEL}={self.installation}"}
        with engine_errors("DRIVER_PROVISION_FAILED", "list containers"):
            found = [*self.api.containers(all=True, filters=ours), *self.api.networks(filters=ours)]
        return list(dict.fromkeys(each["Labels"][SANDBOX_LABEL] for each in found))

    def labels(self, sandbox_id: str, group: str | None = None) -> dict[str, str]:
        labels = {INSTALLATION_LABEL: self.installation, SANDBOX_LABEL: sandbox_id}
        return labels | {_GROUP_LABEL: group} if group else labels

    def network(self, group: str) -> str:
        """A group's own network, which keeps other workspaces' containers away from its ports.

        Workers that ask at once may each make one. Only one of them gets to start the group's first container, and
        the others follow that.
        """
        with engine_errors("DRIVER_PROVISION_FAILED", "make a network"):
            for member in self.api.containers(all=True, filters={"label": f"{_GROUP_LABEL}={group}"}):
                return str(member["HostConfig"]["NetworkMode"])
            for network in self._networks(group):
                return network
            name = f"{container_name(group)}-{secrets.token_hex(4)}"
            return str(self.api.create_network(name, labels=self.labels(group))["Id"])

    def _networks(self, group: str) -> list[str]:
        return [network["Id"] for network in self.api.networks(filters={"label": f"{SANDBOX_LABEL}={group}"})]

    def remove(self, sandbox_id: str) -> None:
        with engine_errors("DRIVER_PROVISION_FAILED", "remove a container"), suppress(NotFound):
            if sandbox_id.endswith(GROUP_SUFFIX):
                for network in self._networks(sandbox_id):
                    self.api.remove_network(network)
            else:
                with suppress(NotFound):
                    self.api.remove_container(container_name(sandbox_id), v=True, force=True)
                self.api.remove_container(firewall_name(sandbox_id), force=True)

    def image(self, requirements: Requirements, pause: Pause) -> Image:
        build = requirements.build
        name = f"everdict-task:{build.digest[-32:]}" if build else requirements.image or ""
        seconds = build.timeout_sec if build else self.spec.start_timeout_sec
        try:
            return self._images.result(name, partial(self._obtain, name, build), lambda: pause(0), seconds)
        except TimeoutError:
            doing = "Building the task's image" if build else f"Pulling the image {name}"
            raise TrialError("IMAGE_UNAVAILABLE", f"{doing} took more than {seconds:g} s.") from None

    def _obtain(self, name: str, build: Build | None) -> Image:
        with engine_errors("IMAGE_UNUSABLE" if build else "IMAGE_UNAVAILABLE", f"get the image {name}"):
            try:
                found = self.api.inspect_image(name)
            except NotFound:
                if build:
                    self._build(name, build)
                else:
                    self._pull(name)
                found = self.api.inspect_image(name)
        digest = (found.get("RepoDigests") or [found["Id"]])[0].rpartition("@")[2]
        config = found.get("Config") or {}
        entrypoint, arguments = config.get("Entrypoint") or [], config.get("Cmd") or []
        on_build = config.get("OnBuild") or []
        return Image(name, found["Id"], digest, config.get("User") or "", entrypoint, arguments, on_build)

    def _pull(self, name: str) -> None:
        for event in self.api.pull(name, stream=True, decode=True):
            if "error" in event:
                raise TrialError("IMAGE_UNAVAILABLE", f"Docker cannot pull the image {name}: {event['error']}")

    def _build(self, name: str, build: Build) -> None:
        files = build.context()
        if self.firewalls is None:
            self._run_build(name, build, files, None)
            return
        for file in files:
            if file.path.lower() == "dockerfile":
                self._require_no_fetch(file.content.decode(errors="replace"))
        with self.firewalls.spare() as firewall:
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
        options: dict[str, Any] = {"container_limits": {"memory": self.spec.memory_mb * limits.MIB}}
        options |= {"custom_context": True, "forcerm": True, "rm": True, "timeout": build.timeout_sec}
        for event in self.api.build(fileobj=_archive(files), tag=name, network_mode=network, decode=True, **options):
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
