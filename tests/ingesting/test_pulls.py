import socket

import pytest

from everdict.core import limits
from everdict.errors import BadRequest
from tests.ingest.platform_kit import faked, seed
from tests.pages.conftest import Member
from tests.support.api import Api
from tests.support.evals import an_eval, cases

PULL = "/scorecards/ingest/pull"
MATCH = {"id": "answer-match"}


def of_own_runs(card, **options):
    return {"source": {"name": "everdict"}, "runs": [{"runId": run["runId"]} for run in card["caseRuns"]]} | options


def outcomes(card):
    return [(result["caseId"], result["outcome"]) for result in card["scorecard"]["results"]]


def test_stored_runs_are_graded_by_their_ids_and_only_a_whole_one_passes(api):
    flood = f"head -c {limits.STDOUT_BYTES} /dev/zero | tr '\\0' ' '"
    agent = f"echo {{{{task}}}}; case {{{{case_id}}}} in c1) exit 1;; c2) exit 75;; c3) {flood}; echo word3;; esac"
    ran = api.run(an_eval(agent, 4, graders=[], retries=0))
    expected = [("c0", "passed"), ("c1", "failed"), ("c2", "error"), ("c3", "error")]
    assert outcomes(api.run(of_own_runs(ran, graders=[MATCH]), PULL)) == expected
    named = [{"caseId": "c1", "runId": ran["caseRuns"][0]["runId"]}]
    other_case = of_own_runs(ran, graders=[MATCH], dataset={"cases": cases(2)}, runs=named)
    assert outcomes(api.run(other_case, PULL)) == [("c1", "failed")]
    assert "word0" not in str(Api("others").run(of_own_runs(ran, retries=0), PULL))


def test_a_stored_run_passes_a_trace_check_only_if_its_steps_were_collected(api):
    agent = """echo '{"kind": "message", "role": "assistant", "text": "x"}' > everdict-trace.json"""
    checks = [{"id": "trace-check", "config": {"never": ["delete"]}}]
    for kind, outcome in (("none", "unmeasured"), ("file", "passed")):
        ran = api.run(an_eval(agent, 1, harness={"trace": {"kind": kind}}, graders=[]))
        assert outcomes(api.run(of_own_runs(ran, graders=checks), PULL)) == [("c0", outcome)]


def test_an_unfinished_run_is_refused(idle_api):
    run = idle_api.post("/runs", {"harness": {"command": "true"}, "case": {"task": "t"}})
    with pytest.raises(BadRequest, match="has not finished"):
        idle_api.post(PULL, {"source": {"name": "everdict"}, "runs": [{"runId": run["id"]}]})


def test_no_request_waits_for_a_source_that_is_down(idle_api, monkeypatch):
    waits = []
    monkeypatch.setattr("ingest.connection.sleep", waits.append)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        idle_api.put("/workspace/trace-sources", {"name": "down", "kind": "phoenix", "endpoint": endpoint})
        which = ({"runs": [{"runId": "ab" * 16}]}, {"window": {"since": "2000-01-01T00:00:00Z"}})
        replies = [idle_api.http.post(PULL, json={"source": {"name": "down"}} | traces) for traces in which]
        replies.append(idle_api.http.get("/workspace/trace-sources/down/traces"))
    assert [(reply.status_code, "Cannot reach" in reply.text) for reply in replies] == [(502, True)] * 3
    assert waits == []
    assert idle_api.get("/scorecards")["items"] == []


def test_a_scope_replaces_the_project_of_a_pull_and_of_a_schedule(api):
    with faked("langsmith") as fake:
        [id] = seed(fake)
        source = fake.spec.model_dump(exclude_none=True) | {"name": "prod", "project": "absent"}
        api.put("/workspace/trace-sources", source)
        window = {"window": {"since": "2000-01-01T00:00:00Z"}}
        assert "absent" in api.http.post(PULL, json={"source": {"name": "prod"}} | window).json()["message"]
        card = api.run({"source": {"name": "prod", "scope": "evals"}, "runs": [{"runId": id}]}, PULL)
        assert "Capital of France?" in str(card["scorecard"]["results"][0]["trace"])
        template = {"pull": {"source": "prod", "scope": "elsewhere", "windowHours": 1}}
        schedule = api.post("/schedules", {"name": "s", "cron": "0 0 1 1 *", "runTemplate": template})
        api.post(f"/schedules/{schedule['id']}/fire")
        assert fake.requests[-1].get("name") == "elsewhere"
        with pytest.raises(BadRequest, match="one project"):
            api.post(PULL, {"source": {"kind": "langfuse", "endpoint": fake.url, "scope": "x"}} | window)


def test_traces_that_were_picked_in_another_project_are_pulled_from_it(idle_api):
    with faked("langsmith") as fake:
        [id] = seed(fake)
        idle_api.put("/workspace/trace-sources", fake.spec.model_dump() | {"name": "prod", "project": "absent"})
        member = Member()
        page = member.html("scorecards/new?mode=traces&source=prod&scope=evals")
        assert id in page
        assert '<input type="hidden" name="scope" value="evals">' in page
        card = idle_api.get("/scorecards/" + member.started("scorecards/pull", source="prod", scope="evals", trace=id))
    assert card["orchestration"]["tracing"]["source"]["project"] == "evals"


def test_a_window_of_only_our_own_exports_says_so(idle_api):
    window = {"since": "2026-01-01T00:00:00Z", "until": "2026-01-02T00:00:00Z"}
    with faked("langsmith") as fake:
        seed(fake, 2)
        idle_api.put("/workspace/trace-sources", {"name": "prod"} | fake.spec.model_dump(exclude_none=True))
        with pytest.raises(BadRequest, match="only 2 traces that everdict itself exported"):
            idle_api.post(PULL, {"source": {"name": "prod"}, "window": window})
