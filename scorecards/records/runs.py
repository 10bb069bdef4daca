"""This module reads runs: one by its id, a page of them, and the newest of each recent scorecard."""

import json
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import F, OuterRef, Q, QuerySet, Subquery

from everdict.core import limits
from everdict.datasets.names import id_of_case
from everdict.errors import BadRequest, NotFound
from everdict.models import Case
from everdict.schemas.base import Page, PageQuery
from everdict.schemas.cases import EvalCase
from everdict.schemas.registry import Ref
from everdict.schemas.results import Evidence, Findings
from everdict.schemas.scorecards import RunFilter, RunLogs, RunRecord
from everdict.schemas.trace import StoredUsage, final_answer
from everdict.storage.paging import page_rows
from everdict.workspaces.access import Caller
from scorecards.models import Run, Scorecard, Trial
from scorecards.placement.runners import provenance_of, ran_on
from scorecards.records.results import ResultReader
from scorecards.rules.verdicts.ladder import Ladder, verdict_of
from scorecards.scores.lookup import find_scorecard


def _visible_runs(caller: Caller) -> QuerySet[Run]:
    """A single run's public record has its scorecard's id. Its inner attempts are hidden."""
    public = ~Q(scorecard__kind=Scorecard.Kind.RUN) | Q(pk=F("scorecard_id"))
    return Run.objects.filter(public, scorecard__workspace_id=caller.workspace)


def _with_trials(runs: QuerySet[Run]) -> QuerySet[Any]:
    return runs.annotate(
        case_key=F("trial__case__key"),
        number=F("trial__number"),
        counted=F("trial__receipt__run_id"),
        state=F("trial__state"),
    )


def find_run(caller: Caller, run_id: str) -> Run:
    """Its evidence is fetched on first use."""
    run: Run | None = _with_trials(_visible_runs(caller)).defer("evidence").filter(pk=run_id).first()
    if run is None:
        raise NotFound(f"There is no run {run_id[:100]!r}.")
    return run


def runs_page(caller: Caller, query: RunFilter) -> Page[RunRecord]:
    visible: QuerySet[Any] = _visible_runs(caller)
    if query.scorecard_id:
        visible = visible.filter(scorecard=(card := find_scorecard(caller, query.scorecard_id)))
        if query.case_id is not None:
            case = card.dataset_cases.filter(key=id_of_case(card.dataset_cases, query.case_id))
            visible = visible.filter(trial__in=card.trials.filter(case__in=case))
    elif query.case_id is not None:
        raise BadRequest("caseId goes with scorecardId.")
    elif query.scope == "standalone" and not query.runner:
        visible = Scorecard.objects.filter(workspace_id=caller.workspace, kind=Scorecard.Kind.RUN)
    if query.runner:
        visible = visible.filter(ran_on(caller.workspace, query.runner))
    # The ids alone can be sorted in an index, however many runs there are.
    ids, cursor = page_rows(visible.values_list("pk", named=True), query, newest_first=not query.scorecard_id)
    stored = _with_trials(Run.objects.defer("evidence", "checkpoint", "log")).in_bulk([row.pk for row in ids])
    runs = [stored[row.pk] for row in ids if row.pk in stored]
    cards = Scorecard.objects.defer("rollup").in_bulk({run.scorecard_id for run in runs})
    ladders = {pk: Ladder(policy) if (policy := card.policy) else None for pk, card in cards.items()}
    cases = _single_cases(cards.values())
    items = []
    for run in runs:
        card, ladder = cards[run.scorecard_id], ladders[run.scorecard_id]
        findings = Findings.model_validate_json(run.findings) if run.findings else None
        items.append(_summary(run, card, findings, cases))
        if findings and ladder:
            # The trial's state takes its judges into account, which saves reading their judgments.
            items[-1].verdict = verdict_of(run.state) if run.counted == run.id else ladder.decide(findings).verdict
    return Page(items=items, next_cursor=cursor)


def run_record(run: Run, revision: int | None = None) -> RunRecord:
    reader = ResultReader(run.scorecard, revision)
    findings = _findings(run, reader)
    record = _summary(run, run.scorecard, findings, _single_cases([run.scorecard]))
    if run.evidence and findings:
        record.result = reader.read(record.case_id, record.trial or 0, run.id, findings, run.evidence)
        record.verdict = record.result.verdict
    return record


def _single_cases(cards: Iterable[Scorecard]) -> dict[int, EvalCase]:
    """Returns the case of each single run, by its dataset's key."""
    rows = Case.objects.filter(dataset_id__in=[card.dataset_id for card in cards if card.kind == Scorecard.Kind.RUN])
    return {pk: EvalCase.model_validate_json(document) for pk, document in rows.values_list("dataset_id", "document")}


def counted_trial(run: Run) -> Trial:
    """Returns the trial for which this is the run that counts."""
    trial = run.scorecard.trials.first() if run.trial_id is None else Trial.objects.filter(receipt__run=run).first()
    if trial is None:
        raise NotFound("This run does not count for its trial, so no judge has seen it.")
    return trial


def _findings(run: Any, reader: ResultReader) -> Findings | None:
    if run.findings and run.counted == run.id:
        return reader.scoring.findings(run.trial_id, run.findings)
    return Findings.model_validate_json(run.findings) if run.findings else None


def run_logs(run: Run) -> RunLogs:
    attempt = run if run.trial_id else run.scorecard.runs.exclude(pk=run.pk).order_by("created_at").last() or run
    printed = json.loads(attempt.log) if attempt.log else _printed(attempt.evidence)
    return RunLogs(run_id=run.id, status=_status(run, run.scorecard), **printed)


def _printed(evidence: str | None) -> dict[str, str]:
    if not evidence:
        return {}
    trace = Evidence.model_validate_json(evidence).trace
    logs: dict[str, str] = {event.stream: event.text for event in trace if event.kind == "log"}
    return {name: text[-limits.LOG_BYTES :] for name, text in ({"stdout": final_answer(trace) or ""} | logs).items()}


def _status(run: Run, card: Scorecard) -> Any:
    return "running" if run.status == "queued" and card.status != "queued" else run.status


def _summary(run: Any, card: Scorecard, findings: Findings | None, cases: dict[int, EvalCase]) -> RunRecord:
    standalone = run.trial_id is None
    case = cases[card.dataset_id] if standalone else None
    return RunRecord(
        id=run.id,
        tenant=card.workspace_id,
        harness=Ref(id=card.manifest.harness.id, version=card.manifest.harness.version),
        case_id=case.id if case else run.case_key,
        trial=run.number,
        status=_status(run, card),
        canonical=run.counted == run.id if run.counted else None,
        usage=StoredUsage.model_validate_json(run.usage) if run.usage else None,
        error=findings.failure if findings and run.status == "failed" else None,
        parent_scorecard_id=None if standalone else card.id,
        trigger=card.origin.source if standalone else "scorecard",
        runtime=run.runtime.rpartition("/")[2] if run.runtime else card.orchestration.runs_on,
        provenance=provenance_of(run.worker),
        created_by=card.created_by,
        created_at=run.created_at,
        updated_at=run.finished_at or run.created_at,
        case_spec=case,
    )


_NEWEST = 4
_COLUMNS = ("pk", "trial__case__key", "trial__number", "created_at", "finished_at")


class Attempt(NamedTuple):
    run_id: str
    case_id: str
    trial: int
    created_at: datetime
    finished_at: datetime | None
    outcome: str

    @property
    def seconds(self) -> float | None:
        return (self.finished_at - self.created_at).total_seconds() if self.finished_at else None


class Activity(NamedTuple):
    groups: list[tuple[Scorecard, list[Attempt]]]
    next_cursor: str | None


def recent_activity(caller: Caller, query: PageQuery, *, single_runs_only: bool) -> Activity:
    cards = Scorecard.objects.filter(workspace_id=caller.workspace)
    if single_runs_only:
        cards = cards.filter(kind=Scorecard.Kind.RUN)
    # Each takes one look-up in the index, where a window function would read all of a scorecard's runs.
    runs = Run.objects.filter(scorecard=OuterRef("pk"), trial__isnull=False).order_by("-pk").values("pk")
    newest = {f"run_{place}": Subquery(runs[place : place + 1]) for place in range(_NEWEST)}
    public = Run.objects.filter(scorecard=OuterRef("pk"), scorecard__kind=Scorecard.Kind.RUN, trial=None).values("pk")
    found, cursor = page_rows(cards.annotate(**newest), query, newest_first=True)
    singles = Scorecard.objects.filter(pk__in=[card.pk for card in found if card.kind == Scorecard.Kind.RUN])
    public_ids = dict(singles.values_list("pk", Subquery(public[:1])))
    resolved = {card.pk for card in found if card.policy}
    rows = Run.objects.filter(pk__in=[getattr(card, name) for card in found for name in newest]).order_by("-pk")
    attempts = defaultdict(list)
    for card_id, state, counted, pk, *facts in rows.values_list(
        "scorecard_id", "trial__state", "trial__receipt__run_id", *_COLUMNS
    ):
        if counted == pk:
            outcome = state if card_id in resolved else "withheld"
        elif counted:
            outcome = "superseded"
        else:
            outcome = "retrying" if facts[-1] else "leased"
        attempts[card_id].append(Attempt._make([public_ids.get(card_id, pk), *facts, outcome]))
    return Activity([(card, attempts[card.pk]) for card in found], cursor)
