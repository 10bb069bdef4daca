"""This module brings an agent's services up, once for a scorecard.

A container's name follows from its scorecard, so the engine itself settles which worker starts it, and the others only
wait until it is ready. No worker removes what is healthy: the sweep does, once the scorecard has ended.
"""

import logging
import math
import threading
import time
from contextlib import suppress

from everdict.core import limits
from everdict.core.digests import content_digest, short
from everdict.schemas.harnesses import HarnessSpec, Service, with_secrets
from everdict.schemas.results import Failure
from runners.commands.template import command_template
from runners.failures import Interrupted, TrialError
from runners.job import HarnessContext, Job
from runners.runtimes.containers import ContainerRuntime
from runners.sandboxes.base import File, Requirements
from runners.sandboxes.containers.container import GROUP_SUFFIX, Taken
from runners.sandboxes.containers.sandbox import ContainerSandbox
from runners.topologies.members import CHECK_SEC, NOTING_ITS_END, ContainerEnded, Member, RunningServices, ServiceEnded
from runners.topologies.order import front_door_of, in_order

logger = logging.getLogger(__name__)

_SILENT_WAIT_SEC = 15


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
