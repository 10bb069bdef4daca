"""This module opens revisions, and makes the two kinds that need no judge. History is never rolled back."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone

from everdict.errors import BadRequest, Conflict, listed
from everdict.workspaces.access import Caller
from scorecards.models import Scorecard
from scorecards.models.scoring import Panel
from scorecards.queue import owners, slots
from scorecards.records.analysis import open_analysis
from scorecards.rules.verdicts import policy as policies
from scorecards.scores.revisions import RevisionScores


def require_scorable(card: Scorecard) -> None:
    if card.status != "succeeded":
        raise Conflict(f"The scorecard is {card.status}. Only one that succeeded can be scored.")
    if card.kind == Scorecard.Kind.CONFIRMATION or card.gating:
        raise Conflict("A gate is confirming with this scorecard, so its scores must stay as they are.")
    if card.stage == "scoring":
        raise Conflict(f"A scoring pass is under way. Wait for it, resume it, or cancel it: everdict cancel {card.id}")
    if card.policy is None:
        raise BadRequest("The scorecard's stamped verdict policy cannot be resolved.")


@contextmanager
def opening(caller: Caller, card: Scorecard, panel: Panel) -> Iterator[int]:
    """Yields the new revision's number, inside the transaction that opens it."""
    # The bundle reads the trials' present outcomes, which the new revision will change.
    open_analysis(card, card.revision).close()
    revision = card.revision + 1
    stamp = policies.stamp(policies.LADDER) if card.kind == Scorecard.Kind.EXPERIMENT else card.policy_stamp
    with transaction.atomic():
        unchanged = Scorecard.objects.filter(pk=card.pk, revision=card.revision, open_revision=None, gating=False)
        if not unchanged.update(
            open_revision=revision, scoring_error=None, owner_process=owners.current(), updated_at=timezone.now()
        ):
            raise Conflict("Another scoring pass has just started on this scorecard.")
        card.scoring.create(revision=revision, panel=panel, policy_stamp=stamp, created_by=caller.subject)
        yield revision


def remove_judges(caller: Caller, card: Scorecard, ids: list[str]) -> None:
    require_scorable(card)
    panel = RevisionScores(card).row.panel
    present = [judge.id for judge in panel.judges]
    for judge_id in ids:
        if judge_id not in present:
            raise BadRequest(f"The scorecard has no judge {judge_id!r}. It has: {listed(present) or 'none'}.")
    ids = list(dict.fromkeys(ids))
    _revise(caller, card, panel.without(ids), f"without {', '.join(ids)}")


def restore(caller: Caller, card: Scorecard, revision: int) -> None:
    require_scorable(card)
    if revision >= card.revision:
        raise BadRequest(f"Revision {card.revision} is the current one, and only an earlier one can be restored.")
    earlier = RevisionScores(card, revision).row.panel
    undone = [*earlier.undone, *range(revision + 1, card.revision + 1)]
    panel = Panel(judges=earlier.judges, hosts=earlier.hosts, restored=revision, undone=undone)
    _revise(caller, card, panel, f"the scores of revision {revision}")


def _revise(caller: Caller, card: Scorecard, panel: Panel, change: str) -> None:
    with opening(caller, card, panel) as revision:
        message = f"Revision {revision}: {change}."
        card.steps.create(ts=timezone.now(), phase="judges", status="started", message=message)
    # No judgment is owed, so all that is left is to add up the totals.
    slots.send(slots.finalizer(card.id), card.id)
