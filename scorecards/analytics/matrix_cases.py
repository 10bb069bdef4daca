"""A matrix as a grid of cases by variants, a page at a time."""

import numpy as np

from everdict.core.text import one_line
from everdict.models import Case
from everdict.schemas.cases import EvalCase
from everdict.schemas.matrices import MatrixCase, MatrixCases, MatrixCasesQuery, MatrixCell
from everdict.schemas.results import Evidence
from everdict.schemas.trace import final_answer
from everdict.wording.explanations import in_one_line
from scorecards.analytics.matrices import variant_of
from scorecards.analytics.tallies import tallies_of
from scorecards.models import Run, Scorecard
from scorecards.records.grid import CaseRow, case_rows

_EXCERPT_CHARS = 200
_MOST_TRIALS = 2000
# A page reads a result for each cell, so it shows no answer from a longer one. The run's own page has it.
_EVIDENCE_CHARS = 200_000


def matrix_cases(cards: list[Scorecard], query: MatrixCasesQuery) -> MatrixCases:
    """A case differs if its variants do not all have the same numbers of passes and failures."""
    tallies = [tallies_of(card) for card in cards]
    # A variant with no verdict at all, such as a misspelt model, would make every case differ.
    first, *others = [one for one in tallies if one["passes"].any() or one["failures"].any()] or tallies
    differs = np.zeros(len(first), bool)
    for other in others:
        differs |= other != first
    chosen = first["case"] if query.show == "all" else first["case"][differs == (query.show == "differing")]
    start = int(query.cursor or 0)
    end = start + min(query.limit, max(1, _MOST_TRIALS // (len(cards) * cards[0].orchestration.trials)))
    keys = chosen[start:end].tolist()
    columns = [_cells(case_rows(card, keys)) for card in cards]
    documents = Case.objects.filter(pk__in=keys).order_by("pk").values_list("document", flat=True)
    return MatrixCases(
        variants=[variant_of(card).name for card in cards],
        total=len(first),
        differing=int(differs.sum()),
        items=[_case(document, cells) for document, *cells in zip(documents.iterator(), *columns, strict=True)],
        next_cursor=str(end) if end < len(chosen) else None,
    )


def _case(document: str, cells: list[MatrixCell]) -> MatrixCase:
    case = EvalCase.model_validate_json(document)
    expected = one_line(case.expected_text, _EXCERPT_CHARS) if case.expected_text else None
    return MatrixCase(case_id=case.id, task=one_line(case.task, _EXCERPT_CHARS), expected=expected, cells=cells)


def _cells(rows: list[CaseRow]) -> list[MatrixCell]:
    shown = [row.first("failed", "error", "unmeasured") for row in rows]
    answers = _answers([trial.run_id for trial in shown if trial.run_id])
    return [
        MatrixCell(
            passed=row.passed,
            failed=row.count("failed"),
            trials=len(row.cells),
            outcome=trial.outcome,
            run_id=trial.run_id,
            answer=answers.get(trial.run_id or ""),
            reason=(in_one_line(trial.findings) or None) if trial.findings and trial.outcome != "passed" else None,
        )
        for row, trial in zip(rows, shown, strict=True)
    ]


def _answers(run_ids: list[str]) -> dict[str, str]:
    answers = {}
    runs = Run.objects.filter(pk__in=run_ids, size__lte=_EVIDENCE_CHARS, evidence__isnull=False)
    for run_id, evidence in runs.values_list("pk", "evidence"):
        if answer := final_answer(Evidence.model_validate_json(evidence or "").trace):
            answers[run_id] = one_line(answer, _EXCERPT_CHARS)
    return answers
