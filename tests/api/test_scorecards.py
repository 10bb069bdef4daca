import pytest

from everdict.errors import BadRequest, Conflict, NotFound
from everdict.schemas.submissions import SingleRun
from scorecards.models import Scorecard
from tests.support.evals import an_eval, cases, held_at, starts
from tests.support.services import until

# Case c0 passes, c1 fails, c2 passes on even trials, and c3 cannot start.
MIXED = "case {{case_id}}-{{trial}} in c1-*|c2-1|c2-3) echo wrong;; c3-*) exit 127;; *) echo {{task}};; esac"


def test_totals_results_runs_and_steps_agree(api):
    accepted = api.http.post("/scorecards", json=an_eval(MIXED, 4, trials=4, criticalCases=[{"caseId": "c1"}]))
    assert accepted.status_code == 202
    card = api.settled(accepted.json()["id"])
    assert card["status"] == "succeeded"
    assert card["casePass"] == {"pass": 6, "total": 12}
    assert card["headlinePassRate"] == 0.5
    assert card["outcomes"]["infraFailed"] == 4
    assert card["verdictSummary"]["errors"] == 4
    assert card["summary"][0]["passRate"] == 0.5
    assert card["trialSummary"]["passHatK"] == pytest.approx([1 / 2, 7 / 18, 1 / 3, 1 / 3])
    assert card["trialSummary"]["flaky"] == [{"caseId": "c2", "passed": 2, "trials": 4}]
    assert card["criticalFailures"] == [{"caseId": "c1", "passed": 0, "trials": 4}]

    results = card["scorecard"]["results"]
    assert [result.get("verdict") for result in results] == [True] * 4 + [False] * 4 + [True, False] * 2 + [None] * 4
    assert results[0]["execution"] == {
        "os": results[0]["execution"]["os"],
        "osResolved": "defaulted",
        "driver": "local",
    }
    assert [results[index]["evidenceStatus"]["trace"] for index in (0, -1)] == ["complete", "missing"]
    assert {run.id for run in api.client.runs(card["id"]) if run.canonical} == {
        row["runId"] for row in card["caseRuns"]
    }
    assert sum("caseId" in step for step in card["steps"]) == 16
    assert "FAIL · expected: word1; actual: wrong" in [step["message"] for step in card["steps"]]
    assert list(card["manifest"]["cases"]) == ["c0", "c1", "c2", "c3"]

    bundle = api.get(card["analysisRef"])
    assert [case.get("verdict") for case in bundle["cases"]] == [result.get("verdict") for result in results]
    assert bundle["infra"]["byCode"] == {"HARNESS_RUN_FAILED": 4}
    assert api.get("/scorecards")["items"][0]["casePass"] == card["casePass"]
    assert api.get("/runs")["items"] == []


def test_a_large_scorecard_says_what_it_left_out_and_pages_through_it(api):
    card = api.run(an_eval(rows=230, concurrency=8))
    assert len(card["scorecard"]["results"]) == 200
    assert len(card["caseRuns"]) == 200
    assert len(card["steps"]) == 200
    assert card["truncated"] == ["results", "caseRuns", "steps", "manifest.cases"]
    first = api.get(f"/scorecards/{card['id']}/results", limit=150)
    rest = api.get(f"/scorecards/{card['id']}/results", cursor=first["nextCursor"])
    assert [item["caseId"] for item in first["items"] + rest["items"]] == [case["id"] for case in cases(230)]
    assert rest["nextCursor"] is None


@pytest.mark.parametrize(
    ("command", "options", "outcome", "code"),
    [
        ("echo {{task}}; exit 1", {}, "failed", "AGENT_EXITED"),
        ("echo {{task}}; exit 2", {}, "failed", "AGENT_EXITED"),
        ("echo {{task}}; kill -9 $$", {}, "failed", "AGENT_EXITED"),
        ("echo {{task}}; sleep 30", {"timeoutSec": 0.3}, "failed", "TIMEOUT"),
        ("echo {{task}}; if then", {}, "error", "HARNESS_RUN_FAILED"),
        ("no-such-agent {{task}} | cat", {}, "error", "HARNESS_RUN_FAILED"),
        ("python3 agnet.py {{task}}", {}, "error", "HARNESS_RUN_FAILED"),
        ("no-such-agent {{task}}", {}, "error", "HARNESS_RUN_FAILED"),
        ("echo {{task}}", {"harness": {"setup": ["false"]}}, "error", "HARNESS_INSTALL_FAILED"),
        ("echo {{task}}; exit 75", {"retries": 0}, "error", "UPSTREAM_ERROR"),
    ],
)
def test_a_failure_says_whose_fault_it_was(api, command, options, outcome, code):
    result = api.only_result(an_eval(command, 1, **options))
    assert result["outcome"] == outcome
    assert result["failure"]["code"] == code


def test_only_retryable_errors_are_tried_again_and_the_receipt_names_the_last_attempt(api, tmp_path):
    agent = f"cd {tmp_path}; " + "echo {{case_id}} >> gate.log; "
    agent += "case {{case_id}} in c0) mkdir once && exit 75; echo word0;; c1) exit 75;; *) exit 1;; esac"
    card = api.run(an_eval(agent, 3))
    assert sorted(starts(tmp_path / "gate")) == ["c0", "c0", "c1", "c1", "c2"]
    assert [result["outcome"] for result in card["scorecard"]["results"]] == ["passed", "error", "failed"]
    assert [(run.canonical, run.status) for run in api.client.runs(card["id"]) if run.case_id == "c0"] == [
        (False, "failed"),
        (True, "succeeded"),
    ]


def test_any_bytes_can_be_stored(api):
    rows = [{"id": "a\0b", "task": "t\0", "expected": "x", "k\0": "\ud800"}]
    result = api.only_result(an_eval(r"printf 'a\000b\377'; printf '\000' >&2; exit 1", rows))
    assert result["caseId"] == "a\ufffdb"
    assert result["scores"][0]["detail"]["extracted"] == "a\ufffdb\ufffd"


def test_a_task_too_long_for_a_command_line_points_to_the_file(api):
    rows = [{"id": "a", "task": "x" * 3_000_000, "expected": "3000000"}]
    assert "{{task_file}}" in api.only_result(an_eval(rows=rows))["failure"]["message"]
    assert api.only_result(an_eval("wc -c < {{task_file}}", rows))["verdict"] is True


def test_a_subset_is_stamped_and_the_plan_replaces_the_cases_graders(api):
    own = [{"id": "command", "config": {"cmd": "false"}}]
    rows = [case | {"tags": ["odd"] * (n % 2), "graders": own} for n, case in enumerate(cases(8))]
    selection = {"ids": ["c5", "c0", "c3", "c7"], "tags": ["odd"], "limit": 2}
    plans = ({"caseGraders": "replace"}, {"graders": None})
    planned, default = (api.run(an_eval(rows=rows, cases=selection) | plan) for plan in plans)
    assert planned["subset"] == selection | {"total": 8, "selected": 2}
    assert planned["casePass"]["pass"] == 2
    assert default["casePass"]["pass"] == 0
    assert list(planned["manifest"]["cases"]) == ["c3", "c5"]
    assert planned["manifest"]["cases"] == default["manifest"]["cases"]
    assert planned["manifest"]["grading"] != default["manifest"]["grading"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"trails": 2}, "Unknown key 'trails'. Did you mean 'trials'"),
        ({"harness": {"comand": "x"}}, "Unknown key 'harness.comand'. Did you mean 'command'"),
        ({"trials": 101}, "trials: should be less than or equal to 100"),
        ({"retries": 6}, "retries: should be less than or equal to 5"),
        ({"concurrency": 513}, "concurrency: should be less than or equal to 512"),
        ({"dataset": {"file": "/etc/passwd"}}, "a server opens no paths"),
        ({"dataset": {"cases": []}}, "has no cases"),
        ({"dataset": {"cases": [{"task": "t"}]}}, "has no expected answer"),
        ({"cases": {"ids": ["c0", "c9"]}}, "has no case c9"),
        ({"cases": {"tags": ["none"]}}, "no case of the dataset"),
        ({"criticalCases": [{"caseId": "c9"}]}, "no case of the dataset matches"),
        ({"harness": {"command": "echo {{expected}}"}}, "An agent is never given it"),
        ({"harness": {"command": "echo {{tsak}}"}}, "Did you mean 'task'"),
        ({"harness": {"command": "echo {{model}}"}}, "has no 'model'"),
        ({"harness": {"command": "{{root}}/a", "replayable": True}, "root": "/x"}, "replayable"),
        ({"harness": {"command": "true", "network": {"mode": "none"}}}, "'local' cannot provide"),
        ({"harness": {"command": "true", "env": {"T": "{{task}}"}}}, "not filled in here"),
        ({"budget": {"usd": 1}}, "reports no cost"),
        ({"graders": [{"id": "latency"}], "minPassRate": 0}, "Nothing in this eval can pass or fail"),
    ],
)
def test_a_submission_that_cannot_work_is_refused_and_leaves_nothing(idle_api, change, message):
    with pytest.raises(BadRequest, match=message):
        idle_api.post("/scorecards", an_eval() | change)
    assert [idle_api.get(path)["items"] for path in ("/scorecards", "/datasets", "/harnesses")] == [[], [], []]


def test_an_idempotency_key_makes_one_scorecard(idle_api):
    def submit(body):
        return idle_api.http.post("/scorecards", json=body, headers={"Idempotency-Key": "push-1"})

    assert submit(an_eval()).json()["id"] == submit(an_eval()).json()["id"]
    assert submit(an_eval(trials=2)).status_code == 409


def test_a_tampered_policy_withholds_every_verdict(api):
    card = api.run(an_eval(criticalCases=[{"caseId": "c0"}]))
    stored = Scorecard.objects.get()
    stored.manifest.verdict_policy.critical_cases = []
    stored.save()
    served = api.get(f"/scorecards/{card['id']}")
    assert served["policyResolution"]["status"] == "unresolvable"
    for record in (served, api.get("/scorecards")["items"][0]):
        assert not record.keys() & {"casePass", "outcomes", "headlinePassRate", "trialSummary"}
    assert [("verdict" in r, "evidenceStatus" in r) for r in served["scorecard"]["results"]] == [(False, True)] * 2
    with pytest.raises(BadRequest, match="policy cannot be resolved"):
        api.client.retry(card["id"], "all")


def test_an_experiment_grades_nothing(api):
    card = api.run(
        {"harness": {"command": "echo {{task}}; exit {{trial}}"}, "task": {"prompt": "hi"}, "trials": 2}, "/groups"
    )
    assert card["kind"] == "experiment"
    assert card["dataset"]["id"] == "_adhoc"
    assert card["outcomes"]["verdicted"] == 0
    events = api.get(f"/runs/{card['caseRuns'][0]['runId']}/trajectory")["events"]
    assert [event["text"] for event in events if event["kind"] == "message"] == ["hi", "hi\n"]
    assert api.get(f"/groups/{card['id']}")["id"] == card["id"]


def test_a_single_run_is_graded_listed_and_can_be_cancelled(api, tmp_path):
    def submit(command):
        case = cases(1)[0] | {"graders": [{"id": "answer-match"}]}
        return api.client.submit_run(SingleRun.model_validate({"harness": {"command": command}, "case": case})).id

    done, held = submit("echo {{task}}"), submit(held_at(tmp_path / "gate"))
    until(lambda: api.client.run(done).status == "succeeded" and starts(tmp_path / "gate"))
    assert api.client.run(done).result.verdict is True
    assert api.client.run(held).status == "running"
    assert api.post(f"/runs/{held}/cancel")["error"]["code"] == "CANCELLED"
    with pytest.raises(Conflict):
        api.post(f"/runs/{done}/cancel")
    assert {run["id"] for run in api.get("/runs", scope="all")["items"]} == {done, held}
    assert api.get("/scorecards")["items"] == []
    with pytest.raises(NotFound):
        api.get(f"/scorecards/{done}")
