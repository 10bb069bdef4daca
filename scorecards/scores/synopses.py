"""This module writes a scorecard's synopsis."""

import json
import struct
from collections import Counter
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Count, Q, Sum

from everdict.core.digests import content_digest
from everdict.schemas.judges import SealedJudge
from everdict.schemas.scores import Direction
from everdict.schemas.summaries import AgentModels, Rollup
from scorecards.models import Run, Scorecard, Synopsis
from scorecards.rules.statistics.rates import Tallies, summarize_trials
from scorecards.rules.statistics.rollup import outcomes_of
from scorecards.scores.revisions import RevisionScores

TALLY = struct.Struct("<qII")
_UNLISTED = (Scorecard.Kind.RUN, Scorecard.Kind.CONFIRMATION)


class Reading(NamedTuple):
    """A reading is one metric of one scorecard. It is a stored JSON array, so a new field goes last with a default."""

    measured: int = 0
    errors: int = 0
    mean: float | None = None
    pass_rate: float | None = None
    low: float | None = None
    high: float | None = None
    direction: Direction | None = None


def record_synopsis(scoring: RevisionScores, rollup: Rollup, deciding: list[SealedJudge] | None = None) -> None:
    """Call it in the transaction that stores the rollup, once the trials' states are up to date.

    `deciding` holds the judges that have a part in its verdicts, if that is known.
    """
    card = scoring.card
    if card.kind in _UNLISTED:
        return
    synopsis = outline(card, rollup)
    # Critical cases matter only to a gate: they change no verdict.
    rules = scoring.policy.model_dump(include={"metrics", "rungs", "fallback"}) if scoring.policy else None

    def seal(judges: list[SealedJudge]) -> str:
        digests = sorted(judge.digest for judge in judges)
        return content_digest([card.manifest.grading, digests, rules, _uploaded_checks(rollup)])

    synopsis.grading_seal = seal(scoring.judges)
    synopsis.verdict_seal = None if deciding is None else seal(deciding)
    synopsis.decides |= bool(scoring.judges)
    _add_runs(synopsis, card, rollup)
    by_case = card.trials.values_list("case_id").order_by("case_id")
    counts = by_case.annotate(passes=Count("pk", Q(state="passed")), failures=Count("pk", Q(state="failed")))
    tallies, over_all_trials = bytearray(), Tallies()
    for case, passes, failures, trials in counts.annotate(trials=Count("pk")).iterator():
        tallies += TALLY.pack(case, passes, failures)
        over_all_trials[passes, trials] += 1
    synopsis.tallies = bytes(tallies)
    # As in the leaderboard's score, a trial with no verdict is no pass.
    repeats = summarize_trials(over_all_trials, [])
    if repeats and repeats.k > 1 and rollup.trial_summary:
        synopsis.k, synopsis.pass_hat_k = repeats.k, repeats.pass_hat_k[-1]
    synopsis.save()


def _uploaded_checks(rollup: Rollup) -> list[str]:
    """They decide as graders do, and no manifest names them. One that was never measured withholds verdicts."""
    return sorted(row.metric for row in rollup.summary or () if row.uploaded and (row.interval or not row.count))


def backfill(workspace: str) -> tuple[int, int]:
    """Counts the settled scorecards, and those of them that had no synopsis. Only editing the database loses one."""
    settled = Scorecard.objects.filter(workspace_id=workspace, rollup__isnull=False).exclude(kind__in=_UNLISTED)
    updated = 0
    for pk in list(settled.filter(synopsis=None).values_list("pk", flat=True)):
        with transaction.atomic():
            if card := settled.select_for_update(no_key=True).filter(pk=pk).first():
                record_synopsis(RevisionScores(card), card.rollup or Rollup())
                updated += 1
    return settled.count(), updated


def outline(card: Scorecard, rollup: Rollup) -> Synopsis:
    """Returns as much of a synopsis as needs no query."""
    harness, origin, plan = card.manifest.harness, card.origin, card.orchestration
    # With another simulated user, the same cases are other conversations.
    cases, user = card.manifest.dataset.digest, card.manifest.user
    outcomes = rollup.outcomes or outcomes_of({}, card.requested)
    interval = rollup.verdict_summary.interval if rollup.verdict_summary else None
    return Synopsis(
        scorecard=card,
        cases_seal=content_digest([cases, user]) if user else cases,
        grading_seal=card.manifest.grading,
        agent_seal=content_digest([harness.spec_digest, harness.model_digest]),
        subset=card.subset is not None,
        decides=plan.decides,
        biased=bool(origin.replaced_verdicts),
        model=rollup.models.primary if rollup.models else declared_model(card),
        judge_models="\n".join(rollup.judge_models or ()),
        pinned_image=origin.pin_overrides.image if origin.pin_overrides else None,
        runtime=None if plan.ingest else plan.runs_on,
        source=origin.source,
        repo=origin.repo,
        passed=outcomes.passed,
        failed=outcomes.failed,
        unmeasured=outcomes.unmeasured,
        infra_failed=outcomes.infra_failed,
        cancelled=outcomes.cancelled,
        low=interval.low if interval else None,
        high=interval.high if interval else None,
        usd=0,
        priced=0,
        metrics=json.dumps(_readings(rollup, card.requested - outcomes.gradeable)),
    )


def _readings(rollup: Rollup, ungraded: int) -> dict[str, Reading]:
    return {
        row.metric: Reading(
            row.count,
            row.unmeasured + ungraded,
            row.mean,
            row.pass_rate,
            row.interval.low if row.interval else None,
            row.interval.high if row.interval else None,
            row.direction,
        )
        for row in rollup.summary or ()
    }


def _add_runs(synopsis: Synopsis, card: Scorecard, rollup: Rollup) -> None:
    counted = Run.objects.filter(scorecard=card, receipt__isnull=False)
    groups = counted.values_list("trace_status", "snapshot_status", "receipt__kind").order_by()
    traces, snapshots = Counter[str](), Counter[str]()
    rows: Any = groups.annotate(runs=Count("pk"), priced=Count("usd"), cost=Sum("usd"))
    for trace, snapshot, kind, runs, priced, cost in rows:
        traces[trace or "missing"] += runs
        snapshots[snapshot or "missing"] += runs
        synopsis.priced += priced
        synopsis.usd += cost or 0
        if kind == "inherited":
            synopsis.inherits_from = card.origin.retry_of
    synopsis.health = json.dumps([traces, snapshots, rollup.infra.by_code if rollup.infra else {}])


def declared_model(card: Scorecard) -> str | None:
    sealed = card.orchestration.model
    return sealed.spec.model if sealed else card.manifest.harness.model


def agent_models(card: Scorecard) -> AgentModels | None:
    counted = Run.objects.filter(scorecard=card, receipt__isnull=False, model__isnull=False)
    runs = counted.values_list("model").annotate(Count("pk")).order_by()
    observed = [str(model) for model, _ in sorted(runs, key=lambda row: (-row[1], row[0]))]
    declared = declared_model(card)
    primary = next(iter(observed), declared)
    return AgentModels(observed=observed[:20], declared=declared, primary=primary) if primary else None


def judge_models(judges: list[SealedJudge]) -> list[str] | None:
    return sorted({judge.model.spec.model for judge in judges if judge.model}) or None
