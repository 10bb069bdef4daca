"""This module exports a scorecard's results as a file, written as it is read."""

import csv
import io
from collections.abc import Iterator
from itertools import chain

from everdict.core.text import is_formula
from everdict.errors import Conflict
from everdict.models import Case
from everdict.schemas.analytics import ExportQuery
from everdict.schemas.cases import EvalCase
from everdict.schemas.results import CaseResult, Outcome
from everdict.schemas.scorecards import ResultFilter
from everdict.schemas.trace import final_answer, first_task, usage_of
from everdict.wording.explanations import in_one_line
from scorecards.analytics.cases import export_cases
from scorecards.models import Scorecard
from scorecards.records.results import results_as_json, results_page

MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "jsonl": "application/jsonl",
    "json": "application/json",
    "yaml": "application/yaml",
}
_AT_ONCE = 200
_COLUMNS = ("caseId", "trial", "outcome", "verdict", "task", "expected", "answer", "reason", "failureClass")
_MORE_COLUMNS = ("failureCode", "tokens", "usd", "runId", "harness")


def export_results(card: Scorecard, query: ExportQuery) -> Iterator[bytes]:
    if card.rollup is None:
        raise Conflict("The scorecard is still at work, so a file would lack some results. Wait for it, or cancel it.")
    if query.as_dataset:
        return export_cases(card, query)
    if query.format == "jsonl":
        return _json_lines(card, query.outcome)
    metrics = [row.metric for row in card.rollup.summary or ()]
    heading = _lines([[*_COLUMNS, *_MORE_COLUMNS, *(f"score:{metric}" for metric in metrics)]])
    # Without the byte order mark, Excel reads UTF-8 as the local code page.
    return chain(
        [b"\xef\xbb\xbf" + heading], (_lines(_rows(card, page, metrics)) for page in _pages(card, query.outcome))
    )


def _json_lines(card: Scorecard, outcome: Outcome | None) -> Iterator[bytes]:
    query = ResultFilter(limit=_AT_ONCE, cursor="0", outcome=outcome)
    while query.cursor:
        lines, query.cursor = results_as_json(card, query)
        yield "\n".join([*lines, ""]).encode()


def _pages(card: Scorecard, outcome: Outcome | None) -> Iterator[list[CaseResult]]:
    """Reads all at the revision that `card` was loaded with, though a scoring pass may end meanwhile."""
    query = ResultFilter(limit=_AT_ONCE, cursor="0", outcome=outcome)
    while query.cursor:
        page = results_page(card, query)
        yield page.items
        query.cursor = page.next_cursor


def _rows(card: Scorecard, results: list[CaseResult], metrics: list[str]) -> list[list[object]]:
    stored = Case.objects.filter(dataset_id=card.dataset_id, key__in={result.case_id for result in results})
    cases = {key: EvalCase.model_validate_json(document) for key, document in stored.values_list("key", "document")}
    return [_row(result, cases[result.case_id], metrics) for result in results]


def _row(result: CaseResult, case: EvalCase, metrics: list[str]) -> list[object]:
    failure, usage = result.failure, usage_of(result.trace)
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
        (usage.total_tokens or None) if usage else None,
        (usage.usd or None) if usage and not usage.unpriced_calls else None,
        result.run_id,
        result.harness,
        *(sum(measured) / len(measured) if measured else None for measured in values),
    ]


def _lines(rows: list[list[object]]) -> bytes:
    text = io.StringIO()
    # Text is always quoted, since a spreadsheet in some languages splits a bare cell at a semicolon.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([_inert(cell) for cell in row] for row in rows)
    return text.getvalue().encode()


def _inert(cell: object) -> object:
    if isinstance(cell, str) and is_formula(cell):
        return f"'{cell}"
    return cell
