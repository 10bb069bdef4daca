"""This module deletes by age. Each kind of thing is kept for ever unless its EVERDICT_KEEP_*_DAYS is set."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from everdict.errors import Conflict
from everdict.models import Blob, Case, Entry
from everdict.storage.paging import scan
from ingest.models import Trajectory
from scorecards.models import Fire, Label, OutboxEntry, Schedule, Scorecard, ScoringRevision
from scorecards.operations import backlog, deletion

logger = logging.getLogger(__name__)

_AT_ONCE = 200
# A blob's digest, or the version that an inline entry got from its content.
_REFERENCE = re.compile(r"\b(?:[0-9a-f]{64}|[0-9a-f]{12})\b")

Deleted = Iterator[tuple[str, int]]


@dataclass
class _Gone:
    """This is what a dry run takes as deleted, since each deletion can set others free."""

    scorecards: set[str] = field(default_factory=set)
    entries: set[int] = field(default_factory=set)

    def leaves_unused(self, entry: int) -> bool:
        users = Scorecard.objects.filter(Q(dataset=entry) | Q(harness=entry))
        return all(pk in self.scorecards for (pk,) in scan(users))


def _cutoff(what: str) -> datetime | None:
    days = settings.KEEP_DAYS[what]
    return timezone.now() - timedelta(days=days) if days else None


def prune() -> Deleted:
    """Each step is whole in itself, so the caller may stop after any."""
    for what, steps in (("scorecards", _prune_scorecards), ("traces", _prune_traces), ("uploads", _prune_uploads)):
        if cutoff := _cutoff(what):
            for noun, count in steps(cutoff):
                if count:
                    logger.info("Retention deleted %s: %d.", noun, count)
                yield noun, count


def due() -> Counter[str]:
    counts: Counter[str] = Counter()
    gone = _Gone()
    if cutoff := _cutoff("scorecards"):
        for card in _old_scorecards(cutoff, gone):
            counts["scorecard"] += 1
            gone.scorecards |= {card.id, *card.children.values_list("pk", flat=True)}
            if deletion.owns_its_dataset(card) and gone.leaves_unused(card.dataset_id):
                gone.entries.add(card.dataset_id)
    if cutoff := _cutoff("traces"):
        counts["trace"] = _old_traces(cutoff).count()
    if cutoff := _cutoff("uploads"):
        counts["inline version"] = len(unused := _unused_entries(cutoff, gone))
        gone.entries.update(unused)
        counts["upload"] = len(_sort_blobs(cutoff, gone)[1])
    return counts


def _old_scorecards(cutoff: datetime, gone: _Gone) -> Iterator[Scorecard]:
    old = Scorecard.objects.filter(parent=None, settled_at__lt=cutoff, updated_at__lt=cutoff)
    # People's labels cannot be made again, and what is owed would never be sent.
    old = old.exclude(Exists(Label.objects.filter(trial__scorecard=OuterRef("pk"))))
    old = old.exclude(Exists(backlog.owed().filter(scorecard=OuterRef("pk"))))
    # Newest first, which frees a former baseline in the same pass as the scorecards gated against it.
    for pk in list(old.order_by("-pk").values_list("pk", flat=True)):
        card = old.filter(pk=pk).first()
        if card and not deletion.is_audited(card) and not deletion.why_needed(card, gone.scorecards):
            yield card


def _prune_scorecards(cutoff: datetime) -> Deleted:
    for card in _old_scorecards(cutoff, _Gone()):
        erased = False
        # Something may have come to need it since.
        with suppress(Conflict, IntegrityError):
            erased = deletion.erase(card.id)
        yield "scorecard", erased
    OutboxEntry.objects.filter(scorecard=None, published_at__lt=cutoff).delete()
    deletion.delete_in_batches(Fire.objects.filter(scorecard=None, due_at__lt=cutoff).exclude(Fire.OPEN))


def _old_traces(cutoff: datetime) -> QuerySet[Trajectory]:
    """An import is a scorecard's evidence, and goes with it."""
    received = Trajectory.objects.filter(started_at__lt=cutoff).exclude(origin=Trajectory.Origin.IMPORT)
    return received.filter(Q(sealed_at=None) | Q(sealed_at__lt=cutoff))


def _prune_traces(cutoff: datetime) -> Deleted:
    rows = scan(_old_traces(cutoff))
    while batch := [pk for (pk,) in islice(rows, _AT_ONCE)]:
        deletion.delete_in_batches(Trajectory.objects.filter(pk__in=batch))
        yield "trace", len(batch)


def _references(gone: _Gone, *, by_cases: bool) -> set[str]:
    """Reads the documents' text, so that no kind of reference, present or future, can be overlooked."""
    sources: list[tuple[QuerySet[Any], str, str, Collection[object]]] = [
        (Entry.objects.all(), "document", "id", gone.entries),
        (ScoringRevision.objects.all(), "panel", "scorecard_id", gone.scorecards),
        (Schedule.objects.all(), "spec", "id", ()),
        (Fire.objects.filter(Fire.OPEN), "spec", "id", ()),
    ]
    if by_cases:
        sources.append((Case.objects.filter(document__contains='"blob"'), "document", "dataset_id", gone.entries))
    return {
        reference
        for rows, column, owner, deleted in sources
        for _, key, text in scan(rows.annotate(text=Cast(column, TextField())), owner, "text", at_once=_AT_ONCE)
        if key not in deleted
        for reference in _REFERENCE.findall(text)
    }


def _unused_entries(cutoff: datetime, gone: _Gone) -> list[int]:
    """The newest version of an id stays, since `latest` may mean it."""
    same_id = {column: OuterRef(column) for column in ("workspace", "kind", "name")}
    newer = Entry.objects.filter(pk__gt=OuterRef("pk"), deleted_at=None, **same_id).exclude(pk__in=gone.entries)
    old = Entry.objects.filter(Exists(newer), kind__in=["dataset", "harness"], inline=True, created_at__lt=cutoff)
    rows = old.exclude(pk__in=gone.entries).values_list("pk", "version", "tags")
    versions = {pk: version for pk, version, tags in rows if not tags and gone.leaves_unused(pk)}
    named = _references(gone, by_cases=False) if versions else set()
    return [pk for pk, version in versions.items() if version not in named]


def _sort_blobs(cutoff: datetime, gone: _Gone) -> tuple[list[int], list[int]]:
    """Splits the blobs not used lately into those that something names and the rest."""
    stale = dict(Blob.objects.filter(used_at__lt=cutoff).values_list("pk", "sha256"))
    named = _references(gone, by_cases=True) if stale else set()
    return [pk for pk in stale if stale[pk] in named], [pk for pk in stale if stale[pk] not in named]


def _prune_uploads(cutoff: datetime) -> Deleted:
    for pk in _unused_entries(cutoff, _Gone()):
        deleted = 0
        # A submit that has just taken it up protects it.
        with suppress(IntegrityError), transaction.atomic():
            if Entry.objects.select_for_update().filter(pk=pk, inline=True).values_list("pk"):
                deletion.delete_entry(pk)
                deleted = 1
        yield "inline version", deleted
    needed, unneeded = _sort_blobs(cutoff, _Gone())
    # This spares the search for references until they are old again.
    for start in range(0, len(needed), _AT_ONCE):
        Blob.objects.filter(pk__in=needed[start : start + _AT_ONCE]).update(used_at=timezone.now())
    for start in range(0, len(unneeded), _AT_ONCE):
        with transaction.atomic():
            still = Blob.objects.select_for_update().filter(
                pk__in=unneeded[start : start + _AT_ONCE], used_at__lt=cutoff
            )
            keys = dict(still.values_list("pk", "object_key"))
            deletion.discard_objects(keys.values())
            Blob.objects.filter(pk__in=keys).delete()
        yield "upload", len(keys)
