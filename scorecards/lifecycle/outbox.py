"""This module publishes what settled scorecards owe. An entry is owed until done, so effects must be repeatable."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any, Literal

from django.conf import settings
from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from everdict.core import limits
from everdict.core.text import one_line
from everdict.errors import EverdictError, Unavailable
from everdict.schemas.platforms import ExportItem
from everdict.schemas.results import Evidence
from everdict.schemas.scorecards import Export
from everdict.storage.database import DATABASE_TROUBLE
from everdict.storage.paging import heavy_batches
from scorecards.models import OutboxEntry, Scorecard, Step, Trial
from scorecards.queue import owners
from scorecards.records.analysis import publish_analysis
from scorecards.records.scorecards import summary_at
from scorecards.scores.revisions import RevisionScores, with_scores

logger = logging.getLogger(__name__)

_LONGEST_BACKOFF_SEC = 3600
# Slow platforms must leave the control queue's other threads to settling and recovery.
_draining = threading.BoundedSemaphore(2)


def publish_export(entry: OutboxEntry) -> None:
    from ingest.sinks.export import export

    card = entry.scorecard
    assert card and card.orchestration.trace_sink
    sink = card.orchestration.trace_sink
    outcomes = export(card.workspace_id, sink, _items(card))
    failed = [outcome for outcome in outcomes if outcome.error]
    trouble: Literal["failed", "partial"] = "failed" if len(failed) == len(outcomes) else "partial"
    entry.export = Export(
        sink=sink.name,
        status=trouble if failed else "succeeded",
        exported=len(outcomes) - len(failed),
        url=next((outcome.url for outcome in outcomes if outcome.url), None),
        message=failed[0].error if failed else None,
        cases=(failed + [outcome for outcome in outcomes if not outcome.error])[: limits.INLINE_ITEMS],
    )
    entry.save(update_fields=["export"])
    if failed:
        raise Unavailable(f"{len(failed):,} of {len(outcomes):,} results were not exported. {failed[0].error}")


def _items(card: Scorecard) -> Iterator[ExportItem]:
    """Always the current scores, so that an entry which was held up cannot put older ones over newer."""
    plan, scoring = card.orchestration, RevisionScores(card)
    source, sink = plan.tracing.source if plan.tracing else None, plan.trace_sink
    same_platform = source and sink and (source.kind, source.endpoint) == (sink.kind, sink.endpoint)
    run = [f"receipt__run__{column}" for column in ("created_at", "findings", "evidence")]
    trials = card.trials.filter(receipt__isnull=False)
    for batch in heavy_batches(trials, "case__key", "number", *run, size=Trial.SIZE, at_once=100):
        judged = scoring.judge_scores([row[0] for row in batch])
        for pk, case_id, number, started_at, findings, stored in batch:
            evidence = Evidence.model_validate_json(stored)
            yield ExportItem(
                key=f"{card.id}/{case_id}#{number}",
                case_id=case_id,
                started_at=started_at,
                events=evidence.trace,
                scores=with_scores(findings, judged.get(pk)).scores,
                attach_to=evidence.source_trace_id if same_platform else None,
                attach_project=source.project if source else None,
            )


def publish_webhook(entry: OutboxEntry) -> None:
    from ingest.sinks.webhooks import event_id, send_webhook

    card = entry.scorecard
    assert card and card.orchestration.webhook
    webhook = card.orchestration.webhook
    if card.rollup is None:
        raise Unavailable("Its totals are not there yet.")
    event = {0: "scorecard.failed", 1: "scorecard.completed"}.get(entry.revision, "scorecard.scored")
    data = summary_at(card, entry.revision or None).model_dump(mode="json", exclude_none=True)
    id = event_id(event, card.id, entry.revision)
    send_webhook(card.workspace_id, url=webhook.url, secret_name=webhook.secret, id=id, event=event, data=data)


def publish_notice(entry: OutboxEntry) -> None:
    from ingest.sinks.webhooks import send_webhook

    notice = entry.notice
    assert notice
    url, secret = notice.webhook.url, notice.webhook.secret
    send_webhook(notice.workspace, url=url, secret_name=secret, id=notice.id, event=notice.event, data=notice.data)


BY_KIND = {"export": publish_export, "webhook": publish_webhook, "watch": publish_notice}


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
    from scorecards.lifecycle import outbox

    outbox.BY_KIND[entry.kind](entry)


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
