"""What each kind of environment asks of a sandbox, and does in it."""

from collections.abc import Callable
from functools import partial

from everdict.digests import content_digest
from everdict.schemas.cases import EvalCase
from everdict.schemas.harnesses import HarnessSpec
from everdict.schemas.registry import UploadedFile
from everdict.schemas.results import BrowserSnapshot, RepoSnapshot
from runners.harnesses.job import Job
from runners.sandboxes.base import Build, File, Requirements
from runners.topologies.order import front_door_of

SOLUTION = "/solution"
BROWSER_PORT = "browserPort"
_HARBOR_FOLDERS = ("/logs/agent", "/logs/artifacts", "/logs/verifier")


def requirements_of(
    harness: HarnessSpec, case: EvalCase, load: Callable[[list[UploadedFile]], list[File]] = lambda _: []
) -> Requirements:
    """Without `load`, they can be checked but not built."""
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
    return requirements._replace(
        image=None if env.build else requirements.image,
        build=Build(content_digest(env.build), partial(load, env.build), env.build_timeout_sec) if env.build else None,
        workdir=env.workdir or ".",
        folders=(*_HARBOR_FOLDERS, SOLUTION) if harness.kind == "oracle" else _HARBOR_FOLDERS,
        user=env.user,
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


class Scene:
    """The agent's surroundings in one trial. This one is empty."""

    outlives_agent = False
    """It has processes of its own, which must run until the snapshot is taken."""

    def seed(self, job: Job) -> None:
        """Before the harness is installed."""

    def mark(self, job: Job) -> dict[str, str]:
        """Just before the agent starts. The result is for `snapshot`, which another worker may call."""
        return {}

    def snapshot(self, job: Job, mark: dict[str, str]) -> RepoSnapshot | BrowserSnapshot | None:
        """After the agent has stopped, and before any grader."""
        return None


class _HarborScene(Scene):
    def __init__(self, files: list[UploadedFile]) -> None:
        self._files = files

    def seed(self, job: Job) -> None:
        job.sandbox.put(job.load(self._files))


_EMPTY = Scene()


def scene_for(case: EvalCase) -> Scene:
    if case.env is None or case.env.kind == "prompt":
        return _EMPTY
    if case.env.kind == "harbor":
        return _HarborScene(case.env.files)
    if case.env.kind == "browser":
        from runners.environments.browser import BrowserScene

        return BrowserScene(case.env)
    from runners.environments.repo import RepoScene

    return RepoScene(case.env)
