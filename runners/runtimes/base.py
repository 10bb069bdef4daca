"""Runtimes: where sandboxes come from, and what they can enforce."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from everdict.core.ids import new_id
from everdict.errors import BadRequest, Forbidden
from everdict.schemas.base import Configurable
from everdict.schemas.runtimes import RuntimeSpec
from everdict.workspaces.access import why_local_runtime_is_off
from runners.sandboxes.absent import AbsentSandbox
from runners.sandboxes.base import Requirements, Sandbox
from runners.sandboxes.local import HOST_OS, LocalSandbox

HTTP = "http"
_OF_EVERY_KIND = {"kind", "config", "description", "capabilities", "max_concurrent"}


class Runtime(Configurable, ABC):
    settings: ClassVar[set[str]] = set()
    """The fields of a RuntimeSpec that it obeys, besides those of every kind."""

    def __init__(self, name: str, spec: RuntimeSpec) -> None:
        self.name = name
        self.config = self.read_config(spec)
        self.spec = None if spec.kind in ("local", HTTP) else spec

    @classmethod
    def read_config(cls, spec: RuntimeSpec) -> Any:
        for name, field in RuntimeSpec.model_fields.items():
            if name not in _OF_EVERY_KIND | cls.settings and getattr(spec, name) != field.default:
                raise BadRequest(f"runtime: a {spec.kind} runtime has no {field.alias}.")
        return super().read_config(spec)

    @abstractmethod
    def lacks(self, requirements: Requirements) -> Iterator[str]:
        """Each requirement that it cannot enforce."""

    @abstractmethod
    def sandbox(self, run_id: str, requirements: Requirements) -> Sandbox:
        """It is removed as an orphan once the run that `run_id` starts with has ended."""

    @abstractmethod
    def probe(self) -> str:
        """Says what it reached, or raises TrialError."""

    def sandbox_ids(self) -> list[str]:
        """Lists this installation's sandboxes that can outlive their worker, so that orphans are found."""
        return []

    def remove(self, sandbox_id: str) -> None:
        raise NotImplementedError

    def require(self, requirements: Requirements, case_id: str) -> None:
        if missing := next(self.lacks(requirements), None):
            raise BadRequest(f"The case {case_id!r} needs {missing}, which the runtime {self.name!r} cannot provide.")

    @contextmanager
    def spare_sandbox(self, requirements: Requirements) -> Iterator[Sandbox]:
        """A started sandbox that belongs to no run. It may live for limits.SPARE_SANDBOX_SEC."""
        sandbox = self.sandbox(new_id(32), requirements)
        try:
            sandbox.start()
            yield sandbox
        finally:
            sandbox.stop()


def local_lacks(requirements: Requirements) -> Iterator[str]:
    if requirements.image or requirements.build:
        yield f"the image {requirements.image or 'of its Dockerfile'}"
    if requirements.resources and requirements.resources.model_dump(exclude_none=True):
        yield "resource limits"
    if requirements.network and requirements.network.mode != "public":
        yield f"the network mode {requirements.network.mode}"
    if requirements.os not in (None, HOST_OS):
        yield f"the operating system {requirements.os}"
    for folder in filter(None, (requirements.workdir, *requirements.folders)):
        yield f"a container, for the folder {folder}"


class LocalRuntime(Runtime):
    def __init__(self, name: str, spec: RuntimeSpec) -> None:
        super().__init__(name, spec)
        if reason := why_local_runtime_is_off():
            raise Forbidden(
                f"The local runtime runs your command as the worker's own user, so {reason}. "
                "Set harness.image to run it in a container. "
                "An operator can turn it on with EVERDICT_ALLOW_LOCAL_RUNTIME=1, for the server and the workers."
            )

    def lacks(self, requirements: Requirements) -> Iterator[str]:
        return local_lacks(requirements)

    def sandbox(self, run_id: str, requirements: Requirements) -> Sandbox:
        return LocalSandbox(run_id, requirements)

    def probe(self) -> str:
        return "Trials run as processes of the worker"


class HttpRuntime(Runtime):
    def lacks(self, requirements: Requirements) -> Iterator[str]:
        if requirements != Requirements(idle=True):
            yield "a sandbox"

    def sandbox(self, run_id: str, requirements: Requirements) -> Sandbox:
        return AbsentSandbox()

    def probe(self) -> str:
        return "Workers call the agent's URL"
