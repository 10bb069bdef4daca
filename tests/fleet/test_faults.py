"""A server, beat and worker processes on real PostgreSQL and Redis."""

import signal

import psutil
import psycopg
import pytest
import redis

from everdict.client import connect
from tests.support.evals import an_eval, held_at, starts
from tests.support.processes import NO_JUDGES, Shell, processes_with
from tests.support.services import database_url, free_port, until


@pytest.fixture
def client(fleet):
    with connect(fleet.url, fleet.key) as client:
        yield client


def assert_settled_once(fleet, client, card, trials):
    until(lambda: client.scorecard(card, inline=0).status == "succeeded", 90, every=0.2)
    assert client.scorecard(card).case_pass.passed == trials
    with psycopg.connect(fleet.database_url, autocommit=True) as database:

        def count(rows):
            return database.execute(f"SELECT count(*) FROM scorecards_{rows}").fetchone()[0]

        assert count("receipt") == trials
        assert count("run WHERE status = 'running'") == 0
        until(lambda: count("outboxentry WHERE published_at IS NOT NULL") == 1)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP], ids=lambda fault: fault.name)
def test_a_scorecard_finishes_by_itself_when_its_worker_is_lost(fleet, client, tmp_path, fault):
    gate, mark = tmp_path / "gate", f"600.{free_port()}"
    doomed = fleet.add_worker(NO_JUDGES)
    card = client.request("POST", "/scorecards", an_eval(held_at(gate, 20, mark), 40, concurrency=4, retries=0))["id"]
    until(lambda: len(processes_with(mark)) == 4 and client.scorecard(card, inline=0).outcomes.passed == 20)
    family = psutil.Process(doomed.pid).children()
    fleet.add_worker(NO_JUDGES)
    gate.touch()
    doomed.send_signal(fault)
    assert_settled_once(fleet, client, card, 40)
    doomed.send_signal(signal.SIGCONT)
    until(lambda: not processes_with(mark))
    assert len(starts(gate)) == 44
    if fault != signal.SIGSTOP:
        assert doomed.wait(20) == (0 if fault == signal.SIGTERM else -9)
        until(lambda: not any(child.is_running() and child.status() != "zombie" for child in family))


def test_a_trial_outlives_its_lease_and_a_flushed_broker(fleet, client, tmp_path):
    gate = tmp_path / "gate"
    card = client.request("POST", "/scorecards", an_eval("sleep 5; " + held_at(gate, 99), 2))["id"]
    redis.Redis.from_url(fleet.redis_url).flushall()
    fleet.add_worker(NO_JUDGES)
    until(lambda: client.scorecard(card, inline=0).status == "running")
    redis.Redis.from_url(fleet.redis_url).flushall()
    assert_settled_once(fleet, client, card, 2)
    assert sorted(starts(gate)) == ["c0", "c1"]


def test_ctrl_c_stops_the_fleets_agents_until_resume(fleet, tmp_path):
    gate, mark = tmp_path / "gate", f"600.{free_port()}"
    fleet.add_worker(NO_JUDGES)
    fleet.user.write("eval.yaml", an_eval(held_at(gate, 2, mark), 4, concurrency=2))
    running = fleet.user.start("run", "eval.yaml")
    until(lambda: len(processes_with(mark)) == 2 and "Running" in running.log.read_text())
    running.send_signal(signal.SIGINT)
    assert running.wait(20) == 130
    until(lambda: not processes_with(mark))
    gate.touch()
    assert fleet.user.json("resume")["casePass"] == {"pass": 4, "total": 4}


def test_a_small_scorecard_runs_while_a_large_ones_trials_fill_the_fleet(fleet, client, tmp_path):
    gate = tmp_path / "gate"
    fleet.add_worker(NO_JUDGES, "--concurrency", 2)
    large = client.request("POST", "/scorecards", an_eval(held_at(gate), 2000, concurrency=50))["id"]
    until(lambda: len(starts(gate)) == 2)
    for _ in range(2):
        assert client.wait(client.request("POST", "/scorecards", an_eval(rows=10))["id"]).passed == 10
    assert len(starts(gate)) == 2
    assert client.cancel(large).outcomes.passed == 0


def test_a_misconfigured_process_says_what_is_missing(tmp_path):
    servers = {
        "EVERDICT_DATABASE_URL": database_url("absent"),
        "EVERDICT_REDIS_URL": f"redis://127.0.0.1:{free_port()}",
    }
    operator = Shell(tmp_path, EVERDICT_SECRET_KEY="made-up", **servers)
    assert "EVERDICT_SECRET_KEY" in operator.run("worker", expect=2, EVERDICT_SECRET_KEY="").stderr
    assert "EVERDICT_REDIS_URL" in operator.run("worker", expect=2, EVERDICT_REDIS_URL="").stderr
    assert "EVERDICT_LEASE_SEC" in operator.run("worker", expect=2, EVERDICT_LEASE_SEC="soon").stderr
    assert "Did you mean 'cases'" in operator.run("worker", "--queues", "case", expect=2).stderr
