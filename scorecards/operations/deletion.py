"""This module deletes a scorecard, with its runs, its gate's trials, its sealed traces and its stored bundles."""

import logging
from collections.abc import Collection, Iterable
from typing import Any

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet

from everdict.datasets.store import AD_HOC
from everdict.errors import Conflict, EverdictError, Forbidden
from everdict.models import Case, Entry
from everdict.schemas.ingests import TRACES
from everdict.storage.paging import scan
from everdict.workspaces.access import Caller
from ingest.store import discard
from scorecards.models import Baseline, DiscardedObject, Fire, Gate, Matrix, Schedule, Scorecard
from scorecards.records.gates import promotions_of

logger = logging.getLogger(__name__)

_ROWS_AT_ONCE = 500


def delete_scorecard(caller: Caller, card: Scorecard) -> None:
    if caller.role != "admin":
        if card.created_by != caller.subject:
            raise Forbidden(f"Only an admin or its creator ({card.created_by}) can delete this scorecard.")
        if is_audited(card):
            raise Forbidden("It has an override or a promotion in the gate's audit, so only an admin can delete it.")
    erase(card.id)
    logger.info("%s deleted the scorecard %s.", caller.subject, card.id, extra={"scorecard": card.id})
    remove_discarded()


def is_audited(card: Scorecard) -> bool:
    return card.gates.exclude(override_at=None).exists() or card.promotions.exclude(forced="").exists()


def why_needed(card: Scorecard, gone: Collection[str] = ()) -> str | None:
    """`gone` holds scorecards to take as deleted."""
    if card.parent_id:
        return f"It holds extra trials of the gate of {card.parent_id}, and goes with that scorecard."
    if card.unfinished or card.children.filter(Scorecard.UNFINISHED).exists():
        return "It is still at work. Cancel it first."
    if any(_is_present(promotion) for promotion in card.promotions.all()):
        return "It is the present baseline. Promote another first."
    if card.anchoring.exists():
        return "It is an anchor of the present baseline, until a better or a forced promotion takes its place."
    gated = Gate.objects.filter(baseline=card).exclude(candidate=card).values_list("candidate_id", flat=True)
    if candidate := next((pk for pk in gated if pk not in gone), None):
        return f"It is the baseline that {candidate} was gated against. Delete such scorecards first."
    if schedule := Schedule.objects.filter(workspace_id=card.workspace_id, spec__contains=f'"{card.id}"').first():
        return f"It is the baseline of the schedule {schedule.id}."
    if Fire.objects.filter(scorecard=card, status=Fire.Status.RUNNING).exists():
        return "Its schedule has yet to take note of its result. Try again in a few seconds."
    return None


def _is_present(promotion: Baseline) -> bool:
    later = promotions_of(promotion.scorecard).filter(pk__gt=promotion.pk)
    if promotion.folder:
        later = later.filter(folder=promotion.folder)
    return not later.exists()


@transaction.atomic
def erase(scorecard_id: str) -> bool:
    """Erases all or nothing, and returns False if it was gone. The lock also keeps out a new gate or promotion."""
    card = Scorecard.objects.select_for_update().filter(pk=scorecard_id).first()
    if card is None:
        return False
    if reason := why_needed(card):
        raise Conflict(f"The scorecard cannot be deleted. {reason}")
    card.gates.all().delete()
    card.promotions.all().delete()
    for member in (*card.children.all(), card):
        bundles = member.scoring.exclude(analysis_key="").values_list("analysis_key", flat=True)
        discard_objects([f"analyses/{member.id}.json", *bundles])
        delete_in_batches(member.trials.all())
        member.delete()
    Matrix.objects.filter(pk=card.matrix_id or "", scorecards=None).delete()
    # A retry shares these with the scorecard that it came from.
    kin = Scorecard.objects.filter(dataset_id=card.dataset_id)
    if (ingest := card.orchestration.ingest) and not kin.filter(orchestration__contains=ingest.store_prefix).exists():
        discard(card.workspace_id, ingest.store_prefix)
    if owns_its_dataset(card) and not kin.exists():
        delete_entry(card.dataset_id)
    return True


def owns_its_dataset(card: Scorecard) -> bool:
    """Such a dataset is only a copy of the scorecard's own prompts."""
    return card.dataset.inline and card.dataset.name in (TRACES, AD_HOC)


def delete_in_batches(rows: QuerySet[Any]) -> None:
    """Django loads every row that something cascades from, so a large set must go in parts."""
    while batch := list(rows.values_list("pk", flat=True)[:_ROWS_AT_ONCE]):
        rows.model.objects.filter(pk__in=batch).only("pk").delete()


def delete_entry(entry_id: int) -> None:
    delete_in_batches(Case.objects.filter(dataset_id=entry_id))
    Entry.objects.filter(pk=entry_id).delete()


def discard_objects(keys: Iterable[str]) -> None:
    """Call it in the transaction that deletes their rows."""
    DiscardedObject.objects.bulk_create(DiscardedObject(key=key) for key in keys)


def remove_discarded() -> None:
    try:
        for pk, key in scan(DiscardedObject.objects.all(), "key"):
            default_storage.delete(key)
            DiscardedObject.objects.filter(pk=pk).delete()
    except (OSError, EverdictError) as error:
        logger.warning("Cannot remove deleted objects from storage yet: %s", error)
