"""This module makes cases of runs and of traces. What an agent answered never becomes the expected answer."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from everdict.core import limits
from everdict.datasets.adding import derived_id
from everdict.datasets.cases import read_cases
from everdict.datasets.cells import Cells
from everdict.datasets.tables import Row
from everdict.datasets.writing import dataset_file
from everdict.errors import BadRequest, Conflict, NotFound
from everdict.schemas.analytics import ExportQuery
from everdict.schemas.cases import Answer, ChatMessage, Columns, EvalCase, ScriptedTurn
from everdict.schemas.conversations import STOP
from everdict.schemas.ingests import TRACES
from everdict.schemas.new_cases import NewCase
from everdict.schemas.platforms import Trace
from everdict.schemas.results import Evidence, Outcome
from everdict.schemas.trace import TraceEvent, dialogue_of, final_answer
from everdict.storage.paging import scan
from scorecards.groups.reading import find_group
from scorecards.models import Run, Scorecard, Trial


class Draft(NamedTuple):
    case: EvalCase
    answer: str | None
    """What the agent said last, which is only ever shown."""


def draft_of_run(run: Run) -> Draft:
    trial = run.trial or run.scorecard.trials.first()
    if not (run.evidence and trial):
        raise Conflict("The run has not finished, so it has no conversation yet.")
    case = EvalCase.model_validate_json(trial.case.document)
    if case.env and case.env.kind == "harbor":
        raise BadRequest("A Harbor task is a folder. Copy that to the tasks of the other dataset.")
    trace = Evidence.model_validate_json(run.evidence).trace
    if run.scorecard.dataset.name == TRACES:
        case = _with_conversation(case, trace)
    elif run.scorecard.orchestration.user:
        case = _with_turns(case, trace)
    return Draft(case, final_answer(trace))


def draft_of_trace(trace: Trace) -> Draft:
    case = _with_conversation(EvalCase(id="trace", task=trace.task or "", expected=trace.expected), trace.events)
    case.id = derived_id(case)
    return Draft(case, trace.answer)


def _with_turns(case: EvalCase, trace: list[TraceEvent]) -> EvalCase:
    """What a simulated user said goes on the script, so that the case has this conversation without it."""
    said = [message.text for message in dialogue_of(trace) if message.role == "user"][1 + len(case.turns) :]
    more = [ScriptedTurn(content=text) for text in said if STOP not in text]
    return case.model_copy(update={"turns": case.turns + more})


def _with_conversation(case: EvalCase, trace: list[TraceEvent]) -> EvalCase:
    """The task is the last message that the agent acted on. A "thank you" that ends the trace would test nothing."""
    acted = max((n for n, event in enumerate(trace) if event.kind != "message" or event.role != "user"), default=0)
    spoken = [event for event in trace[: acted + 1] if event.kind == "message" and event.text.strip()]
    while spoken and spoken[-1].role != "user":
        spoken.pop()
    if len(spoken) < 2:
        return case.model_copy(update={"task": case.task or "".join(message.text for message in spoken)})
    messages = [ChatMessage(role=message.role, content=message.text) for message in spoken]
    return case.model_copy(update={"task": messages[-1].content, "messages": messages})


def edited(case: EvalCase, changes: NewCase) -> EvalCase:
    case = case.model_copy(deep=True)
    if changes.task is not None:
        case.task = changes.task
        if case.messages:
            case.messages[-1].content = changes.task
    if not case.task.strip():
        raise BadRequest("The case needs a task, and none was recorded. Give it one.")
    if changes.expected is not None and changes.expected != case.expected_text:
        case.expected = _as_in_a_dataset(changes.expected, case)
    if changes.tags is not None:
        case.tags = changes.tags
    return case


def _as_in_a_dataset(expected: Answer, case: EvalCase) -> Answer | None:
    """Typed text is read as a table's cell is, so it may list several answers, or name one of the choices."""
    cells = {"id": case.id, "task": "Any.", "expected": expected, "choices": case.choices}
    row: Row = ("expected", Cells(cells) if isinstance(expected, str) else cells)
    [(_, read)] = read_cases(lambda: [row], "expected", Columns())
    return read.expected


def export_cases(card: Scorecard, query: ExportQuery) -> tuple[Iterator[bytes], int]:
    """Also returns the number of cases that it leaves out, because their traces hold no task."""
    members = set(find_group(card, query.group).trial_ids) if query.group else None
    without_task: set[str] = set()

    def cases() -> Iterator[EvalCase]:
        for case in _cases_with(card, query.outcome, members):
            if case.task.strip():
                yield case
            else:
                without_task.add(case.id)

    if next(cases(), None) is None:
        if without_task:
            raise BadRequest("None of these traces says what the agent was asked, so there is no case to export.")
        raise NotFound(f"No trial of {card.id} has the outcome {query.outcome}, so there is no case to export.")
    file = dataset_file(cases, query.format)

    def chunks() -> Iterator[bytes]:
        with file:
            yield from iter(partial(file.read, limits.MIB), b"")

    return chunks(), len(without_task)


def _cases_with(card: Scorecard, outcome: Outcome | None, members: set[int] | None) -> Iterator[EvalCase]:
    """Yields each case once, since the trials of a case lie next to each other."""
    trials = card.trials.filter(state=outcome) if outcome else card.trials.all()
    from_traces, last = card.dataset.name == TRACES, None
    for pk, case_id, document in scan(trials, "case_id", "case__document", at_once=200):
        if case_id == last or (members is not None and pk not in members):
            continue
        last, case = case_id, EvalCase.model_validate_json(document)
        if from_traces:
            evidence = Trial.objects.values_list("receipt__run__evidence", flat=True).get(pk=pk)
            case = _with_conversation(case, Evidence.model_validate_json(evidence).trace if evidence else [])
        yield case
