"""This module reads OTLP/JSON, and the dialects of it that MLflow and Jaeger answer in."""

import base64
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ingest.spans.span import Span, with_events
from ingest.values import Json, first

_EXPORTS = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_FAILED = (2, "STATUS_CODE_ERROR", "ERROR")
_PLAIN_ID = re.compile(r"0*[1-9a-f][0-9a-f]*").fullmatch
REMOTE_PARENT = 0x200
_OLD_NAMES = {
    "trace_id": "traceId",
    "span_id": "spanId",
    "parent_span_id": "parentSpanId",
    "start_time_unix_nano": "startTimeUnixNano",
    "end_time_unix_nano": "endTimeUnixNano",
}


def matches(record: Json) -> bool:
    return first(record, *_EXPORTS) is not None or (type(record.get("result")) is dict and matches(record["result"]))


def spans_of(export: Json) -> Iterator[Span]:
    groups = first(export.get("result", export), *_EXPORTS)
    if groups is None and export:
        raise KeyError(_EXPORTS[0])
    for group in groups or ():
        resource = attributes_of((group.get("resource") or {}).get("attributes"))
        for scope in first(group, *_SCOPES) or ():
            for span in scope.get("spans") or ():
                yield span_of(span, resource)


def span_of(span: Json, resource: Json) -> Span:
    if "span_id" in span:
        span = {_OLD_NAMES.get(key, key): value for key, value in span.items()}
    status, attributes = span.get("status"), attributes_of(span.get("attributes"))
    error = status.get("message") or "" if status and status.get("code") in _FAILED else None
    if events := span.get("events"):
        error = with_events(attributes, error, [(e.get("name"), attributes_of(e.get("attributes"))) for e in events])
    parent = span.get("parentSpanId")
    return Span(
        required_id(span["traceId"] or "", 32),
        required_id(span["spanId"] or "", 16),
        hex_id(parent, 16) if parent else None,
        span.get("name") or "",
        int(span.get("startTimeUnixNano") or 0),
        int(span.get("endTimeUnixNano") or 0),
        error,
        attributes,
        resource,
        int(span.get("flags") or 0) & REMOTE_PARENT != 0,
    )


@lru_cache(maxsize=256)
def hex_id(text: str, digits: int) -> str | None:
    """Returns the id in hex, or None if it is all zeros. OTLP/JSON says hex, but protobuf's writer gives base64."""
    if text.endswith("="):
        text = base64.b64decode(text, validate=True).hex()
    try:
        number = int(text, 16)
    except ValueError:
        raise ValueError(f"the id {text[:50]!r} is neither hex nor base64") from None
    if len(text) > digits + 2:
        raise ValueError(f"the id {text[:50]!r} is longer than {digits} hex digits")
    if number == 0:
        return None
    return text.lower() if len(text) == digits else f"{number:0{digits}x}"


def required_id(text: str, digits: int) -> str:
    if len(text) == digits and _PLAIN_ID(text):
        return text
    if found := text and hex_id(text, digits):
        return found
    raise ValueError("a span's id or trace id is empty")


def attributes_of(pairs: Any) -> Json:
    if not pairs or type(pairs) is dict:
        return pairs or {}
    return {
        pair["key"]: value["stringValue"] if "stringValue" in (value := pair.get("value") or {}) else _plain(value)
        for pair in pairs
    }


def _plain(value: Json) -> Any:
    if not value:
        return None
    kind, held = next(iter(value.items()))
    if kind in ("intValue", "int_value"):
        return int(held)
    if kind in ("arrayValue", "array_value"):
        return [_plain(item) for item in held.get("values") or ()]
    if kind in ("kvlistValue", "kvlist_value"):
        return attributes_of(held.get("values"))
    return held
