"""The classes in architecture.md work as they are written there."""

from datetime import timedelta

from everdict.schemas.platforms import SourceSpec
from ingest.sources import catalog
from judges.graders.catalog import GRADERS
from tests.docs.kit import only_block
from tests.ingest import kit


def defined(name):
    names = {"__name__": __name__}
    exec(only_block("architecture.md", "python", f"class {name}"), names)
    return names[name]


def test_the_grader(api, monkeypatch):
    monkeypatch.setitem(GRADERS, "word-count", defined("WordCount"))
    card = api.run(
        {
            "dataset": {"cases": [{"task": "one two"}, {"task": "one two three"}]},
            "harness": {"command": "echo {{task}}"},
            "graders": [{"id": "word-count", "config": {"most": 2}}],
        }
    )
    assert [result["verdict"] for result in card["scorecard"]["results"]] == [True, False]


def test_the_source(db, monkeypatch):
    monkeypatch.setitem(catalog._KINDS, "otel", defined("Acme"))
    row = {"id": kit.TRACE, "start": kit.START.isoformat(), "end": None}
    replies = {
        f"/traces/{kit.TRACE}": kit.export(kit.agent()),
        "/search": {"ids": [kit.TRACE]},
        "/traces": {"rows": [row], "next": None},
    }
    with kit.Server(lambda request: (200, replies[request.path]) if request.path in replies else (404, {})) as platform:
        source = catalog.open_source("team", SourceSpec(kind="otel", endpoint=platform.url))
        assert kit.gist(source.fetch(kit.TRACE)) == kit.gist(source.fetch("run-1", correlate="tag")) == kit.GIST
        assert source.fetch("cd" * 16) is None
        assert [found.trace_id for found in source.window(kit.START, kit.START + timedelta(hours=1))] == [kit.TRACE]
        source.close()
