"""How far a scorecard has come, cheaply enough to poll."""

from collections import Counter
from typing import Any, Literal, cast

from django.db.models import Count, QuerySet

from everdict.schemas.scorecards import Progress, ScorecardStatus
from scorecards.budgets.forecasts import eta_seconds
from scorecards.models import Judgment, Scorecard, Trial
from scorecards.queue.owners import is_interrupted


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
