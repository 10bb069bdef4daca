"""A busy fleet of an older release is migrated, and its processes are restarted one at a time, in several orders."""

import argparse
import contextlib
import json
import shutil
import tempfile
import time
import urllib.request
from pathlib import Path

from everdict.client import connect
from tests.support import services
from tests.support.evals import an_eval, cases
from tests.support.mock_model import MockModel, a_judge
from tests.support.processes import EVERDICT, Shell, set_up_team

ORDERS = {
    "server-first": ["serve", "beat", "worker 1", "worker 2"],
    "workers-first": ["worker 1", "worker 2", "beat", "serve"],
    "mixed": ["worker 1", "serve", "beat", "worker 2"],
}


class Deployment:
    """A deployment is a server, beat and two workers, each of which runs the program that it was last started with."""

    def __init__(self, operator: Shell) -> None:
        self.operator = operator
        self.key = set_up_team(operator)
        self.port = services.free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.processes = {}

    def restart(self, name: str) -> None:
        if name in self.processes:
            self.processes[name].terminate()
            self.processes[name].wait()
        if name == "serve":
            self.processes[name] = self.operator.start("serve", "--port", self.port)
            services.until(lambda: services.listening(self.port), 120)
        elif name == "beat":
            self.processes[name] = self.operator.start("beat")
        else:
            self.processes[name] = self.operator.start("worker")
            services.until(lambda: "on the cases queue" in self.processes[name].log.read_text(), 120)

    def submit(self, body: dict) -> str:
        """It uses plain HTTP, since today's client need not understand an older server."""
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.url}/scorecards", json.dumps(body).encode(), headers)
        with urllib.request.urlopen(request) as reply:
            return json.load(reply)["id"]


def judged_eval(model: MockModel, count: int, seconds: float) -> dict:
    """A tenth of its cases fail."""
    rows = cases(count)
    for row in rows[::10]:
        row["expected"] = "other"
    return an_eval(f"sleep {seconds}; echo {{{{task}}}}", rows, concurrency=4, judges=[a_judge(model)])


def upgrade(deployment: Deployment, model: MockModel, order: list[str], pause_sec: float) -> dict[str, int]:
    """Returns the size of each scorecard that was submitted on the way."""
    for name in order:
        deployment.restart(name)
    sizes = {deployment.submit(judged_eval(model, 400, 1)): 400}
    deployment.operator.program = EVERDICT
    deployment.operator.run("migrate")
    for name in order:
        sizes[deployment.submit(judged_eval(model, 20, 1))] = 20
        time.sleep(pause_sec)
        deployment.restart(name)
    return sizes


def wrong_endings(deployment: Deployment, sizes: dict[str, int]) -> list[str]:
    found = []
    with connect(deployment.url, deployment.key) as client:
        for scorecard_id, size in sizes.items():
            client.wait(scorecard_id)
            card = client.scorecard(scorecard_id, inline=0)
            judged = sum(metric.count for metric in card.summary or [] if metric.metric == "judge:right")
            if (card.status, card.outcomes.passed, judged) != ("succeeded", size * 9 // 10, size):
                found.append(f"{scorecard_id}: {card.status}, {card.outcomes}, {judged} judged, {card.error}")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", help="the older release's `everdict` command")
    parser.add_argument("--orders", nargs="+", choices=ORDERS, default=list(ORDERS))
    parser.add_argument("--pause-sec", type=float, default=10, help="the time between two restarts")
    arguments = parser.parse_args()
    with services.postgres_server() as create_database, MockModel() as model:
        for order in arguments.orders:
            # The folder, with every process's log, is kept if the order fails.
            folder = Path(tempfile.mkdtemp(prefix=f"everdict-upgrade-{order}-"))
            with services.redis_server(services.free_port()) as redis_url:
                settings = {"DATABASE_URL": create_database(), "REDIS_URL": redis_url, "SECRET_KEY": "made-up"}
                settings |= {"ALLOW_LOCAL_RUNTIME": "1", "OUTBOUND_ALLOW": "127.0.0.1"}
                operator = Shell(folder, **{f"EVERDICT_{name}": value for name, value in settings.items()})
                operator.program = arguments.release
                with contextlib.closing(operator):
                    deployment = Deployment(operator)
                    sizes = upgrade(deployment, model, ORDERS[order], arguments.pause_sec)
                    wrong = wrong_endings(deployment, sizes)
            print(f"{order}: {len(sizes) - len(wrong)} of {len(sizes)} scorecards ended right", *wrong, sep="\n  ")
            if not wrong:
                shutil.rmtree(folder)


if __name__ == "__main__":
    main()
