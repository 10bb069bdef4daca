"""Docker and Kubernetes as runtimes. Their SDKs are slow to import, so nothing loads one until it must."""

import re
import threading
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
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

_HOST = re.compile(r"(\*\.)?[\w-]+(\.[\w-]+)*(:\d{1,5})?", re.ASCII)
_EVERYWHERE = "0.0.0.0/0"
# Others, such as gVisor and Kata, have a network stack of their own, which the kernel's rules never see.
_RUNTIMES_ON_THE_KERNEL = (None, "runc", "crun", "nvidia")
_CLUSTER_SETTINGS = {"context", "namespace", "node_selector", "tolerations", "pull_secrets", "enforces_network_policy"}

_importing = threading.Lock()


class Engine(Protocol):
    def describe(self) -> str: ...

    def container(self, sandbox_id: str, requirements: Requirements) -> Container: ...

    def sandbox_ids(self) -> list[str]:
        """Those of this installation, in any state."""

    def remove(self, sandbox_id: str) -> None: ...


class ContainerRuntime(Runtime):
    """Its engine only starts a container and connects to it. A shell in there gives files, timeouts and adoption."""

    spec: RuntimeSpec
    settings = {"image", "memory_mb", "runtime_class", "start_timeout_sec", "cpu_budget", "memory_budget_mb"}

    def __init__(self, name: str, spec: RuntimeSpec) -> None:
        super().__init__(name, spec)
        self.installation = installation_id()
        self._engine: Engine | None = None

    @abstractmethod
    def open_engine(self) -> Engine: ...

    @property
    def engine(self) -> Engine:
        # Both SDKs import `requests`, and two threads that do so at once can each get half of it.
        with _importing:
            self._engine = self._engine or self.open_engine()
            return self._engine

    def sandbox_ids(self) -> list[str]:
        return self.engine.sandbox_ids()

    def remove(self, sandbox_id: str) -> None:
        self.engine.remove(sandbox_id)

    def require(self, requirements: Requirements, case_id: str) -> None:
        if not (requirements.image or requirements.build or requirements.idle or self.spec.image):
            raise BadRequest(f"The case {case_id!r} has no image for the runtime {self.name!r}. Set harness.image.")
        super().require(requirements, case_id)

    def lacks(self, requirements: Requirements) -> Iterator[str]:
        if requirements.os not in (None, "linux"):
            yield f"the operating system {requirements.os}"
        mode = requirements.network.mode if requirements.network else "public"
        yield from self.lacks_network(mode)
        for host in requirements.network.allowed_hosts if requirements.network else ():
            if not _HOST.fullmatch(host):
                yield f"the allowed host {host!r} (write HOST, *.DOMAIN or either with :PORT)"

    def lacks_network(self, mode: str) -> Iterator[str]:
        if mode != "public":
            yield f"the network mode {mode}"

    def sandbox(self, run_id: str, requirements: Requirements) -> Sandbox:
        requirements = requirements._replace(image=requirements.image or self.spec.image)
        policy = configured_policy()
        policy = replace(policy, allowed=(*policy.allowed, *self.spec.private_networks))
        return ContainerSandbox(self.engine.container(run_id, requirements), requirements, policy=policy)

    def probe(self) -> str:
        """With an image, it tries all that a trial would need."""
        reached = self.engine.describe()
        if self.spec.image is None:
            return f"{reached}. To try its other settings too, give it an image"
        with self.spare_sandbox(Requirements()) as sandbox:
            sandbox.run(["echo", "ready"], {}, 60)
        return f"{reached}, ran {self.spec.image}"


class DockerRuntime(ContainerRuntime):
    settings = ContainerRuntime.settings | {"max_processes", "private_networks"}

    @property
    def _firewalled(self) -> bool:
        return not (configured_policy().private or _EVERYWHERE in self.spec.private_networks)

    def open_engine(self) -> Engine:
        from runners.sandboxes.containers.docker_container import Docker

        return Docker(self.spec, self.installation, firewalled=self._firewalled, server_url=settings.PUBLIC_URL)

    def lacks_network(self, mode: str) -> Iterator[str]:
        if mode == "public" and self._firewalled and self.spec.runtime_class not in _RUNTIMES_ON_THE_KERNEL:
            yield f"a network of public addresses only, under {self.spec.runtime_class} (see privateNetworks)"


class ClusterRuntime(ContainerRuntime):
    settings = ContainerRuntime.settings | _CLUSTER_SETTINGS

    def open_engine(self) -> Engine:
        from runners.sandboxes.containers.cluster_job import Kubernetes

        return Kubernetes(self.spec, self.installation)

    def lacks_network(self, mode: str) -> Iterator[str]:
        if mode != "public" and not self.spec.enforces_network_policy:
            yield f"the network mode {mode} (see enforcesNetworkPolicy)"

    def lacks(self, requirements: Requirements) -> Iterator[str]:
        yield from super().lacks(requirements)
        if requirements.own_command:
            yield "an image's own command (give each service a 'command')"
        if requirements.build:
            yield "its Dockerfile built (push the image, and name it as docker_image in task.toml)"
        if requirements.user not in (None, "root") and not str(requirements.user).isdecimal():
            yield f"the user {requirements.user} (give its number)"
