"""This module finds which case each trace is an attempt at. Several for one case are its trials."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache

from everdict.core import limits
from everdict.core.digests import text_digest
from everdict.datasets.files import file_stem
from everdict.errors import BadRequest, TooLarge, listed
from everdict.models import Entry
from everdict.schemas.base import parse
from everdict.schemas.cases import EvalCase
from everdict.schemas.submissions import CaseSelection
from scorecards.submission.from_traces.intake import Arrival
from scorecards.submission.selection import select_cases

ByCase = dict[str, list[Arrival]]


def _task_key(task: str) -> str:
    return text_digest(" ".join(task.split()))[7:23]


def own_cases(arrivals: list[Arrival]) -> ByCase:
    """A trace that names no case gets one from its task, or its file if that is its alone, so that ingests compare."""
    placed = []
    files = Counter(map(_file_of, arrivals))
    for arrival in arrivals:
        own = _file_of(arrival) if files[_file_of(arrival)] == 1 else arrival.trace_id or _task_key(arrival.origin)
        placed.append((arrival.case_id or (_task_key(arrival.task) if arrival.task else own), arrival))
    shared = _ids_of_several_tasks(arrivals)
    for index, (case_id, arrival) in enumerate(placed):
        if case_id in shared and arrival.task:
            placed[index] = (f"{case_id}-{_task_key(arrival.task)[:8]}", arrival)
    return _as_trials(placed)


def _ids_of_several_tasks(arrivals: list[Arrival]) -> set[str]:
    """A simulated user opens each trial in other words, so transcripts that number their trials are one case."""
    by_id: ByCase = defaultdict(list)
    for arrival in arrivals:
        if arrival.is_transcript and arrival.case_id and arrival.task:
            by_id[arrival.case_id].append(arrival)
    shared = set()
    for case_id, group in by_id.items():
        attempts = {(arrival.trial, _task_key(arrival.task or "")) for arrival in group}
        trials, tasks = {trial for trial, _ in attempts}, {task for _, task in attempts}
        if len(tasks) > 1 and (None in trials or len(trials) < len(attempts)):
            shared.add(case_id)
    return shared


def _file_of(arrival: Arrival) -> str:
    return arrival.link.external_id or _stem(_path(arrival.origin))


def _path(origin: str) -> str:
    return origin.partition(", ")[0]


_stem = lru_cache(file_stem)


def as_dataset(by_case: ByCase) -> Iterator[tuple[str, EvalCase]]:
    for case_id, trials in by_case.items():
        tasks, answers = {trial.task for trial in trials}, {trial.expected for trial in trials} - {None}
        if len(answers) > 1:
            raise BadRequest(f"The traces of the case {case_id!r} disagree about its expected answer.")
        # With no one task for the case, a judge takes each trace's own.
        task = tasks.pop() if len(tasks) == 1 else None
        fields = {"id": case_id, "task": task or "", "expected": next(iter(answers), None)}
        yield trials[0].origin, parse(EvalCase, fields, trials[0].origin)


def match(arrivals: list[Arrival], dataset: Entry) -> tuple[ByCase, list[str]]:
    """Matches by the id that a trace names, else its task, else its file's name. Also lists those with no case."""
    ids: set[str] = set()
    by_task: dict[str, str | None] = {}
    for selected in select_cases(dataset, CaseSelection()):
        ids.add(selected.case.id)
        key = _task_key(selected.case.task)
        by_task[key] = None if key in by_task else selected.case.id
    placed, unmatched = [], []
    for arrival in arrivals:
        guesses = (by_task.get(_task_key(arrival.task or "")), arrival.trace_id, _file_of(arrival))
        case_id = arrival.case_id or next((guess for guess in guesses if guess in ids), None)
        if arrival.is_transcript and arrival.task and case_id in ids:
            # Its task is word for word that of a case, which says more than an id that may be a row's number.
            case_id = guesses[0] or case_id
        if case_id in ids:
            placed.append((str(case_id), arrival))
        else:
            unmatched.append(arrival.case_id or arrival.origin)
    if not placed:
        raise BadRequest(
            f"No trace belongs to a case of the dataset {dataset}, by id or by task: {listed(unmatched, 5)}."
        )
    return _as_trials(placed), unmatched


def _without_copies(placed: list[tuple[str, Arrival]]) -> Iterator[tuple[str, Arrival]]:
    """A copy that counted as a trial would narrow intervals, and a true repeat that was dropped would bend the rate."""
    seen: dict[tuple[str | None, str | None], Arrival] = {}
    for case_id, arrival in placed:
        key = (arrival.content, None if arrival.identified else case_id)
        earlier = seen.setdefault(key, arrival) if arrival.content else arrival
        if earlier is not arrival and arrival.identified:
            continue
        if _path(earlier.origin) != _path(arrival.origin):
            raise BadRequest(
                f"{arrival.origin} is the same as {earlier.origin}, and has no id to tell a copy from another attempt. "
                "Remove the copy. If both were run, give each its own 'trial', or list them in one file."
            )
        yield case_id, arrival


def _as_trials(placed: list[tuple[str, Arrival]]) -> ByCase:
    by_case: ByCase = defaultdict(list)
    for case_id, arrival in _without_copies(placed):
        by_case[case_id].append(arrival)
    for case_id, trials in by_case.items():
        if len(trials) > limits.TRACES_PER_CASE:
            raise TooLarge(f"The case {case_id!r} has over {limits.TRACES_PER_CASE:,} traces.")
        trials.sort(key=lambda arrival: arrival.trial or 0)
    return by_case
