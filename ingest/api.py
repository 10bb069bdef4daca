"""This module holds the routes for sources, sinks and mappings, and the OTLP/HTTP receiver."""

import io
import json
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import closing

from django.http import HttpResponse, JsonResponse

from everdict.api.operations import Routes
from everdict.core.limits import in_mib
from everdict.core.text import counted
from everdict.errors import BadRequest, NotFound, TooLarge
from everdict.schemas.base import Page, PageQuery, parse
from everdict.schemas.platforms import (
    Assignment,
    HarnessTracing,
    InspectedTrace,
    InspectRequest,
    MappingOverlay,
    TraceQuery,
    TraceSinkRecord,
    TraceSourceRecord,
    TraceSummary,
)
from everdict.schemas.registry import Ref
from everdict.storage.paging import page_of
from everdict.workspaces.access import Caller
from ingest import limits, registry
from ingest.drafts import malformed
from ingest.files import is_protobuf
from ingest.formats import otlp
from ingest.models import TraceSink, TraceSource
from ingest.sources.catalog import open_source
from ingest.store import receive

routes = Routes()
_COMPRESSED = (b"\x1f\x8b", b"\x78")
_TOO_LARGE = f"The export is over the limit of {in_mib(limits.OTLP_BODY_BYTES)}. Send smaller batches."


@routes.add("GET", "/workspace/trace-sources", needs="harnesses:read")
def list_workspace_trace_sources(caller: Caller, query: PageQuery) -> Page[TraceSourceRecord]:
    """The registered sources. `everdict`, the workspace's own store, needs no registration."""
    return page_of(TraceSource.objects.filter(workspace_id=caller.workspace), query, lambda row: row.spec)


@routes.add("PUT", "/workspace/trace-sources", needs="settings:write")
def set_workspace_trace_source(caller: Caller, body: TraceSourceRecord) -> TraceSourceRecord:
    """Register a platform to pull traces from, or replace the one of that name."""
    registry.register(caller.workspace, body)
    return body


@routes.add("DELETE", "/workspace/trace-sources/{name}", needs="settings:write", status=204)
def remove_workspace_trace_source(caller: Caller, name: str) -> None:
    """Remove a source that no harness uses."""
    registry.remove(caller.workspace, "source", name)


@routes.add("GET", "/workspace/trace-sources/{name}/traces", needs="runs:read")
def list_trace_source_traces(caller: Caller, name: str, query: TraceQuery) -> Page[TraceSummary]:
    """The traces that started in a window. A page may be short or empty and still have a cursor."""
    with closing(open_source(caller.workspace, name, patient=False)) as source:
        return source.list_traces(query)


@routes.add("POST", "/workspace/trace-sources/{name}/traces/{trace_id}/inspect", needs="runs:read")
def inspect_trace(caller: Caller, name: str, trace_id: str, body: InspectRequest) -> InspectedTrace:
    """One trace as graders would see it under a mapping, beside its spans' attributes. Nothing is stored."""
    with closing(open_source(caller.workspace, name, patient=False)) as source:
        if trace := source.inspect(trace_id, body.mapping):
            return trace
    raise NotFound(f"The source {name!r} has no trace {trace_id!r}.")


@routes.add("GET", "/workspace/trace-sinks", needs="harnesses:read")
def list_workspace_trace_sinks(caller: Caller, query: PageQuery) -> Page[TraceSinkRecord]:
    """The registered sinks."""
    return page_of(TraceSink.objects.filter(workspace_id=caller.workspace), query, lambda row: row.spec)


@routes.add("PUT", "/workspace/trace-sinks", needs="settings:write")
def set_workspace_trace_sink(caller: Caller, body: TraceSinkRecord) -> TraceSinkRecord:
    """Register a platform to export traces and scores to, or replace the one of that name."""
    registry.register(caller.workspace, body)
    return body


@routes.add("DELETE", "/workspace/trace-sinks/{name}", needs="settings:write", status=204)
def remove_workspace_trace_sink(caller: Caller, name: str) -> None:
    """Remove a sink that no harness uses."""
    registry.remove(caller.workspace, "sink", name)


@routes.add("PUT", "/harnesses/{id}/trace-source", needs="harnesses:write")
def assign_harness_trace_source(caller: Caller, id: str, body: Assignment) -> HarnessTracing:
    """Choose where the traces of every version of this harness are pulled from."""
    registry.assign(caller.workspace, _harness(id), "source", body.name)
    return registry.tracing_of(caller.workspace, id)


@routes.add("PUT", "/harnesses/{id}/trace-sink", needs="harnesses:write")
def assign_harness_trace_sink(caller: Caller, id: str, body: Assignment) -> HarnessTracing:
    """Choose where the results of every version of this harness are exported to."""
    registry.assign(caller.workspace, _harness(id), "sink", body.name)
    return registry.tracing_of(caller.workspace, id)


@routes.add("GET", "/harnesses/{id}/span-attr-mapping", needs="harnesses:read")
def get_harness_span_attr_mapping(caller: Caller, id: str) -> HarnessTracing:
    """The harness's mapping overlay, with its source and its sink."""
    return registry.tracing_of(caller.workspace, _harness(id))


@routes.add("PUT", "/harnesses/{id}/span-attr-mapping", needs="harnesses:write")
def set_harness_span_attr_mapping(caller: Caller, id: str, body: MappingOverlay) -> HarnessTracing:
    """Set the mapping that replaces the one in any version of this harness."""
    registry.set_overlay(caller.workspace, _harness(id), body.mapping)
    return registry.tracing_of(caller.workspace, id)


def _harness(id: str) -> str:
    """Checks a harness's id. The harness need not be registered, since an ingest may name it by a mere label."""
    return parse(Ref, {"id": id}, "The harness").id


@routes.add("POST", "/v1/traces", needs="traces:write", no_tool="It speaks OTLP. Use ingest_scorecard.")
def export_traces(caller: Caller, upload: Iterator[bytes]) -> HttpResponse:
    """Take an OpenTelemetry export, as protobuf or JSON, gzipped or not, into the source `everdict`."""
    from ingest.formats import otlp_protobuf

    with malformed("The request body", "OTLP"):
        body = _unpacked(upload)
        binary = not body or is_protobuf(body)
        spans = []
        received = otlp_protobuf.spans_in(io.BytesIO(body)) if binary else otlp.spans_of(json.loads(body))
        for span in received:
            spans.append(span)
            if len(spans) > limits.OTLP_SPANS:
                raise TooLarge(f"The export is over the limit of {limits.OTLP_SPANS:,} spans. Send smaller batches.")
            if not (0 <= span.start < 2**63 and 0 <= span.end < 2**63):
                raise ValueError(f"the span {span.span_id} has a time that is out of range")
    return _reply(receive(caller.workspace, spans, of_run=caller.only is not None), binary=binary)


def _unpacked(upload: Iterator[bytes]) -> bytes:
    """Returns the body uncompressed. As with files, its content tells how it is compressed."""
    body = bytearray()
    for chunk in upload:
        body += chunk
        if len(body) > limits.OTLP_BODY_BYTES:
            raise TooLarge(_TOO_LARGE)
    if not body.startswith(_COMPRESSED):
        return bytes(body)
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)
    try:
        plain = unpacker.decompress(body, limits.OTLP_BODY_BYTES + 1)
    except zlib.error as error:
        raise BadRequest(f"The request body cannot be decompressed ({error}).") from error
    if len(plain) > limits.OTLP_BODY_BYTES:
        raise TooLarge(_TOO_LARGE)
    if not unpacker.eof or unpacker.unused_data:
        raise BadRequest("The request body is not one whole compressed stream.")
    return plain


def _reply(refused: Counter[str], *, binary: bool) -> HttpResponse:
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    message = " ".join(f"Refused {counted(count, 'span')}: {reason}." for reason, count in refused.items())
    if not binary:
        partial = {"rejectedSpans": str(refused.total()), "errorMessage": message}
        return JsonResponse({"partialSuccess": partial} if refused else {})
    reply = ExportTraceServiceResponse()
    if refused:
        reply.partial_success.rejected_spans, reply.partial_success.error_message = refused.total(), message
    return HttpResponse(reply.SerializeToString(), "application/x-protobuf")
