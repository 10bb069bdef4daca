"""One trial's fault is its own. The trials of each test wait for one another, so the fault comes while all run."""

import psutil
import pytest

from runners.python_workers import pool
from tests.python_agents.kit import by_case, endings_of, python_eval
from tests.support.evals import running_run
from tests.support.services import until

FAULTY = """
    import asyncio, ctypes, os, re, subprocess, time

    def meet(task):
        open(os.path.join(os.environ["MEETING"], task), "w").close()

    def may_go_on(task):
        here = os.listdir(os.environ["MEETING"])
        return len(here) >= 3 if task == "bad" else "struck" in here

    def strike():
        meet("struck")
        {fault}
"""
SYNC = """
    def answer(task):
        meet(task)
        again = may_go_on(task)
        while not may_go_on(task):
            time.sleep(0.01)
        if task == "bad":
            strike()
        time.sleep(0 if again else 0.3)
        return task
"""
ASYNC = SYNC.replace("def answer", "async def answer").replace("time.sleep", "await asyncio.sleep")


@pytest.fixture(autouse=True)
def one_worker(monkeypatch):
    monkeypatch.setattr(pool, "_CORES", 1)


def run_with(api, tmp_path, style, fault):
    cases = ["a", "b", {"id": "bad", "task": "bad", "expected": "bad", "timeoutSec": 1.5}]
    source = FAULTY.format(fault=fault) + style
    return api.run(python_eval(api, source, cases, harness={"env": {"MEETING": str(tmp_path)}}))


@pytest.mark.parametrize(
    ("style", "fault", "ending"),
    [
        (SYNC, "os._exit(3)", "exited with code 3 before its function returned"),
        (ASYNC, "ctypes.string_at(0)", "was killed by SIGSEGV before its function returned"),
        (
            SYNC,
            "subprocess.run(['kill', '-9', str(os.getpid())])",
            "was killed by SIGKILL before its function returned",
        ),
        (SYNC, "time.sleep(600)", "timed out after 1.5 s"),
        (ASYNC, "time.sleep(600)", "timed out after 1.5 s"),
        (SYNC, "ctypes.PyDLL(None).sleep(600)", "timed out after 1.5 s"),
    ],
    ids=["exit", "segfault", "killed", "hang", "blocked loop", "held interpreter"],
)
def test_only_the_culprit_fails_and_no_retry_is_used(api, tmp_path, style, fault, ending):
    assert endings_of(run_with(api, tmp_path, style, fault)) == {
        "a": "passed",
        "b": "passed",
        "bad": f"The agent {ending}.",
    }


@pytest.mark.parametrize("fault", ["os._exit(1)", "os.abort()", "os.kill(os.getpid(), 9)"])
def test_a_crash_that_would_not_come_again_still_fails_its_trial(api, tmp_path, fault):
    once = f"if not os.path.exists(os.environ['MEETING'] + '/once'): meet('once'); {fault}"
    assert by_case(run_with(api, tmp_path, ASYNC, once))["bad"]["outcome"] == "failed"


@pytest.mark.parametrize(
    "body",
    [
        "return database.execute('select ?', [task]).fetchone()[0]",
        "return asyncio.get_event_loop().run_until_complete(on_first_loop(task))",
        "return asyncio.get_event_loop().run_until_complete(asyncio.gather(*map(on_first_loop, [task] * 9)))[0]",
        "return own_loop.run_until_complete(on_first_loop(task))",
        "return asyncio.run(on_first_loop(task))",
        "database.execute('select 1'); return asyncio.run(on_first_loop(task))",
        "os.mkdir(task); os.chdir(task); time.sleep(0.05); return os.path.basename(os.readlink('/proc/self/cwd'))",
    ],
    ids=["sqlite", "default loop", "gather", "own loop", "asyncio.run", "both", "chdir"],
)
def test_an_agent_that_was_written_for_one_thread_works(api, body):
    source = f"""
        import asyncio, os, sqlite3, time
        database, loops, own_loop = sqlite3.connect(":memory:"), [], asyncio.new_event_loop()

        async def on_first_loop(task):
            loops.append(asyncio.get_running_loop())
            await asyncio.sleep(0.05)
            return task if loops[0] is asyncio.get_running_loop() else "another loop"

        def answer(task):
            {body}
    """
    assert set(endings_of(api.run(python_eval(api, source, list("abcdef"), concurrency=3))).values()) == {"passed"}


def test_a_running_trial_shows_its_output_and_a_cancel_ends_its_process(api):
    source = """
        import os, time
        def answer(task):
            print("process", os.getpid())
            time.sleep(600)
    """
    scorecard_id = api.post("/scorecards", python_eval(api, source, ["a"]))["id"]
    run_id = running_run(api.client, scorecard_id, "process")
    pid = int(api.get(f"/runs/{run_id}/logs")["stdout"].split()[1])
    api.post(f"/scorecards/{scorecard_id}/cancel")
    assert until(lambda: not psutil.pid_exists(pid))
