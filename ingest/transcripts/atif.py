"""Harbor's Agent Trajectory Interchange Format."""

from collections.abc import Iterator

from ingest.drafts import Draft, reconcile
from ingest.messages.shapes import Call, Result, Turn
from ingest.messages.turns import turn_of
from ingest.records import Records
from ingest.values import Json, amount, count, first, moment_of, nanoseconds

_ROLES = {"agent": "assistant", "user": "user", "system": "system"}


class Trajectory(Draft):
    """Keeps its document, to be joined with the other parts of its attempt."""

    def __init__(self, document: Json, origin: str) -> None:
        super().__init__("atif", origin, traceId=first(document, "trajectory_id", "session_id"))
        self.document = document
        times = [nanoseconds(step["timestamp"]) for step in document["steps"] if step.get("timestamp")]
        if times:
            self.facts |= {"startedAt": moment_of(min(times)), "durationMs": (max(times) - min(times)) / 1e6 or None}
        _add_steps(self, document, min(times, default=0), None)
        # The totals also cover subagents and earlier parts, whose files may not be here.
        totals = _cost(document.get("final_metrics") or {}, "total_")
        if any(totals.values()):
            reconcile(self.calls() or [self.add("llm_call")], totals)
        if rest := document.get("continued_trajectory_ref"):
            self.note("gaps", f"The trajectory goes on in {rest}.")
        if any(step.get("is_copied_context") for step in document["steps"]):
            self.note("gaps", "The trajectory continues an earlier one, which was not given with it.")


def read(records: Records) -> Iterator[Draft]:
    for document in records:
        yield Trajectory(document, str(records))


def _add_steps(draft: Draft, trajectory: Json, zero: int, parent: str | None) -> None:
    subagents: Json = {}
    for number, one in enumerate(trajectory.get("subagent_trajectories") or ()):
        name = first(one, "trajectory_id", "session_id")
        subagents[name if name and name not in subagents else f"subagent {number}"] = one
    for step in trajectory["steps"]:
        if step.get("timestamp") and zero:
            draft.t = max(draft.t, (nanoseconds(step["timestamp"]) - zero) / 1e6)
        if (role := _ROLES.get(step["source"])) is None:
            raise ValueError(f"a step's source is {step['source']!r}, which is none of {', '.join(_ROLES)}")
        text = turn_of({"role": role, "content": step.get("message")}, role).text
        if step.get("is_copied_context"):
            draft.say(Turn("user" if role == "user" and not parent else "context", text), parentId=parent)
            continue
        if role == "assistant" and step.get("llm_call_count") != 0:
            model = step.get("model_name") or trajectory["agent"].get("model_name")
            draft.add("llm_call", model=model, cost=_cost(step.get("metrics") or {}, ""), parentId=parent)
        calls = [Call(call["tool_call_id"], call["function_name"], call.get("arguments")) for call in _calls(step)]
        draft.say(Turn("subagent" if parent else role, text, calls), parentId=parent)
        for result in (step.get("observation") or {}).get("results") or ():
            for ref in result.get("subagent_trajectory_ref") or ():
                name = first(ref, "trajectory_id", "session_id", "trajectory_path")
                if key := next((key for key in (ref.get("trajectory_path"), name) if key and key in subagents), None):
                    _add_steps(draft, subagents.pop(key), zero, name)
                else:
                    draft.add("artifact", name=name, ref=ref.get("trajectory_path") or name, role="subagent")
                    draft.unread("A subagent's trajectory is in a file that was not given with this one.")
            _observe(draft, result, calls, parent)
    for name, unnamed in subagents.items():
        _add_steps(draft, unnamed, zero, name)


def _calls(step: Json) -> list[Json]:
    return step.get("tool_calls") or []


def _observe(draft: Draft, result: Json, calls: list[Call], parent: str | None) -> None:
    call_id = result.get("source_call_id") or (calls[-1].id if calls else None)
    if call_id:
        draft.say(Turn("tool", results=[Result(call_id, True, result.get("content"))]), parentId=parent)
    elif result.get("content") is not None:
        draft.add("env_action", action="observation", detail=result["content"], parentId=parent)


def _cost(metrics: Json, prefix: str) -> Json:
    return {
        "inputTokens": count(metrics.get(f"{prefix}prompt_tokens")),
        "outputTokens": count(metrics.get(f"{prefix}completion_tokens")),
        "usd": amount(metrics.get(f"{prefix}cost_usd")),
    }
