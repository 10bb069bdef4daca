"""This module finds the cases that may themselves be at fault, from the results of all the agents that ran them."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json

from everdict.core.refusals import is_refusal
from everdict.core.text import as_text, one_line
from everdict.datasets import store as datasets
from everdict.models import Case, Entry
from everdict.registry import entries
from everdict.schemas.cases import DatasetDocument, EvalCase
from everdict.schemas.health import (
    DatasetHealth,
    DisputedCase,
    HealthCounts,
    HealthQuery,
    NamedCase,
    Repeat,
    UnpassedCase,
)
from everdict.schemas.registry import LATEST, Ref
from everdict.workspaces.access import Caller
from judges.graders.matching import stance, wording
from judges.graders.matching.numbers import as_number
from scorecards.analytics.history import Row
from scorecards.analytics.repeats import RepeatedCases, repeats_in
from scorecards.analytics.scope import select
from scorecards.analytics.tallies import TALLY
from scorecards.models import Scorecard, Synopsis, Trial
from scorecards.rules.statistics.agreement import Answers, shared_answer, usual_answer

_MOST_SCORECARDS = 200
_MOST_ANSWERS = 20_000
_CASES_AT_ONCE = 500
_CASES_OF_A_REPEAT = 10
_EXCERPT_CHARS = 500


class _Results:
    """Holds arrays with a place for each case. The scorecards of a cohort list the same cases in the same order."""

    def __init__(self, rows: list[Row]) -> None:
        self.cases: Any = np.zeros(0, int)
        self.passes: Any = 0
        self.failures: Any = 0
        self.failed_in: Any = -1
        """The place in `rows` of the newest scorecard in which the case failed."""
        self.latest: dict[object, tuple[str, Any]] = {}
        """For each agent, the id and the tallies of its newest scorecard."""
        self._judged_by: dict[object, Any] = {}
        places = {row.id: place for place, row in enumerate(rows)}
        newest_first = Synopsis.objects.filter(pk__in=places).order_by("-pk").values_list("pk", "tallies")
        # A few at a time, since each may hold a million cases.
        for pk, packed in newest_first.iterator(10):
            self._add(places[pk], rows[places[pk]], np.frombuffer(packed, TALLY))

    def _add(self, place: int, row: Row, tallies: Any) -> None:
        self.cases = tallies["case"]
        self.passes = self.passes + tallies["passes"].astype(int)
        self.failures = self.failures + tallies["failures"].astype(int)
        self.failed_in = np.where((tallies["failures"] > 0) & (self.failed_in < 0), place, self.failed_in)
        self._judged_by[row.agent] = self._judged_by.get(row.agent, False) | (_verdicts(tallies) > 0)
        self.latest.setdefault(row.agent, (row.id, tallies))

    def agents_with_a_verdict(self, place: int) -> int:
        return sum(bool(judged[place]) for judged in self._judged_by.values())

    def never_passed(self) -> list[int]:
        """Returns places. A case that only ever ended in an error shows nothing about the dataset."""
        if not self.latest:
            return []
        places = np.flatnonzero((self.passes == 0) & (self.failures > 0))
        return list(places[np.argsort(-self.failures[places], kind="stable")].tolist())

    def mostly_failed(self) -> list[int]:
        """Returns the places of the cases that most agents now fail, those with the largest share first."""
        if len(self.latest) < 2:
            return []
        judged: Any = sum(_verdicts(tallies) > 0 for _, tallies in self.latest.values())
        failing: Any = sum(tallies["failures"] > tallies["passes"] for _, tallies in self.latest.values())
        places = np.flatnonzero((failing >= 2) & (2 * failing > judged))
        return list(places[np.argsort(-failing[places] / judged[places], kind="stable")].tolist())


def _verdicts(tallies: Any) -> Any:
    return tallies["passes"] + tallies["failures"]


class _Dispute(NamedTuple):
    case: int
    answer: str
    agreeing: int
    agents: int
    scorecard_id: str


def dataset_health(caller: Caller, query: HealthQuery) -> DatasetHealth:
    rows, scope = select(caller, query)
    dataset = _dataset(caller, query, scope.dataset, rows)
    results = _Results(rows[:_MOST_SCORECARDS])
    never_passed, suspects = results.never_passed(), results.mostly_failed()
    read = _within_the_limit(results, suspects)
    disputes = sorted(_disputes(results, read), key=lambda found: (-found.agreeing / found.agents, -found.agreeing))
    repeats = repeats_in(dataset.pk, dataset.digest) if dataset else []

    page = slice(query.offset, query.offset + query.limit)
    disputes_shown, unpassed_shown, repeats_shown = disputes[page], never_passed[page], repeats[page]
    keys = [dispute.case for dispute in disputes_shown] + results.cases[unpassed_shown].tolist()
    named = _named(keys + [key for repeat in repeats_shown for key in repeat.keys[:_CASES_OF_A_REPEAT]])
    return DatasetHealth(
        scope=scope,
        dataset_version=dataset.version if dataset else None,
        cases=DatasetDocument.model_validate_json(dataset.document).case_count if dataset else 0,
        agents=len(results.latest),
        counts=HealthCounts(disputed=len(disputes), never_passed=len(never_passed), repeats=len(repeats)),
        unread=len(suspects) - len(read),
        disputed=[
            DisputedCase(**dict(named[key]), answer=answer, agreeing=agreeing, agents=agents, scorecard_id=witness)
            for key, answer, agreeing, agents, witness in disputes_shown
        ],
        never_passed=[
            UnpassedCase(
                **dict(named[int(results.cases[place])]),
                agents=results.agents_with_a_verdict(place),
                failures=int(results.failures[place]),
                scorecard_id=rows[results.failed_in[place]].id,
            )
            for place in unpassed_shown
        ],
        repeats=[_repeat(repeat, named) for repeat in repeats_shown],
    )


def _dataset(caller: Caller, query: HealthQuery, name: str | None, rows: list[Row]) -> Entry | None:
    """A dataset that nothing has run can still have repeats."""
    if rows:
        return Scorecard.objects.only("dataset").get(pk=rows[0].id).dataset
    if name is None:
        return None
    return entries.resolve(caller.workspace, datasets.KIND, Ref(id=name, version=query.dataset_version or LATEST))


def _within_the_limit(results: _Results, places: list[int]) -> list[int]:
    answers: Any = np.cumsum(sum(tallies["failures"][places] for _, tallies in results.latest.values()))
    return places[: int(np.count_nonzero(answers <= _MOST_ANSWERS))]


def _disputes(results: _Results, places: list[int]) -> list[_Dispute]:
    keys = results.cases[places].tolist()
    given = _wrong_answers([scorecard_id for scorecard_id, _ in results.latest.values()], keys)
    found = []
    for key, place in zip(keys, places, strict=True):
        votes = {
            scorecard_id: usual_answer(Answers([_normal_form(text) for text in given[key, scorecard_id]], verdicts))
            for scorecard_id, tallies in results.latest.values()
            if (verdicts := int(_verdicts(tallies[place])))
        }
        if shared := shared_answer(votes.values(), len(votes)):
            answer, agreeing = shared
            witness = next(scorecard_id for scorecard_id, vote in votes.items() if vote == answer)
            as_written = next(text for text in given[key, witness] if _normal_form(text) == answer)
            if not (stance.refuses(answer) or is_refusal(as_written)):
                found.append(_Dispute(key, one_line(as_written, _EXCERPT_CHARS), agreeing, len(votes), witness))
    return found


def _wrong_answers(scorecard_ids: list[str], keys: list[int]) -> dict[tuple[int, str], list[str]]:
    """Returns, by case and scorecard, what the graders took for the answer in each trial that failed."""
    given = defaultdict(list)
    for start in range(0, len(keys), _CASES_AT_ONCE):
        trials = Trial.objects.filter(scorecard_id__in=scorecard_ids, case_id__in=keys[start : start + _CASES_AT_ONCE])
        for key, scorecard_id, state, findings in trials.values_list(
            "case_id", "scorecard_id", "state", "receipt__run__findings"
        ):
            if state == "failed" and findings and (answer := _rejected_answer(from_json(findings))):
                given[key, scorecard_id].append(answer)
    return given


def _rejected_answer(findings: dict[str, Any]) -> str | None:
    """A trial that crashed gave no answer, and one that a judge or a limit failed did not miss the expected one."""
    if findings.get("failure"):
        return None
    for score in findings["scores"]:
        detail = score.get("detail")
        if score.get("pass") is False and isinstance(detail, dict) and detail.keys() >= {"expected", "extracted"}:
            # A hedge or a denial may name the expected answer itself.
            is_plain = detail.get("problem") not in (stance.REFUSES, stance.DENIES, stance.HEDGES, stance.GIVES_TWO)
            return as_text(detail["extracted"]) if is_plain else None
    return None


def _normal_form(answer: str) -> str:
    number = as_number(answer)
    return wording.bare(answer) if number is None else str(number)


def _named(keys: list[int]) -> dict[int, NamedCase]:
    named = {}
    for pk, document in Case.objects.filter(pk__in=keys).values_list("pk", "document").iterator():
        case = EvalCase.model_validate_json(document)
        expected = one_line(case.expected_text, _EXCERPT_CHARS) if case.expected_text else None
        named[pk] = NamedCase(case_id=case.id, task=one_line(case.task, _EXCERPT_CHARS), expected=expected)
    return named


def _repeat(found: RepeatedCases, named: dict[int, NamedCase]) -> Repeat:
    return Repeat(
        count=len(found.keys),
        cases=[named[key] for key in found.keys[:_CASES_OF_A_REPEAT]],
        conflicting=found.conflicting,
        other_columns=found.other_columns,
    )
