"""These are the outward effects of a settled scorecard. Each may be repeated, and then leaves one copy."""

from collections.abc import Iterator
from typing import Literal

from everdict.core import limits
from everdict.errors import Unavailable
from everdict.schemas.platforms import ExportItem
from everdict.schemas.results import Evidence
from everdict.schemas.scorecards import Export
from everdict.storage.paging import heavy_batches
from scorecards.models import OutboxEntry, Scorecard, Trial
from scorecards.records.scorecards import summary_at
from scorecards.scores.revisions import RevisionScores, with_scores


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
