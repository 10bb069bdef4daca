"""A worker is lost while its agent runs."""

import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import psycopg
import pytest

from everdict.client import connect
from everdict.core.ids import new_id
from everdict.models.installation import installation_id
from everdict.schemas.runtimes import RuntimeSpec
from runners.failures import Interrupted
from scorecards.models import Run
from scorecards.placement import orphans
from tests.support.evals import in_container, running_run
from tests.support.services import until
from tests.support.testbed import BUSYBOX, assert_gone, call, inside, objects, open_gate, sandbox_on

pytestmark = pytest.mark.containers

# It passes only if it was started once, in the sandbox that the test opens the gate in.
HELD = "echo started | tee -a starts; until [ -e /tmp/go ]; do sleep 0.1; done; echo finished"
ONCE = [{"id": "tests-pass", "config": {"cmd": 'test "$(cat starts)" = started'}}]
REPO = [{"task": "x", "env": {"kind": "repo", "source": {"files": {"conftest.py": "# kept"}}}}]


def stored(shell, query):
    url = shell.env.get("EVERDICT_DATABASE_URL")
    with closing(psycopg.connect(url) if url else sqlite3.connect(shell.folder / ".everdict/everdict.sqlite3")) as db:
        return {row[0] for row in db.execute(query)}


def leased(fleet):
    return len(stored(fleet.operator, "SELECT id FROM scorecards_trial WHERE state = 'leased'"))


def assert_ran_once(card, run):
    assert card["status"] == "succeeded", [card.get("error"), *(step["message"] for step in card["steps"])]
    [result] = card["scorecard"]["results"]
    assert result["runId"] == run
    assert result["verdict"] is True
    assert card["spent"]["runs"] == 1
    assert "started\nfinished\n" in [event.get("text") for event in result["trace"]]
    assert result["snapshot"]["changedFiles"] == ["starts"]


def test_other_workers_adopt_containers_and_jobs(fleet):
    """One fleet meets each fault in turn, since starting one takes longer than the rest."""
    with connect(fleet.url, fleet.key) as client:
        worker = fleet.add_worker()
        bodies = {kind: in_container(kind, HELD, REPO, graders=ONCE, budget={"runs": 1}) for kind in ("docker", "k8s")}
        cards = {kind: client.request("POST", "/scorecards", body)["id"] for kind, body in bodies.items()}
        runs = {kind: running_run(client, card, "started") for kind, card in cards.items()}

        def adoptions():
            steps = [client.request("GET", f"/scorecards/{card}")["steps"] for card in cards.values()]
            return min(sum("will be adopted" in step["message"] for step in some) for some in steps)

        for count, fault in enumerate([signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP], 1):
            lost = worker
            lost.send_signal(fault)
            worker = fleet.add_worker()
            until(lambda: adoptions() >= count and leased(fleet) == 2, 60, every=0.2)  # noqa: B023
        lost.send_signal(signal.SIGCONT)
        lost.terminate()
        lost.wait(30)
        for kind, card in cards.items():
            open_gate(kind, runs[kind])
            client.wait(card)
            assert_ran_once(client.request("GET", f"/scorecards/{card}"), runs[kind])
            assert_gone(kind, runs[kind])


def started_embedded(shell, graders=ONCE):
    process = shell.start("run", shell.write("eval.yaml", in_container("docker", HELD, REPO, graders=graders)))
    until(lambda: "Running" in process.log.read_text())
    [run] = until(lambda: stored(shell, "SELECT id FROM scorecards_run WHERE log LIKE '%started%'"))
    return process, shell.json("list")["items"][0]["id"], run


def test_resume_collects_an_agent_that_finished_after_a_kill(shell):
    process, _, run = started_embedded(shell)
    process.kill()
    process.wait()
    open_gate("docker", run)
    assert_ran_once(shell.json("resume"), run)
    assert_gone("docker", run)


def test_a_kill_during_grading_repeats_only_the_grading(shell):
    check = 'touch /tmp/grading; until [ -e /tmp/graded ]; do sleep 0.1; done; test "$(cat starts)" = started'
    process, _, run = started_embedded(shell, [{"id": "tests-pass", "config": {"cmd": "sh t", "files": {"t": check}}}])
    open_gate("docker", run)
    until(lambda: subprocess.run(["docker", "cp", f"everdict-{run}:/tmp/grading", "-"], capture_output=True).stdout)
    process.kill()
    process.wait()
    inside("docker", run, "touch /tmp/graded")
    assert_ran_once(shell.json("resume"), run)


def test_a_failure_of_repeated_grading_is_no_verdict(shell):
    process, _, run = started_embedded(shell, [{"id": "tests-pass", "config": {"cmd": "mkdir /tmp/built && sleep 99"}}])
    open_gate("docker", run)
    until(lambda: subprocess.run(["docker", "cp", f"everdict-{run}:/tmp/built", "-"], capture_output=True).stdout)
    process.kill()
    process.wait()
    assert shell.json("resume", expect=3)["scorecard"]["results"][0]["outcome"] == "unmeasured"


def test_an_agent_whose_secret_has_changed_is_not_adopted(shell):
    agent = "echo started $KEY; [ $KEY = new-made-up-key ] || sleep 99"
    document = in_container("docker", agent, graders=[])
    document["harness"]["env"] = {"KEY": {"secretRef": "TOKEN"}}
    process = shell.start("run", shell.write("eval.yaml", document), TOKEN="old-made-up-key")
    until(lambda: "Running" in process.log.read_text())
    [run] = until(lambda: stored(shell, "SELECT id FROM scorecards_run WHERE log LIKE '%started%'"))
    process.kill()
    process.wait()
    card = shell.json("resume", TOKEN="new-made-up-key")
    assert card["scorecard"]["results"][0]["runId"] != run
    assert "made-up-key" not in str(card)
    assert_gone("docker", run)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill, then cancel"])
def test_stopping_an_embedded_run_removes_its_container(shell, stop):
    process, card, run = started_embedded(shell)
    process.send_signal(stop)
    process.wait(30)
    if stop == signal.SIGKILL:
        shell.run("cancel", card)
    assert not objects("docker", f"everdict.sandbox={run}")


def test_a_container_that_is_gone_costs_no_retry(shell):
    process, _, run = started_embedded(shell)
    process.kill()
    process.wait()
    call("docker", "rm", "--force", f"everdict-{run}")
    resumed = shell.start("resume")
    [again] = until(lambda: stored(shell, "SELECT id FROM scorecards_run WHERE checkpoint IS NOT NULL") - {run})
    open_gate("docker", again)
    assert resumed.wait(60) == 0


def test_a_worker_that_was_replaced_can_neither_use_nor_remove_the_sandbox(kind):
    run = new_id(32)
    old, new, third = (sandbox_on(kind, run, image=BUSYBOX) for _ in range(3))
    try:
        old.start()
        old.spawn_agent(["sh", "-c", "until [ -e go ]; do sleep 0.05; done; echo done; exit 3"], {}, 60)
        assert new.attach(old.handle)
        with pytest.raises(Interrupted):
            old.kill_processes()
        old.stop()
        inside(kind, run, f"touch {new.workdir}/go")
        assert new.wait(60)[:2] == (3, "done\n")
        # A worker that dies while grading leaves the agent's result for the next one, too.
        new.run(["true"], {}, 60)
        assert third.attach(old.handle)
        assert third.wait(60)[:2] == (3, "done\n")
    finally:
        for sandbox in (old, new, third):
            sandbox.stop()


def test_the_time_limit_holds_while_no_worker_is_attached():
    run = new_id(32)
    old, new = sandbox_on("docker", run, image=BUSYBOX), sandbox_on("docker", run, image=BUSYBOX)
    try:
        old.start()
        old.spawn_agent(["sleep", "777"], {}, 0.5)
        old.detach()
        until(lambda: "sleep 777" not in call("docker", "top", f"everdict-{run}"), every=0.3)
        assert new.attach(old.handle)
        assert new.wait(0.5).timed_out
    finally:
        new.stop()


def test_only_this_installations_orphans_are_removed(idle_api, kind):
    card = idle_api.post("/scorecards", in_container(kind))["id"]
    ended, foreign, spare = (new_id(32) for _ in range(3))
    forgotten = f"{int(time.time() - 86400) * 1000:011x}{new_id(32)[11:]}"
    for run in (ended, foreign):
        Run.objects.create(id=run, scorecard_id=card, status="failed", created_at="2020-01-01T00:00Z")
    judge = f"{new_id(32)}-1"
    owners = dict.fromkeys([ended, spare, forgotten], installation_id()) | {
        foreign: "another",
        judge: installation_id(),
    }
    sandboxes = [sandbox_on(kind, run, owner, image=BUSYBOX) for run, owner in owners.items()]
    try:
        for sandbox in sandboxes:
            sandbox.start()
        orphans.clear(RuntimeSpec(kind=kind))
        assert_gone(kind, ended, forgotten, judge)
        assert [sandbox.run(["true"], {}, 30).code for sandbox in sandboxes[1::2]] == [0, 0]
    finally:
        for sandbox in sandboxes:
            sandbox.stop()


def test_the_reconciler_removes_what_a_dead_worker_left_of_a_cancelled_scorecard(fleet):
    with connect(fleet.url, fleet.key) as client:
        worker = fleet.add_worker("--queues", "cases")
        cards = {
            kind: client.request("POST", "/scorecards", in_container(kind, HELD))["id"] for kind in ("docker", "k8s")
        }
        runs = {kind: running_run(client, card, "started") for kind, card in cards.items()}
        worker.kill()
        fleet.operator.start("worker", "--queues", "control")
        until(lambda: leased(fleet) == 0)
        for kind, card in cards.items():
            client.cancel(card)
            assert client.run(runs[kind]).error.code == "CANCELLED"
            assert_gone(kind, runs[kind])
