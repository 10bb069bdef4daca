from datetime import timedelta

import pytest
from django.utils import timezone

from everdict.errors import BadRequest, Conflict, Forbidden, Unauthenticated
from everdict.models import Runner
from runners.failures import failure
from scorecards.lifecycle import reconciler
from scorecards.models import Receipt, Scorecard, Trial
from scorecards.queue.claims import ungraded
from tests.conversations.kit import a_user
from tests.gateway.kit import AGENT
from tests.support.api import Api
from tests.support.evals import an_eval, cases, held_at, starts
from tests.support.mock_model import MockModel, Raw
from tests.support.processes import Shell, processes_with
from tests.support.provider import looks_up, steps_for, steps_in
from tests.support.services import free_port, listening, until

LONG_AGO = timezone.now() - timedelta(hours=1)
PASSED = {"graderId": "answer-match", "metric": "answer_match", "value": 1, "pass": True}


def paired(admin, label="batcher", workspace="team"):
    runner = Api(workspace)
    runner.http.headers["Authorization"] = f"Bearer {admin.post('/runners', {'label': label})['token']}"
    return runner


def lease(runner, count=9, os="linux"):
    return runner.post("/runner/lease", {"protocol": 1, "count": count, "os": os, "capabilities": ["local"]})["jobs"]


def hand_in(runner, job, scores=(PASSED,)):
    result = {"findings": {"scores": list(scores)}, "evidence": {"trace": [], "provenance": {"runner": "another"}}}
    return runner.post(f"/runner/jobs/{job['jobId']}/result", result)["accepted"]


def test_a_runner_gets_only_work_that_is_meant_for_it(idle_api):
    batcher, mac, stranger = paired(idle_api), paired(idle_api, "mac"), paired(Api("others"), workspace="others")
    idle_api.post("/scorecards", an_eval())
    idle_api.post("/scorecards", an_eval(rows=[{"id": "m", "task": "x", "expected": "x"}], runtime="self:ws:mac"))
    rows = [cases(1)[0] | {"id": "apple", "placement": {"os": "macos"}}, *cases(5)]
    idle_api.post("/scorecards", an_eval(rows=rows, runtime="self", concurrency=3))
    assert lease(stranger) == []
    assert [job["caseId"] for job in lease(batcher, 2)] == ["c0", "c1"]
    assert [job["caseId"] for job in lease(mac, os="macos")] == ["m", "apple"]
    with pytest.raises(BadRequest, match="operating system windows, which no runner has"):
        idle_api.post("/scorecards", an_eval(rows=[rows[0] | {"placement": {"os": "windows"}}], runtime="self"))


def test_a_runners_token_is_good_for_nothing_else_and_can_be_revoked(idle_api):
    batcher = paired(idle_api)
    with pytest.raises(Forbidden):
        batcher.get("/scorecards")
    with pytest.raises(Conflict, match="different releases"):
        batcher.post("/runner/lease", {"protocol": 0})
    idle_api.client.request("DELETE", "/runners/batcher")
    with pytest.raises(Unauthenticated):
        lease(batcher)


def test_a_stale_or_borrowed_lease_cannot_commit(idle_api):
    first, second = paired(idle_api), paired(idle_api, "second")
    card = idle_api.post("/scorecards", an_eval(rows=1, runtime="self"))["id"]
    [stale] = lease(first)
    assert not hand_in(second, stale)
    Trial.objects.update(due_at=LONG_AGO)
    reconciler.reconcile()
    [job] = lease(second)
    assert first.post("/runner/heartbeat", {"jobs": {stale["jobId"]: None}})["stop"] == [stale["jobId"]]
    assert not hand_in(first, stale)
    assert not hand_in(first, job)
    for forged in ([], [PASSED, PASSED | {"metric": "judge:right"}], [PASSED | {"graderId": "tests-pass"}]):
        with pytest.raises(BadRequest, match="scores of the case's graders"):
            hand_in(second, job, forged)
    assert [hand_in(second, job), hand_in(second, job), Receipt.objects.count()] == [True, False, 1]
    [result] = idle_api.get(f"/scorecards/{card}/results")["items"]
    runner = Runner.objects.get(label="second").id
    assert result["provenance"] == {"ranOn": "self-hosted", "runner": runner, "attestation": "self_reported"}


def test_a_runner_reads_only_the_files_of_its_job(idle_api):
    batcher, sent, private = paired(idle_api), idle_api.upload("a.sh", b"ours"), idle_api.upload("b", b"private")
    idle_api.post("/scorecards", an_eval(rows=1, harness={"files": [sent]}, runtime="self"))
    files = f"/runner/jobs/{lease(batcher)[0]['jobId']}/files"
    assert batcher.http.get(f"{files}/{sent['blob']}").content == b"ours"
    assert batcher.http.get(f"{files}/{private['blob']}").status_code == 404


def test_a_scorecard_does_not_wait_for_ever_when_no_runner_is_online(idle_api):
    batcher = paired(idle_api)
    card = idle_api.post("/scorecards", an_eval(runtime="self"))["id"]
    lease(batcher, 0)
    Scorecard.objects.update(created_at=LONG_AGO)
    reconciler.reconcile()
    assert idle_api.get(f"/scorecards/{card}")["status"] == "queued"
    Runner.objects.update(seen_at=LONG_AGO)
    reconciler.reconcile()
    assert idle_api.get(f"/scorecards/{card}")["error"]["code"] == "NO_RUNNER"


def test_a_real_runner_runs_an_eval_and_stops_on_cancel(shell, tmp_path):
    key, port = shell.run("keys", "create", "--role", "admin").stdout.strip(), free_port()
    shell.start("serve", "--port", port, EVERDICT_ALLOW_LOCAL_RUNTIME="0")
    until(lambda: listening(port))
    user = Shell(tmp_path / "user", EVERDICT_URL=f"http://127.0.0.1:{port}", EVERDICT_API_KEY=key)
    token = user.run("runners", "pair", "batcher").stdout.strip()
    unsafe = user.run("runner", expect=2, EVERDICT_RUNNER_TOKEN=token, EVERDICT_URL="http://everdict.invalid")
    assert "https://" in unsafe.stderr
    try:
        runner = user.start("runner", "--max-concurrent", 2, EVERDICT_RUNNER_TOKEN=token)
        user.write("agent.sh", 'echo "$1"')
        user.write("eval.yaml", an_eval("sh agent.sh {{task}}", 5, harness={"files": ["agent.sh"]}, runtime="self"))
        card = user.json("run", "eval.yaml")
        assert card["casePass"] == {"pass": 5, "total": 5}
        assert {result["provenance"]["attestation"] for result in card["scorecard"]["results"]} == {"self_reported"}
        user.write("agent.py", "import os\ndef answer(task): print(os.getppid()); return task")
        user.write("eval.yaml", an_eval(rows=5, runtime="self") | {"harness": {"python": "agent:answer"}})
        events = [
            event for result in user.json("run", "eval.yaml")["scorecard"]["results"] for event in result["trace"]
        ]
        assert len({event["text"] for event in events if event["kind"] == "log"}) == 1
        with MockModel(Raw(200, {"answer": "word0"})) as agent:
            user.write(
                "eval.yaml", an_eval(rows=1, runtime="self") | {"harness": {"kind": "service", "url": agent.origin}}
            )
            assert user.json("run", "eval.yaml")["casePass"]["pass"] == 1
        with MockModel("word0", "###STOP###") as model:
            rows = [{"task": "Hello", "expected": "word0"}]
            user.write("eval.yaml", an_eval(rows=rows, runtime="self") | a_user(model))
            assert user.json("run", "eval.yaml")["conversations"]["turns"] == 2
        with MockModel(looks_up) as model:
            user.write("agent.py", AGENT.read_text())
            harness = {"python": "agent:answer", "env": {"OPENAI_BASE_URL": f"{model.origin}/v1"}}
            user.write("eval.yaml", an_eval(rows=1, runtime="self", budget={"usd": 1}) | {"harness": harness})
            assert steps_in(user.json("run", "eval.yaml")["scorecard"]["results"][0]["trace"]) == steps_for(0)
        gate, mark = tmp_path / "gate", f"600.{port}"
        user.write("eval.yaml", an_eval(held_at(gate, 0, mark), 5, runtime="self:batcher"))
        held = user.run("run", "eval.yaml", "--detach").stdout.strip()
        until(lambda: len(processes_with(mark)) == 2)
        user.run("cancel", held)
        until(lambda: not processes_with(mark))
        assert len(starts(gate)) == 2
    finally:
        user.close()
    assert runner.returncode == 0


def test_a_runner_is_refused_a_harness_that_needs_the_database(idle_api):
    paired(idle_api)
    harness = {"kind": "service", "url": "http://127.0.0.1:9", "frontDoor": {"completion": {"mode": "callback"}}}
    with pytest.raises(BadRequest, match="self-hosted runner cannot run a harness that has the completion mode"):
        idle_api.post("/scorecards", an_eval(runtime="self") | {"harness": harness})


def test_a_trial_leaves_a_sick_runner_for_a_sound_one(idle_api):
    sick, sound = paired(idle_api), paired(idle_api, "sound")
    card = idle_api.post("/scorecards", an_eval(rows=1, runtime="self", retries=0))["id"]
    lease(sound, 0)
    findings = ungraded(failure("DRIVER_PROVISION_FAILED", "Docker is down.")).model_dump(mode="json")
    sick.post(f"/runner/jobs/{lease(sick)[0]['jobId']}/result", {"findings": findings, "evidence": {"trace": []}})
    assert lease(sick) == []
    assert hand_in(sound, lease(sound)[0])
    assert idle_api.get(f"/scorecards/{card}/progress")["passed"] == 1


def test_trials_that_no_runner_fits_do_not_block_those_behind(idle_api):
    batcher, rows = paired(idle_api), cases(300)
    rows[:-1] = [row | {"placement": {"capabilities": ["browser"]}} for row in rows[:-1]]
    idle_api.post("/scorecards", an_eval(rows=rows, runtime="self"))
    assert [job["caseId"] for job in until(lambda: lease(batcher))] == ["c299"]


def test_the_variants_of_a_matrix_share_its_concurrency_between_runners_too(idle_api):
    runner = paired(idle_api)
    idle_api.post("/scorecards", an_eval("echo {{model}}", runtime="self", concurrency=3, matrix={"model": ["a", "b"]}))
    assert len(lease(runner)) == 3
