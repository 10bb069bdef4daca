"""This module ends a scorecard. Totals come from the stored receipts, never from counters."""

from typing import Literal

from django.db import transaction
from django.utils import timezone

from everdict.core.text import counted
from everdict.schemas.scorecards import ScorecardError
from runners.failures import failure
from scorecards.groups.store import groups_for_settling, save_groups
from scorecards.models import Gate, Judgment, OutboxEntry, Run, Scorecard, Slot, Trial
from scorecards.queue.claims import abandoned, no_evidence, ungraded
from scorecards.queue.expiry import expire_judgments
from scorecards.queue.ledger import Ledger, open_ledger
from scorecards.scores.revisions import RevisionScores
from scorecards.scores.totals import Totals


def finalize(scorecard_id: str) -> bool:
    """Settles the scorecard if its work is done, and says whether this call did. Safe to call early or twice."""
    card = Scorecard.objects.filter(pk=scorecard_id).first()
    with open_ledger(scorecard_id) as ledger:
        if card is None or ledger is None or ledger.leased.exists():
            return False
        unstarted = ledger.trials.filter(state=Trial.PENDING)
        if unstarted.exists() and ledger.spending.affordable(1, card.orchestration.budget):
            return False
        owed = card.judgments.filter(state__in=Judgment.OPEN)
        awaited = (
            owed.filter(state=Judgment.LEASED) if ledger.spending.out_of_money(card.orchestration.budget) else owed
        )
        if card.open_revision and awaited.exists():
            return False
        left = {"trial": unstarted.count(), "judgment": owed.count() if card.open_revision else 0}
        shortage = ledger.spending.workspace_shortage() if any(left.values()) else None
        runs, usd = ledger.spending.of_eval()
        ledger.touch()
    if any(left.values()):
        message = f"The budget ran out after {counted(runs, 'run')} and ${usd:.4g}, "
        message += f"with {' and '.join(counted(count, what) for what, count in left.items() if count)} left."
        message += f" {shortage}" if shortage else ""
        return fail(scorecard_id, ScorecardError(code="BUDGET_EXCEEDED", message=message, phase="dispatch"))
    if card.policy is None:
        message = "The stamped verdict policy cannot be resolved."
        return fail(scorecard_id, ScorecardError(code="POLICY_UNRESOLVABLE", message=message, phase="persist"))
    return _succeed(card)


def _succeed(card: Scorecard) -> bool:
    scoring = RevisionScores(card)
    totals, groups = Totals(scoring), groups_for_settling(scoring)
    outcomes = totals.rollup.outcomes
    assert outcomes and outcomes.executed == card.requested, "A finished trial has no receipt."
    with open_ledger(card.id) as ledger:
        if ledger is None:
            return False
        ledger.changes |= {"rollup": totals.rollup, "revision": 1}
        _close(ledger, "succeeded", "persist", "ok", f"Finished {counted(card.requested, 'trial')}.")
        totals.close_revision(ledger.now)
        save_groups(scoring, groups)
        if card.kind == Scorecard.Kind.RUN:
            _mirror_single_run(card)
    return True


def fail(scorecard_id: str, error: ScorecardError) -> bool:
    stopped = stop(scorecard_id, "failed", error=error)
    summarize_stopped(scorecard_id)
    return stopped


def stop(
    scorecard_id: str,
    status: Literal["failed", "cancelled", "superseded"],
    *,
    error: ScorecardError | None = None,
    superseded_by: str = "",
) -> bool:
    """Ends an unsettled scorecard at once. Workers see that and stop its agents. Then call `summarize_stopped`."""
    without_error = f"Superseded by {superseded_by}." if superseded_by else "Cancelled."
    message = error.message if error else without_error
    with open_ledger(scorecard_id) as ledger:
        if ledger is None:
            return False
        ledger.commit([abandoned(claim, failure("CANCELLED", message)) for claim in ledger.claims(ledger.started)])
        expire_judgments(scorecard_id, None)
        if error and Scorecard.objects.only("orchestration").get(pk=scorecard_id).orchestration.webhook:
            OutboxEntry.objects.create(scorecard_id=scorecard_id, kind="webhook", revision=0, due_at=ledger.now)
        ledger.changes |= {"error": error, "superseded_by": superseded_by}
        phase = error.phase if error and error.phase else "dispatch"
        _close(ledger, status, phase, "failed" if error else "info", message)
    return True


def call_off(scorecard_id: str, status: Literal["cancelled", "superseded"], *, superseded_by: str = "") -> list[str]:
    """Stops a scorecard, its gate and that gate's extra trials. Returns the ids to pass to `summarize_stopped`."""
    with transaction.atomic():
        with open_ledger(scorecard_id, Scorecard.GATING) as ledger:
            if ledger:
                Gate.objects.filter(candidate_id=scorecard_id, submitted=True).update(status="cancelled")
                ledger.changes |= {"gating": False, "paused": False, "superseded_by": superseded_by}
                ledger.note("gate", "info", f"The gate was {status}.")
        children = Scorecard.objects.filter(Scorecard.RUNNING, parent_id=scorecard_id).values_list("pk", flat=True)
        stopped = [pk for pk in (scorecard_id, *children) if stop(pk, status, superseded_by=superseded_by)]
    return [scorecard_id] if ledger and not stopped else stopped


def summarize_stopped(scorecard_id: str) -> None:
    """Attaches the partial totals: the one change that a stopped scorecard accepts."""
    waiting = Scorecard.objects.filter(pk=scorecard_id, rollup=None, settled_at__isnull=False)
    if card := waiting.first():
        scoring = RevisionScores(card)
        totals, groups = Totals(scoring), groups_for_settling(scoring)
        with transaction.atomic():
            if waiting.update(rollup=totals.rollup, updated_at=timezone.now()):
                totals.update_indexes()
                save_groups(scoring, groups)
                if card.kind == Scorecard.Kind.RUN:
                    _mirror_single_run(card)


def _close(ledger: Ledger, status: str, phase: str, step_status: str, message: str) -> None:
    ledger.changes |= {"status": status, "settled_at": ledger.now, "open_revision": None}
    # A pause that came too late for the trials still holds for the gate's.
    ledger.changes["paused"] = ledger.paused and ledger.gating
    ledger.note(phase, step_status, message)
    Slot.objects.filter(scorecard_id=ledger.scorecard_id).delete()


def _mirror_single_run(card: Scorecard) -> None:
    [trial] = RevisionScores(card).trials()
    cause = failure("CANCELLED", card.error.message if card.error else "Cancelled.")
    never_ran = {"status": "failed", "evidence": no_evidence(cause).to_json()}
    result = {**(card.runs.filter(receipt__isnull=False).values("status", "usage", "evidence").first() or never_ran)}
    result["findings"] = (trial.findings or ungraded(cause)).to_json()
    Run.objects.filter(pk=card.id).update(finished_at=timezone.now(), **result)
