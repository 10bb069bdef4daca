"""This module reads a scorecard as the API serves it: its summary, its whole record and its progress."""

from collections import Counter
from copy import copy
from typing import Any, Literal, cast

from django.db.models import Count, Exists, OuterRef, QuerySet, Sum

from everdict.datasets.names import tasks_for_names
from everdict.schemas.base import Page, PageQuery
from everdict.schemas.judges import SealedJudge, SealedPart
from everdict.schemas.policy import PolicyResolution
from everdict.schemas.registry import Ref
from everdict.schemas.scorecards import (
    CaseRun,
    Export,
    InlineResults,
    JudgeSeal,
    Manifest,
    MovedVerdict,
    Progress,
    ResultFilter,
    ScorecardFilter,
    ScorecardRecord,
    ScorecardStatus,
    ScorecardSummary,
    ScoringRecord,
    Spending,
    StepRecord,
)
from everdict.schemas.summaries import CaseTally, Rollup
from everdict.storage.paging import page_of
from everdict.wording.outcomes import final_outcome
from everdict.workspaces.access import Caller
from scorecards.budgets.forecasts import eta_seconds
from scorecards.models import Judgment, Scorecard, ScoringRevision, Trial
from scorecards.queue.owners import is_interrupted
from scorecards.records.fixes import fixes_of
from scorecards.records.gates import decisions_of, submitted_gate
from scorecards.records.results import require_revision, results_page
from scorecards.rules.statistics.rollup import outcomes_of
from scorecards.rules.verdicts import policy as policies
from scorecards.scores.lookup import visible_scorecards
from scorecards.scores.revisions import RevisionScores

_UNRESOLVABLE = "The stamped policy is unknown or no longer matches its digest, so verdicts are withheld."


def _header(card: Scorecard, *, live: bool) -> dict[str, Any]:
    resolved = card.policy is not None
    rollup = card.rollup if resolved else None
    if resolved and live and rollup is None:
        rollup = Rollup(outcomes=outcomes_of(trial_states(card.trials.all()), card.requested))
    manifest = card.manifest
    return dict(rollup or {}) | {
        "id": card.id,
        "tenant": card.workspace_id,
        "kind": card.kind,
        "status": card.status,
        "interrupted": is_interrupted(card) or None,
        "dataset": Ref(id=manifest.dataset.id, version=manifest.dataset.version),
        "harness": Ref(id=manifest.harness.id, version=manifest.harness.version),
        "runtime": None if card.orchestration.ingest else card.orchestration.runs_on,
        "cases": card.case_count,
        "requested": card.requested,
        "subset": card.subset,
        "origin": card.origin,
        "error": card.error,
        "superseded_by": card.superseded_by or None,
        "parent_id": card.parent_id,
        "revision": card.revision or None,
        "scoring_pass": card.open_revision if card.stage == "scoring" else None,
        "scoring_error": card.scoring_error,
        "spent": Spending(
            runs=card.runs_started,
            usd=round(card.spent_usd, 9),
            unpriced=card.unpriced or None,
            reused_runs=card.reused_runs or None,
        ),
        "verdict_policy": card.policy_stamp,
        "policy_resolution": PolicyResolution(status="resolved")
        if resolved
        else PolicyResolution(status="unresolvable", reason=_UNRESOLVABLE),
        "headline_pass_rate": rollup.verdict_summary.pass_rate if rollup and rollup.verdict_summary else None,
        "created_by": card.created_by,
        "created_at": card.created_at,
        "settled_at": card.settled_at,
        "updated_at": card.updated_at,
    }


def summary_of(card: Scorecard) -> ScorecardSummary:
    return ScorecardSummary(**_header(card, live=False))


def summary_at(card: Scorecard, revision: int | None) -> ScorecardSummary:
    return summary_of(_as_of(RevisionScores(card, revision)))


def _as_of(scoring: RevisionScores) -> Scorecard:
    card = copy(scoring.card)
    if card.revision > scoring.row.revision:
        card.revision, card.rollup, card.policy_stamp = scoring.row.revision, scoring.row.rollup, scoring.stamp
        later = list(card.scoring.filter(revision__gt=card.revision).order_by("revision"))
        card.spent_usd = max(0, card.spent_usd - sum(row.usage.usd or 0 for row in later if row.usage))
        card.orchestration = card.orchestration.model_copy(update={"decides": not later[0].panel.first_to_decide})
        if scoring.stamp == policies.stamp(policies.UNGRADED):
            card.kind = Scorecard.Kind.EXPERIMENT
    return card


def _export(card: Scorecard) -> Export | None:
    sink = card.orchestration.trace_sink
    entry = card.outbox.filter(kind="export").order_by("revision").last() if sink else None
    if sink is None or entry is None:
        return None
    outcome = entry.export or Export(sink=sink.name, status="failed", message=entry.last_error or None)
    sending = entry.published_at is None and not entry.last_error
    return outcome.model_copy(update={"status": "pending"} if sending else {"exported_at": entry.published_at})


def scorecards_page(caller: Caller, query: ScorecardFilter) -> Page[ScorecardSummary]:
    filters = {"dataset__name": query.dataset, "harness__name": query.harness, "status": query.status}
    filters["fire__schedule_id"] = query.schedule
    cards = (
        visible_scorecards(caller)
        .filter(parent_id=query.parent_id)
        .filter(**{name: value for name, value in filters.items() if value})
    )
    if query.judge:
        cards = cards.filter(Exists(Judgment.objects.filter(scorecard=OuterRef("pk"), judge=query.judge)))
    return page_of(
        cards.filter(Scorecard.UNFINISHED) if query.unfinished else cards, query, summary_of, newest_first=True
    )


def steps_page(card: Scorecard, query: PageQuery) -> Page[StepRecord]:
    rows = card.steps.values_list("pk", *StepRecord.model_fields, named=True)
    return page_of(rows, query, lambda row: StepRecord.model_validate(row, from_attributes=True))


def record_of(card: Scorecard, inline: int, revision: int | None = None) -> ScorecardRecord:
    """`inline` is how many entries each per-case part may hold."""
    require_revision(card, revision)
    scoring = RevisionScores(card, revision)
    card = _as_of(scoring)
    results = results_page(card, ResultFilter(limit=inline)) if inline else Page(items=[], next_cursor="0")
    steps = steps_page(card, PageQuery(limit=inline)) if inline else Page(items=[], next_cursor="0")
    has_more = {"results": results.next_cursor, "caseRuns": results.next_cursor, "steps": steps.next_cursor}
    truncated = [part for part, cursor in has_more.items() if cursor]
    if card.case_count > inline:
        truncated.append("manifest.cases")
    record = ScorecardRecord(
        **_header(card, live=True),
        orchestration=card.orchestration,
        manifest=_whole_manifest(scoring, inline),
        scoring=[_scoring_record(row) for row in card.scoring.exclude(finished_at=None).order_by("revision")],
        gate=submitted_gate(card),
        gates=decisions_of(card),
        export=_export(card),
        fixes=fixes_of(card) if revision is None else None,
        eta_seconds=None if card.settled else progress(card).eta_seconds,
        analysis_ref=f"/scorecards/{card.id}/analysis" if card.revision else None,
        scorecard=InlineResults(
            suite_id=card.manifest.dataset.id, harness=str(card.manifest.harness), results=results.items
        ),
        case_runs=[CaseRun(case_id=item.case_id, trial=item.trial, run_id=item.run_id) for item in results.items],
        steps=steps.items,
        truncated=truncated,
    )
    _add_tasks(card, record)
    record.spent.inherited_usd = _inherited_usd(card)
    if record.interrupted or not card.unfinished:
        record.outcome = final_outcome(record)
    return record


def _inherited_usd(card: Scorecard) -> float | None:
    if not card.origin.retry_of:
        return None
    runs = card.runs.filter(receipt__kind="inherited")
    return round(runs.aggregate(usd=Sum("usd"))["usd"] or 0, 9) or None


def _add_tasks(card: Scorecard, record: ScorecardRecord) -> None:
    named: list[CaseTally | MovedVerdict] = list(record.critical_failures or ())
    if record.trial_summary:
        named += record.trial_summary.flaky
    if record.scoring and (moved := record.scoring[-1].moved):
        named += moved.trials
    tasks = tasks_for_names(card.dataset_cases, [case.case_id for case in named])
    for case in named:
        case.task = tasks.get(case.case_id)


def _seal(judge: SealedJudge) -> JudgeSeal:
    parts = {name: getattr(judge, name) for name in ("rubric", "model", "harness")}
    named = {name: SealedPart(ref=part.ref, digest=part.digest) for name, part in parts.items() if part}
    return JudgeSeal(id=judge.id, version=judge.version, digest=judge.digest, spec_digest=judge.spec_digest, **named)


def _scoring_record(row: ScoringRevision) -> ScoringRecord:
    return ScoringRecord(
        revision=row.revision,
        kind="initial" if row.revision == 1 else "rescore",
        judges=[_seal(judge) for judge in row.panel.only(row.panel.selected).judges],
        removed_judges=row.panel.removed or None,
        restored=row.panel.restored,
        score_plane_digest=row.score_plane_digest,
        usage=row.usage,
        moved=row.moved,
        analysis_ref=f"/scorecards/{row.scorecard_id}/analysis?revision={row.revision}",
        created_by=row.created_by,
        created_at=row.created_at,
    )


def _whole_manifest(scoring: RevisionScores, count: int) -> Manifest:
    """The stored seal has one digest for all cases. Each one's own is on its row, and each judge's on its revision."""
    card = scoring.card
    trials = card.trials.filter(number=card.first_trial).order_by("pk")
    rows = list(trials.values_list("case__key", "case__digest", "case__grading_digest")[:count])
    own_graders = {key: grading for key, _, grading in rows if grading and card.orchestration.uses_case_graders}
    parts = {"cases": {key: digest for key, digest, _ in rows}, "grading_cases": own_graders or None}
    return card.manifest.model_copy(update=parts | {"judges": [_seal(judge) for judge in scoring.judges] or None})


def trial_states(rows: QuerySet[Any]) -> Counter[str]:
    return Counter(dict(rows.values_list("state").annotate(Count("pk")).order_by()))


def progress(card: Scorecard, *, with_eta: bool = True) -> Progress:
    stage: Literal["trials", "scoring", "gate"]
    if card.stage == "scoring":
        stage, states = "scoring", trial_states(card.judgments.filter(revision=card.revision + 1))
    elif card.stage == "gate":
        stage, states = "gate", trial_states(Trial.objects.filter(scorecard__parent=card))
    else:
        stage, states = "trials", trial_states(card.trials.all())
    waiting = sum(states[state] for state in {*Trial.OPEN, Trial.JUDGING, *Judgment.OPEN})
    # Without its verdict policy, a scorecard gives no verdicts.
    verdicts = states if card.policy else Counter()
    found = Progress(
        # Clients read the totals and the decision when they see the end, so it shows only once those are there.
        status=cast(ScorecardStatus, "running" if card.settled and card.unfinished else card.status),
        interrupted=is_interrupted(card),
        stage=stage,
        requested=states.total(),
        done=states.total() - waiting,
        passed=verdicts["passed"],
        failed=verdicts["failed"],
    )
    if with_eta:
        found.eta_seconds = eta_seconds(card, running=states[Trial.LEASED], waiting=states[Trial.PENDING])
    return found
