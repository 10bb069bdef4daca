"""This module reuses the recorded replies of a judge or a simulated user that is asked exactly the same again."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from everdict.schemas.judgments import JudgeCall
from ingest.values import mapping_in
from runners.reuse.replay import Answer, Replay, Replayed
from runners.reuse.requests import Request

Send = Callable[[], bytes]
"""This makes the live call, adds it to the caller's calls, and raises an error if it fails."""

current_replay: ContextVar[Replay | None] = ContextVar("current_replay", default=None)


@contextmanager
def replaying(replay: Replay | None) -> Iterator[None]:
    """Every model that this thread asks meanwhile goes through the replay."""
    token = current_replay.set(replay)
    try:
        yield
    finally:
        current_replay.reset(token)


def recorded_or_live(
    replay: Replay, request: Request, send: Send, calls: list[JudgeCall], failure: type[Exception]
) -> bytes:
    """`failure` is what `send` raises. The last of `calls` is then the one whose reply is returned."""
    asked = replay.read(request)
    if recorded := replay.take(asked):
        with replay.checks.lock_for(request, threading.Lock):
            if replay.checks.is_due(request):
                try:
                    replay.note_check(asked, _answer_in(send()))
                except failure:
                    replay.note_check(asked, None)
        if (body := replay.serve(asked, recorded)) is not None:
            calls.append(JudgeCall(model=request.model, latency_ms=recorded.latency_ms, reused=True))
            return body
    started = time.monotonic()
    body = send()
    replay.note_live(asked, _answer_in(body), started, time.monotonic())
    return body


def _answer_in(body: bytes) -> Answer:
    reply = mapping_in(body.decode(errors="replace").lstrip())
    return Answer(body, "application/json", str(reply.get("model") or ""))


def finish(replay: Replay | None, calls: list[JudgeCall]) -> Replayed:
    """The calls must have been priced."""
    if replay is None:
        return Replayed()
    replay.marks.reused_usd = sum(call.usd or 0 for call in calls if call.reused)
    return replay.finish()
