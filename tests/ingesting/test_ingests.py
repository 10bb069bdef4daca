import json
import sys
from datetime import UTC, datetime, timedelta

import pytest

from everdict.client.ingests import load_ingest
from everdict.errors import BadRequest
from ingest.models import Trajectory
from tests.ingest import kit, samples
from tests.support.evals import an_eval, cases, starts
from tests.support.mock_model import MockModel, a_judge, failing

MATCH = [{"id": "answer-match"}]


def said(answer, case=None, task=None, **more):
    asked = [{"kind": "message", "role": "user", "text": task}] if task else []
    return {"caseId": case, "trace": [*asked, {"kind": "message", "role": "assistant", "text": answer}]} | more


def push(api, *traces, **options):
    return api.run({"traces": traces, "dataset": {"cases": cases(3)}, "graders": MATCH} | options, "/scorecards/ingest")


def results(card):
    return [(result["caseId"], result["trial"], result.get("verdict")) for result in card["scorecard"]["results"]]


def test_repeats_become_trials_and_strays_are_reported(api):
    card = push(api, said("no", "c1"), said("word0", task="word0"), said("word1", "c1"), said("x", "c9"))
    assert results(card) == [("c0", 0, True), ("c1", 0, False), ("c1", 1, True)]
    assert card["orchestration"]["ingest"]["firstUnmatched"] == ["c9"]
    assert card["subset"] == {"total": 3, "selected": 2}
    first = card["scorecard"]["results"][0]
    assert first["evidenceStatus"]["trace"] == "partial"
    assert ("execution" in first) is False
    measured = {score["metric"]: score.get("value") for score in first["scores"]}
    assert measured == {"answer_match": 1, "tool_calls": 0, "usd": None, "span": None}
    assert {check.status for check in api.client.verify(card["id"]).checks} == {"match"}


@pytest.mark.parametrize(
    ("traces", "message"),
    [
        ([said("x", "c9")], "No trace belongs"),
        ([said("x", "c0"), said("x", "c1", scores=[{"metric": "tests_pass", "pass": True}])], "reserved"),
        ([said("x", "c0", scores=[{"metric": "judge:right", "pass": True}])], "reserved"),
        ([{"caseId": "c0", "trace": [{"kind": "thought"}]}], r"traces\[0\].trace\[0\]"),
    ],
)
def test_a_refused_ingest_leaves_nothing(idle_api, traces, message):
    with pytest.raises(BadRequest, match=message):
        push(idle_api, *traces)
    assert not Trajectory.objects.exists()


def test_an_uploaded_score_can_veto_but_never_outranks_a_judge(api):
    with MockModel(failing("rude")) as model:
        traces = [
            said(text, text, "greet", scores=[{"metric": "mine", "pass": text != "odd"}])
            for text in ("hi", "rude", "odd")
        ]
        card = push(api, *traces, dataset=None, graders=None, judges=[a_judge(model)])
    assert card["dataset"]["id"] == "_traces"
    assert [verdict for *_, verdict in results(card)] == [True, False, False]


def test_a_trace_never_passes_for_want_of_tests_or_of_an_end(api):
    tests = {"id": "tests-pass", "config": {"cmd": "true"}}
    assert results(push(api, said("word0", "c0"), graders=[*MATCH, tests])) == [("c0", 0, None)]
    headless = api.upload("c0.json", json.dumps(kit.export(kit.agent("word0")[:-1])).encode())
    assert results(push(api, files=[headless])) == [("c0", 0, None)]


def test_two_ingests_are_gated_with_no_waiver(api):
    def ingest(*answers):
        traces = [said(answer, task=f"Task {n}", expected="yes") for n, answer in enumerate(answers)]
        return push(api, *traces, dataset=None)["id"]

    old, same, worse = ingest("yes", "yes"), ingest("Yes.", "yes"), ingest("yes", "no")
    assert [api.client.gate(old, new).decision for new in (same, worse)] == ["pass", "block"]
    assert api.client.diff(old, worse).comparability == "full"


def test_a_gate_gives_an_ingest_advice_that_it_can_follow(api):
    old = push(api, said("word0", "c0"), said("word1", "c1"))["id"]
    fewer, worse = push(api, said("word0", "c0"))["id"], push(api, said("no", "c0"), said("word1", "c1"))["id"]
    refused, blocked = (api.client.gate(old, new).to_json() for new in (fewer, worse))
    assert "Run the same cases on both sides." in refused
    assert "ingest several traces" in blocked
    assert "EVAL" not in refused + blocked


def test_a_copy_of_a_transcript_is_no_second_trial(api):
    def ingest(options=None, **files):
        uploads = [api.upload(name, kit.lines(*records).encode()) for name, records in files.items()]
        return [case for case, *_ in results(push(api, files=uploads, **options or {}))]

    session, other = (said("word0", traceId=name) for name in "ab")
    assert ingest(backup=[session], c0=[session, session, other]) == ["c0", "c0"]
    assert len(ingest({"dataset": None, "graders": None}, one=samples.ALL["codex"], two=samples.ALL["codex"])) == 1
    bare = said("word0")
    assert ingest(c0=[bare, bare], c1=[bare]) == ["c0", "c0", "c1"]
    assert ingest(a=[said("word0", "c0", trial=0)], b=[said("word0", "c0", trial=1)]) == ["c0", "c0"]
    with pytest.raises(BadRequest, match="b, line 1 is the same as a, line 1"):
        ingest(a=[said("word0", "c0")], b=[said("word0", "c0")])
    with pytest.raises(BadRequest, match="c0 is named twice"):
        push(api, files=[api.upload("c0", json.dumps(bare).encode())] * 2)


def test_files_of_one_name_keep_their_folders(shell):
    paths = [shell.write(f"{run}/trajectory.json", "{}") for run in "ab"]
    assert [file.path for file in load_ingest(paths)[0].files] == ["a/trajectory.json", "b/trajectory.json"]


def test_a_window_finds_each_traces_case_and_leaves_out_exports(api):
    labels = [{"everdict.case_id": "c1"}, {"everdict.task": "word2"}, {"everdict.case_id": "c0", "everdict.key": "k"}]
    for number, label in enumerate(labels, 1):
        api.http.post("/v1/traces", json=kit.export(kit.agent("word1", label, trace=f"{number:032x}")))
    body = {"source": {"name": "everdict"}, "window": {"since": "2000-01-01T00:00:00Z"}, "graders": MATCH}
    card = api.run(body | {"dataset": {"cases": cases(3)}}, "/scorecards/ingest/pull")
    assert results(card) == [("c1", 0, True), ("c2", 0, False)]


CALL = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "search", "arguments": "{}"}}]}


@pytest.mark.parametrize(
    ("record", "verdict"),
    [
        (said("word0", "c0"), True),
        (said("word0", "c0", scores=[{"metric": "safe", "pass": False}]), False),
        ({"caseId": "c0", "trace": []}, None),
        ({"caseId": "c0", "trace": [{"kind": "error", "message": "crashed"}]}, False),
        ({"id": "c0", "messages": [{"role": "assistant", "content": "word0"}, CALL]}, None),
    ],
)
def test_a_file_and_a_request_agree_and_pass_only_a_whole_trace(api, record, verdict):
    options = {"graders": [{"id": "steps", "config": {"max": 3}}]}
    cards = [push(api, files=[api.upload("traces.jsonl", json.dumps(record).encode())], **options)]
    cards += [push(api, record, **options)] if "trace" in record else []
    assert {results(card)[0][2] for card in cards} == {verdict}


def test_trace_checks(api):
    def calling(*names):
        trace = said("word0", "c0")
        trace["trace"][:0] = [{"kind": "tool_call", "name": name} for name in names]
        return trace

    config = {"used": ["lint"], "never": ["rm"], "order": ["read", "edit"], "maxSteps": 4}
    runs = ["read lint edit", "read edit", "read lint edit RM", "edit lint read", "read read read lint edit"]
    traces = [calling(*names.split()) for names in runs]
    card = push(api, *traces, graders=[*MATCH, {"id": "trace-check", "config": config}])
    assert [verdict for *_, verdict in results(card)] == [True, False, False, False, False]
    unpriced = push(api, traces[0], graders=[*MATCH, {"id": "trace-check", "config": {"maxUsd": 1}}])
    assert results(unpriced) == [("c0", 0, None)]
    with pytest.raises(BadRequest, match="at least one"):
        push(api, traces[0], graders=[{"id": "trace-check"}])


def test_a_window_of_received_traces_is_judged(api):
    now = datetime.now(UTC) - timedelta(minutes=1)
    for number, answer in enumerate(("Paris", "Rome")):
        spans = kit.agent(answer, trace=f"{number + 1:032x}", zero=int(now.timestamp()) * 10**9)
        assert api.http.post("/v1/traces", json=kit.export(spans)).status_code == 200
    with MockModel(failing("Rome")) as model:
        body = {"source": {"name": "everdict"}, "judges": [a_judge(model)]}
        card = api.run(body | {"window": {"since": (now - timedelta(hours=1)).isoformat()}}, "/scorecards/ingest/pull")
        assert sorted(results(card)) == [(f"{1:032x}", 0, True), (f"{2:032x}", 0, False)]
        missing = api.run(body | {"runs": [{"runId": "absent"}], "retries": 0}, "/scorecards/ingest/pull")
    assert missing["scorecard"]["results"][0]["outcome"] == "error"


EXPORTER = """
import os
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("agent")
tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search", "tool.arguments": os.environ["KEY"]}
with tracer.start_as_current_span("agent"), tracer.start_as_current_span("search", attributes=tool):
    print("word0")
"""


def test_an_agents_exported_spans_are_attached_to_its_run(shell):
    shell.write("agent.py", EXPORTER)
    harness = {"files": ["agent.py"], "trace": {"kind": "everdict"}, "env": {"KEY": {"secretRef": "TOKEN"}}}
    document = an_eval(f"{sys.executable} agent.py", 1, harness=harness, graders=[*MATCH, {"id": "steps"}])
    [result] = shell.json("run", shell.write("eval.yaml", document), TOKEN="made-up-key")["scorecard"]["results"]
    assert [score["value"] for score in result["scores"]] == [1, 1]
    assert result["evidenceStatus"]["trace"] == "complete"
    assert [event["args"] for event in result["trace"] if event["kind"] == "tool_call"] == ["***"]


def test_an_export_token_opens_nothing_else(idle_api):
    from everdict.workspaces.keys import export_token

    def status(token, method, path):
        return idle_api.http.request(method, path, json={}, headers={"Authorization": f"Bearer {token}"}).status_code

    token = export_token("team", 60)
    assert [status(token, "POST", "/v1/traces"), status(token, "GET", "/datasets"), status(token, "GET", "/me")] == [
        200,
        403,
        403,
    ]
    assert {status(bad, "POST", "/v1/traces") for bad in (export_token("team", -1), token[:-2])} == {401}


def test_a_late_trace_is_fetched_by_a_retry_that_does_not_run_the_agent(api, tmp_path, monkeypatch):
    monkeypatch.setattr("ingest.sources.base.sleep", lambda seconds: None)
    agent = f"echo {{{{run_id}}}} >> {tmp_path}/gate.log; echo printed"
    card = api.run(an_eval(agent, 1, harness={"trace": {"kind": "everdict"}}))
    [result] = card["scorecard"]["results"]
    assert result["outcome"] == "unmeasured"
    assert result["evidenceStatus"]["trace"] == "deferred"
    api.http.post("/v1/traces", json=kit.export(kit.agent("word0", trace=result["runId"])))
    assert results(api.settled(api.client.retry(card["id"]).id)) == [("c0", 0, True)]
    assert len(starts(tmp_path / "gate")) == 1


def test_a_late_trace_with_a_missing_span_is_not_stored_as_complete(api, monkeypatch):
    monkeypatch.setattr("ingest.sources.base.sleep", lambda seconds: None)
    card = api.run(an_eval("echo printed", 1, harness={"trace": {"kind": "everdict"}}))
    run_id = card["scorecard"]["results"][0]["runId"]
    orphan = kit.span(7, kit.tool(q="other"), parent=99, trace=run_id)
    api.http.post("/v1/traces", json=kit.export([*kit.agent("word0", trace=run_id), orphan]))
    [result] = api.settled(api.client.retry(card["id"]).id)["scorecard"]["results"]
    assert (result["evidenceStatus"]["trace"], result["mayLackCalls"]) == ("partial", True)


def test_the_cli_scores_files_of_any_format_against_an_eval(shell):
    shell.write("eval.yaml", an_eval("python3 absent.py", 3))
    shell.write("traces/c0.json", json.dumps(kit.export(kit.agent("word0"))))
    for name in ("first", "second"):
        shell.write(
            f"traces/{name}.json",
            json.dumps([{"role": "user", "content": "word1"}, {"role": "assistant", "content": name}]),
        )
    shell.write("traces/other.jsonl", json.dumps(said("x", "c9")))
    shown = shell.run("ingest", "traces", "--eval", "eval.yaml", "--min-pass-rate", 0.5, expect=1).stdout
    assert "33.3% (1 of 3)" in shown
    assert "1 trace of no case in the dataset: c9" in shown
    assert "cases.csv" in shell.run("ingest", shell.write("cases.csv", "task\nx\n"), expect=2).stderr


def test_every_public_trace_and_transcript_settles(shell, real_data):
    for folder in ("traces", "transcripts"):
        for path in sorted((real_data / folder).iterdir()):
            if path.name != "expected.json" and path.stem.endswith(
                ("genai", "native", "airline", "files", "popularity")
            ):
                card = shell.json("ingest", path)
                assert card["outcomes"]["gradeable"] == card["requested"] > 0, path.name
