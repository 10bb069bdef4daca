"""This module publishes what settled scorecards owe. An entry is owed until done, so effects must be repeatable."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from everdict.core.text import one_line
from everdict.errors import EverdictError
from everdict.storage.database import DATABASE_TROUBLE
from scorecards.models import OutboxEntry, Step
from scorecards.queue import owners
from scorecards.records.analysis import publish_analysis

logger = logging.getLogger(__name__)

_LONGEST_BACKOFF_SEC = 3600
# Slow platforms must leave the control queue's other threads to settling and recovery.
_draining = threading.BoundedSemaphore(2)


def _lease() -> Any:
    return Now() + timedelta(seconds=settings.LEASE_SEC)


def drain(scorecard_id: str | None = None) -> None:
    if not _draining.acquire(blocking=False):
        return
    try:
        due = OutboxEntry.objects.filter(published_at=None, due_at__lte=Now())
        due = due.filter(scorecard_id=scorecard_id) if scorecard_id else due
        for pk, attempts, owner_process in due.order_by("due_at", "pk").values_list(
            "pk", "attempts", "scorecard__owner_process"
        )[:100]:
            if (owner_process or "") == owners.current() or not owners.is_alive(owner_process or ""):
                _publish(pk, attempts)
    finally:
        _draining.release()


def failing(entries: QuerySet[OutboxEntry]) -> QuerySet[OutboxEntry]:
    """Returns those that failed last time. One that is being sent has no error, and is left to its sender."""
    return entries.filter(published_at=None).exclude(last_error="")


def retry_now(entries: QuerySet[OutboxEntry]) -> int:
    return failing(entries).update(due_at=Now())


def give_up(entries: QuerySet[OutboxEntry]) -> int:
    with transaction.atomic():
        dropped = list(failing(entries).select_for_update(of=["self"]))
        for entry in dropped:
            _note(entry, "failed", "An operator gave up on delivering it.")
            entry.delete()
    return len(dropped)


def _publish(pk: int, attempts: int) -> None:
    # The count of attempts is the claim: of two drains that read this entry, one gets it.
    waiting = OutboxEntry.objects.filter(pk=pk, published_at=None, attempts=attempts, due_at__lte=Now())
    if not waiting.update(attempts=attempts + 1, due_at=_lease(), last_error=""):
        return
    mine = OutboxEntry.objects.filter(pk=pk, attempts=attempts + 1)
    if (entry := mine.select_related("scorecard").first()) is None:
        return
    try:
        with _kept(mine):
            _send(entry)
    except Exception as error:
        reason = one_line(
            error.message if isinstance(error, EverdictError) else f"{type(error).__name__}: {error}", 500
        )
        logger.warning("Cannot publish the %s yet: %s", entry, reason)
        backoff = timedelta(seconds=min(2 ** min(attempts + 1, 20), _LONGEST_BACKOFF_SEC))
        mine.update(last_error=reason, due_at=Now() + backoff)
        if not attempts:
            _note(entry, "failed", f"{reason} It stays owed, and will be tried again.")
    else:
        if mine.update(published_at=Now()):
            _note(entry, "ok", "Delivered.")


def _send(entry: OutboxEntry) -> None:
    if entry.kind == "analysis":
        assert entry.scorecard
        publish_analysis(entry.scorecard, entry.revision)
        return
    from scorecards.lifecycle import publishers

    publishers.BY_KIND[entry.kind](entry)


def _note(entry: OutboxEntry, status: str, message: str) -> None:
    if entry.scorecard and entry.kind != "analysis":
        Step.objects.create(scorecard=entry.scorecard, ts=Now(), phase=entry.kind, status=status, message=message)


@contextmanager
def _kept(entry: QuerySet[OutboxEntry]) -> Iterator[None]:
    """Renews the claim, so that a long export is not joined by a second, and a dead sender's is soon taken over."""
    done = threading.Event()

    def renew() -> None:
        while not done.wait(settings.LEASE_SEC / 4):
            with suppress(*DATABASE_TROUBLE):
                entry.update(due_at=_lease())
            connection.close()

    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
