"""A self-hosted runner leases trials, runs them as a worker would, and hands in the results."""

import json
import logging
import threading
import time
from collections.abc import Callable

import httpx2 as httpx

from everdict.client.api import Client
from everdict.core import limits
from everdict.core.text import one_line
from everdict.errors import BadRequest, EverdictError, TooLarge, Unavailable
from everdict.schemas.base import parse
from everdict.schemas.leases import PROTOCOL, Heartbeat, Lease, LeasedJob, LeaseRequest, Printed, StopOrders
from everdict.schemas.runners import Machine
from runners.failures import TrialError, failure
from runners.runtimes.base import Runtime
from runners.sandboxes import janitor
from scorecards.queue.claims import Claim, Finished, abandoned
from scorecards.self_hosted.leased_context import Downloads, LeasedContext
from scorecards.self_hosted.open_harnesses import OpenHarnesses
from scorecards.trials.attempt import Attempt

logger = logging.getLogger(__name__)

_BEAT_SEC = 1.0


class Held:
    """This is a job from its lease until the server has its result."""

    def __init__(self, job: LeasedJob) -> None:
        self.job = job
        self.claim = Claim(0, job.job_id, job.case_id, job.trial, case_document=job.case_document)
        self.attempt: Attempt | None = None
        self.stopped = threading.Event()
        self._reported = Printed(stdout="", stderr="")

    def stop(self) -> None:
        self.stopped.set()
        if self.attempt:
            self.attempt.interrupt()

    def news(self) -> Printed | None:
        """Returns the end of what the agent has printed, unless that is what was last reported."""
        if self.attempt is None:
            return None
        stdout, stderr = self.attempt.output()
        printed = Printed(stdout=stdout[-limits.LOG_BYTES :], stderr=stderr[-limits.LOG_BYTES :])
        if not (stdout or stderr) or printed == self._reported:
            return None
        self._reported = printed
        return printed


class SelfHostedRunner:
    def __init__(
        self,
        http: httpx.Client,
        machine: Machine,
        runtimes: dict[str, Runtime],
        at_once: int,
        say: Callable[[str], None],
    ) -> None:
        self._http, self._client, self._downloads = http, Client(http), Downloads(http)
        self._machine, self._runtimes, self._at_once, self._say = machine, runtimes, at_once, say
        self._held: dict[str, Held] = {}
        self._harnesses = OpenHarnesses()
        self._threads: list[threading.Thread] = []
        self._room_made = threading.Event()
        self._lease_sec = 0.0
        self._renewed_at = time.monotonic()

    def run(self, stopping: Callable[[], bool]) -> None:
        """Raises if the first call fails, or if the server refuses this runner. It waits out any other outage."""
        self._lease(0)
        self._say(f"Ready for {self._at_once} at a time, with: {', '.join(self._machine.capabilities)}.")
        janitor.sweep()
        try:
            while not stopping():
                self._room_made.clear()
                self._sync()
                self._harnesses.close_unused([held.job.scorecard_id for held in list(self._held.values())])
                self._room_made.wait(_BEAT_SEC)
        finally:
            self._stop_all()
            for thread in self._threads:
                thread.join()
            self._harnesses.close_unused([], linger_sec=0)

    def _sync(self) -> None:
        try:
            if time.monotonic() - self._renewed_at >= _BEAT_SEC / 2:
                self._heartbeat()
            if room := self._at_once - len(self._held):
                self._lease(room)
        except EverdictError as error:
            if error.status < 500:
                raise
            logger.warning("%s", error.message)
            if time.monotonic() - self._renewed_at > self._lease_sec:
                # By now its trials are someone else's, and may have been cancelled.
                self._stop_all()

    def _stop_all(self) -> None:
        for held in list(self._held.values()):
            held.stop()

    def _heartbeat(self) -> None:
        held, sent_at = dict(self._held), time.monotonic()
        if held:
            beat = Heartbeat(jobs={job_id: job.news() for job_id, job in held.items()})
            for job_id in StopOrders.model_validate(self._client.request("POST", "/runner/heartbeat", beat)).stop:
                held[job_id].stop()
        self._renewed_at = sent_at

    def _lease(self, count: int) -> None:
        request = LeaseRequest(protocol=PROTOCOL, count=count, **dict(self._machine))
        reply = self._client.request("POST", "/runner/lease", request)
        lease = parse(Lease, reply, "The server did not answer as everdict does. Check EVERDICT_URL")
        self._lease_sec = lease.lease_sec
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        for job in lease.jobs:
            self._held[job.job_id] = held = Held(job)
            self._threads.append(threading.Thread(target=self._work, args=[held]))
            self._threads[-1].start()

    def _work(self, held: Held) -> None:
        try:
            self._hand_in(held, self._attempt(held))
        except EverdictError as error:
            logger.warning("Cannot hand in %s: %s", held.job.case_id, error.message)
        finally:
            del self._held[held.job.job_id]
            self._room_made.set()

    def _attempt(self, held: Held) -> Finished | None:
        try:
            context = LeasedContext(held.job, self._runtimes.__getitem__, self._downloads.get)
        except (TrialError, EverdictError) as error:
            return abandoned(held.claim, failure("DRIVER_PROVISION_FAILED", str(error)))
        context.harness = self._harnesses.shared(context.harness)
        held.attempt = Attempt(context, held.claim, lambda claim: True)
        return None if held.stopped.is_set() else held.attempt.run()

    def _hand_in(self, held: Held, result: Finished | None) -> None:
        path = f"/runner/jobs/{held.job.job_id}"
        while True:
            try:
                if result is None:
                    self._client.request("POST", f"{path}/release")
                    self._say(f"{held.job.case_id}: stopped")
                    return
                body = {"findings": json.loads(result.findings), "evidence": json.loads(result.evidence)}
                accepted = self._client.request("POST", f"{path}/result", body)["accepted"]
                why = f". {one_line(result.failure.message, 200)}" if result.failure else ""
                self._say(f"{held.job.case_id}: {result.outcome if accepted else 'no longer wanted'}{why}")
                return
            except Unavailable:
                if held.stopped.wait(_BEAT_SEC):
                    raise
            except (BadRequest, TooLarge) as error:
                if result is None or result.outcome == "error":
                    raise
                result = abandoned(held.claim, failure("TRACE_COLLECT_FAILED", f"The result was refused. {error}"))
