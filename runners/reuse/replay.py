"""A Replay follows one caller through one trial. It serves the baseline's replies, and records for the next gate."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from django.utils.crypto import salted_hmac

from everdict.core import limits
from everdict.core.digests import text_digest
from everdict.core.masking import map_text
from everdict.core.text import clip, storable
from everdict.outbound.addresses import origin_of
from everdict.schemas.reuse import Difference, ReusePlan, TrialReuse
from runners.reuse import differences
from runners.reuse.checks import LiveChecks
from runners.reuse.recordings import RecordedCall, Recording, StoredRecording
from runners.reuse.requests import Request
from runners.reuse.texts import Varying, storable_reply

_ANSWER_CHARS = 20_000
_NOT_RECORDED = "The baseline has no recording of some calls, so they were live."
_TOO_OLD = f"The baseline's recordings are over {limits.RECORDING_DAYS} days old, so its calls were live."


class Reuse(NamedTuple):
    """This is what the trials of one scorecard share."""

    plan: ReusePlan | None
    """This is None if they only record."""
    records: bool
    checks: LiveChecks
    mask: Callable[[str], str]


class Answer(NamedTuple):
    """This is a live reply that came whole."""

    body: bytes
    content_type: str
    version: str
    status: int = 200


class Asked(NamedTuple):
    """This is a request in the form that is matched and stored."""

    request: Request
    digest: str
    parts: list[str]
    number: int
    """This is its place among its trial's requests."""


@dataclass
class _Progress:
    unused: list[int]
    """These are the places of the baseline's calls that this trial has yet to make."""
    marks: TrialReuse
    is_live: bool = False
    asked: int = 0
    calls: dict[int, RecordedCall] = field(default_factory=dict)
    """These are kept by the numbers of their requests, since replies to equal requests can come in another order."""
    chars: int = 0
    saved_ms: float = 0
    last_end: float = 0


class Replay:
    """One thread at a time may use it."""

    def __init__(self, reuse: Reuse, stored: StoredRecording | None, varying: Varying | None = None) -> None:
        self._reuse, self._varying = reuse, varying or Varying()
        self._recorded_at, self._chained = datetime.now(UTC), False
        self._parts: dict[str, int] = {}
        self._unanswered_ms: dict[int, float] = {}
        self.timed_out = False
        self._stored = stored if reuse.plan else None
        is_old = stored and self._recorded_at - stored.recorded_at > timedelta(days=limits.RECORDING_DAYS)
        self._baseline = self._stored.opened() if self._stored and not is_old else None
        self._absence = _TOO_OLD if is_old else _NOT_RECORDED
        unused = list(range(len(self._baseline.calls))) if self._baseline else []
        self._now = _Progress(unused, TrialReuse(baseline=reuse.plan.baseline if reuse.plan else ""))
        self.keep()

    @property
    def checks(self) -> LiveChecks:
        return self._reuse.checks

    @property
    def marks(self) -> TrialReuse:
        return self._now.marks

    @property
    def saved_ms(self) -> float:
        """The trial would have waited this much longer for live replies."""
        return self._now.saved_ms

    @cached_property
    def is_paced(self) -> bool:
        """A reply that comes at once would meet any deadline, whether it is the trial's or one in the agent's code."""
        plan, baseline = self._reuse.plan, self._baseline or Recording()
        safe, waits = plan and plan.at_once_within, baseline.waits
        if not safe or baseline.timed_out or any(call.abandoned for call in baseline.calls):
            return True
        return waits.longest_ms > safe.longest_ms or waits.total_ms > safe.total_ms

    def keep(self) -> None:
        """Notes that a turn has ended."""
        now = self._now
        self._kept = replace(now, unused=now.unused[:], calls=dict(now.calls), marks=now.marks.model_copy())

    def roll_back(self) -> None:
        """Forgets the calls since the last turn ended, for an agent that starts its turn again."""
        self._now = self._kept
        self.keep()

    def read(self, request: Request) -> Asked:
        self._chained |= request.is_chained
        parts = [self._varying.without(part) for part in request.parts]
        masked = [self._masked(part) for part in parts]
        whole = "\n".join(parts)
        # A plain digest would let whoever reads the recording try guesses at the secret.
        digest = (
            text_digest(whole) if masked == parts else salted_hmac("recording", whole, algorithm="sha256").hexdigest()
        )
        return Asked(request, digest, masked, self._now.asked)

    def _masked(self, part: str) -> str:
        if self._reuse.mask(part) == part:
            return part
        return json.dumps(map_text(json.loads(part), self._reuse.mask), separators=(",", ":"))

    def take(self, asked: Asked) -> RecordedCall | None:
        """Returns the baseline's call to serve once its model has been checked, or None if this call is live."""
        now, plan = self._now, self._reuse.plan
        now.asked += 1
        if plan is None or now.is_live:
            return None
        if refusal := plan.refusal or self.checks.stopped_because:
            self.go_live(refusal)
            return None
        if self._baseline is None:
            self.go_live(self._absence)
            return None
        calls, follows_a_live_reply = self._baseline.calls, now.marks.live_because is not None
        always_live = _why_always_live(asked.request, plan)
        now.marks.live_because = now.marks.live_because or always_live
        same = [place for place in now.unused if calls[place].digest == asked.digest]
        if not same:
            now.is_live = True
            if not follows_a_live_reply:
                self._note_difference(asked, self._baseline)
            return None
        place = min(same, key=lambda place: calls[place].reply is None)
        now.unused.remove(place)
        if always_live:
            # Such a call is no difference, so the calls after it may still be the same.
            return None
        if calls[place].reply is None:
            self.go_live(_NOT_RECORDED)
            if calls[place].unanswered or (calls[place].abandoned and self._baseline.timed_out):
                self._unanswered_ms[asked.number] = calls[place].latency_ms
            return None
        return calls[place]

    def unanswered_ms(self, asked: Asked) -> float:
        """Returns how long the baseline waited in vain for this reply. A fresh start would spare only slow trials."""
        return self._unanswered_ms.pop(asked.number, 0)

    def _note_difference(self, asked: Asked, baseline: Recording) -> None:
        others = [[baseline.parts[place] for place in baseline.calls[call].parts] for call in self._now.unused]
        if baseline.is_cut and not others:
            self.go_live(_NOT_RECORDED)
            return
        sent = set(asked.parts)
        nearest = min(others, key=lambda parts: len(sent.symmetric_difference(parts)), default=[])
        self.marks.difference = differences.between_requests(nearest, asked.parts, self._now.asked)

    def go_live(self, why: str) -> None:
        self._now.is_live = True
        self.marks.live_because = self.marks.live_because or self._reuse.mask(storable(why))

    def serve(self, asked: Asked, call: RecordedCall, waited_ms: float = 0) -> bytes | None:
        """Returns the reply, or None if the call must be live after all. `waited_ms` went by during its check."""
        reply = self._varying.restored(call.reply or "")
        objection = self.checks.objection(asked.request, call.version) if call.status == 200 else None
        if objection or reply is None:
            self.go_live(objection or _NOT_RECORDED)
            return None
        assert self._stored
        self._recorded_at = min(self._recorded_at, self._stored.recorded_at)
        self.marks.reused_calls += 1
        self._now.saved_ms += min(call.latency_ms - waited_ms, 0) if self.is_paced else call.waited_ms - waited_ms
        self._record(asked, call.model_copy())
        return reply.encode()

    def note_live(self, asked: Asked, answer: Answer | None, started: float, ended: float) -> RecordedCall:
        """Takes each live call that was answered for good, with no `answer` if it was refused or came in part."""
        now = self._now
        now.marks.live_calls += 1
        call = RecordedCall(digest=asked.digest, parts=[], latency_ms=round((ended - started) * 1000, 1))
        call.waited_ms = round(max(ended - max(started, now.last_end), 0) * 1000, 1)
        now.last_end = max(now.last_end, ended)
        if answer:
            call.status, call.content_type, call.version = answer.status, answer.content_type, self._version_of(answer)
            if answer.status == 200:
                self.checks.note_reply(asked.request, call.version)
            if self._reuse.records and not asked.request.provider_state:
                call.reply = storable_reply(answer.body, self._varying, self._reuse.mask)
        self._record(asked, call)
        return call

    def note_check(self, asked: Asked, answer: Answer | None) -> None:
        self.marks.checks += 1
        if answer:
            self.checks.note_reply(asked.request, self._version_of(answer))
        else:
            self.checks.note_failed_check(asked.request)

    def _version_of(self, answer: Answer) -> str:
        return storable(self._reuse.mask(answer.version)[:200])

    def _record(self, asked: Asked, call: RecordedCall) -> None:
        """Past its limit a recording keeps its start. Dropping it whole would redraw only the long trials."""
        now = self._now
        if not self._reuse.records:
            return
        now.chars += len(call.reply or "") + sum(len(part) + 8 for part in asked.parts if part not in self._parts)
        now.chars += 4 * len(asked.parts)
        if now.chars <= limits.RECORDING_BYTES:
            call.parts = [self._parts.setdefault(part, len(self._parts)) for part in asked.parts]
            now.calls[asked.number] = call

    def finish(self, answer: str | None = None, *, saw_every_call: bool = True) -> "Replayed":
        now, marks = self._now, self._now.marks
        if answer is not None:
            answer = clip(storable(self._reuse.mask(self._varying.without(answer))), _ANSWER_CHARS)
        marks.whole = saw_every_call and marks.reused_calls == now.asked > 0
        if self._baseline and marks.reused_calls == now.asked:
            marks.difference = self._last_difference(self._baseline, answer)
            marks.waits = None if marks.difference else self._baseline.waits
        stored = None
        if self._reuse.records and now.asked:
            is_cut = now.chars > limits.RECORDING_BYTES
            calls = [now.calls[number] for number in sorted(now.calls)]
            recording = Recording(
                parts=list(self._parts), calls=calls, answer=answer, timed_out=self.timed_out, is_cut=is_cut
            )
            stored = StoredRecording.of(recording, self._recorded_at, self._chained)
        return Replayed(marks if self._reuse.plan and (now.asked or marks.difference) else None, stored)

    def _last_difference(self, baseline: Recording, answer: str | None) -> Difference | None:
        """Every request was the same, but the trial may have stopped early, or ended in another way."""
        if unmade := [baseline.calls[place] for place in self._now.unused if baseline.calls[place].reply]:
            self.marks.gave_up = True
            parts = [baseline.parts[place] for place in unmade[0].parts]
            return differences.between_requests(parts, [], self._now.asked + 1)
        if baseline.answer != answer:
            return differences.between_answers(baseline.answer or "", answer or "")
        return None


class Replayed(NamedTuple):
    marks: TrialReuse | None = None
    recording: StoredRecording | None = None


def _why_always_live(request: Request, plan: ReusePlan) -> str | None:
    if state := request.provider_state:
        return f"A request that relies on {state} is always live, since that can change at the provider."
    if not (request.is_official or plan.any_endpoint):
        return (
            f"Replies from {origin_of(request.url)} were not reused, since it may serve the very model that changed. "
            "If it does not, set `gate.reuse: true`."
        )
    return None
