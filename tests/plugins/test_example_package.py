"""examples/plugin is installed with pip, and each of its five kinds is used."""

import subprocess
import sys
from contextlib import closing
from datetime import timedelta

import pytest

from everdict import plugins
from everdict.client import load_eval
from everdict.errors import BadRequest
from everdict.schemas.platforms import SourceSpec
from ingest.sources.catalog import open_source
from tests.docs.kit import ROOT
from tests.ingest import kit
from tests.support.evals import an_eval
from tests.support.services import until

EXAMPLE = ROOT / "examples/plugin"
REGISTRIES = (plugins.GRADERS, plugins.HARNESSES, plugins.SANDBOXES, plugins.SOURCES, plugins.SINKS)
SINK = {"kind": "acme", "endpoint": "http://127.0.0.1:9", "config": {"team": "a"}}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    options = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check", "--target", folder]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, EXAMPLE], check=True, capture_output=True)
    return folder


@pytest.fixture
def uninstall(site, monkeypatch):
    """The package is installed until the test calls this."""

    def remove():
        monkeypatch.setattr(sys, "path", [place for place in sys.path if place != str(site)])
        for kinds in REGISTRIES:
            kinds._found.clear()

    monkeypatch.syspath_prepend(site)
    yield remove
    remove()


def test_the_examples_eval_runs_on_a_server(uninstall, api):
    card = api.settled(api.client.submit(load_eval(EXAMPLE / "eval.yaml")).id)
    assert [result["verdict"] for result in card["scorecard"]["results"]] == [True, False]
    assert list(card["orchestration"]["graderSources"]) == ["word-count"]
    assert "word-count" in [grader["id"] for grader in api.get("/graders")["items"]]


def test_the_sandbox_runs_the_agent(uninstall, api):
    cases = [{"task": "How nice?", "expected": "19"}]
    runtime = {"kind": "nice", "config": {"niceness": 39}}
    assert api.only_result(an_eval("nice", cases, runtime=runtime))["verdict"] is True


def test_the_sink_gets_the_scores(uninstall, api):
    with kit.Server(lambda request: (200, {})) as platform:
        card = api.run(an_eval(rows=1, traceSink=SINK | {"endpoint": platform.url}))
        until(lambda: api.get(f"/scorecards/{card['id']}")["export"]["status"] == "succeeded", 30)
    trace, score = (request.json() for request in platform.requests)
    assert trace["team"] == "a"
    assert score["value"] == 1


def test_the_source_finds_traces(uninstall, db):
    row = {"id": kit.TRACE, "start": kit.START.isoformat(), "end": None}
    replies = {
        f"/traces/{kit.TRACE}": kit.export(kit.agent()),
        "/search": {"ids": [kit.TRACE]},
        "/traces": {"rows": [row], "next": None},
    }
    with (
        kit.Server(lambda request: (200, replies[request.path]) if request.path in replies else (404, {})) as platform,
        closing(open_source("team", SourceSpec(kind="acme", endpoint=platform.url))) as source,
    ):
        assert kit.gist(source.fetch(kit.TRACE)) == kit.GIST
        assert kit.gist(source.fetch("run-1", correlate="tag")) == kit.GIST
        assert source.fetch("cd" * 16) is None
        assert [found.trace_id for found in source.window(kit.START, kit.START + timedelta(hours=1))] == [kit.TRACE]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"harness": {"kind": "comand", "command": "true"}}, "no harness kind 'comand'. Did you mean 'command'"),
        ({"harness": {"kind": "constant"}}, "config of constant: 'answer' is required"),
        ({"harness": {"kind": "constant", "command": "true"}}, "has no 'command'"),
        ({"harness": {"command": "true", "config": {"a": 1}}}, "config of command: Unknown key 'a'"),
        ({"harness": {"command": "true", "trace": {"kind": "fiel"}}}, "Did you mean 'file'"),
        ({"runtime": {"kind": "dokcer", "image": "alpine"}}, "Did you mean 'docker'"),
        ({"runtime": {"kind": "nice", "image": "alpine"}}, "a nice runtime has no image"),
        ({"runtime": "nicee"}, "Did you mean 'nice'"),
        ({"traceSink": SINK | {"kind": "acne"}}, "Did you mean 'acme'"),
        ({"traceSink": SINK | {"config": {"teem": "a"}}}, "Did you mean 'team'"),
        ({"graders": [{"id": "word-cont"}]}, "Did you mean 'word-count'"),
    ],
)
def test_a_wrong_kind_or_config_is_refused(uninstall, idle_api, change, message):
    with pytest.raises(BadRequest, match=message):
        idle_api.post("/scorecards", an_eval() | change)


def test_what_was_stored_opens_without_its_plugin_and_does_not_run(uninstall, api):
    card = api.settled(api.client.submit(load_eval(EXAMPLE / "eval.yaml")).id)
    api.post("/runtimes", {"id": "gentle", "version": "1.0.0", "kind": "nice"})
    api.put("/workspace/trace-sinks", SINK | {"name": "ours"})
    uninstall()

    assert api.get(f"/scorecards/{card['id']}")["scorecard"] == card["scorecard"]
    assert api.get("/workspace/trace-sinks")["items"][0]["config"] == {"team": "a"}
    checks = api.post(f"/scorecards/{card['id']}/verify-manifest")["checks"]
    unmatched = {check["subject"]: check["status"] for check in checks if check["status"] != "match"}
    assert unmatched == {"grader:word-count": "missing"}
    for change in ({"runtime": "gentle"}, {"traceSink": "ours"}, {"harness": {"id": "eval"}}):
        with pytest.raises(BadRequest, match=r"There is no .* kind"):
            api.post("/scorecards", an_eval() | change)


def test_built_in_kinds_are_found_without_listing_entry_points(idle_api, monkeypatch):
    monkeypatch.setattr(plugins.Kinds, "_installed", lambda _: pytest.fail("Entry points were listed."))
    assert idle_api.post("/scorecards", an_eval())["status"] == "queued"
    assert [kinds.find(kind) for kinds in REGISTRIES for kind in kinds.built_in]
    assert [plugins.GRADERS.find(kind).kind for kind in plugins.GRADERS.built_in] == list(plugins.GRADERS.built_in)


def test_every_exported_name_exists():
    assert all(getattr(plugins, name) for names in plugins._EXPORTS.values() for name in names)
