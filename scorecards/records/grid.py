"""This module reads a scorecard's trials by case, a page at a time and in a fixed number of queries."""

from bisect import bisect_left
from collections.abc import Collection
from itertools import groupby, islice
from typing import NamedTuple

from django.db.models import QuerySet

from everdict.datasets.names import cases_with_words, tasks_for_names
from everdict.errors import BadRequest
from everdict.models import Case
from everdict.schemas.results import TrialVerdict
from scorecards.groups.reading import members_among
from scorecards.models import Scorecard, Trial, TrialGroup
from scorecards.records.results import ResultReader
from scorecards.scores.revisions import with_scores

FLAKY = "flaky"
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
    task: str | None = None
    """It is there if the id was derived."""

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
    group: TrialGroup | None = None,
    cursor: str = "",
) -> Grid:
    """Returns whole cases: one is shown with all its trials if any of them has `outcome`."""
    if cursor and not (cursor.isdecimal() and len(cursor) < 19):
        raise BadRequest("The cursor is not one that this list gave out.")
    trials = _matching(card, outcome, search).filter(pk__gt=cursor or 0)
    if only is not None:
        trials = trials.filter(case__in=card.dataset_cases.filter(key__in=only))
    repeats = card.orchestration.trials
    size = min(_CASES, max(1, _TRIALS // repeats))
    if group:
        trials = Trial.objects.filter(pk__in=list(islice(members_among(group, trials), size * repeats + 1)))
    # The ids of trials rise by case, so this many rows hold a page of cases and tell whether more follow.
    last_of = dict(trials.order_by("pk").values_list("case_id", "pk")[: size * repeats + 1])
    shown = list(last_of)[:size]
    return Grid(case_rows(card, shown), str(last_of[shown[-1]]) if len(last_of) > size else None)


def _matching(card: Scorecard, outcome: str | None, search: str) -> QuerySet[Trial]:
    trials = card.trials.all()
    if outcome == FLAKY:
        for state in ("passed", "failed"):
            trials = trials.filter(case__in=card.trials.filter(state=state).values("case"))
    elif outcome:
        trials = trials.filter(state=outcome)
    return trials.filter(case__in=cases_with_words(card.dataset_cases, search)) if search else trials


def case_row(card: Scorecard, case_id: str, revision: int | None = None) -> CaseRow | None:
    case = Case.objects.filter(dataset_id=card.dataset_id, key=case_id)
    return next(iter(case_rows(card, list(case.values_list("pk", flat=True)), revision)), None)


def case_rows(card: Scorecard, case_pks: list[int], revision: int | None = None) -> list[CaseRow]:
    reader = ResultReader(card, revision)
    columns = ("pk", "case__key", "number", "state", "lease", "receipt__run_id", "receipt__run__findings")
    trials = list(card.trials.filter(case_id__in=case_pks).order_by("case_id", "number").values_list(*columns))
    judged = reader.scoring.judge_scores([trial[0] for trial in trials])

    def cell(pk: int, key: str, number: int, state: str, lease: str | None, run_id: str, stored: str | None) -> Cell:
        if stored is None or state == Trial.JUDGING:
            return Cell(number, state, run_id or lease, None)
        verdict = reader.verdict(key, number, run_id, with_scores(stored, judged.get(pk)))
        return Cell(number, verdict.outcome or "withheld", run_id, verdict)

    tasks = tasks_for_names(card.dataset_cases, [trial[1] for trial in trials])
    by_case = groupby(trials, lambda trial: trial[1])
    return [CaseRow(key, [cell(*trial) for trial in alike], tasks.get(key)) for key, alike in by_case]


def neighbours(
    trial: Trial, outcome: str | None, group: TrialGroup | None = None, search: str = ""
) -> tuple[str | None, str | None]:
    """Returns the runs that count for the finished trials before and after this one."""
    trials = _matching(trial.scorecard, outcome, search).exclude(state__in=Trial.OPEN)
    if group:
        members = list(members_among(group, trials))
        place = bisect_left(members, trial.pk)
        trials = Trial.objects.filter(pk__in=members[max(place - 1, 0) : place + 2])
    runs = trials.values_list("receipt__run_id", flat=True)
    return runs.filter(pk__lt=trial.pk).order_by("-pk").first(), runs.filter(pk__gt=trial.pk).order_by("pk").first()
