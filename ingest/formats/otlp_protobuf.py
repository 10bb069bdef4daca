"""This module reads OTLP as protobuf. Import this on first use: the generated classes are slow to load."""

import base64
from collections.abc import Iterable, Iterator
from typing import IO, Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, Status

from everdict.core.limits import in_mib
from ingest import limits
from ingest.formats.otlp import REMOTE_PARENT, required_id
from ingest.spans.span import Span, with_events
from ingest.values import Json

# An export is nothing but its first field, repeated, so exports written one after another read as one.
FIRST_FIELD = b"\n"


def spans_in(stream: IO[bytes]) -> Iterator[Span]:
    while tag := stream.read(1):
        if tag != FIRST_FIELD:
            raise ValueError("it is not an export of traces")
        if (size := _varint(stream)) > limits.RECORD_BYTES:
            raise ValueError(f"one resource's spans are over the limit of {in_mib(limits.RECORD_BYTES)}")
        if len(content := stream.read(size)) < size:
            raise ValueError("it ends too soon")
        try:
            yield from _spans_of(ResourceSpans.FromString(content))
        except DecodeError as error:
            raise ValueError(str(error)) from error


def _varint(stream: IO[bytes]) -> int:
    number = 0
    for shift in range(0, 70, 7):
        if not (byte := stream.read(1)):
            break
        number |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return number
    raise ValueError("it ends too soon")


def _spans_of(group: ResourceSpans) -> Iterator[Span]:
    resource = _attributes(group.resource.attributes)
    for scope in group.scope_spans:
        for span in scope.spans:
            attributes = _attributes(span.attributes)
            error = span.status.message if span.status.code == Status.STATUS_CODE_ERROR else None
            if span.events:
                error = with_events(attributes, error, [(e.name, _attributes(e.attributes)) for e in span.events])
            yield Span(
                required_id(span.trace_id.hex(), 32),
                required_id(span.span_id.hex(), 16),
                span.parent_span_id.hex() if any(span.parent_span_id) else None,
                span.name,
                span.start_time_unix_nano,
                span.end_time_unix_nano,
                error,
                attributes,
                resource,
                span.flags & REMOTE_PARENT != 0,
            )


def _attributes(pairs: Iterable[KeyValue]) -> Json:
    return {pair.key: pair.value.string_value or _plain(pair.value) for pair in pairs}


def _plain(value: AnyValue) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_plain(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return _attributes(value.kvlist_value.values)
    if kind == "bytes_value":
        return base64.b64encode(value.bytes_value).decode()
    return kind and getattr(value, kind)
