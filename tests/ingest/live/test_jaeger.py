import time
from contextlib import closing
from datetime import timedelta

import pytest

from everdict.schemas.platforms import SourceSpec, TraceQuery
from ingest.sources.catalog import open_source
from tests.ingest import kit
from tests.pages.conftest import Member
from tests.support.services import free_port, until

ZIPKIN = free_port()
_OTHER_PORTS = ["query.grpc-server", "admin.http", "collector.grpc-server", "collector.http-server", "http-server"]
_AGENT_PORTS = ["jaeger-binary", "jaeger-compact", "zipkin-compact"]


@pytest.fixture(scope="module")
def jaeger(installed, serve, port):
    flags = {"query.http-server.host-port": port, "collector.zipkin.host-port": ZIPKIN}
    flags |= {f"{name}.host-port": free_port() for name in _OTHER_PORTS}
    flags |= {f"processor.{name}.server-host-port": free_port() for name in _AGENT_PORTS}
    command = [installed("jaeger", "jaeger-all-in-one"), *(f"--{flag}=127.0.0.1:{at}" for flag, at in flags.items())]
    return serve(command, port, "/api/services")


@pytest.fixture
def source(jaeger):
    with closing(
        open_source("team", SourceSpec(kind="otel", endpoint=str(jaeger.base_url), service="agent"))
    ) as opened:
        yield opened


def seed(jaeger, source, spans):
    """As Zipkin, which every release takes."""
    body = [
        {
            "traceId": span["traceId"],
            "id": span["spanId"],
            "name": span["name"],
            **({"parentId": span["parentSpanId"]} if span["parentSpanId"] else {}),
            "timestamp": int(span["startTimeUnixNano"]) // 1000,
            "duration": (int(span["endTimeUnixNano"]) - int(span["startTimeUnixNano"])) // 1000,
            "localEndpoint": {"serviceName": "agent"},
            "tags": {pair["key"]: str(*pair["value"].values()) for pair in span["attributes"]},
        }
        for span in spans
    ]
    jaeger.post(f"http://127.0.0.1:{ZIPKIN}/api/v2/spans", json=body).raise_for_status()
    until(lambda: (trace := source.fetch(spans[0]["traceId"])) and kit.gist(trace) == kit.GIST and not trace.gaps)


def test_it_pulls_by_id_and_by_tag_and_counts_a_repeated_span_once(jaeger, source):
    seed(jaeger, source, kit.agent(root={"everdict.run_id": "run-1"}, zero=time.time_ns()) * 2)
    assert kit.gist(source.fetch("run-1", correlate="tag")) == kit.GIST
    assert source.fetch("cd" * 16) is source.fetch("run-2", correlate="tag") is None


@pytest.mark.parametrize("limit", [1, 2, 5, 100])
def test_a_window_of_overlapping_traces_is_listed_once_each(jaeger, source, limit):
    starts = {f"{n:032x}": kit.ZERO + n // 2 * 1_500_000 for n in range(1, 21)}
    for trace, zero in starts.items():
        seed(jaeger, source, kit.agent(trace=trace, zero=zero))
    query = TraceQuery(
        since=kit.START + timedelta(milliseconds=3), until=kit.START + timedelta(milliseconds=12), limit=limit
    )
    found = []
    while (page := source.list_traces(query)).next_cursor:
        found, query.cursor = found + page.items, page.next_cursor
    assert sorted(row.trace_id for row in found + page.items) == [f"{n:032x}" for n in range(4, 16)]


def test_the_dashboards_forms_connect_it_list_its_traces_and_score_one(jaeger, source, api):
    trace, admin = "ef" * 16, Member()
    seed(jaeger, source, kit.agent(trace=trace, zero=time.time_ns() - 60 * 10**9))
    fields = {"name": "jaeger", "kind": "otel", "endpoint": str(jaeger.base_url)}
    assert "Set the source's “Service”" in admin.post("traces/sources", **fields).context["error"].message
    admin.started("traces/sources", service="agent", **fields)
    assert trace in admin.html("scorecards/new?mode=traces&source=jaeger&window=24h")
    assert "Paris" in admin.text(f"traces/view?source=jaeger&trace={trace}")
    more = "graders: [{id: answer-match, config: {expect: Paris}}]"
    card = admin.started("scorecards/pull", source="jaeger", trace=trace, more=more)
    assert api.settled(card)["casePass"] == {"pass": 1, "total": 1}
