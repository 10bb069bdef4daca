from contextlib import closing
from datetime import timedelta

import pytest

from everdict.schemas.platforms import SinkSpec, SourceSpec, TraceQuery
from ingest.sinks.export import export
from ingest.sources.catalog import open_source
from tests.ingest import kit
from tests.ingest.live.flows import pull_and_judge
from tests.support.services import free_port, until


@pytest.fixture(scope="module")
def phoenix(installed, serve, port, tmp_path_factory):
    settings = {
        "HOST": "127.0.0.1",
        "PORT": port,
        "GRPC_PORT": free_port(),
        "WORKING_DIR": tmp_path_factory.mktemp("phoenix"),
        "TELEMETRY_ENABLED": "false",
        "ALLOW_EXTERNAL_RESOURCES": "false",
        "DISABLE_AGENT_ASSISTANT": "true",
    }
    variables = {f"PHOENIX_{name}": str(value) for name, value in settings.items()}
    return serve([installed("phoenix", "phoenix"), "serve"], port, "/healthz", **variables)


def opened(phoenix, project):
    return closing(open_source("team", SourceSpec(kind="phoenix", endpoint=str(phoenix.base_url), project=project)))


def seed(phoenix, project, spans):
    body = kit.protobuf(kit.export(spans, {"openinference.project.name": project}))
    phoenix.post("/v1/traces", content=body, headers={"content-type": "application/x-protobuf"}).raise_for_status()
    with opened(phoenix, project) as source:
        until(lambda: (trace := source.fetch(spans[-1]["traceId"])) and not trace.gaps, 120, 0.3)


def annotations(phoenix, project, trace_id):
    found = phoenix.get(f"/v1/projects/{project}/trace_annotations", params={"trace_ids": trace_id}).json()["data"]
    return sorted((each["name"], each["result"]["score"], each["result"]["label"]) for each in found)


def test_it_pulls_by_id_and_by_tag_and_attaches_scores_back(phoenix):
    seed(phoenix, "pulled", kit.agent(root={"everdict.run_id": "1234"}))
    with opened(phoenix, "pulled") as source:
        assert kit.gist(source.fetch(kit.TRACE)) == kit.gist(source.fetch("1234", correlate="tag")) == kit.GIST
        assert source.fetch("cd" * 16) is source.fetch("run-2", correlate="tag") is None
    for value in (1.0, 0.0):
        spec = SinkSpec(kind="phoenix", endpoint=str(phoenix.base_url))
        [outcome] = export("team", spec, [kit.item(value=value, attachTo=kit.TRACE)])
    assert outcome.error is None
    assert outcome.external_id == kit.TRACE
    expected = [("answer_match", 0, "fail"), ("judge:j", None, "unmeasured: grader_error")]
    assert annotations(phoenix, "pulled", kit.TRACE) == expected


def test_a_trace_longer_than_a_page_is_read_whole(phoenix):
    where = {"trace": "34" * 16}
    seed(phoenix, "long", [*(kit.span(n, kit.tool(), **where) for n in range(2, 1012)), kit.span(1, **where)])
    with opened(phoenix, "long") as source:
        assert len(kit.of_kind(source.fetch("34" * 16), "tool_call")) == 1010


def test_a_window_is_listed_in_pages(phoenix):
    minute = 60 * 10**9
    seed(phoenix, "listed", [s for n in range(1, 8) for s in kit.agent(trace=f"{n:032x}", zero=kit.ZERO + n * minute)])
    query = TraceQuery(since=kit.START + timedelta(minutes=2), until=kit.START + timedelta(minutes=7), limit=2)
    found = []
    with opened(phoenix, "listed") as source:
        while (page := source.list_traces(query)).next_cursor:
            found, query.cursor = found + page.items, page.next_cursor
    assert sorted(row.trace_id for row in found + page.items) == [f"{n:032x}" for n in range(2, 7)]


def test_an_export_made_twice_leaves_one_copy(phoenix):
    spec, items = (
        SinkSpec(kind="phoenix", endpoint=str(phoenix.base_url), project="sunk"),
        [kit.item("a"), kit.item("b")],
    )
    export("team", spec, items)
    outcomes = export("team", spec, items)
    assert len(phoenix.get("/v1/projects/sunk/traces").json()["data"]) == 2
    with opened(phoenix, "sunk") as source:
        assert [kit.gist(source.collect(outcome.external_id)) for outcome in outcomes] == [kit.GIST] * 2
    assert [len(annotations(phoenix, "sunk", outcome.external_id)) for outcome in outcomes] == [2, 2]


def test_pull_judge_and_attach_back_from_the_cli(phoenix, shell):
    seed(phoenix, "judged", kit.agent(trace="ef" * 16))
    pull_and_judge(shell, {"kind": "phoenix", "endpoint": str(phoenix.base_url), "project": "judged"}, "ef" * 16)
    assert ("judge:right", 1, "pass") in annotations(phoenix, "judged", "ef" * 16)
