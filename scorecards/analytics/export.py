"""This module exports a scorecard's results as a file, written as it is read."""

import csv
import io
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from pydantic_core import from_json, to_json

from everdict.core.text import is_formula
from everdict.errors import Conflict
from everdict.schemas.analytics import ExportQuery
from everdict.schemas.cases import EvalCase
from everdict.schemas.groups import CAUSE, COLUMN_PREFIX
from everdict.schemas.results import CaseResult, Outcome
from everdict.schemas.scorecards import ResultFilter
from everdict.schemas.trace import final_answer, first_task, has_tokens, usage_of
from everdict.storage.paging import scan
from everdict.wording.explanations import in_one_line
from scorecards.analytics.cases import export_cases
from scorecards.groups.reading import find_group
from scorecards.groups.store import stored_groups
from scorecards.models import Run, Scorecard, Trial
from scorecards.records.results import results_as_json, results_page
from scorecards.scores.synopses import declared_model

MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "jsonl": "application/jsonl",
    "json": "application/json",
    "yaml": "application/yaml",
}
_AT_ONCE = 200
_COLUMNS = ("caseId", "trial", "outcome", "verdict", "task", "expected", "answer", "reason", "failureClass")
_MORE_COLUMNS = ("failureCode", "tokens", "usd", "runId", "harness")


def export_results(card: Scorecard, query: ExportQuery) -> tuple[Iterator[bytes], int]:
    """Also returns the number of cases that a dataset leaves out."""
    if card.rollup is None:
        raise Conflict("The scorecard is still at work, so a file would lack some results. Wait for it, or cancel it.")
    if query.as_dataset:
        return export_cases(card, query)
    return _results(card, query), 0


def _results(card: Scorecard, query: ExportQuery) -> Iterator[bytes]:
    extras = _Extras(card, query)
    if query.format == "jsonl":
        return _json_lines(card, query.outcome, extras)
    assert card.rollup
    metrics = [row.metric for row in card.rollup.summary or ()]
    columns = _column_names(card)
    names = [*_COLUMNS, *_MORE_COLUMNS, *(f"score:{metric}" for metric in metrics), "model", "cause", "tags"]
    names += [COLUMN_PREFIX + name for name in columns]
    rows = (_rows(extras, page, metrics, columns) for page in _pages(card, query.outcome))
    unrun = () if query.outcome or query.group else _unrun_rows(card, names)
    # Without the byte order mark, Excel reads UTF-8 as the local code page.
    return chain([b"\xef\xbb\xbf" + _lines([[*names]])], map(_lines, chain(rows, unrun)))


def _unrun_rows(card: Scorecard, names: list[str]) -> Iterator[list[list[object]]]:
    """A scorecard that was stopped has trials with no result. Without their rows, its file would look complete."""
    for _, number, document in scan(card.trials.filter(state__in=Trial.OPEN), "number", "case__document"):
        case = EvalCase.model_validate_json(document)
        cells: dict[str, object] = {
            "caseId": case.id,
            "trial": number,
            "outcome": "not_run",
            "task": case.task,
            "expected": case.expected_text,
            "reason": "The scorecard stopped before this trial had a result.",
            "harness": str(card.manifest.harness),
            "model": declared_model(card),
            "tags": ", ".join(case.tags),
        }
        cells |= {COLUMN_PREFIX + name: value for name, value in case.vars.items()}
        yield [[cells.get(name) for name in names]]


class _Extra(NamedTuple):
    case: EvalCase
    model: str | None
    cause: str | None


class _Extras:
    """Looks up what a result does not hold: its case, its model and its cause."""

    def __init__(self, card: Scorecard, query: ExportQuery) -> None:
        self._card = card
        self._members = set(find_group(card, query.group).trial_ids) if query.group else None
        causes = stored_groups(card).filter(by=CAUSE) if card.policy else ()
        self._causes = {pk: group.summary.name for group in causes for pk in group.trial_ids}

    def of(self, run_ids: list[str]) -> dict[str, _Extra]:
        """Leaves out the runs that are not in the chosen group."""
        rows = Run.objects.filter(pk__in=run_ids).values_list("pk", "trial_id", "model", "trial__case__document")
        declared = declared_model(self._card)
        return {
            run_id: _Extra(EvalCase.model_validate_json(document), model or declared, self._causes.get(trial))
            for run_id, trial, model, document in rows
            if self._members is None or trial in self._members
        }


def _column_names(card: Scorecard) -> list[str]:
    rows = scan(card.dataset_cases, "document", at_once=_AT_ONCE)
    return sorted({name for _, document in rows for name in from_json(document).get("vars", ())})


def _json_lines(card: Scorecard, outcome: Outcome | None, extras: _Extras) -> Iterator[bytes]:
    query = ResultFilter(limit=_AT_ONCE, cursor="0", outcome=outcome)
    while query.cursor:
        lines, query.cursor = results_as_json(card, query)
        found = extras.of(list(lines))
        yield "".join(_with_extra(line, found[run_id]) for run_id, line in lines.items() if run_id in found).encode()


def _with_extra(line: str, extra: _Extra) -> str:
    fields = {"model": extra.model, "cause": extra.cause, "tags": extra.case.tags, "vars": extra.case.vars}
    known = {name: value for name, value in fields.items() if value}
    return f"{line[:-1]},{to_json(known).decode()[1:]}\n" if known else f"{line}\n"


def _pages(card: Scorecard, outcome: Outcome | None) -> Iterator[list[CaseResult]]:
    """Reads all at the revision that `card` was loaded with, though a scoring pass may end meanwhile."""
    query = ResultFilter(limit=_AT_ONCE, cursor="0", outcome=outcome)
    while query.cursor:
        page = results_page(card, query)
        yield page.items
        query.cursor = page.next_cursor


def _rows(extras: _Extras, results: list[CaseResult], metrics: list[str], columns: list[str]) -> list[list[object]]:
    found = extras.of([result.run_id for result in results])
    rows = []
    for result in results:
        if result.run_id in found:
            case, model, cause = found[result.run_id]
            rows.append(
                [*_row(result, case, metrics), model, cause, ", ".join(case.tags), *map(case.vars.get, columns)]
            )
    return rows


def _row(result: CaseResult, case: EvalCase, metrics: list[str]) -> list[object]:
    failure = result.failure
    values = [[s.value for s in result.scores if s.metric == metric and s.value is not None] for metric in metrics]
    return [
        result.case_id,
        result.trial,
        result.outcome,
        {True: "true", False: "false", None: None}[result.verdict],
        case.task or first_task(result.trace),
        case.expected_text,
        final_answer(result.trace),
        None if result.verdict else in_one_line(result),
        failure.fault if failure else None,
        failure.code if failure else None,
        *_tokens_and_cost(result),
        result.run_id,
        result.harness,
        *(sum(measured) / len(measured) if measured else None for measured in values),
    ]


def _tokens_and_cost(result: CaseResult) -> tuple[int | None, float | None]:
    """A sum that lacks a call is left out, since a spreadsheet would show it as the whole."""
    usage = usage_of(result.trace)
    if usage is None or result.may_lack_calls:
        return None, None
    all_counted = all(has_tokens(event) for event in result.trace if event.kind == "llm_call")
    tokens = usage.total_tokens if all_counted else 0
    usd = 0 if usage.unpriced_calls else usage.usd
    return tokens or None, usd or None


def _lines(rows: list[list[object]]) -> bytes:
    text = io.StringIO()
    # Text is always quoted, since a spreadsheet in some languages splits a bare cell at a semicolon.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([_inert(cell) for cell in row] for row in rows)
    return text.getvalue().encode()


def _inert(cell: object) -> object:
    if isinstance(cell, str) and is_formula(cell):
        return f"'{cell}"
    return cell
