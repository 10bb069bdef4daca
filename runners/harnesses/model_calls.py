"""This module adds what the model gateway saw to an agent's run, so that nothing in its own trace counts twice."""

from collections import Counter
from typing import TYPE_CHECKING

from everdict.schemas.trace import MISSED_MODEL_CALL, EnvAction, LlmCall, ToolCall, TraceEvent, has_price
from runners.failures import Interrupted
from runners.harnesses.base import Harness
from runners.job import AgentRun, Job

if TYPE_CHECKING:
    from runners.gateway.callers import Seen


def run_agent(harness: Harness, job: Job, *, started: bool = False) -> AgentRun:
    if job.gateway is None:
        return harness.run(job, started=started)
    job.gateway.start()
    try:
        run = harness.run(job, started=started)
    except Interrupted:
        job.trace_so_far = job.trace_so_far + job.gateway.take().events
        raise
    add_seen(run, job.gateway.take(), has_own_trace=job.tracing is not None)
    return run


def add_seen(run: AgentRun, seen: "Seen", *, has_own_trace: bool) -> None:
    run.failure = seen.outcomes.cause(run.failure)
    # An agent that records its own model calls also has those that the gateway missed.
    missed_calls = seen.missed_calls and not _has_a_model_call(run)
    events = _without_repeats(run, seen) if has_own_trace else seen.events
    if missed_calls:
        t = events[-1].t if events else 0
        events = [*events, EnvAction(kind="env_action", t=t, action=MISSED_MODEL_CALL, detail=" ".join(seen.gaps))]
    _insert(run, events)
    if missed_calls or not has_own_trace:
        run.steps_collected, run.cost_collected = not seen.gaps, not missed_calls
        run.gaps = [*(run.gaps or ()), *seen.gaps] or None


def require_a_model_call(job: Job, run: AgentRun) -> None:
    """An agent that made no call through the gateway may have made any number in another way."""
    if job.tracing is None and not _has_a_model_call(run):
        run.steps_collected = run.cost_collected = False


def _has_a_model_call(run: AgentRun) -> bool:
    return any(event.kind == "llm_call" for event in run.trace)


def _insert(run: AgentRun, events: list[TraceEvent]) -> None:
    """They go before the answer, in order of time. The agent's own events keep their order."""
    own = run.trace
    answers = [index for index, event in enumerate(own) if event.kind == "message" and event.role == "assistant"]
    end = answers[-1] if answers else len(own)
    merged: list[TraceEvent] = []
    position = 0
    for event in events:
        while position < end and own[position].t <= event.t:
            merged.append(own[position])
            position += 1
        # The two clocks start a moment apart.
        event.t = min(event.t, own[end].t) if end < len(own) and own[end].t else event.t
        merged.append(event)
    run.trace = merged + own[position:]


def _without_repeats(run: AgentRun, seen: "Seen") -> list[TraceEvent]:
    """Takes repeats out of the agent's own trace, and returns the gateway's events that it lacks."""
    ours = [event for event in seen.events if isinstance(event, LlmCall)]
    repeats = [event for event in run.trace if isinstance(event, LlmCall) and _is_among(event, ours, seen)]
    dropped = _repeated_tools(run, seen.events)
    if _tokens(repeats) > _tokens(ours) or (_is_priced(repeats) and not _is_priced(ours)):
        # The agent's trace knows more, as when it also called the same model in another way.
        dropped |= set(map(id, ours))
    else:
        replaced = set(map(id, repeats))
        run.trace = [event for event in run.trace if id(event) not in replaced]
    return [event for event in seen.events if id(event) not in dropped]


def _is_among(own: LlmCall, ours: list[LlmCall], seen: "Seen") -> bool:
    """Tracers spell a model as it was asked for, as the reply names it, or with its provider in front."""
    if not ours:
        return False
    models = seen.asked_models | {call.model for call in ours if call.model}
    if not own.model or any(own.model in model or model in own.model for model in models):
        return True
    return any(_tokens([own]) == _tokens([call]) for call in ours)


def _tokens(calls: list[LlmCall]) -> int:
    return sum((call.cost.input_tokens or 0) + (call.cost.output_tokens or 0) for call in calls if call.cost)


def _is_priced(calls: list[LlmCall]) -> bool:
    return bool(calls) and all(map(has_price, calls))


def _repeated_tools(run: AgentRun, events: list[TraceEvent]) -> set[int]:
    """Returns the identities of the gateway's tool events that the agent's trace has too, by id or else by name."""
    own = [event for event in run.trace if isinstance(event, ToolCall)]
    ours = [event for event in events if isinstance(event, ToolCall)]
    shared_ids = {call.id for call in own if call.id} & {call.id for call in ours}
    unmatched = Counter(call.name for call in own if call.id not in shared_ids)
    repeated = []
    for call in ours:
        # A coding agent's stream has all its tools, under names of its own.
        if call.id in shared_ids or run.stdout_is_trace:
            repeated.append(call)
        elif unmatched[call.name]:
            unmatched[call.name] -= 1
            repeated.append(call)
    ids = {call.id for call in repeated}
    return {*map(id, repeated), *(id(event) for event in events if event.kind == "tool_result" and event.id in ids)}
