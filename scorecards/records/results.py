"""This module reads results, with their verdicts derived under the scorecard's stamped policy."""

import json
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from django.db.models import QuerySet

from everdict.datasets.names import cases_with_words, id_of_case, tasks_for_names
from everdict.errors import BadRequest, NotFound
from everdict.schemas.base import Page
from everdict.schemas.results import CaseResult, Evidence, Findings, TrialVerdict
from everdict.schemas.scorecards import ResultFilter
from everdict.storage.paging import page_rows
from scorecards.groups.reading import find_group, members_among
from scorecards.models import Scorecard, Trial
from scorecards.rules.verdicts.evidence import evidence_status
from scorecards.scores.revisions import RevisionScores, with_scores

_COLUMNS = ("pk", "case__key", "number", "receipt__run_id", "receipt__run__findings")


class ResultReader:
    def __init__(self, card: Scorecard, revision: int | None = None) -> None:
        self.scoring = RevisionScores(card, revision)
        self.ladder = self.scoring.ladder
        self._harness = str(card.manifest.harness)
        self._tasks: dict[str, str] = {}

    def _decided(self, case_id: str, trial: int, run_id: str, findings: Findings) -> dict[str, Any]:
        decision = self.ladder.decide(findings) if self.ladder else None
        return findings.__dict__ | {
            "case_id": case_id,
            "task": self._tasks.get(case_id),
            "trial": trial,
            "run_id": run_id,
            "harness": self._harness,
            "outcome": decision.outcome if decision else None,
            "verdict": decision.verdict if decision else None,
            "verdict_basis": decision.basis if decision else None,
        }

    def verdict(
        self, case_id: str, trial: int, run_id: str, findings: Findings, trace_ms: float | None = None
    ) -> TrialVerdict:
        return TrialVerdict(**self._decided(case_id, trial, run_id, findings), trace_ms=trace_ms)

    def read(self, case_id: str, trial: int, run_id: str, findings: Findings, stored_evidence: str) -> CaseResult:
        evidence = Evidence.model_validate_json(stored_evidence)
        return CaseResult(
            **self._decided(case_id, trial, run_id, findings),
            **evidence.__dict__,
            evidence_status=evidence_status(evidence, findings.failure),
        )

    def as_json(
        self, case_id: str, trial: int, run_id: str, findings: Findings, stored_evidence: str, trace: str, snapshot: str
    ) -> str:
        """Returns what `read` does, with the evidence left as it is stored. Parsing a long trace is most of a read."""
        light = self.verdict(case_id, trial, run_id, findings).to_json()
        status = f'"evidenceStatus":{{"trace":"{trace}","snapshot":"{snapshot}"}}'
        return f"{light[:-1]},{stored_evidence[1:-1]},{status}}}"

    def judged(self, rows: list[Any]) -> Iterator[tuple[Any, ...]]:
        """Takes rows that start with `_COLUMNS`, and gives the arguments of the methods above."""
        scores = self.scoring.judge_scores([row[0] for row in rows])
        self._tasks = tasks_for_names(self.scoring.card.dataset_cases, [row[1] for row in rows])
        for pk, case_id, number, run_id, findings, *rest in rows:
            yield case_id, number, run_id, with_scores(findings, scores.get(pk)), *rest


def verdicts_page(card: Scorecard, query: ResultFilter) -> Page[TrialVerdict]:
    rows, cursor = _page(card, query, *_COLUMNS, "receipt__run__trace_ms")
    reader = ResultReader(card, query.revision)
    return Page(items=[reader.verdict(*row) for row in reader.judged(rows)], next_cursor=cursor)


def results_page(card: Scorecard, query: ResultFilter) -> Page[CaseResult]:
    rows, cursor = _with_evidence(card, query)
    reader = ResultReader(card, query.revision)
    return Page(items=[reader.read(*row) for row in reader.judged(rows)], next_cursor=cursor)


def results_as_json(card: Scorecard, query: ResultFilter) -> tuple[dict[str, str], str | None]:
    """Returns the items of `results_page`, each as JSON under its run's id, and its cursor."""
    rows, cursor = _with_evidence(card, query, "receipt__run__trace_status", "receipt__run__snapshot_status")
    reader = ResultReader(card, query.revision)
    return {row[2]: reader.as_json(*row) for row in reader.judged(rows)}, cursor


def results_page_json(card: Scorecard, query: ResultFilter) -> str:
    items, cursor = results_as_json(card, query)
    return f'{{"items":[{",".join(items.values())}],"nextCursor":{json.dumps(cursor)}}}'


def _with_evidence(card: Scorecard, query: ResultFilter, *columns: str) -> tuple[list[Any], str | None]:
    """The sizes are read first, so that no evidence is fetched that the page has no room for."""
    sizes, cursor = _page(card, query, "pk", Trial.SIZE, weight=lambda row: row[1] or 0)
    chosen = Trial.objects.filter(pk__in=[row.pk for row in sizes]).order_by("pk")
    return list(chosen.values_list(*_COLUMNS, "receipt__run__evidence", *columns)), cursor


def _page(
    card: Scorecard, query: ResultFilter, *columns: str, weight: Callable[[Any], int] = lambda row: 0
) -> tuple[list[Any], str | None]:
    """Finds the page's end before it joins. With only a start and a LIMIT, PostgreSQL reads receipts from the first."""
    trials = _finished(card, query)
    keys, cursor = page_rows(trials.values_list("pk", named=True), query)
    if not keys:
        return [], None
    on_the_page = trials.filter(pk__lte=keys[-1].pk).values_list(*columns, named=True)
    rows, earlier_cursor = page_rows(on_the_page, query, weight=weight)
    return rows, earlier_cursor or cursor


def _finished(card: Scorecard, query: ResultFilter) -> QuerySet[Trial]:
    require_revision(card, query.revision)
    if (query.outcome or query.group) and query.revision not in (None, card.revision):
        raise BadRequest("Only the current scoring revision can be filtered by outcome or by group.")
    trials = card.trials.filter(state=query.outcome) if query.outcome else card.trials.exclude(state__in=Trial.OPEN)
    if query.case_id is not None:
        trials = trials.filter(
            case__dataset_id=card.dataset_id, case__key=id_of_case(card.dataset_cases, query.case_id)
        )
    if query.search:
        trials = trials.filter(case__in=cases_with_words(card.dataset_cases, query.search))
    if query.trial is not None:
        trials = trials.filter(number=query.trial)
    if query.group:
        after = int(query.cursor) if query.cursor and query.cursor.isdecimal() else 0
        members = (pk for pk in members_among(find_group(card, query.group), trials) if pk > after)
        return trials.filter(pk__in=list(islice(members, query.limit + 1)))
    return trials


def require_revision(card: Scorecard, revision: int | None) -> None:
    """A pass that is under way is no revision yet."""
    if revision and revision > (card.revision or 1):
        raise NotFound(f"The scorecard has no scoring revision {revision}.")
