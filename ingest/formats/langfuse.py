"""This module reads a Langfuse observation, or a whole trace as its page downloads it or older servers give it."""

from collections.abc import Iterator

from ingest.spans.span import SCORES, Span
from ingest.values import Json, first, mapping_in, nanoseconds


def spans_of(record: Json) -> Iterator[Span]:
    if "observations" not in record:
        yield _span(record, {})
        return
    record = mapping_in(record.get("trace")) | record
    scores = [
        [score["name"], first(score, "stringValue", "value"), score.get("comment")]
        for score in record.get("scores") or ()
    ]
    resource = {**_metadata(record), SCORES: scores}
    spans = [_span({"traceId": record.get("id")} | observation, resource) for observation in record["observations"]]
    # There the trace is a thing of its own, which may hold the input and the output.
    own = {f"langfuse.observation.{key}": record[key] for key in ("input", "output") if record.get(key)}
    tops = [span for span in spans if span.parent_id is None]
    if spans and (not tops or (len(tops) == 1 and not own)):
        yield from spans
        return
    start = min([nanoseconds(record["timestamp"]), *(span.start for span in spans)])
    end = max([start, *(span.end for span in spans)])
    error = tops[0].error if len(tops) == 1 else None
    yield Span(record["id"], "trace", None, record.get("name") or "", start, end, error, own, resource)
    yield from (span._replace(parent_id=span.parent_id or "trace") for span in spans)


def _span(row: Json, resource: Json) -> Span:
    cost = row.get("costDetails") or {"total": first(row, "totalCost", "calculatedTotalCost") or None}
    usage = {key: (row.get("usage") or {}).get(key) for key in ("input", "output")}
    fields = {
        "type": row["type"],
        "input": row.get("input"),
        "output": row.get("output"),
        "model.name": first(row, "model", "providedModelName") or None,
        "usage_details": row.get("usageDetails") or (usage if any(usage.values()) else None),
        "cost_details": cost if any(value is not None for value in cost.values()) else None,
    }
    start = nanoseconds(row["startTime"])
    # An event is an instant, so it has ended although it has no end time.
    default_end = start if row["type"] == "EVENT" else 0
    return Span(
        str(row["traceId"]),
        str(row["id"]),
        None if row.get("isRootObservation") else row.get("parentObservationId") or None,
        row.get("name") or "",
        start,
        nanoseconds(row["endTime"]) if row.get("endTime") else default_end,
        row.get("statusMessage") or "" if row.get("level") == "ERROR" else None,
        _metadata(row) | {f"langfuse.observation.{key}": value for key, value in fields.items() if value is not None},
        resource,
    )


def _metadata(row: Json) -> Json:
    """Langfuse keeps the attributes that it has no column for among the metadata."""
    metadata = dict(mapping_in(row.get("metadata")))
    kept = mapping_in(metadata.pop("resourceAttributes", None)) | mapping_in(metadata.pop("attributes", None))
    return kept | {f"metadata.{key}": value for key, value in metadata.items()}
