import gzip
import json

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from ingest import limits
from ingest.models import Trajectory
from ingest.sources.catalog import open_source
from tests.ingest import kit
from tests.support.api import Api

EXPORT = kit.export(kit.agent())


def stored(id=kit.TRACE):
    return open_source("team", "everdict").fetch(id)


@pytest.mark.parametrize("compression", Compression)
def test_the_opentelemetry_exporter(idle_api, live_server, compression):
    headers = {"Authorization": idle_api.http.headers["Authorization"]}
    provider = TracerProvider(resource=Resource({"everdict.run_id": "run-1"}))
    exporter = OTLPSpanExporter(f"{live_server.url}/v1/traces", headers=headers, compression=compression)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("agent")
    with tracer.start_as_current_span("agent"):
        for step in (kit.chat(), kit.tool(), kit.chat("Paris", 20, 3)):
            plain = {key: value if isinstance(value, str | int) else json.dumps(value) for key, value in step.items()}
            tracer.start_span("step", attributes=plain).end()
    provider.shutdown()
    trace = stored("run-1")
    assert kit.gist(trace) == kit.GIST
    assert trace.failure is None


def test_the_reply_is_in_the_requests_encoding_and_counts_what_was_refused(idle_api):
    reply = idle_api.http.post("/v1/traces", content=gzip.compress(json.dumps(kit.export(kit.agent("a\0"))).encode()))
    assert reply.json() == {}
    assert stored().answer == "a\ufffd"
    late = kit.export([kit.span(9)])
    assert idle_api.http.post("/v1/traces", json=late).json()["partialSuccess"]["rejectedSpans"] == "1"
    reply = idle_api.http.post("/v1/traces", content=kit.protobuf(late))
    assert "sealed" in ExportTraceServiceResponse.FromString(reply.content).partial_success.error_message


def test_bad_exports_are_refused_whole(idle_api, monkeypatch):
    monkeypatch.setattr(limits, "OTLP_BODY_BYTES", 5000)
    bodies = {
        b"not a trace": 400,
        b"[]": 400,
        kit.protobuf(EXPORT)[:-3]: 400,
        gzip.compress(kit.protobuf(EXPORT))[:-3]: 400,
        json.dumps(kit.export([kit.span(1), kit.span(2, spanId="")])).encode(): 400,
        json.dumps(kit.export([kit.span(1, startTimeUnixNano="9" * 30)])).encode(): 400,
        b" " * 5001: 413,
        gzip.compress(b" " * 100_000): 413,
    }
    assert [idle_api.http.post("/v1/traces", content=body).status_code for body in bodies] == list(bodies.values())
    assert not Trajectory.objects.exists()


def test_it_needs_a_key_that_may_write(idle_api):
    assert idle_api.http.post("/v1/traces", json=EXPORT, headers={"Authorization": ""}).status_code == 401
    assert Api(role="viewer").http.post("/v1/traces", json=EXPORT).status_code == 403
    assert Api("other", "ci").http.post("/v1/traces", json=EXPORT).status_code == 200
    assert stored() is None
