"""This module reads a trace as Jaeger's query API and its "Download JSON" give it."""

from collections.abc import Iterator
from typing import Any

from ingest.formats.otlp import hex_id, required_id
from ingest.spans.span import Span, with_events
from ingest.values import Json


def spans_of(trace: Json) -> Iterator[Span]:
    processes = {key: _resource(process) for key, process in (trace.get("processes") or {}).items()}
    for span in trace["spans"]:
        tags = _tags(span.get("tags"))
        failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
        error = tags.get("otel.status_description") or tags.get("error.message") or "" if failed else None
        logs = [_tags(log.get("fields")) for log in span.get("logs") or ()]
        parents = [link["spanID"] for link in span.get("references") or () if link["traceID"] == span["traceID"]]
        yield Span(
            required_id(span["traceID"], 32),
            required_id(span["spanID"], 16),
            hex_id(parents[0], 16) if parents else None,
            span["operationName"],
            int(span["startTime"]) * 1000,
            (int(span["startTime"]) + int(span["duration"])) * 1000,
            with_events(tags, error, [(log.pop("event", None), log) for log in logs]),
            tags,
            processes.get(span.get("processID")) or _resource(span.get("process") or {}),
        )


def _resource(process: Json) -> Json:
    return {"service.name": process.get("serviceName"), **_tags(process.get("tags"))}


def _tags(tags: Any) -> Json:
    return {tag["key"]: tag.get("value") for tag in tags or ()}
