"""Input just past each limit. A limit that is too large to reach quickly is lowered first."""

import base64
import json

import pytest

from everdict.client import load_eval
from everdict.core import limits
from everdict.errors import BadRequest, TooLarge
from everdict.schemas.cases import EvalCase
from everdict.schemas.results import BrowserSnapshot
from ingest import limits as trace_limits
from judges import limits as judge_limits
from judges.evidence import evidence_of, screenshot_of
from tests.datasets.kit import read
from tests.ingest import kit
from tests.support.evals import an_eval
from tests.support.harbor import harbor_eval, write_task
from tests.support.mock_model import MockModel

REFUSED = (BadRequest, TooLarge)


def one_case(**more):
    return {"dataset": {"cases": [{"task": "t", "expected": "t"} | more]}}


def judge(**more):
    return {"id": "j", "kind": "model", "model": "m", "rubric": "Good."} | more


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"timeoutSec": limits.TIMEOUT_SEC + 1}, "604,?800"),
        ({"harness": {"command": "x" * (limits.COMMAND_CHARS + 1)}}, "32,?768"),
        ({"harness": {"command": "x", "files": [{"path": "a", "blob": "0" * 64}] * 10_001}}, "10,?000"),
        ({"harness": {"kind": "service", "services": [{"name": f"s{n}", "image": "i"} for n in range(17)]}}, "16"),
        ({"judges": [judge(id=f"j{n}") for n in range(21)]}, "at most 20 "),
        ({"judges": [judge(criteria=[{"id": f"c{n}", "description": "d"} for n in range(51)])]}, "at most 50 "),
        ({"judges": [judge(rubric="x" * 200_001)]}, "200,?000"),
        ({"matrix": {"params.a": list(range(limits.MATRIX_VARIANTS + 1))}}, "100"),
        (one_case(graders=["latency"] * (limits.CASE_GRADERS + 1)), "1,000 graders"),
        (one_case(expected=nested(limits.NESTING + 1)), "64 deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_eval_past_a_limit_is_refused(idle_api, change, message):
    with pytest.raises(REFUSED, match=message):
        idle_api.post("/scorecards", an_eval() | change)


def test_a_scorecard_may_have_only_so_many_trials(idle_api, monkeypatch):
    monkeypatch.setattr(limits, "TRIALS_PER_SCORECARD", 3)
    idle_api.post("/scorecards", an_eval(rows=3))
    with pytest.raises(TooLarge, match="limit of 3 "):
        idle_api.post("/scorecards", an_eval(rows=2, trials=2))


def test_an_upload_and_a_harness_may_be_only_so_large(idle_api, monkeypatch):
    monkeypatch.setattr(limits, "BLOB_BYTES", 5)
    monkeypatch.setattr(limits, "HARNESS_BYTES", 5)
    assert idle_api.http.put(f"/blobs/{'0' * 64}", content=b"123456").status_code == 413
    files = [idle_api.upload("a", b"12345"), idle_api.upload("b", b"6")]
    with pytest.raises(TooLarge, match="together they are over"):
        idle_api.post("/scorecards", an_eval(harness={"files": files}))


def test_a_secret_and_a_page_may_be_only_so_long(idle_api):
    with pytest.raises(BadRequest, match=r"65,?536"):
        idle_api.put("/secrets/KEY", {"value": "x" * (limits.SECRET_CHARS + 1)})
    with pytest.raises(BadRequest, match=r"1,?000"):
        idle_api.get("/scorecards", limit=limits.PAGE_ITEMS + 1)


def test_a_dataset_that_is_read_whole_may_be_only_so_large(monkeypatch):
    text = '[{"task": "t"}]'
    monkeypatch.setattr(limits, "WHOLE_DATASET_BYTES", len(text))
    assert len(read(text, "cases.json")) == 1
    with pytest.raises(TooLarge):
        read(f"{text} ", "cases.json")


def test_a_glob_may_match_only_so_many_files(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "HARNESS_FILES", 1)
    for name in ("a.py", "b.py"):
        (tmp_path / name).touch()
    (tmp_path / "eval.json").write_text(json.dumps(an_eval(harness={"files": ["*.py"]})))
    with pytest.raises(TooLarge, match="more than 1 files"):
        load_eval(tmp_path / "eval.json")


@pytest.mark.parametrize(("limit", "most", "message"), [("HARBOR_FILES", 3, "3 files"), ("TASK_BYTES", 9, "task a is")])
def test_harbor_tasks_may_be_only_so_large(idle_api, tmp_path, monkeypatch, limit, most, message):
    monkeypatch.setattr(limits, limit, most)
    write_task(tmp_path, "a")
    with pytest.raises(TooLarge, match=message):
        idle_api.client.submit(harbor_eval(tmp_path))


def test_spans_may_be_only_so_many_and_so_large(idle_api, monkeypatch):
    export = kit.export([kit.span(1), kit.span(2)])
    monkeypatch.setattr(trace_limits, "OTLP_SPANS", 1)
    assert idle_api.http.post("/v1/traces", json=export).status_code == 413
    monkeypatch.setattr(trace_limits, "SPAN_BYTES_PER_TRACE", 10)
    with pytest.raises(TooLarge, match="over the limit"):
        kit.read(export)


def test_a_case_may_have_only_so_many_traces(idle_api, monkeypatch):
    monkeypatch.setattr(limits, "TRACES_PER_CASE", 1)
    trace = {"caseId": "c", "expected": "a", "trace": [{"kind": "message", "role": "assistant", "text": "a"}]}
    with pytest.raises(TooLarge, match="over 1 traces"):
        idle_api.post("/scorecards/ingest", {"traces": [trace, trace], "graders": [{"id": "answer-match"}]})


@pytest.mark.parametrize(("limit", "most"), [("REPO_FILES", 1), ("REPO_BYTES", 10)])
def test_a_repository_that_grew_too_large_passes_no_script(api, monkeypatch, limit, most):
    monkeypatch.setattr(limits, limit, most)
    rows = [{"task": "t", "env": {"kind": "repo", "source": {"files": {}}}}]
    graders = [{"id": "script", "config": {"code": "print('{\"pass\": true}')"}}]
    assert api.only_result(an_eval("seq 9 > a; seq 9 > b", rows, graders=graders))["outcome"] == "unmeasured"


def test_too_many_scores_are_none(api):
    scores = [{"metric": f"m{n}", "value": 1} for n in range(limits.SCORES_PER_GRADER + 1)]
    code = f"print({json.dumps(scores)!r})"
    result = api.only_result(an_eval(rows=1, graders=[{"id": "script", "config": {"code": code}}]))
    assert [score["status"] for score in result["scores"]] == ["unmeasured"]


def test_a_reply_that_is_too_large_is_an_error(api, monkeypatch):
    monkeypatch.setattr(limits, "REPLY_BYTES", 10)
    with MockModel() as model:
        harness = {"kind": "service", "url": f"{model.origin}/v1/chat/completions", "model": "m"}
        assert api.only_result(an_eval(rows=1, retries=0) | {"harness": harness})["outcome"] == "error"


@pytest.mark.parametrize(("more", "is_shown"), [(0, True), (1, False)])
def test_a_screenshot_that_is_too_large_counts_as_missing(more, is_shown):
    image = b"\x89PNG".ljust(judge_limits.SCREENSHOT_BYTES + more, b"\0")
    page = BrowserSnapshot(kind="browser", screenshot=base64.b64encode(image).decode())
    evidence = evidence_of(EvalCase(id="c", task="t"), [], page, None)
    assert (screenshot_of(evidence) is not None) is is_shown
