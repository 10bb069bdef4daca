"""This module reads a scorecard's trials by case, a page at a time and in a fixed number of queries."""

from collections.abc import Collection
from itertools import groupby
from typing import NamedTuple

from everdict.errors import BadRequest
from everdict.models import Case
from everdict.schemas.results import TrialVerdict
from scorecards.models import Scorecard, Trial
from scorecards.records.results import ResultReader
from scorecards.scores.revisions import with_scores

_CASES, _TRIALS = 50, 500


class Cell(NamedTuple):
    number: int
    outcome: str
    """This is or the state of a trial that has none yet, or `withheld`."""
    run_id: str | None
    findings: TrialVerdict | None


class CaseRow(NamedTuple):
    case_id: str
    cells: list[Cell]

    def count(self, outcome: str) -> int:
        return sum(cell.outcome == outcome for cell in self.cells)

    @property
    def passed(self) -> int:
        return self.count("passed")

    @property
    def verdicted(self) -> int:
        return self.passed + self.count("failed")

    def first(self, *outcomes: str | None) -> Cell:
        """Returns the first trial with the first of these outcomes that there is, or else simply the first."""
        return next((cell for outcome in outcomes for cell in self.cells if cell.outcome == outcome), self.cells[0])


class Grid(NamedTuple):
    rows: list[CaseRow]
    next_cursor: str | None


def case_grid(
    card: Scorecard,
    *,
    outcome: str | None = None,
    search: str = "",
    only: Collection[str] | None = None,
    cursor: str = "",
) -> Grid:
    """Returns whole cases: one is shown with all its trials if any of them has `outcome`."""
    if cursor and not (cursor.isdecimal() and len(cursor) < 19):
        raise BadRequest("The cursor is not one that this list gave out.")
    trials = card.trials.filter(pk__gt=cursor or 0)
    if outcome:
        trials = trials.filter(state=outcome)
    if search or only is not None:
        cases = Case.objects.filter(dataset_id=card.dataset_id, key__icontains=search)
        trials = trials.filter(case__in=cases if only is None else cases.filter(key__in=only))
    repeats = card.orchestration.trials
    size = min(_CASES, max(1, _TRIALS // repeats))
    # The ids of trials rise by case, so this many rows hold a page of cases and tell whether more follow.
    last_of = dict(trials.order_by("pk").values_list("case_id", "pk")[: size * repeats + 1])
    shown = list(last_of)[:size]
    return Grid(case_rows(card, shown), str(last_of[shown[-1]]) if len(last_of) > size else None)


def case_row(card: Scorecard, case_id: str) -> CaseRow | None:
    case = Case.objects.filter(dataset_id=card.dataset_id, key=case_id)
    return next(iter(case_rows(card, list(case.values_list("pk", flat=True)))), None)


def case_rows(card: Scorecard, case_pks: list[int]) -> list[CaseRow]:
    reader = ResultReader(card)
    columns = ("pk", "case__key", "number", "state", "lease", "receipt__run_id", "receipt__run__findings")
    trials = list(card.trials.filter(case_id__in=case_pks).order_by("case_id", "number").values_list(*columns))
    judged = reader.scoring.judge_scores([trial[0] for trial in trials])

    def cell(pk: int, key: str, number: int, state: str, lease: str | None, run_id: str, stored: str | None) -> Cell:
        if stored is None or state == Trial.JUDGING:
            return Cell(number, state, run_id or lease, None)
        verdict = reader.verdict(key, number, run_id, with_scores(stored, judged.get(pk)))
        return Cell(number, verdict.outcome or "withheld", run_id, verdict)

    return [CaseRow(key, [cell(*trial) for trial in alike]) for key, alike in groupby(trials, lambda trial: trial[1])]


def neighbours(trial: Trial, outcome: str | None) -> tuple[str | None, str | None]:
    """Returns the runs that count for the finished trials before and after this one."""
    trials = Trial.objects.filter(scorecard_id=trial.scorecard_id)
    trials = trials.filter(state=outcome) if outcome else trials.exclude(state__in=Trial.OPEN)
    runs = trials.values_list("receipt__run_id", flat=True)
    return runs.filter(pk__lt=trial.pk).order_by("-pk").first(), runs.filter(pk__gt=trial.pk).order_by("pk").first()
