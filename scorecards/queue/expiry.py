"""A lease expires here: a trial or a judgment whose worker has gone silent is given to another."""

from datetime import datetime
from typing import Any

from django.db.models import F

from everdict.schemas.results import Findings
from runners.failures import failure
from scorecards.models import Judgment, Scorecard
from scorecards.queue.claims import abandoned
from scorecards.queue.ledger import MOST_LOST_LEASES, open_ledger
from scorecards.scores.revisions import not_judged


def expire_leases(scorecard_id: str) -> bool:
    """Returns False if the scorecard has finished or is locked: a frozen worker must not hold up the others."""
    with open_ledger(scorecard_id, Scorecard.UNFINISHED, skip_locked=True) as ledger:
        if ledger is None:
            return False
        expire_judgments(scorecard_id, ledger.now)
        expired = ledger.leased.filter(due_at__lt=ledger.now)
        if expired.exists():
            hopeless = ledger.claims(expired.filter(leases_lost__gte=MOST_LOST_LEASES - 1))
            cause = failure("LEASE_LOST", f"The trial's worker was lost {MOST_LOST_LEASES} times.")
            ledger.commit([abandoned(claim, cause) for claim in hopeless])
            ledger.requeue(ledger.claims(expired), failure("LEASE_LOST", "The worker stopped responding."), lost=True)
    return True


UNLEASED_JUDGMENT: dict[str, Any] = {"lease": None, "worker": None, "due_at": None, "model_key": None}


def expire_judgments(scorecard_id: str, before: datetime | None) -> None:
    """Takes back the leases that ran out before a time or, with None, all of them."""
    leased = Judgment.objects.filter(scorecard_id=scorecard_id, state=Judgment.LEASED)
    if before is None:
        leased.update(state=Judgment.PENDING, **UNLEASED_JUDGMENT)
        return
    expired = leased.filter(due_at__lt=before)
    for pk, judge in expired.filter(leases_lost__gte=MOST_LOST_LEASES - 1).values_list("pk", "judge"):
        score = not_judged(judge, f"Its worker was lost {MOST_LOST_LEASES} times.").model_copy(
            update={"retryable": True}
        )
        Judgment.objects.filter(pk=pk).update(
            state=Judgment.DONE, findings=Findings(scores=[score]).to_json(), **UNLEASED_JUDGMENT
        )
    expired.update(state=Judgment.PENDING, leases_lost=F("leases_lost") + 1, **UNLEASED_JUDGMENT)
