"""This module brings an agent's services up, once for a scorecard.

A container's name follows from its scorecard, so the engine itself settles which worker starts it, and the others only
wait until it is ready. No worker removes what is healthy: the sweep does, once the scorecard has ended.
"""

import logging
import math
import re
import threading
import time
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

from everdict.core import limits
from everdict.core.digests import content_digest, short
from everdict.core.text import decode_output
from everdict.outbound.addresses import OutboundError
from everdict.outbound.http import Outbound
from everdict.schemas.harnesses import HarnessSpec, Service, with_secrets
from everdict.schemas.results import ExecutionManifest, Failure
from runners.commands.template import command_template
from runners.failures import Interrupted, TrialError, failure
from runners.job import HarnessContext, Job
from runners.runtimes.containers import ContainerRuntime
from runners.sandboxes.base import Connection, File, Requirements
from runners.sandboxes.containers.container import GROUP_SUFFIX, Container, Started, Taken
from runners.sandboxes.containers.sandbox import ContainerSandbox
from runners.sandboxes.containers.tunnel import dial, printed_by
from runners.sandboxes.dialing import http_inside
from runners.topologies.order import front_door_of, in_order

SCRATCH = "/tmp/.everdict"
# The container outlives its service, so that the log of one that ended can still be read.
NOTING_ITS_END = ["sh", "-c", '"$@"; echo "ended $?" >"$0"', f"{SCRATCH}/ended"]
_STATE = f"cat {SCRATCH}/ended /proc/net/tcp /proc/net/tcp6; [ ! -f {SCRATCH}/agent.err ] || echo spawned"
_LOG = f"tail -c 20000 {SCRATCH}/agent.out; tail -c 20000 {SCRATCH}/agent.err"
_HAS_RELAY = "{ command -v bash || command -v nc; } >/dev/null && echo yes"
_PROBE_SEC = 5
CHECK_SEC = 5
logger = logging.getLogger(__name__)

_SILENT_WAIT_SEC = 15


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


class Topology:
    def __init__(
        self, spec: HarnessSpec, runtime: ContainerRuntime, context: HarnessContext, files: list[File]
    ) -> None:
        self._spec, self._runtime, self._context, self._files = spec, runtime, context, files
        self._door = front_door_of(spec).name
        self._lock = threading.Lock()
        self._running: RunningServices | None = None
        self._permanent_failure: Failure | None = None

    def up(self, job: Job) -> RunningServices:
        """Services that have gone down are started again. Those that cannot start are tried only once."""
        while not self._lock.acquire(timeout=0.1):
            job.check()
        try:
            if cause := self._permanent_failure:
                raise TrialError(cause.code, cause.message, cause.log_tail or "")
            running = self._running
            if running and time.monotonic() - running.checked_at > CHECK_SEC:
                running.breakdown()
            if running and running.broken:
                logger.warning("%s Trials wait while it is started again.", running.why_broken)
            if running is None or running.broken:
                running = self._running = self._start_all(job)
            return running
        except TrialError as error:
            self._permanent_failure = None if error.failure.retryable else error.failure.model_copy()
            raise
        finally:
            self._lock.release()

    def _start_all(self, job: Job) -> RunningServices:
        members: dict[str, Member] = {}
        hosts: dict[str, dict[str, str]] = {}
        for service in in_order(self._spec.services):
            known = {name: address for needed in service.needs for name, address in hosts[needed].items()}
            member = members[service.name] = self._bring_up(service, tuple(sorted(known.items())), job)
            hosts[service.name] = known | {service.name: member.container.address()}
        return RunningServices(list(members.values()), members[self._door])

    def _bring_up(self, service: Service, hosts: tuple[tuple[str, str], ...], job: Job) -> Member:
        ours, deadline, wait = False, 0.0, 0.05
        tell_at = time.monotonic() + _SILENT_WAIT_SEC
        while True:
            if not ours:
                member, ours = self._launch(service, hosts, job)
                deadline = time.monotonic() + service.readiness.timeout_ms / 1000 if ours or not deadline else deadline
            try:
                if (lack := _why_not_ready(member, deadline, ours=ours)) is None:
                    return member
                if time.monotonic() > tell_at:
                    logger.warning("Trials are waiting for the service %s: %s.", service.name, lack.rstrip("."))
                    tell_at = math.inf
            except TrialError:
                with suppress(TrialError):
                    member.container.remove()
                if ours:
                    raise
                # Its worker was lost before it was ready, or it has ended since. The next round starts it afresh.
                deadline = 0.0
            if job.stop.wait(wait := min(2 * wait, service.readiness.interval_ms / 1000)):
                raise Interrupted

    def _launch(self, service: Service, hosts: tuple[tuple[str, str], ...], job: Job) -> tuple[Member, bool]:
        """Returns the service's container, and whether this call started it."""
        owner = self._context.scorecard_id
        wanted = Requirements(
            image=service.image,
            resources=service.resources or self._spec.resources,
            workdir=".",
            group=owner + GROUP_SUFFIX,
            hosts=hosts,
        )
        # One that was given other addresses or other secrets cannot serve, so it has another name.
        version = short(content_digest([hosts, self._context.secrets_seal]))[:8]
        container = self._runtime.engine.container(f"{owner}-{service.name}-{version}", wanted)
        sandbox = ContainerSandbox(container, wanted, job.stop)
        try:
            sandbox.start()
            member = Member(service, container, sandbox.started)
            if service.name == self._door or service.readiness.path:
                member.require_relay()
            sandbox.put(self._files if service.command else [])
            argv = [*NOTING_ITS_END, *self._argv(member)]
            sandbox.spawn_agent(argv, _variables(service, job), limits.TIMEOUT_SEC)
            sandbox.leave_serving()
        except Taken as taken:
            return Member(service, container, taken.started), False
        except BaseException:
            sandbox.stop()
            raise
        return member, True

    def _argv(self, member: Member) -> list[str]:
        service = member.service
        if service.command:
            values = self._spec.params | {"model": service.model or self._spec.model or ""}
            return command_template(service.command, "harness.services").argv(values.__getitem__)
        if not member.started.command:
            raise TrialError("IMAGE_UNUSABLE", f"The image {service.image} has no command. Give {service.name} one.")
        return list(member.started.command)


def _why_not_ready(member: Member, deadline: float, *, ours: bool) -> str | None:
    """Says why the service is not ready yet, and raises TrialError once it never will be."""
    try:
        lack = member.why_not_ready()
    except TrialError as error:
        # Another worker's container may exist and not yet run.
        if ours or isinstance(error, ServiceEnded | ContainerEnded):
            raise
        lack = str(error)
    if lack and time.monotonic() > deadline:
        seconds = member.service.readiness.timeout_ms / 1000
        message = f"The service {member.service.name} was not ready within {seconds:g} s: {lack}."
        raise TrialError("HARNESS_INSTALL_FAILED", message, member.log())
    return lack


def _variables(service: Service, job: Job) -> dict[str, str]:
    own = with_secrets(service.env, job.secrets)
    if job.tracing and job.tracing.pulled and job.tracing.source is None:
        from runners.exporting import exporter_variables

        own |= exporter_variables(job.workspace, limits.TIMEOUT_SEC, in_container=True)
    return own
