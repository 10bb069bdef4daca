"""Traces that were uploaded or pulled, sealed before anything grades them."""

from collections.abc import Iterable, Iterator

from django.db import transaction
from django.db.models.functions import Left
from django.utils import timezone

from everdict.core.limits import MIB
from everdict.errors import BadRequest
from everdict.schemas.platforms import Trace
from everdict.storage.database import insert_rows, stored_time
from ingest import limits
from ingest.drafts import Written
from ingest.models import Trajectory

_BATCH_ROWS = 200
_BATCH_CHARS = 8 * MIB
_COLUMNS = ["key", "started_at", "document", "workspace_id", "origin", "sealed_at"]
_COLUMNS += ["run_id", "span_count", "span_bytes", "overflowed"]


def seal(workspace: str, traces: Iterable[tuple[str, Trace]]) -> Iterator[tuple[str, Trace]]:
    """Stores each trace under its key, and yields the sealed copy: an earlier one, if the key was taken."""
    for batch in _batches((key, Written.of(trace)) for key, trace in traces):
        yield from _seal_batch(workspace, batch)


def seal_new(workspace: str, traces: Iterable[tuple[str, Written]]) -> None:
    """For keys that were just made up, so that no earlier copy need be looked for."""
    for batch in _batches(traces):
        now = timezone.now()
        same = (workspace, Trajectory.Origin.IMPORT.value, stored_time(now), "", 0, 0, False)
        rows = ((key, stored_time(trace.started_at or now), text, *same) for key, (trace, text) in batch)
        with transaction.atomic():
            insert_rows(Trajectory, _COLUMNS, rows)


def sealed(workspace: str, key: str) -> Trace | None:
    rows = Trajectory.objects.filter(workspace_id=workspace, key=key, origin=Trajectory.Origin.IMPORT)
    return next(map(Trace.model_validate_json, rows.values_list("document", flat=True)), None)


def discard(workspace: str, key_prefix: str) -> None:
    """For when whatever the imports were evidence of is deleted."""
    rows = Trajectory.objects.filter(workspace_id=workspace, origin=Trajectory.Origin.IMPORT)
    # SQLite's `startswith` ignores letter case.
    rows.alias(start=Left("key", len(key_prefix))).filter(start=key_prefix).only("pk").delete()


def _batches(traces: Iterable[tuple[str, Written]]) -> Iterator[list[tuple[str, Written]]]:
    batch, size = [], 0
    for key, written in traces:
        if len(key) > limits.KEY_CHARS:
            raise BadRequest(f"{written.trace.origin}: its key is over the limit of {limits.KEY_CHARS} characters.")
        batch.append((key, written))
        size += len(written.text)
        if len(batch) == _BATCH_ROWS or size > _BATCH_CHARS:
            yield batch
            batch, size = [], 0
    yield batch


def _seal_batch(workspace: str, batch: list[tuple[str, Written]]) -> list[tuple[str, Trace]]:
    now = timezone.now()
    rows = [
        Trajectory(
            workspace_id=workspace,
            key=key,
            origin=Trajectory.Origin.IMPORT,
            started_at=trace.started_at or now,
            sealed_at=now,
            document=text,
        )
        for key, (trace, text) in batch
    ]
    with transaction.atomic():
        Trajectory.objects.bulk_create(rows, ignore_conflicts=True)
    kept = Trajectory.objects.filter(workspace_id=workspace, key__in=[row.key for row in rows])
    stored = dict(kept.values_list("key", "document"))
    if taken := next((key for key, text in stored.items() if not text), None):
        raise BadRequest(f"The key {taken} is that of a trace received over OTLP.")
    return [
        (key, trace if stored[key] == text else Trace.model_validate_json(stored[key])) for key, (trace, text) in batch
    ]
