"""This module reads a span as Phoenix's REST API gives it, or as a row of its data frames saved as JSON."""

from collections.abc import Iterator
from typing import Any

from ingest.spans.span import Span, with_events
from ingest.values import Json, nanoseconds


def spans_of(span: Json) -> Iterator[Span]:
    row = flattened(span)
    attributes = {key.removeprefix("attributes."): value for key, value in row.items() if key.startswith("attributes.")}
    attributes.setdefault("openinference.span.kind", span.get("span_kind"))
    error = span.get("status_message") or "" if span.get("status_code") == "ERROR" else None
    events = [(event.get("name"), event.get("attributes") or {}) for event in span.get("events") or ()]
    yield Span(
        str(row["context.trace_id"]).removeprefix("0x"),
        str(row["context.span_id"]),
        span.get("parent_id") or None,
        span["name"],
        _time(span["start_time"]),
        _time(span.get("end_time") or 0),
        with_events(attributes, error, events),
        attributes,
        {},
    )


def flattened(nested: Json, prefix: str = "") -> Json:
    flat: Json = {}
    for key, value in nested.items():
        if type(value) is dict:
            flat |= flattened(value, f"{prefix}{key}.")
        elif value is not None:
            flat[prefix + key] = value
    return flat


def _time(value: Any) -> int:
    """pandas writes milliseconds."""
    return nanoseconds(value) if isinstance(value, str) else int(value) * 1_000_000
