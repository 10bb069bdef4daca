"""This module sends results as OTLP protobuf, with attributes that Langfuse, MLflow and Phoenix all understand."""

import json
from collections.abc import Iterator

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans, Span, Status

from everdict.core.limits import MIB
from everdict.core.text import as_text
from everdict.schemas.platforms import ExportItem
from ingest.connection import UpstreamError
from ingest.sinks.base import Sink, hex_of
from ingest.sinks.spans import Node, nodes_of
from ingest.values import Json

_OPERATIONS = {"agent": "invoke_agent", "llm": "chat", "tool": "execute_tool"}
_REQUEST_SPANS = 2000
_REQUEST_BYTES = 3 * MIB


def send_traces(sink: Sink, items: list[ExportItem], path: str, headers: Json) -> None:
    batch: list[Span] = []
    size = 0
    for span in (span for item in items for span in _spans(item, sink.new_id(item))):
        if batch and (len(batch) == _REQUEST_SPANS or size + span.ByteSize() > _REQUEST_BYTES):
            _send(sink, batch, path, headers)
            batch, size = [], 0
        batch.append(span)
        size += span.ByteSize()
    _send(sink, batch, path, headers)


def _send(sink: Sink, spans: list[Span], path: str, headers: Json) -> None:
    resource = Resource(attributes=_pairs({"service.name": "everdict", "openinference.project.name": sink.project}))
    request = ExportTraceServiceRequest(
        resource_spans=[ResourceSpans(resource=resource, scope_spans=[ScopeSpans(spans=spans)])]
    )
    reply = sink.http.send(
        "POST", path, request.SerializeToString(), {"content-type": "application/x-protobuf", **headers}
    )
    try:
        if reply.body.startswith(b"{"):
            partial = json.loads(reply.body).get("partialSuccess") or {}
            rejected, cause = int(partial.get("rejectedSpans") or 0), partial.get("errorMessage")
        else:
            outcome = ExportTraceServiceResponse.FromString(reply.body).partial_success
            rejected, cause = outcome.rejected_spans, outcome.error_message
    except DecodeError:
        raise UpstreamError(f"{sink.http.name} did not answer {path} as OTLP does. Check the endpoint.") from None
    if rejected:
        raise UpstreamError(f"{sink.http.name} refused {rejected} of {len(spans)} spans: {str(cause)[:300]}")


def _spans(item: ExportItem, trace_id: str) -> Iterator[Span]:
    nodes = nodes_of(item)
    ids = [bytes.fromhex(hex_of(trace_id, index)[:16]) for index in range(len(nodes))]
    # The root goes last, as from any exporter: its arrival says that the trace is whole.
    for index in (*range(1, len(nodes)), 0):
        node = nodes[index]
        yield Span(
            trace_id=bytes.fromhex(trace_id),
            span_id=ids[index],
            parent_span_id=ids[0] if index else b"",
            name=node.name,
            start_time_unix_nano=node.start,
            end_time_unix_nano=node.end,
            attributes=_pairs(_attributes(node) | ({} if index else _labels(item))),
            status=Status(
                code=Status.STATUS_CODE_ERROR if node.error else Status.STATUS_CODE_OK, message=node.error or ""
            ),
        )


def _attributes(node: Node) -> Json:
    return {
        "openinference.span.kind": node.kind.upper(),
        "gen_ai.operation.name": _OPERATIONS.get(node.kind),
        "gen_ai.tool.name": node.name if node.kind == "tool" else None,
        "gen_ai.request.model": node.model,
        "gen_ai.usage.input_tokens": node.cost and node.cost.input_tokens,
        "gen_ai.usage.output_tokens": node.cost and node.cost.output_tokens,
        "gen_ai.usage.cost": node.cost and node.cost.usd,
        "mlflow.llm.cost": _mlflow_cost(node),
        "input.value": None if node.input is None else as_text(node.input),
        "output.value": None if node.output is None else as_text(node.output),
    }


def _mlflow_cost(node: Node) -> str | None:
    """MLflow adds up only its own attribute, which it otherwise fills from its own price list."""
    if node.cost is None or node.cost.usd is None:
        return None
    return json.dumps({"total_cost": node.cost.usd})


def _labels(item: ExportItem) -> Json:
    labels = {"everdict.case_id": item.case_id, "everdict.key": item.key}
    prefixes = ("", "mlflow.traceTag.", "langfuse.trace.metadata.")
    return {prefix + key: value for prefix in prefixes for key, value in labels.items()}


def _pairs(attributes: Json) -> list[KeyValue]:
    fields = {str: "string_value", int: "int_value", float: "double_value"}
    given = ((key, value) for key, value in attributes.items() if value is not None)
    return [KeyValue(key=key, value=AnyValue(**{fields[type(value)]: value})) for key, value in given]
