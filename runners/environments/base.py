"""This module says what each kind of environment asks of a sandbox, and defines the fixture that prepares it."""

from collections.abc import Callable
from functools import partial

from everdict.core.digests import content_digest
from everdict.schemas.cases import EvalCase
from everdict.schemas.environments import HarborContainer, HarborVerifier
from everdict.schemas.harnesses import HarnessSpec
from everdict.schemas.registry import UploadedFile
from everdict.schemas.results import BrowserSnapshot, RepoSnapshot
from runners.job import Job
from runners.sandboxes.base import Build, File, Requirements
from runners.topologies.order import front_door_of

SOLUTION = "/solution"
BROWSER_PORT = "browserPort"
_HARBOR_FOLDERS = ("/logs/agent", "/logs/artifacts", "/logs/verifier")

Load = Callable[[list[UploadedFile]], list[File]]


def requirements_of(harness: HarnessSpec, case: EvalCase, load: Load = lambda _: []) -> Requirements:
    """Returns what a trial asks of its sandbox. Without `load`, that can be checked but no image can be built."""
    requirements = Requirements(
        image=case.image or harness.image,
        resources=case.resources or harness.resources,
        network=case.network or harness.network,
        os=case.placement.os if case.placement else None,
    )
    env = case.env
    if harness.kind == "service":
        return _beside_services(harness, requirements, browser=env is not None and env.kind == "browser")
    if env is None or env.kind == "prompt" or env.kind == "browser":
        return requirements
    if env.kind == "repo":
        return requirements._replace(workdir=env.source.path)
    folders = (*_HARBOR_FOLDERS, SOLUTION) if harness.kind == "oracle" else _HARBOR_FOLDERS
    return _in_container(requirements._replace(folders=folders), env, load)


def verifier_of(case: EvalCase) -> HarborVerifier | None:
    return case.env.verifier if case.env and case.env.kind == "harbor" else None


def needs_agents_processes(case: EvalCase) -> bool:
    """A Harbor task may test a server that the agent started, or collect an artifact from one."""
    if verifier := verifier_of(case):
        return bool(verifier.collectors)
    return case.env is not None and case.env.kind == "harbor"


def verifier_requirements(verifier: HarborVerifier, load: Load = lambda _: []) -> Requirements:
    requirements = Requirements(verifier.image, verifier.resources, verifier.network, folders=_HARBOR_FOLDERS)
    return _in_container(requirements, verifier, load)


def _in_container(requirements: Requirements, box: HarborContainer, load: Load) -> Requirements:
    return requirements._replace(
        image=None if box.build else requirements.image,
        build=Build(content_digest(box.build), partial(load, box.build), box.build_timeout_sec) if box.build else None,
        workdir=box.workdir or ".",
        user=box.user,
        keep_entrypoint=True,
    )


def _beside_services(harness: HarnessSpec, requirements: Requirements, *, browser: bool) -> Requirements:
    """The trial's own sandbox serves only graders, and the browser of an agent that has no container."""
    if not harness.services:
        return requirements._replace(idle=not browser)
    return requirements._replace(
        image=requirements.image or front_door_of(harness).image,
        idle=True,
        own_command=not all(service.command for service in harness.services),
    )


class Fixture:
    """A fixture sets up a case's environment for one trial, and records it afterwards. This one does nothing."""

    outlives_agent = False
    """The fixture has processes of its own, which must run until the snapshot is taken."""

    def seed(self, job: Job) -> None:
        """Puts the case's files in the sandbox, before the harness is installed."""

    def mark(self, job: Job) -> dict[str, str]:
        """Notes the state just before the agent starts. The result is for `snapshot`, which another worker may call."""
        return {}

    def snapshot(self, job: Job, mark: dict[str, str]) -> RepoSnapshot | BrowserSnapshot | None:
        """Records the state after the agent has stopped, and before any grader runs."""
        return None
