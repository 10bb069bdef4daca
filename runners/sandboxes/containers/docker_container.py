"""This module runs a sandbox as a Docker container, with four calls to the engine: create, start, attach, remove."""

import struct
from typing import Any

from docker.errors import APIError, NotFound
from docker.types import DeviceRequest, LogConfig

from everdict.core import limits
from everdict.schemas.runtimes import Resources, RuntimeSpec
from runners.failures import TrialError
from runners.sandboxes.base import Requirements
from runners.sandboxes.containers.container import (
    Container,
    Pause,
    Started,
    Stream,
    Taken,
    Unreachable,
    container_name,
)
from runners.sandboxes.containers.docker_engine import DockerEngine, engine_errors, firewall_name
from runners.sandboxes.containers.docker_firewall import Firewalls
from runners.sandboxes.containers.docker_images import Image, Images
from runners.sandboxes.containers.duplex import duplex

_HEADER = struct.Struct(">BxxxL")
_SEND_SEC = 60


class DockerContainer(Container):
    driver = "docker"

    def __init__(self, engine: "Docker", sandbox_id: str, requirements: Requirements) -> None:
        self._engine = engine
        self._id = sandbox_id
        self._name = container_name(sandbox_id)
        self._requirements = requirements
        self._offline = requirements.is_offline
        self._firewalls = None if self._offline else engine.firewalls

    def start(self, command: list[str], pause: Pause) -> Started:
        image, api = self._engine.images.get(self._requirements, pause), self._engine.api
        started = Started(image.name, image.digest, (*image.entrypoint, *image.arguments))
        with engine_errors("DRIVER_PROVISION_FAILED", "start the container"):
            network = self._network()
            try:
                created = api.create_container(
                    image.id,
                    name=self._name,
                    entrypoint=(image.entrypoint if self._requirements.keep_entrypoint else []) + command,
                    user=self._requirements.user,
                    labels=self._engine.labels(self._id, None if self._firewalls else self._requirements.group),
                    # With `detach`, standard input stays open when a worker goes away.
                    stdin_open=True,
                    detach=True,
                    healthcheck={"test": ["NONE"]},
                    host_config=self._host_config(image, network),
                    # The worker's proxy settings may hold its credentials.
                    use_config_proxy=False,
                )
                for warning in created.get("Warnings") or []:
                    if "discarded" in warning:
                        raise TrialError("SANDBOX_REFUSED", f"Docker cannot enforce a limit: {warning}")
                if self._firewalls:
                    self._firewalls.start(self._id, self._requirements)
                api.start(self._name)
            except APIError as error:
                if error.status_code == 409:
                    raise Taken(started) from error
                if command[0] in str(error.explanation):
                    raise TrialError("IMAGE_UNUSABLE", f"The image {image.name} has no {command[0]}.") from error
                if error.status_code == 400 or "device driver" in str(error.explanation):
                    raise TrialError("SANDBOX_REFUSED", f"Docker refuses the container: {error.explanation}") from error
                raise
        return started

    def _network(self) -> str | None:
        """Behind a firewall, the firewall's container has the address, the known hosts and the place in a group."""
        if self._offline:
            return "none"
        if self._firewalls:
            return self._firewalls.create(self._id, self._requirements)
        return self._engine.network(self._requirements.group) if self._requirements.group else None

    def _host_config(self, image: Image, network: str | None) -> Any:
        spec, wanted = self._engine.spec, self._requirements
        resources = wanted.resources or Resources()
        memory = (resources.memory_mb or spec.memory_mb) * limits.MIB
        is_root = (wanted.user or image.user).partition(":")[0] in ("", "0", "root")
        return self._engine.api.create_host_config(
            mem_limit=memory,
            memswap_limit=memory,
            nano_cpus=int(resources.cpu * 1e9) if resources.cpu else None,
            pids_limit=spec.max_processes,
            device_requests=[DeviceRequest(count=resources.gpu, capabilities=[["gpu"]])] if resources.gpu else None,
            network_mode=network,
            extra_hosts=dict(wanted.hosts) if wanted.hosts and not self._firewalls else None,
            runtime=spec.runtime_class,
            security_opt=["no-new-privileges"],
            cap_drop=["NET_RAW", "MKNOD"],
            init=False,
            tmpfs=None if is_root else dict.fromkeys(wanted.folders, "exec,mode=1777"),
            # What the shell prints includes the agent's output, before any secret in it is masked.
            log_config=LogConfig(type="none"),
        )

    def connect(self) -> Stream:
        try:
            with engine_errors("DRIVER_PROVISION_FAILED", "attach to the container"):
                streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                return _Attachment(self._engine.api.attach_socket(self._name, streams))
        except TrialError as error:
            raise Unreachable(error.failure.message) from error

    def execute(self, argv: list[str]) -> Stream:
        with engine_errors("SANDBOX_DIED", "run a command in the container"):
            process = self._engine.api.exec_create(self._name, argv, stdin=True)
            return _Attachment(self._engine.api.exec_start(process["Id"], socket=True))

    def address(self) -> str:
        found = self._inspect(self._name)
        if found["HostConfig"]["NetworkMode"].startswith("container:"):
            found = self._inspect(firewall_name(self._id))
        return str(next(iter(found["NetworkSettings"]["Networks"].values()))["IPAddress"])

    def _inspect(self, name: str) -> Any:
        with engine_errors("SANDBOX_DIED", "inspect the container"):
            try:
                return self._engine.api.inspect_container(name)
            except NotFound:
                raise TrialError("SANDBOX_DIED", "The container was removed while the trial ran.") from None

    def require_alive(self) -> None:
        state = self._inspect(self._name)["State"]
        if not state["Running"]:
            raise TrialError("SANDBOX_DIED", f"The container's main process ended with code {state['ExitCode']}.")

    def has_ended(self) -> bool:
        # One that another worker is just creating is not found at first, and then does not run yet.
        try:
            return self._inspect(self._name)["State"]["Status"] in ("exited", "dead")
        except TrialError:
            return False

    def remove(self) -> None:
        self._engine.remove(self._id)


class _Attachment(Stream):
    def __init__(self, connection: Any) -> None:
        self._connection = connection
        # The SDK gives a read-only file on a Unix or plain socket, and the socket itself under TLS or SSH.
        self._socket = duplex(getattr(connection, "_sock", connection))
        self._buffer = bytearray()

    def send(self, data: bytes) -> None:
        try:
            self._socket.settimeout(_SEND_SEC)
            self._socket.sendall(data)
        except OSError as error:
            raise Unreachable(f"The connection to Docker broke: {error}.") from error

    def receive(self, wait_sec: float) -> tuple[int, bytes] | None:
        while (frame := self._next_frame()) is None:
            try:
                self._socket.settimeout(wait_sec)
                chunk = self._socket.recv(1 << 16)
            except TimeoutError:
                return None
            except OSError as error:
                raise Unreachable(f"The connection to Docker broke: {error}.") from error
            if not chunk:
                raise Unreachable("Docker closed the connection.")
            self._buffer += chunk
        return frame

    def _next_frame(self) -> tuple[int, bytes] | None:
        if len(self._buffer) < _HEADER.size:
            return None
        channel, size = _HEADER.unpack_from(self._buffer)
        if len(self._buffer) < (end := _HEADER.size + size):
            return None
        data = bytes(self._buffer[_HEADER.size : end])
        del self._buffer[:end]
        return channel, data

    def close(self) -> None:
        self._connection._response.close()
        self._socket.close()


class Docker(DockerEngine):
    def __init__(self, spec: RuntimeSpec, installation: str, *, firewalled: bool = False, server_url: str = "") -> None:
        super().__init__(spec, installation)
        self.firewalls = Firewalls(self, server_url) if firewalled else None
        self.images = Images(self, self.firewalls)

    def container(self, sandbox_id: str, requirements: Requirements) -> Container:
        return DockerContainer(self, sandbox_id, requirements)
