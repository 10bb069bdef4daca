"""This module sends the requests of one trial, under its time limit and its stop signal."""

import random
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from everdict.core import limits
from everdict.core.text import decode_output
from everdict.outbound.addresses import OutboundError
from everdict.outbound.http import Outbound, Response, retry_after
from everdict.schemas.completions import Completion
from runners.failures import Interrupted, TrialError
from runners.harnesses.service.replies import Reply, read_stream, reply_of
from runners.harnesses.service.requests import Request
from runners.job import Job

_TURNED_AWAY_TRIES = 5
_FIRST_WAIT_SEC = 1.0
_LONGEST_WAIT_SEC = 60
_FAILED_POLLS = 5
_WATCH_AFTER_SEC = 3
_CODES = {"refused": "REQUEST_REFUSED", "too_large": "HARNESS_RUN_FAILED", "unreachable": "UPSTREAM_ERROR"}
_TEMPORARY_ERRORS = (408, 502, 503, 504, 529)


class _Stop(threading.Event):
    """This event is set once the trial is interrupted or one of its services has ended.

    An agent that has asked a dead service may wait for its reply for ever, and the trial would stand still.
    """

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job
        # Asking the engine takes time, which must not count toward a quick agent's latency.
        self._watch_from = time.monotonic() + _WATCH_AFTER_SEC

    def is_set(self) -> bool:
        if self._job.stop.is_set():
            return True
        services = self._job.services
        return services is not None and time.monotonic() > self._watch_from and services.has_lost_one()

    def reason(self) -> BaseException:
        if self._job.stop.is_set():
            return Interrupted()
        return TrialError("SANDBOX_DIED", "One of the agent's services went down.")


class Exchange:
    """An exchange is one trial's requests to its agent. Its methods raise TrialError."""

    def __init__(self, http: Outbound, job: Job, completion: Completion) -> None:
        self._http, self._job, self._completion = http, job, completion
        self.limit_sec = min(job.timeout_sec, (completion.timeout_ms or job.timeout_sec * 1000) / 1000)
        self._began = time.monotonic()
        self._stop = _Stop(job)
        self._streamed: Reply | None = None

    @property
    def elapsed_ms(self) -> float:
        return round((time.monotonic() - self._began) * 1000, 1)

    @property
    def _left_sec(self) -> float:
        return self._began + self.limit_sec - time.monotonic()

    def submit(self, request: Request) -> Reply:
        """A request that is turned away is sent again, and the agent's time starts with the one that is taken."""
        for number in range(1, _TURNED_AWAY_TRIES + 1):
            self._began = time.monotonic()
            response = self._send(request, streams=self._completion.mode == "stream")
            asked = retry_after(response.headers)
            turned_away = response.status == 429 or (response.status == 503 and asked is not None)
            if not turned_away or number == _TURNED_AWAY_TRIES or (asked or 0) > _LONGEST_WAIT_SEC:
                break
            self._sleep((_FIRST_WAIT_SEC * 2 ** (number - 1) if asked is None else asked) * random.uniform(1, 1.25))
        if response.status == 202 and self._completion.mode == "sync":
            message = "The agent has only accepted the task (HTTP 202). Say how it ends, in frontDoor.completion."
            raise TrialError("HARNESS_RUN_FAILED", message, decode_output(response.body))
        # A chat endpoint's 500 is its provider's trouble. Any other's is a crash, which another try would hide.
        return self._streamed or _accepted(response, "UPSTREAM_ERROR" if self._job.harness.is_chat else "AGENT_EXITED")

    def poll(self, request: Request) -> Reply:
        """The agent works on whether or not its status can be read, so a few failures in a row are let pass."""
        failures, last = 0, ""
        for _ in self.looks((self._completion.interval_ms or 1000) / 1000):
            unlisted = False
            try:
                response = self._send(request)
                if response.status >= 400 and (asked := retry_after(response.headers)):
                    self._sleep(min(asked, self._left_sec / 2, _LONGEST_WAIT_SEC))
                # A job may not be listed until a moment after it was taken.
                unlisted = response.status == 404 and not last
                reply = _accepted(response, "UPSTREAM_ERROR")
            except TrialError as error:
                failures += 1
                if failures == _FAILED_POLLS or not (error.failure.retryable or unlisted):
                    raise
                continue
            if reply.ends(self._completion):
                return reply
            failures, last = 0, reply.text
        raise self.timed_out(last)

    def looks(self, every_sec: float) -> Iterator[None]:
        """Yields at intervals until the time is up. The first are short, so that a quick agent is not kept waiting."""
        wait = min(0.05, every_sec)
        while self._left_sec > wait:
            self._sleep(wait)
            yield
            wait = min(2 * wait, every_sec, max(self._left_sec / 2, 0.05))

    def timed_out(self, last_reply: str = "") -> TrialError:
        return TrialError("TIMEOUT", f"The agent timed out after {self.limit_sec:g} s.", last_reply)

    def _sleep(self, seconds: float) -> None:
        self._job.stop.wait(seconds)
        if self._stop.is_set():
            raise self._stop.reason()

    def _send(self, request: Request, *, streams: bool = False) -> Response:
        self._job.check()
        try:
            return self._http.request(
                request.method,
                request.url,
                headers=request.headers,
                body=request.body,
                most_bytes=limits.REPLY_BYTES,
                timeout_sec=self._left_sec,
                stop=self._stop,
                reader=self._read_stream if streams else None,
            )
        except OutboundError as error:
            if error.cause == "stopped":
                raise self._stop.reason() from None
            if error.cause == "timeout":
                raise self.timed_out() from None
            raise TrialError(_CODES[error.cause], error.message) from None

    def _read_stream(self, headers: dict[str, str], pieces: Iterator[bytes]) -> None:
        self._streamed = read_stream(self._completion, headers, pieces)


def _accepted(response: Response, code_of_500: Literal["UPSTREAM_ERROR", "AGENT_EXITED"]) -> Reply:
    status, kind = response.status, response.headers.get("content-type", "").lower()
    text = decode_output(response.body)
    if (charset := kind.partition("charset=")[2].strip('"; ')) not in ("", "utf-8"):
        with suppress(LookupError, ValueError):
            text = decode_output(response.body.decode(charset).encode())
    is_page = "html" in kind and text.lstrip()[:14].lower().startswith(("<!doctype html", "<html"))
    if 200 <= status < 300 and (is_page or kind.startswith("text/event-stream")):
        what = (
            "a web page, as a sign-in would" if is_page else "a stream, which needs frontDoor.completion.mode: stream"
        )
        raise TrialError("HARNESS_RUN_FAILED", f"The agent answered with {what}.", text)
    if 200 <= status < 300:
        return reply_of(text.removeprefix("\ufeff"), kind)
    if status == 429:
        code = "RATE_LIMITED"
    elif status in _TEMPORARY_ERRORS or status > 511:
        code = "UPSTREAM_ERROR"
    else:
        code = code_of_500 if status == 500 else "HARNESS_RUN_FAILED"
    raise TrialError(code, f"The agent answered with HTTP {status}.", text)
