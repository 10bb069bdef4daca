"""One scorecard on three workers while parts of the fleet die, in an order that a seed decides.

The only help that it gets is what a deployment gives: a process that has exited is started again.
"""

import contextlib
import random
import shutil
import signal
import sys
import threading
import time
from collections import Counter
from typing import NamedTuple

import psutil
import psycopg
import redis

from everdict.client import connect
from tests.support import services
from tests.support.evals import an_eval, cases
from tests.support.mock_model import MockModel, Raw, a_judge, failing
from tests.support.processes import Fleet, processes_with

FAULTS = (
    "kill_worker",
    "freeze_worker",
    "kill_beat",
    "freeze_beat",
    "flush_redis",
    "restart_redis",
    "restart_postgres",
)
TRIALS = 5
# It logs the start of each conversation, and says what its model makes of each turn.
PYTHON_AGENT = """
import json, os, time, urllib.request

def answer(task):
    if task == "hello":
        with open(os.environ["STARTS"], "a") as log:
            log.write("started\\n")
    time.sleep(0.05)
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": task}]}).encode()
    with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]
"""


class Report(NamedTuple):
    seconds: float
    longest_stall_sec: float
    """With no new result or judgment stored, and at the end with no publication."""
    repeated_runs: int
    repeated_judge_calls: int
    deliveries: int


class Chaos:
    def __init__(self, fleet, postgres, broker, seed, lease_sec):
        self.fleet, self.postgres, self.broker, self.lease_sec = fleet, postgres, broker, lease_sec
        self.random = random.Random(seed)
        self.parts = {"beat": fleet.beat} | {f"worker{n}": fleet.operator.start("worker") for n in range(3)}
        self.timers = []
        services.until(lambda: all("cases queue" in self.parts[f"worker{n}"].log.read_text() for n in range(3)), 120)

    def supervise(self):
        for name, process in self.parts.items():
            if process.poll() is not None:
                self.parts[name] = self.fleet.operator.start(name.rstrip("012"))

    def _family(self, name):
        """A worker's own processes, and not its agents."""
        with contextlib.suppress(psutil.NoSuchProcess):
            head = psutil.Process(self.parts[name].pid)
            yield head
            for child in head.children():
                with contextlib.suppress(psutil.NoSuchProcess):
                    yield from [child] * ("worker" in child.cmdline())

    def _signal(self, family, number):
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def _freeze(self, name, seconds):
        family = list(self._family(name))
        self._signal(family, signal.SIGSTOP)
        self.timers.append(threading.Timer(seconds, self._signal, [family, signal.SIGCONT]))
        self.timers[-1].start()

    def kill_worker(self):
        self._signal(list(self._family(f"worker{self.random.randrange(3)}")), signal.SIGKILL)

    def freeze_worker(self):
        self._freeze(f"worker{self.random.randrange(3)}", self.lease_sec * 1.25)

    def kill_beat(self):
        self.parts["beat"].kill()

    def freeze_beat(self):
        self._freeze("beat", self.lease_sec / 4)

    def flush_redis(self):
        redis.Redis.from_url(self.fleet.redis_url).flushall()

    def restart_redis(self):
        self.broker.restart(self.random.uniform(0.5, 2))

    def restart_postgres(self):
        self.postgres.restart(self.random.uniform(0.5, 2))

    def count(self, *tables):
        with psycopg.connect(self.fleet.database_url) as database:
            return [database.execute(f"SELECT count(*) FROM scorecards_{rows}").fetchone()[0] for rows in tables]

    def until_published(self, trials):
        """Each fault strikes once on the way, and one more just as the scorecard settles. Returns the longest stall."""
        faults = [*self.random.sample(FAULTS, len(FAULTS)), self.random.choice(FAULTS)]
        moments = [*sorted(self.random.uniform(0.05, 0.9) * 2 * trials for _ in FAULTS), 2 * trials]
        seen, moved_at, longest = 0, time.monotonic(), 0
        while True:
            *done, published = self.count(
                "receipt",
                "judgment WHERE state = 'done'",
                "outboxentry WHERE kind = 'webhook' AND published_at < now()",
            )
            longest = max(longest, time.monotonic() - moved_at)
            assert longest < 120 + 10 * self.lease_sec, f"stuck at {done}"
            if sum(done) > seen:
                seen, moved_at = sum(done), time.monotonic()
            if moments and seen >= moments[0]:
                del moments[0]
                getattr(self, faults.pop(0))()
            elif published:
                return longest
            self.supervise()
            time.sleep(0.25)


@contextlib.contextmanager
def _chaos(folder, seed, lease_sec):
    port, name = services.free_port(), f"chaos-{seed}"
    with services.postgres(name, durable=True) as postgres, services.redis(port) as broker:
        urls = services.database_url("postgres", name), f"redis://127.0.0.1:{port}/0"
        fleet = Fleet(folder, *urls, LEASE_SEC=str(lease_sec))
        with contextlib.closing(fleet.operator):
            chaos = Chaos(fleet, postgres, broker, seed, lease_sec)
            try:
                yield chaos
            finally:
                for timer in chaos.timers:
                    timer.join()
    shutil.rmtree(services.SCRATCH / name)


def _as_conversations(body, client, model, log):
    """Gives the eval to a Python agent on warm workers, with two turns a case and its calls through the gateway."""
    files = [{"path": "agent.py", "blob": client.upload_bytes(PYTHON_AGENT.encode())}]
    env = {"OPENAI_BASE_URL": f"{model.origin}/v1", "STARTS": str(log)}
    body["harness"] = {
        "id": "agent",
        "python": "agent:answer",
        "interpreter": sys.executable,
        "files": files,
        "env": env,
    }
    body["dataset"]["cases"] = [row | {"task": "hello", "turns": [row["task"]]} for row in body["dataset"]["cases"]]


def _model_calls(client, scorecard_id):
    """Counts the trials by the number of model calls in their trace."""
    results = client.items(f"/scorecards/{scorecard_id}/results")
    return Counter(sum(event["kind"] == "llm_call" for event in result["trace"]) for result in results)


def run_chaos(folder, seed, trials, lease_sec, conversations=False):
    """Raises AssertionError unless the scorecard ends just as it would have on a calm fleet."""
    log, nap = folder / "starts.log", f"0.100{services.free_port()}"
    rows = [row | {"expected": "other"} if n % 10 == 0 else row for n, row in enumerate(cases(trials // TRIALS))]
    command = f"echo {{{{case_id}}}} >> {log}; sleep {nap}; echo {{{{task}}}}"
    with (
        MockModel(failing("word1")) as model,
        MockModel(lambda request: request.prompt) as echo,
        MockModel(Raw(204)) as receiver,
        _chaos(folder, seed, lease_sec) as chaos,
        connect(chaos.fleet.url, chaos.fleet.key) as client,
    ):
        client.request("PUT", "/secrets/HOOK", {"value": "made-up", "origins": [receiver.origin]})
        options = {"trials": TRIALS, "concurrency": 24, "retries": 0, "judges": [a_judge(model)]}
        body = an_eval(command, rows, webhook={"url": receiver.origin, "secret": "HOOK"}, **options)
        if conversations:
            _as_conversations(body, client, echo, log)
        began, scorecard_id = time.monotonic(), client.request("POST", "/scorecards", body)["id"]
        stall = chaos.until_published(trials)
        seconds = time.monotonic() - began
        # A worker that thaws after the end must change nothing.
        for timer in chaos.timers:
            timer.join()
        services.until(lambda: not processes_with(nap))
        services.until(lambda: chaos.count("outboxentry WHERE published_at IS NULL") == [0], 60, 0.2)
        client.wait(scorecard_id)
        card = client.scorecard(scorecard_id, inline=0)
        model_calls = _model_calls(client, scorecard_id)
        left = chaos.count("run WHERE status = 'running'", "trial WHERE lease IS NOT NULL", "slot")
        stored = chaos.count("receipt", "judgment", "outboxentry WHERE kind = 'webhook'", "scoringrevision")
    judged = next(metric for metric in card.summary if metric.metric == "judge:right")
    assert card.status == "succeeded", (card.error, stored, left)
    assert stored == [trials, trials, 1, 1], (card.error, stored, left)
    assert left == [0, 0, 0], (card.error, stored, left)
    assert card.outcomes.passed == trials * 9 // 10, card.outcomes
    assert card.outcomes.failed == trials // 10, card.outcomes
    assert model_calls == {2 if conversations else 0: trials}
    assert judged.count == trials
    assert round(judged.mean * trials) == TRIALS * sum("word1" not in r["task"] for r in rows)
    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 1
    repeats = len(log.read_text().split()) - trials, len(model.requests) - trials
    return Report(seconds, stall, *repeats, len(receiver.requests))
