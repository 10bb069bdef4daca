"""This module brings every scorecard to its end from the database alone, whatever became of workers and messages."""

import logging
from datetime import timedelta

from django.db.models.functions import Now

from scorecards.lifecycle.control import finish, is_being_finished
from scorecards.models import Scorecard
from scorecards.placement import orphans
from scorecards.queue import owners, slots
from scorecards.queue.expiry import expire_leases
from scorecards.settlement import endings
from scorecards.settlement.faults import failing_scorecard

logger = logging.getLogger(__name__)

# The chord's callback gets this long to settle a scorecard before the reconciler does the same work.
# Adding up takes longer the more trials there are, and each copy of it that started meanwhile would slow it further.
_QUIET = timedelta(seconds=3)
_QUIET_PER_TRIAL = timedelta(microseconds=200)


def reconcile() -> None:
    cards = Scorecard.objects.filter(Scorecard.UNFINISHED, owner_process=owners.current()).annotate(now=Now())
    columns = ("pk", "now", "updated_at", "requested", "orchestration")
    for scorecard_id, now, updated_at, trials, plan in cards.values_list(*columns):
        try:
            if expire_leases(scorecard_id):
                slots.wake(scorecard_id, skip_locked=True)
                if now - updated_at > _QUIET + _QUIET_PER_TRIAL * trials and not is_being_finished(scorecard_id):
                    endings.summarize_stopped(scorecard_id)
                    finish(scorecard_id)
                if plan.self_hosted:
                    _look_for_runners(scorecard_id)
        except Exception:
            logger.exception("Cannot reconcile the scorecard %s.", scorecard_id)
    orphans.sweep()


def _look_for_runners(scorecard_id: str) -> None:
    from scorecards.self_hosted.leases import fail_if_stranded

    with failing_scorecard(scorecard_id, "dispatch"):
        fail_if_stranded(Scorecard.objects.get(pk=scorecard_id))
