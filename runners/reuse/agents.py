"""This module puts a Replay between an agent and the model gateway."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable

from everdict.schemas.trace import LlmCall
from ingest.values import mapping_in
from runners.failures import failure
from runners.gateway.calls import Call, Reply
from runners.job import AgentRun, Job
from runners.reuse.recordings import CHAINED, StoredRecording
from runners.reuse.replay import Answer, Asked, Replay, Replayed, Reuse
from runners.reuse.requests import Request
from runners.reuse.texts import Varying


class AgentReplay:
    """It is the Interceptor of one trial's gateway."""

    def __init__(self, reuse: Reuse, stored: StoredRecording | None, job: Job) -> None:
        self._reuse, self._stored, self._job = reuse, stored, job
        self._opened: Replay | None = None
        self._under_way: dict[Call, tuple[Asked, float]] = {}
        self._reused: list[LlmCall] = []
        self._checks: list[LlmCall] = []
        self._reply_ids: set[str] = set()
        self._turns_reused = 0
        self._saw_every_call = True
        self.must_restart = False
        """The agent tried to continue a recorded reply at the provider, which may never have heard of it."""

    @property
    def _replay(self) -> Replay:
        """A sandbox knows its folders only once it has started."""
        if self._opened is None:
            job = self._job
            own = [job.run_id, job.run_id[16:], *([job.sandbox.scratch] if job.contained else [])]
            self._opened = Replay(self._reuse, self._stored, Varying(filter(None, own)))
        return self._opened

    def start_turn(self) -> None:
        if self._opened:
            self._opened.roll_back()
        del self._reused[self._turns_reused :]

    def end_turn(self, *, missed_calls: bool) -> None:
        self._replay.keep()
        self._turns_reused = len(self._reused)
        self._saw_every_call &= not missed_calls

    async def reply_for(self, call: Call, check: Callable[[], Awaitable[Call]]) -> Reply | None:
        if call.kind not in ("conversation", "paid"):
            return None
        replay, upstream = self._replay, call.upstream
        request = Request(
            upstream.origin + call.target,
            call.headers,
            call.body,
            key=json.dumps(upstream.keys),
            is_official=upstream.is_official,
        )
        request.own_replies = self._reply_ids
        asked = replay.read(request)
        self._under_way[call] = (asked, 0)
        if request.is_chained and replay.marks.reused_calls:
            self.must_restart, replay.checks.stopped_because = True, CHAINED
        if (recorded := replay.take(asked)) is None:
            if unanswered_ms := replay.unanswered_ms(asked):
                await asyncio.sleep(unanswered_ms / 1000)
            return None
        await self._check(asked, check)
        if (body := replay.serve(asked, recorded, (time.monotonic() - call.started) * 1000)) is None:
            # The check's wait is no part of the latency of the live call.
            call.started = time.monotonic()
            return None
        self._under_way[call] = (asked, recorded.latency_ms)
        if replay.is_paced:
            call.due = call.started + recorded.latency_ms / 1000
        return Reply(recorded.status, [("content-type", recorded.content_type)], body)

    async def _check(self, asked: Asked, check: Callable[[], Awaitable[Call]]) -> None:
        checks = self._replay.checks
        async with checks.lock_for(asked.request, asyncio.Lock):
            if checks.is_due(asked.request):
                made = await check()
                self._replay.note_check(asked, _answer_in(made))
                self._checks += filter(None, [made.event])

    def finished(self, call: Call) -> None:
        if call not in self._under_way:
            return
        asked, recorded_latency_ms = self._under_way.pop(call)
        if call.is_whole:
            self._reply_ids.add(str(call.answer.get("id")))
        if call.served and call.abandoned:
            self._replay.marks.gave_up = True
        if call.served and call.event:
            call.event.reused, call.event.latency_ms = True, recorded_latency_ms
            self._reused.append(call.event)
        elif call.served:
            return
        elif call.reply and _asks_for_history(call):
            # This is a step of the conversation, which a later trial must be led through in the same way.
            step = Answer(call.reply.body, "application/json", "", call.reply.status)
            self._replay.note_live(asked, step, call.started, call.ended)
        elif call.fault:
            # The agent asks again, and that reply is the one to record.
            self._replay.marks.live_calls += 1
        else:
            recorded = self._replay.note_live(asked, _answer_in(call), call.started, call.ended)
            recorded.abandoned, recorded.unanswered = call.abandoned, call.abandoned and call.reply is None

    def add_waits(self, run: AgentRun) -> None:
        """Gives a run the time that it would have taken with live replies, and the timeout that it would have had."""
        self._replay.timed_out = run.failure is not None and run.failure.code == "TIMEOUT"
        took_ms = run.traced_ms or run.duration_ms
        if took_ms is None or not self._reused:
            return
        run.traced_ms = max(took_ms + self._replay.saved_ms, 0)
        limit_sec = self._job.timeout_sec
        if run.failure is None and not self._job.is_conversation and run.traced_ms > limit_sec * 1000:
            run.failure = failure(
                "TIMEOUT", f"With live replies, the agent would have timed out after {limit_sec:g} s."
            )

    def finish(self, answer: str | None) -> Replayed:
        """Call it once the gateway has closed, and so has priced its calls."""
        marks = self._replay.marks
        marks.reused_usd, marks.reused_tokens = _cost_of(self._reused)
        marks.check_usd, marks.check_tokens = _cost_of(self._checks)
        return self._replay.finish(answer, saw_every_call=self._saw_every_call)


def _answer_in(call: Call) -> Answer | None:
    if call.reply is None or not call.is_whole:
        return None
    content_type = dict(call.reply.headers).get("content-type", "application/json")
    return Answer(call.reply.body, content_type, str(call.answer.get("model") or ""))


def _asks_for_history(call: Call) -> bool:
    """Anthropic says so of a thread that it no longer has, or that the baseline's trial has continued."""
    details = mapping_in(mapping_in(call.answer.get("error")).get("details"))
    return details.get("error_code") in ("thread_not_found", "thread_already_continued")


def _cost_of(calls: list[LlmCall]) -> tuple[float, int]:
    costs = [call.cost for call in calls if call.cost]
    tokens = sum((cost.input_tokens or 0) + (cost.output_tokens or 0) for cost in costs)
    return sum(cost.usd or 0 for cost in costs), tokens
