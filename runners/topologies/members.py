"""This module watches the containers of an agent's services. Any worker can, whichever of them started one."""

import re
import time
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

from everdict.core.digests import content_digest
from everdict.core.text import decode_output
from everdict.outbound.addresses import OutboundError
from everdict.outbound.http import Outbound
from everdict.schemas.harnesses import Service
from everdict.schemas.results import ExecutionManifest, Failure
from runners.failures import TrialError, failure
from runners.sandboxes.base import Connection
from runners.sandboxes.containers.container import Container, Started
from runners.sandboxes.containers.tunnel import dial, printed_by
from runners.sandboxes.dialing import http_inside

SCRATCH = "/tmp/.everdict"
# The container outlives its service, so that the log of one that ended can still be read.
NOTING_ITS_END = ["sh", "-c", '"$@"; echo "ended $?" >"$0"', f"{SCRATCH}/ended"]
_STATE = f"cat {SCRATCH}/ended /proc/net/tcp /proc/net/tcp6; [ ! -f {SCRATCH}/agent.err ] || echo spawned"
_LOG = f"tail -c 20000 {SCRATCH}/agent.out; tail -c 20000 {SCRATCH}/agent.err"
_HAS_RELAY = "{ command -v bash || command -v nc; } >/dev/null && echo yes"
_PROBE_SEC = 5
CHECK_SEC = 5


class Member(NamedTuple):
    service: Service
    container: Container
    started: Started

    def http(self) -> Outbound:
        return http_inside(partial(dial, self.container))

    def require_running(self) -> str:
        """Raises TrialError, or gives the state of its sockets."""
        try:
            state = decode_output(printed_by(self.container, _STATE))
        except TrialError as error:
            if self.container.has_ended():
                raise ContainerEnded from error
            raise
        if ended := re.match(r"ended (\d+)", state):
            raise ServiceEnded(f"The service {self.service.name} exited with code {ended[1]}.", self.log())
        return state

    def why_not_ready(self) -> str | None:
        state, port, path = self.require_running(), self.service.port, self.service.readiness.path
        if "spawned" not in state:
            return "it has not been started"
        if port and not re.search(rf":{port:04X} 0+:0000 0A", state):
            return f"nothing listens on port {port}"
        if path is None:
            return None
        try:
            with closing(self.http()) as http:
                status = http.request("GET", f"http://localhost:{port}{path}", timeout_sec=_PROBE_SEC).status
        except OutboundError as error:
            return f"{path} gives no reply ({error.message})"
        return None if status < 400 else f"{path} answers with HTTP {status}"

    def require_relay(self) -> None:
        if not printed_by(self.container, _HAS_RELAY):
            raise TrialError("IMAGE_UNUSABLE", f"The image {self.service.image} needs `bash` or `nc` to be reached.")

    def log(self) -> str:
        with suppress(TrialError):
            return decode_output(printed_by(self.container, _LOG))
        return ""


class ServiceEnded(TrialError):
    def __init__(self, message: str, log: str) -> None:
        super().__init__("HARNESS_INSTALL_FAILED", message, log)


class ContainerEnded(TrialError):
    """Something outside the service stopped it, so it is worth starting again."""

    def __init__(self) -> None:
        super().__init__("SANDBOX_DIED", "Its container has stopped.")


class RunningServices:
    """These are an agent's services once all are ready. A case's browser runs in the front door's container."""

    scratch = SCRATCH

    def __init__(self, members: list[Member], door: Member) -> None:
        self._members = members
        self._door = door.container
        self._broken: Failure | None = None
        self._one_has_ended = False
        self.checked_at = time.monotonic()
        self.http = door.http()
        images = {m.service.name: f"{m.service.image.partition('@')[0]}@{m.started.digest}" for m in members}
        self.execution = ExecutionManifest(
            os="linux",
            os_resolved="defaulted",
            driver=door.container.driver,
            image=door.service.image,
            # Of them all, so that a gate sees a tag that has moved in any service.
            image_digest=content_digest(images),
            services=images,
        )

    @property
    def broken(self) -> bool:
        return self._broken is not None

    @property
    def why_broken(self) -> str:
        return self._broken.message if self._broken else ""

    def breakdown(self) -> Failure | None:
        """A service that has ended fails every case alike, which says nothing about any one of them."""
        self.checked_at = time.monotonic()
        if self._broken:
            return self._broken.model_copy()
        for member in self._members:
            try:
                member.require_running()
            except TrialError as error:
                self._one_has_ended = isinstance(error, ServiceEnded | ContainerEnded)
                message = f"The service {member.service.name} went down. {error}"
                self._broken = failure("SANDBOX_DIED", message, error.failure.log_tail or "")
                break
        return self._broken and self._broken.model_copy()

    def has_lost_one(self) -> bool:
        """An engine that is out of reach for a moment is no reason to stop the trials that are running."""
        if time.monotonic() - self.checked_at > CHECK_SEC:
            self.breakdown()
        return self._one_has_ended

    def script(self, text: str, *arguments: str) -> str:
        return decode_output(printed_by(self._door, text, *arguments))

    def dial(self, port: int) -> Connection:
        return dial(self._door, port)
