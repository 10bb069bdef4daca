import itertools
import json
import os
import signal
import threading
from collections import Counter
from contextlib import closing
from datetime import timedelta

import pytest

from everdict.schemas.platforms import SinkSpec, SourceSpec, TraceQuery
from ingest.connection import Connection
from ingest.sinks.export import export
from ingest.sources.catalog import open_source
from scorecards.models import OutboxEntry
from scorecards.settlement import endings
from tests.ingest import kit
from tests.ingest.live.flows import pull_and_judge
from tests.support.evals import an_eval
from tests.support.services import until

TRACES = "/api/3.0/mlflow/traces"


@pytest.fixture(scope="module")
def mlflow(installed, serve, port):
    options = f"server --host 127.0.0.1 --port {port} --workers 1 --backend-store-uri sqlite:///mlflow.db"
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
    command = [installed("mlflow", "mlflow"), *options.split()]
    return serve(command, port, "/health", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false", **quiet)


@pytest.fixture
def source(mlflow):
    with closing(open_source("team", SourceSpec(kind="mlflow", endpoint=str(mlflow.base_url)))) as opened:
        yield opened


def seed(mlflow, spans, resource=()):
    mlflow.post(
        "/v1/traces", json=kit.export(spans, resource), headers={"x-mlflow-experiment-id": "0"}
    ).raise_for_status()


def sink(mlflow, project):
    return SinkSpec(kind="mlflow", endpoint=str(mlflow.base_url), project=project)


def stored(mlflow, project):
    experiment = mlflow.get("/api/2.0/mlflow/experiments/get-by-name", params={"experiment_name": project}).json()
    location = {
        "type": "MLFLOW_EXPERIMENT",
        "mlflow_experiment": {"experiment_id": experiment["experiment"]["experiment_id"]},
    }
    infos = mlflow.post(f"{TRACES}/search", json={"locations": [location]}).json()["traces"]
    return [mlflow.get(f"{TRACES}/get", params={"trace_id": info["trace_id"]}).json()["trace"] for info in infos]


def scores_of(trace):
    return sorted((each["assessment_name"], each["feedback"]["value"]) for each in trace["trace_info"]["assessments"])


def test_it_pulls_by_id_and_by_tag_and_attaches_scores_back(mlflow, source):
    seed(mlflow, kit.agent(root={"mlflow.traceTag.everdict.run_id": "run-1"}))
    assert kit.gist(source.fetch(kit.TRACE)) == kit.gist(source.fetch("run-1", correlate="tag")) == kit.GIST
    assert source.fetch("cd" * 16) is source.fetch("run-2", correlate="tag") is None
    for value in (1.0, 0.0):
        [outcome] = export("team", sink(mlflow, "elsewhere"), [kit.item(value=value, attachTo=kit.TRACE)])
    assert outcome.external_id == f"tr-{kit.TRACE}"
    assert ("/experiments/0/" in outcome.url) is True
    recorded = {(score.name, score.value, score.label) for score in source.fetch(kit.TRACE).scores}
    assert recorded == {("answer_match", 0, None), ("judge:j", None, "unmeasured: grader_error")}


def test_a_run_is_found_by_its_resource_attribute(mlflow, source):
    seed(mlflow, kit.agent(trace="77" * 16), {"everdict.run_id": "run-7"})
    assert kit.gist(source.fetch("run-7", correlate="tag")) == kit.GIST


def test_a_trace_without_its_root_is_not_whole(mlflow, source):
    seed(mlflow, kit.agent(trace="12" * 16)[:-1])
    assert source.fetch("12" * 16).failure.retryable


def test_a_window_is_listed_in_pages(mlflow, source):
    for number in range(1, 8):
        seed(mlflow, kit.agent(trace=f"{number:032x}", zero=kit.ZERO + number * 60 * 10**9))
    query = TraceQuery(since=kit.START + timedelta(minutes=2), until=kit.START + timedelta(minutes=7), limit=2)
    found = []
    while (page := source.list_traces(query)).next_cursor:
        found, query.cursor = found + page.items, page.next_cursor
    assert [(row.trace_id, row.input_tokens) for row in found + page.items] == [
        (f"tr-{n:032x}", 30) for n in range(2, 7)
    ]


def test_scores_for_a_missing_trace_fail_alone(mlflow):
    lost, kept = export("team", sink(mlflow, "mixed"), [kit.item("lost", attachTo="ef" * 16), kit.item("kept")])
    assert ("404" in lost.error) is True
    assert kept.error is None


def killed_after(writes, spec, items):
    """Exports in a process that dies once MLflow has taken that many writes. False if it needed fewer."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    counter, once = itertools.count(1), Connection._once

    def send_and_die(self, method, *arguments):
        response = once(self, method, *arguments)
        if method != "GET" and next(counter) == writes:
            os.kill(os.getpid(), signal.SIGKILL)
        return response

    try:
        Connection._once = send_and_die
        export("team", spec, items)
    finally:
        os._exit(0)


def test_a_kill_after_any_write_leaves_one_copy_of_each_trace_and_score(mlflow, source):
    items = [kit.item("a"), kit.item("b")]
    for writes in itertools.count(1):
        spec = sink(mlflow, f"killed-{writes}")
        killed = killed_after(writes, spec, items)
        outcomes = export("team", spec, items)
        traces = stored(mlflow, spec.project)
        assert sorted(trace["trace_info"]["trace_id"] for trace in traces) == sorted(o.external_id for o in outcomes)
        assert [scores_of(trace) for trace in traces] == [
            [("answer_match", 1), ("judge:j", "unmeasured: grader_error")]
        ] * 2
        assert [kit.gist(source.fetch(outcome.external_id)) for outcome in outcomes] == [kit.GIST] * 2
        if not killed:
            break
    # The experiment, the spans and four scores.
    assert writes == 7


def test_pull_judge_and_attach_back_from_the_cli(mlflow, shell):
    seed(mlflow, kit.agent(trace="ef" * 16))
    card = pull_and_judge(shell, {"kind": "mlflow", "endpoint": str(mlflow.base_url)}, "ef" * 16)
    assert card["export"]["cases"][0]["externalId"] == "tr-" + "ef" * 16
    trace = mlflow.get(f"{TRACES}/get", params={"trace_id": "tr-" + "ef" * 16}).json()["trace"]
    assert [name for name, _ in scores_of(trace)].count("judge:right") == 1


def test_a_drainer_killed_between_send_and_acknowledge_leaves_one_copy(mlflow, shell):
    sent = threading.Event()

    def relay(request):
        """Passes everything on, but keeps back the answer to the first score."""
        headers = {name: value for name, value in request.headers.items() if name.lower() != "host"}
        reply = mlflow.request(
            request.method, request.path, params=request.query, content=request.body, headers=headers
        )
        if request.path.endswith("/assessments") and not sent.is_set():
            sent.set()
            running.wait()
        return reply.status_code, reply.content

    with kit.Server(relay) as proxy:
        document = an_eval(rows=3, traceSink={"kind": "mlflow", "endpoint": proxy.url, "project": "killed"})
        running = shell.start("run", shell.write("eval.yaml", document), EVERDICT_LEASE_SEC="2")
        assert sent.wait(120)
        running.kill()
        card = shell.json("list")["items"][0]["id"]
        assert shell.json("resume", card)["export"]["status"] == "succeeded"
    assert [[name for name, _ in scores_of(trace)] for trace in stored(mlflow, "killed")] == [["answer_match"]] * 3


def test_a_cancel_that_races_the_finalizer_publishes_all_or_nothing(mlflow, api, monkeypatch):
    succeed, ended = endings._succeed, Counter()
    arrived, released = threading.Event(), threading.Event()

    def held(card):
        arrived.set()
        assert released.wait(30)
        return succeed(card)

    monkeypatch.setattr(endings, "_succeed", held)
    for first in ("cancel", "finalizer", *["neither"] * 6):
        arrived.clear()
        released.clear()
        document = an_eval(rows=1, traceSink=sink(mlflow, "raced").model_dump(exclude_none=True))
        card = api.post("/scorecards", document)["id"]
        assert arrived.wait(30)
        if first != "cancel":
            released.set()
        if first == "finalizer":
            api.settled(card)
        api.http.post(f"/scorecards/{card}/cancel")
        released.set()
        ended[api.settled(card)["status"]] += 1
    until(lambda: not OutboxEntry.objects.filter(published_at=None).exists(), 120)
    assert len(stored(mlflow, "raced")) == ended["succeeded"] == 8 - ended["cancelled"] < 8


def test_the_cost_of_each_call_reaches_the_total_of_its_trace(mlflow):
    calls = [
        {"kind": "llm_call", "model": "small", "cost": {"inputTokens": 100, "outputTokens": 10, "usd": 0.25}},
        {"kind": "llm_call", "cost": {"usd": 0.5}},
    ]
    export("team", sink(mlflow, "priced"), [kit.item(events=calls)])
    [trace] = stored(mlflow, "priced")
    assert json.loads(trace["trace_info"]["trace_metadata"]["mlflow.trace.cost"])["total_cost"] == 0.75
