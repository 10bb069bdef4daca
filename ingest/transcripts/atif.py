"""This module reads Harbor's Agent Trajectory Interchange Format.

One attempt may be several files: a trajectory, its continuations, and those of its subagents.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import dropwhile
from typing import NamedTuple

from everdict.core.limits import in_mib
from everdict.errors import BadRequest, TooLarge
from ingest import limits
from ingest.drafts import Draft, malformed, reconcile
from ingest.messages.shapes import Call, Result, Turn
from ingest.messages.turns import turn_of
from ingest.records import Extent, Records, SpillFile
from ingest.spans.usage import cache_counts
from ingest.values import Json, amount, count, first, moment_of, nanoseconds

_ROLES = {"agent": "assistant", "user": "user", "system": "system"}
# Harbor names the sessions that continue the session `s` so: `s-cont-1`, `s-cont-2`.
_CONTINUATION = re.compile(r"(.*)-cont-([0-9]{1,9})")


class Trajectory(Draft):
    """This draft keeps its document, so that it can be joined with the other parts of its attempt."""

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
    } | cache_counts(metrics.get(f"{prefix}cached_tokens"))


class _Part(NamedTuple):
    origin: str
    extent: Extent
    next_file: str | None
    next_session: str | None
    subagent_files: dict[str, str]
    """This maps each path that the trajectory gives to the name of that file."""


class Parts:
    """This holds trajectories on disk until every file is read, since any of them may be a part of another."""

    def __init__(self, file: SpillFile) -> None:
        self._file = file
        self._all: list[_Part] = []
        self._by_file: dict[str, list[_Part]] = defaultdict(list)
        self._by_session: dict[str | None, list[_Part]] = defaultdict(list)

    def add(self, draft: Trajectory, name: str) -> None:
        trajectory, folder = draft.document, posixpath.dirname(name)
        session, rest = trajectory.get("session_id"), trajectory.get("continued_trajectory_ref")
        part = _Part(
            draft.facts["origin"],
            self._file.write(trajectory),
            _beside(folder, rest) if rest else None,
            _after(str(session)) if rest and session else None,
            {path: _beside(folder, path) for path in _subagent_paths(trajectory)},
        )
        self._all.append(part)
        self._by_file[posixpath.normpath(name)].append(part)
        if session:
            self._by_session[str(session)].append(part)

    def attempts(self) -> Iterator[Draft]:
        inner = {other.extent for part in self._all for other in (*self._next(part), *self._subagents(part).values())}
        used: set[Extent] = set()
        for part in self._all:
            if part.extent not in inner:
                with malformed(part.origin, "atif"):
                    read: set[Extent] = set()
                    draft = Trajectory(self._whole(part, read), part.origin)
                used.update(read)
                yield draft
        if lost := next((part for part in self._all if part.extent not in used), None):
            raise BadRequest(f"{lost.origin}: the trajectories refer to each other in a circle.")

    def _next(self, part: _Part) -> list[_Part]:
        """Finds the continuation by its file or, if files were renamed, its session. If several fit, it takes none."""
        fitting = (self._by_file.get(part.next_file or "", []), self._by_session.get(part.next_session, []))
        return next((found for found in fitting if len(found) == 1 and found[0] is not part), [])

    def _subagents(self, part: _Part) -> dict[str, _Part]:
        fitting = {path: self._by_file.get(name, []) for path, name in part.subagent_files.items()}
        return {path: found[0] for path, found in fitting.items() if len(found) == 1 and found[0] is not part}

    def _whole(self, part: _Part, read: set[Extent]) -> Json:
        """Joins a part with its subagents and continuations. `read` gathers the parts, each of which counts once."""
        read.add(part.extent)
        if sum(extent.size for extent in read) > limits.RECORD_BYTES:
            raise TooLarge(
                f"{part.origin}: the trajectory's parts are over the limit of {in_mib(limits.RECORD_BYTES)}."
            )
        whole: Json = self._file.read(part.extent)
        whole["subagent_trajectories"] = subagents = whole.get("subagent_trajectories") or []
        for path, other in self._subagents(part).items():
            if other.extent not in read:
                subagents.append(self._whole(other, read) | {"trajectory_id": path})
        for other in self._next(part):
            if other.extent not in read:
                _extend(whole, self._whole(other, read))
        return whole


def _extend(whole: Json, rest: Json) -> None:
    """A continuation opens with steps that were already taken, which older writers do not mark as copied."""
    taken = [step | {"step_id": None} for step in whole["steps"]]
    unmarked = (step for step in rest["steps"] if not step.get("is_copied_context"))
    whole["steps"] += dropwhile(lambda step: step | {"step_id": None} in taken, unmarked)
    whole["subagent_trajectories"] += rest["subagent_trajectories"]
    whole["final_metrics"] = rest.get("final_metrics") or whole.get("final_metrics")
    whole["continued_trajectory_ref"] = rest.get("continued_trajectory_ref")


def _beside(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def _after(session: str) -> str:
    found = _CONTINUATION.fullmatch(session)
    return f"{found[1]}-cont-{int(found[2]) + 1}" if found else f"{session}-cont-1"


def _subagent_paths(trajectory: Json) -> Iterator[str]:
    for step in trajectory["steps"]:
        for result in (step.get("observation") or {}).get("results") or ():
            yield from filter(None, (ref.get("trajectory_path") for ref in result.get("subagent_trajectory_ref") or ()))
