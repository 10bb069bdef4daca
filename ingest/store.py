"""This module keeps everdict's own copies of traces. The first write wins.

An uploaded or pulled trace is sealed before anything grades it. One that is received over OTLP may come in any number
of exports, in any order, and more than once.

Spans that the agent of a run sends may hold its secrets, which are masked only after grading. So they are stored
encrypted, and only a run reads them. Any member may read the others, so the workspace's secrets are masked in those.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Left
from django.utils import timezone

from everdict.core.limits import MIB
from everdict.core.masking import SecretMask, map_text
from everdict.core.text import storable
from everdict.errors import BadRequest
from everdict.schemas.platforms import Trace
from everdict.storage.database import insert_rows, stored_time, update_rows
from everdict.workspaces.secrets import decrypted, encrypted, stored_values
from ingest import limits
from ingest.drafts import Written
from ingest.models import ReceivedSpan, Trajectory
from ingest.spans.span import RUN_ID, UNFINISHED, Span
from ingest.values import moment_of

_SEALED = "their trace was already sealed"
_OVERFLOWED = "their trace is over the limit on spans"
_TRACES_AT_ONCE = 200
# A shorter value may be an ordinary word, and masking that would change the answers that are graded later.
_SHORTEST_MASKED = 12
_BATCH_ROWS = 200
_BATCH_CHARS = 8 * MIB
_COLUMNS = [
    *("key", "started_at", "document", "workspace_id", "origin", "sealed_at"),
    *("run_id", "span_count", "span_bytes", "overflowed"),
]


def receive(workspace: str, spans: Iterable[Span], *, of_run: bool = False) -> Counter[str]:
    """Returns how many spans were refused, by reason. A repeat is no refusal."""
    by_trace: dict[str, dict[str, Span]] = defaultdict(dict)
    to_store = spans if of_run else _masked(workspace, spans)
    for span in to_store:
        by_trace[span.trace_id].setdefault(span.span_id, span)
    refused: Counter[str] = Counter()
    # In order, so that two exports which share traces cannot deadlock.
    keys = sorted(by_trace)
    for start in range(0, len(keys), _TRACES_AT_ONCE):
        refused += _store(workspace, {key: by_trace[key] for key in keys[start : start + _TRACES_AT_ONCE]}, of_run)
    return refused


def _masked(workspace: str, spans: Iterable[Span]) -> Iterable[Span]:
    secrets = [value for value in stored_values(workspace) if len(value) >= _SHORTEST_MASKED]
    if not secrets:
        return spans
    # Spans repeat their keys, their resource and the earlier messages of a conversation.
    mask = cache(SecretMask(secrets).mask)
    return (
        span._replace(
            name=map_text(span.name, mask),
            error=map_text(span.error, mask),
            attributes=map_text(span.attributes, mask),
            resource=map_text(span.resource, mask),
        )
        for span in spans
    )


@transaction.atomic
def _store(workspace: str, by_trace: dict[str, dict[str, Span]], of_run: bool) -> Counter[str]:
    now, origin = timezone.now(), Trajectory.Origin.RUN if of_run else Trajectory.Origin.OTLP
    starts = {
        key: min((moment_of(s.start) for s in spans.values() if s.start), default=now)
        for key, spans in by_trace.items()
    }
    Trajectory.objects.bulk_create(
        [Trajectory(workspace_id=workspace, key=key, origin=origin, started_at=at) for key, at in starts.items()],
        ignore_conflicts=True,
    )
    locked = Trajectory.objects.filter(workspace_id=workspace, key__in=by_trace).select_for_update()
    rows = list(locked.defer("document").order_by("key"))
    known = set(ReceivedSpan.objects.filter(trajectory__in=rows).values_list("trajectory_id", "span_id"))
    refused: Counter[str] = Counter()
    added: list[tuple[object, ...]] = []
    changed = []
    for row in rows:
        fresh = [span for span in by_trace[row.key].values() if (row.pk, span.span_id) not in known]
        if row.sealed_at:
            refused[_SEALED] += len(fresh)
            continue
        # Escaped to ASCII, so that whatever a span holds can be stored.
        documents = [(row.pk, span.span_id, json.dumps(span)) for span in fresh]
        count, size = row.span_count + len(fresh), row.span_bytes + sum(len(text) for *_, text in documents)
        if overflows := count > limits.SPANS_PER_TRACE or size > limits.SPAN_BYTES_PER_TRACE:
            refused[_OVERFLOWED] += len(fresh)
            count, size, documents = row.span_count, row.span_bytes, []
        added += [(*ids, encrypted(text)) for *ids, text in documents] if of_run else documents
        start = stored_time(min(row.started_at, starts[row.key]))
        changed.append((row.run_id or _run_id(fresh), start, count, size, row.overflowed or overflows, row.pk))
    insert_rows(ReceivedSpan, ["trajectory_id", "span_id", "document"], added)
    update_rows(Trajectory, ["run_id", "started_at", "span_count", "span_bytes", "overflowed"], changed)
    return +refused


def _run_id(spans: list[Span]) -> str:
    named = (span.resource.get(RUN_ID) or span.attributes.get(RUN_ID) for span in spans)
    return storable(str(next(filter(None, named), "")))[: limits.KEY_CHARS]


def traces_of(workspace: str, id: str, *, for_run: bool = False) -> QuerySet[Trajectory]:
    """A run's id is the W3C trace id that its agent is given, and also a resource attribute."""
    origins = [Trajectory.Origin.OTLP, Trajectory.Origin.RUN] if for_run else [Trajectory.Origin.OTLP]
    rows = Trajectory.objects.filter(workspace_id=workspace, origin__in=origins)
    return rows.filter(Q(key=id.lower()) | Q(run_id=id)) if id else rows.none()


def spans_in(trajectories: QuerySet[Trajectory], *, for_run: bool = False) -> list[Span]:
    rows = ReceivedSpan.objects.filter(trajectory__in=trajectories).order_by("pk")
    stored = list(rows.values_list("document", flat=True))
    texts = [text if text[0] == "[" else decrypted(text, "A span") for text in stored if for_run or text[0] == "["]
    spans = [Span._make(json.loads(text)) for text in texts]
    if len(spans) < len(stored) or trajectories.filter(overflowed=True).exists():
        return [span._replace(resource=span.resource | {UNFINISHED: True}) for span in spans]
    return spans


def seal_received(trajectories: QuerySet[Trajectory]) -> int:
    """Returns how many spans they hold, which can no longer change."""
    trajectories.filter(sealed_at=None).update(sealed_at=timezone.now())
    return sum(trajectories.values_list("span_count", flat=True))


def seal(workspace: str, traces: Iterable[tuple[str, Trace]]) -> Iterator[tuple[str, Trace]]:
    """Stores each trace under its key, and yields the sealed copy: an earlier one, if the key was taken."""
    for batch in _batches((key, Written.of(trace)) for key, trace in traces):
        yield from _seal_batch(workspace, batch)


def seal_new(workspace: str, traces: Iterable[tuple[str, Written]]) -> None:
    """Stores traces under keys that were just made up, so that no earlier copy need be looked for."""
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
    """Deletes imports, once the scorecard that they were evidence for is gone."""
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
