from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import connection

from everdict.schemas.platforms import TraceQuery
from everdict.workspaces.members import ensure_workspace
from ingest import limits
from ingest.formats.otlp import spans_of
from ingest.sources.catalog import open_source
from ingest.store import discard, receive, seal, sealed
from tests.ingest import kit


@pytest.fixture
def own(team):
    return open_source(team, "everdict")


def send(spans, resource=()):
    return receive("team", spans_of(kit.export(spans, resource)))


def test_the_first_import_under_a_key_wins(own):
    paris, rome = (kit.one(kit.export(kit.agent(answer))) for answer in ("Paris", "Rome"))
    assert list(seal("team", [("a", paris), ("a", rome)])) == [("a", paris), ("a", paris)]
    assert list(seal("team", [("a", rome), ("b", rome)])) == [("a", paris), ("b", rome)]
    assert own.fetch("a") == paris
    assert sealed("other", "a") is None
    assert [len(own.list_traces(TraceQuery(scope=scope)).items) for scope in (None, "import")] == [0, 2]
    discard("team", "a")
    discard("team", "B")
    assert sealed("team", "a") is None
    assert sealed("team", "b") == rome


def test_spans_are_joined_until_the_trace_is_judged(own):
    *steps, root = kit.agent()
    assert not send(steps[:2]) + send(steps[1:])
    assert own.fetch(kit.TRACE).failure.retryable
    assert not send([root]) + send(kit.agent("Rome"))
    judged = own.fetch(kit.TRACE)
    assert kit.gist(judged) == kit.GIST
    assert judged.failure is None
    assert send([root, kit.span(9, kit.chat("Rome"))]).total() == 1
    assert own.fetch(kit.TRACE) == judged


def test_a_run_is_found_by_its_trace_id_and_by_its_resource_attribute(own):
    send([kit.span(2, kit.tool(), parentSpanId=kit.TRACE[16:])])
    send([kit.span(1, kit.chat("Paris", 30, 5), trace="cd" * 16)], {"everdict.run_id": kit.TRACE})
    send(kit.agent("Rome", trace="ef" * 16), {"everdict.run_id": "another"})
    assert kit.gist(own.fetch(kit.TRACE)) == kit.GIST
    assert own.fetch("") is open_source("other", "everdict").fetch(kit.TRACE) is None


def test_a_window_is_listed_in_pages(own):
    for number in range(1, 8):
        send(kit.agent(trace=f"{number:032x}", zero=kit.ZERO + number * 60 * 10**9))
    query = TraceQuery(since=kit.START + timedelta(minutes=2), until=kit.START + timedelta(minutes=6), limit=2)
    first = own.list_traces(query)
    second = own.list_traces(query.model_copy(update={"cursor": first.next_cursor}))
    assert [(int(row.trace_id), row.input_tokens) for row in first.items + second.items] == [
        (n, 30) for n in (5, 4, 3, 2)
    ]
    assert second.next_cursor is None


def test_a_trace_that_lost_spans_to_a_limit_never_reads_as_whole(own, monkeypatch):
    monkeypatch.setattr(limits, "SPANS_PER_TRACE", 4)
    send(kit.agent())
    assert send([kit.span(9, kit.tool("delete"))]).total() == 1
    assert own.fetch(kit.TRACE).failure.code == "TRACE_COLLECT_FAILED"


def test_exports_that_race_store_each_span_once(transactional_db):
    ensure_workspace("team")

    def export(spans):
        try:
            return send(spans).total()
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(export, [kit.agent()[start:] for start in (3, 2, 1, 0) * 3])) == 0
    assert kit.gist(open_source("team", "everdict").fetch(kit.TRACE)) == kit.GIST


def test_the_migration_matches_the_models(db, capsys):
    call_command("makemigrations", "ingest", check=True, dry_run=True)
    assert "No changes" in capsys.readouterr().out
