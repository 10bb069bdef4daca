"""How far a scorecard has come, cheaply enough to poll."""

from collections import Counter
from typing import Any, cast

from django.db.models import Count, QuerySet

from everdict.schemas.scorecards import Progress, ScorecardStatus
from scorecards.budgets.forecasts import eta_seconds
from scorecards.models import Judgment, Scorecard, Trial
from scorecards.queue.owners import is_interrupted


def trial_states(rows: QuerySet[Any]) -> Counter[str]:
    return Counter(dict(rows.values_list("state").annotate(Count("pk")).order_by()))


def progress(card: Scorecard, *, with_eta: bool = True) -> Progress:
    stage: Any = (
        "trials" if card.rollup is None else "scoring" if card.open_revision else "gate" if card.gating else "trials"
    )
    if stage == "scoring":
        states = trial_states(card.judgments.filter(revision=card.revision + 1))
    else:
        states = trial_states(Trial.objects.filter(scorecard__parent=card) if stage == "gate" else card.trials.all())
    resolved = card.policy is not None
    return Progress(
        # Clients read the totals and the decision when they see the end, so it shows only once those are there.
        status=cast(ScorecardStatus, "running" if card.settled and card.unfinished else card.status),
        interrupted=is_interrupted(card),
        stage=stage,
        requested=states.total(),
        done=states.total() - sum(states[state] for state in {*Trial.OPEN, Trial.JUDGING, *Judgment.OPEN}),
        passed=states["passed"] * resolved,
        failed=states["failed"] * resolved,
        eta_seconds=eta_seconds(card, running=states[Trial.LEASED], waiting=states[Trial.PENDING])
        if with_eta
        else None,
    )
