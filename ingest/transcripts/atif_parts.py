"""One attempt in ATIF may be several files: a trajectory, its continuations, and those of its subagents."""

import marshal
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import dropwhile
from typing import IO, NamedTuple

from everdict.core.limits import in_mib
from everdict.errors import BadRequest, TooLarge
from ingest import limits
from ingest.drafts import Draft, malformed
from ingest.transcripts import atif
from ingest.values import Json

# Harbor names the sessions that continue the session `s` so: `s-cont-1`, `s-cont-2`.
_CONTINUATION = re.compile(r"(.*)-cont-([0-9]{1,9})")


class _Part(NamedTuple):
    origin: str
    at: int
    size: int
    next_file: str | None
    next_session: str | None
    subagent_files: dict[str, str]
    """The name of each, by the path that the trajectory gives."""


class Parts:
    """Holds trajectories on disk until every file is read, since any of them may be a part of another."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._all: list[_Part] = []
        self._by_file: dict[str, list[_Part]] = defaultdict(list)
        self._by_session: dict[str | None, list[_Part]] = defaultdict(list)

    def add(self, draft: atif.Trajectory, name: str) -> None:
        trajectory, folder = draft.document, posixpath.dirname(name)
        session, rest = trajectory.get("session_id"), trajectory.get("continued_trajectory_ref")
        part = _Part(
            draft.facts["origin"],
            self._file.tell(),
            self._file.write(marshal.dumps(trajectory)),
            _beside(folder, rest) if rest else None,
            _after(str(session)) if rest and session else None,
            {path: _beside(folder, path) for path in _subagent_paths(trajectory)},
        )
        self._all.append(part)
        self._by_file[posixpath.normpath(name)].append(part)
        if session:
            self._by_session[str(session)].append(part)

    def attempts(self) -> Iterator[Draft]:
        self._file.flush()
        inner = {other.at for part in self._all for other in (*self._next(part), *self._subagents(part).values())}
        used: set[int] = set()
        for part in self._all:
            if part.at not in inner:
                with malformed(part.origin, "atif"):
                    sizes: dict[int, int] = {}
                    draft = atif.Trajectory(self._whole(part, sizes), part.origin)
                used.update(sizes)
                yield draft
        if lost := next((part for part in self._all if part.at not in used), None):
            raise BadRequest(f"{lost.origin}: the trajectories refer to each other in a circle.")

    def _next(self, part: _Part) -> list[_Part]:
        """By its file or, if files were renamed, by its session. Of several that fit, none is taken."""
        fitting = (self._by_file.get(part.next_file or "", []), self._by_session.get(part.next_session, []))
        return next((found for found in fitting if len(found) == 1 and found[0] is not part), [])

    def _subagents(self, part: _Part) -> dict[str, _Part]:
        fitting = {path: self._by_file.get(name, []) for path, name in part.subagent_files.items()}
        return {path: found[0] for path, found in fitting.items() if len(found) == 1 and found[0] is not part}

    def _whole(self, part: _Part, sizes: dict[int, int]) -> Json:
        """`sizes` gathers the parts that are read, each of which counts once."""
        sizes[part.at] = part.size
        if sum(sizes.values()) > limits.RECORD_BYTES:
            raise TooLarge(
                f"{part.origin}: the trajectory's parts are over the limit of {in_mib(limits.RECORD_BYTES)}."
            )
        whole: Json = marshal.loads(os.pread(self._file.fileno(), part.size, part.at))
        whole["subagent_trajectories"] = subagents = whole.get("subagent_trajectories") or []
        for path, other in self._subagents(part).items():
            if other.at not in sizes:
                subagents.append(self._whole(other, sizes) | {"trajectory_id": path})
        for other in self._next(part):
            if other.at not in sizes:
                _extend(whole, self._whole(other, sizes))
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
