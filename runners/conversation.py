"""The turn loop. It puts each of the user's messages to a harness, and joins what comes back into one run.

A harness knows nothing of it, but that it is run again in the same sandbox, on a case that holds the messages so far.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

from everdict.schemas.cases import ChatMessage, EvalCase
from everdict.schemas.conversations import STOP, Conversation, Ending
from everdict.schemas.results import Failure
from everdict.schemas.trace import Error, Message, TraceEvent, Usage
from runners.failures import TrialError
from runners.job import AgentRun, Job

_PLACE_OF_AN_EVENT = {"t", "at", "span_id", "parent_id", "duration_ms", "turn"}


class User(Protocol):
    """A simulated user, for one trial."""

    max_turns: int

    def next_message(self, messages: list[dict[str, Any]]) -> str:
        """Raises TrialError, or Interrupted."""

    @property
    def usage(self) -> Usage | None: ...


def converse(job: Job, run_turn: Callable[[Job], AgentRun], user: User | None) -> AgentRun:
    """Plays the case's scripted turns, and then lets the simulated user go on."""
    case, timeout_sec = job.case, job.timeout_sec
    transcript = _Transcript(job)
    try:
        ending = _take_turns(job, run_turn, user, transcript)
    except TrialError as error:
        transcript.fail(error.failure)
        ending = "failure"
    finally:
        job.case, job.timeout_sec = case, timeout_sec
    job.after_last_turn()
    run = transcript.run
    run.conversation = Conversation(turns=job.turn, ended_by=ending, user_usage=user.usage if user else None)
    return run


def _take_turns(job: Job, run_turn: Callable[[Job], AgentRun], user: User | None, transcript: "_Transcript") -> Ending:
    case, timeout_sec = job.case, job.timeout_sec
    messages = case.conversation
    job.case = _case_for_turn(case, 1, messages)
    while True:
        run = run_turn(job)
        is_last = user is None and job.turn > len(case.turns)
        run.failure = _failure_of_turn(run, job.turn, timeout_sec, is_last=is_last)
        transcript.add_turn(job.turn, messages[-1]["content"], run)
        job.trace_so_far = transcript.run.trace
        if transcript.run.failure:
            return "failure"
        # The line break that ends what a command prints is no part of its message.
        reply = (run.answer or "").rstrip("\r\n") if job.harness.command else run.answer
        messages.append({"role": "assistant", "content": reply or ""})

        if job.turn <= len(case.turns):
            said = case.turns[job.turn - 1].content
        elif user is None:
            return "script"
        elif job.turn >= user.max_turns:
            return "maxTurns"
        elif STOP in (said := user.next_message(messages)):
            transcript.add_farewell(job.turn + 1, said)
            return "user"

        job.timeout_sec -= (run.duration_ms or 0) / 1000
        if job.timeout_sec <= 0:
            raise TrialError("TIMEOUT", _timed_out(timeout_sec, job.turn))
        messages.append({"role": "user", "content": said})
        job.turn += 1
        job.case = _case_for_turn(case, job.turn, messages)


def _case_for_turn(case: EvalCase, turn: int, messages: list[dict[str, Any]]) -> EvalCase:
    """Its `expected` is this turn's, for the oracle to give."""
    changes: dict[str, Any] = {"expected": case.expected_by_turn.get(turn, case.expected)}
    if turn > 1:
        so_far = [ChatMessage.model_validate(message) for message in messages]
        changes |= {"task": so_far[-1].content, "messages": so_far, "choices": []}
    return case.model_copy(update=changes)


def _timed_out(timeout_sec: float, turn: int) -> str:
    return f"The agent timed out in turn {turn}: its turns together may take {timeout_sec:g} s (timeoutSec)."


def _failure_of_turn(run: AgentRun, turn: int, timeout_sec: float, *, is_last: bool) -> Failure | None:
    cause = run.failure
    if cause is None:
        return None
    changes = {"message": f"In turn {turn}: {cause.message}"}
    if cause.code == "TIMEOUT" and turn > 1 and run.duration_ms:
        changes["message"] = _timed_out(timeout_sec, turn)
    if cause.fault != "agent" and not is_last:
        # Graders would blame the agent for the state that half a conversation leaves.
        changes["stage"] = "run"
    return cause.model_copy(update=changes)


class _Transcript:
    """Its clock runs only while the agent does, so a slow simulated user does not count as the agent's latency."""

    def __init__(self, job: Job) -> None:
        self.run = AgentRun([], None)
        self._clock_ms = 0.0
        self._seen = {_content_of(event) for event in _opening_messages(job.case)}
        # A platform keeps the spans of earlier turns under the trial's one trace id, and returns them again.
        self._spans_return = bool(job.tracing and job.tracing.pulled and job.tracing.source)

    def add_turn(self, turn: int, said: str, run: AgentRun) -> None:
        events = self._new_events(said, run.trace)
        if self._spans_return and turn > 1 and not any(event.span_id for event in events) and not run.failure:
            raise TrialError("UPSTREAM_ERROR", f"The trace has no span of turn {turn}.")
        if run.answer is not None:
            _mark_reply(events, turn, run)
        events.insert(0, Message(kind="message", role="user", text=said, turn=turn))
        self._seen.update(map(_content_of, events))
        length_ms = max([run.duration_ms or 0, *(event.t for event in events)])
        for event in events:
            event.t = round(event.t + self._clock_ms, 1)
        self._clock_ms += length_ms
        # A retry cannot fetch the trace of one turn later, so it has the whole conversation again.
        run = replace(run, trace=events, trace_owed=None)
        self.run = run if turn == 1 else _joined(self.run, run)

    def add_farewell(self, turn: int, said: str) -> None:
        self.run.trace.append(Message(kind="message", t=self._clock_ms, role="user", text=said, turn=turn))

    def fail(self, cause: Failure) -> None:
        self.run.failure = cause
        self.run.trace.append(Error(kind="error", t=self._clock_ms, message=cause.message))

    def _new_events(self, said: str, events: list[TraceEvent]) -> list[TraceEvent]:
        """An agent's own trace often starts with the conversation so far, which would count its calls twice."""
        if self._spans_return:
            known = {event.span_id for event in self.run.trace if event.span_id}
            events = [event for event in events if event.span_id not in known]
        asked = [index for index, event in enumerate(events) if _is_message(event, "user", said)]
        start = asked[-1] + 1 if asked else 0
        before = [event for event in events[:start] if not _is_message(event, "user", said)]
        if any(event.kind == "message" and _content_of(event) in self._seen for event in before):
            before = [event for event in before if _content_of(event) not in self._seen and not _is_implied(event)]
        kept = before + events[start:]
        for event in kept:
            if event.kind == "message":
                event.turn = None
        return kept


def _opening_messages(case: EvalCase) -> list[Message]:
    spoken = [message for message in case.conversation if message["role"] in ("user", "assistant")]
    return [Message(kind="message", role=message["role"], text=message["content"]) for message in spoken]


def _is_implied(event: TraceEvent) -> bool:
    """The reader of a chat log infers a model call from each reply, those of earlier turns included."""
    return event.kind == "llm_call" and event.cost is None


def _is_message(event: TraceEvent, role: str, text: str) -> bool:
    return event.kind == "message" and event.role == role and event.text.strip() == text.strip()


def _content_of(event: TraceEvent) -> str:
    if event.kind == "message":
        return f"{event.role}: {event.text.strip()}"
    return event.model_dump_json(exclude=_PLACE_OF_AN_EVENT)


def _mark_reply(events: list[TraceEvent], turn: int, run: AgentRun) -> None:
    """Tells the reply that the user got from whatever else the agent's own trace holds."""
    answer = run.answer or ""
    last = next((event for event in reversed(events) if event.kind == "message" and event.role == "assistant"), None)
    if last and last.text == answer:
        last.turn = turn
    else:
        events.append(Message(kind="message", t=run.duration_ms or 0, role="assistant", text=answer, turn=turn))


def _joined(earlier: AgentRun, last: AgentRun) -> AgentRun:
    """What is missing from one turn is missing from the whole."""
    both = (earlier, last)
    return replace(
        last,
        trace=earlier.trace + last.trace,
        answer_cut=earlier.answer_cut or last.answer_cut,
        steps_collected=earlier.steps_collected and last.steps_collected,
        cost_collected=all(run.cost_collected or run.steps_collected for run in both),
        gaps=[gap for run in both for gap in run.gaps or ()] or None,
        truncated=sorted({*earlier.truncated, *last.truncated}),
        duration_ms=_sum(earlier.duration_ms, last.duration_ms),
        traced_ms=_sum(earlier.traced_ms, last.traced_ms),
        slots=last.slots or earlier.slots,
    )


def _sum(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else round(first + second, 1)
