from datetime import timedelta

import pytest

from everdict.errors import BadRequest, Forbidden
from everdict.schemas.platforms import SourceSpec, TraceQuery
from ingest import limits
from ingest.connection import UpstreamError
from tests.ingest import kit
from tests.ingest.platform_kit import GENERATIONS, faked, seed, source_of

pytestmark = pytest.mark.usefixtures("team", "waits")
READS = {"langfuse": "/v2/observations", "langsmith": "/runs"}


@pytest.mark.parametrize(("kind", "current"), GENERATIONS)
def test_a_trace_is_read_through_all_its_pages_by_id_or_by_tag(kind, current):
    with faked(kind, current) as fake, source_of(fake.spec) as source:
        [id] = seed(fake)
        fake.tag("everdict.run_id", "run-1")
        trace = source.fetch(id)
        assert kit.gist(trace) == kit.GIST
        assert trace.task == "Capital of France?"
        assert trace.failure is None
        assert source.fetch("run-1", correlate="tag").events == trace.events
        assert source.fetch("cd" * 16) is source.fetch("run-2", correlate="tag") is None


@pytest.mark.parametrize(("kind", "current"), GENERATIONS)
def test_a_window_includes_its_start_and_not_its_end(kind, current):
    with faked(kind, current) as fake, source_of(fake.spec) as source:
        ids = seed(fake, 7)
        found = source.window(kit.START + timedelta(minutes=1), kit.START + timedelta(minutes=6))
        assert [row.trace_id for row in found] == ids[1:6]


@pytest.mark.parametrize("kind", READS)
def test_a_rate_limit_is_waited_out_but_not_for_ever(kind, waits):
    with faked(kind) as fake, source_of(fake.spec) as source:
        [id] = seed(fake)
        fake.faults[READS[kind]] = [(429, {}, {"Retry-After": 7}), (503, {})]
        assert kit.gist(source.fetch(id)) == kit.GIST
        assert waits == [7, 1]
        for faults in ([(429, {})] * limits.TRIES, [(429, {}, {"Retry-After": 3600})]):
            fake.faults[READS[kind]] = faults
            with pytest.raises(UpstreamError, match="answered 429") as refusal:
                source.fetch(id)
            assert refusal.value.retryable is True
            assert faults == []


@pytest.mark.parametrize("kind", READS)
@pytest.mark.parametrize("fault", [(500, {}), (404, {}), (200, b'{"data": ['), (200, b"<html>"), (200, {}), (200, b"")])
def test_a_bad_later_page_is_an_error_and_never_a_shorter_trace(kind, fault):
    with faked(kind) as fake, source_of(fake.spec) as source:
        [id] = seed(fake)
        fake.faults[READS[kind]] = [None, None, fault]
        with pytest.raises(UpstreamError):
            source.fetch(id)


def test_a_trace_whose_root_is_late_fails_and_is_collected_once_it_comes(monkeypatch):
    with faked("langfuse") as fake, source_of(fake.spec) as source:
        [id] = seed(fake)
        key, root = fake.rows.popitem()
        failure = source.fetch(id).failure
        assert failure.code == "TRACE_COLLECT_FAILED"
        assert failure.retryable is True
        monkeypatch.setattr("ingest.sources.base.sleep", lambda seconds: fake.rows.update({key: root}))
        assert source.collect(id).failure is None


@pytest.mark.parametrize("kind", READS)
def test_a_secret_goes_only_to_its_origin_and_never_into_an_error(kind):
    with faked(kind) as fake, kit.Server(lambda request: (401, dict(request.headers))) as other:
        with pytest.raises(Forbidden, match="may not be sent"):
            source_of(fake.spec.model_copy(update={"endpoint": other.url}))
        fake.answer = other.answer
        with source_of(fake.spec) as source, pytest.raises(UpstreamError, match=r"401.*\*\*\*") as refusal:
            source.fetch(kit.TRACE)
        assert ("made-up" in refusal.value.message) is False
        assert other.requests == []


def test_a_self_hosted_langsmith_has_version_2_beside_version_1():
    with (
        faked("langsmith") as fake,
        source_of(fake.spec.model_copy(update={"endpoint": f"{fake.url}/api/v1"})) as source,
    ):
        assert kit.gist(source.fetch(*seed(fake))) == kit.GIST
        assert fake.requests[-1].path.startswith("/api/v2/traces/")


def test_a_jaeger_without_the_old_search_is_searched_through_version_3():
    replies = {"/api/v3/services": {"services": ["agent"]}, "/api/v3/traces": {"result": kit.export(kit.agent())}}
    with (
        kit.Server(lambda request: (200, replies[request.path]) if request.path in replies else (404, {})) as server,
        source_of(SourceSpec(kind="otel", endpoint=server.url, service="agent")) as source,
    ):
        [row] = source.list_traces(TraceQuery(since=kit.START)).items
        assert row.trace_id == kit.TRACE
        assert row.input_tokens == 30
        assert row.status == "ok"
        del replies["/api/v3/traces"]
        assert source.list_traces(TraceQuery()).items == []
        replies.clear()
        with pytest.raises(UpstreamError, match="404"):
            source.list_traces(TraceQuery())


@pytest.mark.parametrize(
    ("kind", "reply", "cause"),
    [
        ("otel", {"data": [], "errors": [{"msg": "shard down"}]}, "only in part"),
        ("phoenix", {"data": [], "next_cursor": "same"}, "without end"),
        ("phoenix", b"<html></html>", "Check the endpoint"),
        ("mlflow", {"unexpected": 1}, "'trace' is missing"),
    ],
)
def test_a_reply_that_cannot_be_trusted_is_an_error(kind, reply, cause):
    with (
        kit.Server(lambda request: (200, reply)) as server,
        source_of(SourceSpec(kind=kind, endpoint=server.url)) as source,
    ):
        with pytest.raises(UpstreamError, match=cause):
            source.fetch(kit.TRACE)
        with pytest.raises(BadRequest, match="cursor"):
            source.list_traces(TraceQuery(cursor="made-up"))
