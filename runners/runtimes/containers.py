"""Docker and Kubernetes as runtimes. Their SDKs are slow to import, so nothing loads one until it must."""

import threading
from collections.abc import Iterator
from typing import Protocol

from django.conf import settings

from everdict.errors import BadRequest
from everdict.models.installation import installation_id
from everdict.schemas.runtimes import RuntimeSpec
from everdict.workspaces.outbound_policy import configured_policy
from runners.runtimes.base import Runtime
from runners.sandboxes.base import Requirements, Sandbox
from runners.sandboxes.containers.container import Container
from runners.sandboxes.containers.sandbox import ContainerSandbox

_EVERYWHERE = "0.0.0.0/0"
# Others, such as gVisor and Kata, have a network stack of their own, which the kernel's rules never see.
_RUNTIMES_ON_THE_KERNEL = (None, "runc", "crun", "nvidia")

_importing = threading.Lock()


class Engine(Protocol):
    def describe(self) -> str: ...

    def container(self, sandbox_id: str, requirements: Requirements) -> Container: ...

    def sandbox_ids(self) -> list[str]:
        """Those of this installation, in any state."""

    def remove(self, sandbox_id: str) -> None: ...


def open_engine(spec: RuntimeSpec, installation: str, *, firewalled: bool = False) -> Engine:
    # Both SDKs import `requests`, and two threads that do so at once can each get half of it.
    with _importing:
        if spec.kind == "docker":
            from runners.sandboxes.containers.docker_container import Docker

            return Docker(spec, installation, firewalled=firewalled, server_url=settings.PUBLIC_URL)
        from runners.sandboxes.containers.cluster_job import Kubernetes

        return Kubernetes(spec, installation)


class ContainerRuntime(Runtime):
    spec: RuntimeSpec

    def __init__(self, name: str, spec: RuntimeSpec) -> None:
        self.name = name
        self.spec = spec
        self._installation = installation_id()
        self._firewalled = not (configured_policy().private or _EVERYWHERE in spec.private_networks)
        self._engine: Engine | None = None
        self._lock = threading.Lock()

    @property
    def engine(self) -> Engine:
        with self._lock:
            self._engine = self._engine or open_engine(self.spec, self._installation, firewalled=self._firewalled)
            return self._engine

    def require(self, requirements: Requirements, case_id: str) -> None:
        if not (requirements.image or requirements.build or requirements.idle or self.spec.image):
            raise BadRequest(f"The case {case_id!r} has no image for the runtime {self.name!r}. Set harness.image.")
        super().require(requirements, case_id)

    def lacks(self, requirements: Requirements) -> Iterator[str]:
        mode = requirements.network.mode if requirements.network else "public"
        if requirements.os not in (None, "linux"):
            yield f"the operating system {requirements.os}"
        if mode == "allowlist":
            yield "the network mode allowlist"
        if self.spec.kind == "docker":
            if mode == "public" and self._firewalled and self.spec.runtime_class not in _RUNTIMES_ON_THE_KERNEL:
                yield f"a network of public addresses only, under {self.spec.runtime_class} (see privateNetworks)"
            return
        if mode == "none" and not self.spec.enforces_network_policy:
            yield "the network mode none (see enforcesNetworkPolicy)"
        if requirements.own_command:
            yield "an image's own command (give each service a 'command')"
        if requirements.build:
            yield "its Dockerfile built (push the image, and name it as docker_image in task.toml)"
        if requirements.user not in (None, "root") and not str(requirements.user).isdecimal():
            yield f"the user {requirements.user} (give its number)"

    def sandbox(self, run_id: str, requirements: Requirements) -> Sandbox:
        requirements = requirements._replace(image=requirements.image or self.spec.image)
        return ContainerSandbox(self.engine.container(run_id, requirements), requirements)

    def probe(self) -> str:
        """With an image, it tries all that a trial would need."""
        reached = self.engine.describe()
        if self.spec.image is None:
            return f"{reached}. To try its other settings too, give it an image"
        with self.spare_sandbox(Requirements()) as sandbox:
            sandbox.run(["echo", "ready"], {}, 60)
        return f"{reached}, ran {self.spec.image}"
