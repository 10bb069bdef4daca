"""How each step grows with the cases. Ten times as many may take 11x the time and 2x the memory."""

import multiprocessing
import re
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, nullcontext
from datetime import UTC, datetime
from pathlib import Path

import psycopg

from benchmarks.measuring import Cost, cost_of, options
from tests.support.evals import an_eval
from tests.support.mock_model import PASS, MockModel, a_judge
from tests.support.processes import EVERDICT, Fleet, Shell, fleet_in
from tests.support.services import postgres_server

GOOD, WORSE = "echo {{task}}", "case {{task}} in *7) ;; *) echo {{task}};; esac"
SUBMIT = """
from everdict.client import connect, load_eval
with connect() as client:
    client.pause(client.submit(load_eval("good.yaml")).id)
"""
LAST_RESULT = "SELECT MAX(finished_at) FROM scorecards_run"


def last_trial_ended(shell: Shell, fleet: Fleet | None) -> float:
    if fleet:
        with psycopg.connect(fleet.database_url) as postgres:
            [[moment]] = postgres.execute(LAST_RESULT)
        return moment.timestamp()
    with closing(sqlite3.connect(shell.folder / ".everdict" / "everdict.sqlite3")) as sqlite:
        [[text]] = sqlite.execute(LAST_RESULT)
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def peak_megabytes(fleet: Fleet) -> float:
    """Of the largest of its processes, since the last call."""
    peaks = []
    for process in fleet.operator.started:
        peaks.append(int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]))
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")
    return max(peaks) / 1024


def steps(shell: Shell, fleet: Fleet | None, cases: int, model: MockModel) -> Iterator[tuple[str, Cost]]:
    def cost(*command: str, expect: int = 0) -> Cost:
        own = cost_of(shell, list(command), expect)
        return Cost(own.seconds, max(own.megabytes, peak_megabytes(fleet))) if fleet else own

    shell.write("cases.csv", "task,expected\n" + "".join(f"w{number},w{number}\n" for number in range(cases)))
    shell.write("good.yaml", an_eval(GOOD, dataset={"file": "cases.csv"}, concurrency=8))
    shell.write("worse.yaml", an_eval(WORSE, dataset={"file": "cases.csv"}, concurrency=8))
    shell.write("judge.yaml", a_judge(model))
    shell.run("list")
    yield "submit", cost(sys.executable, "-c", SUBMIT)
    cost(EVERDICT, "resume")
    run = cost(EVERDICT, "run", "worse.yaml")
    yield "finalize", Cost(time.time() - last_trial_ended(shell, fleet), run.megabytes)
    yield "run", run
    candidate, baseline = shell.json("list")["items"]
    assert (baseline["casePass"]["pass"], candidate["casePass"]["pass"]) == (cases, cases * 9 // 10)
    yield "diff", cost(EVERDICT, "diff", baseline["id"], candidate["id"])
    yield "gate", cost(EVERDICT, "gate", baseline["id"], candidate["id"], expect=1)
    for name in ("csv", "jsonl"):
        yield f"export {name}", cost(EVERDICT, "export", candidate["id"], "--format", name)
    yield "re-score", cost(EVERDICT, "score", candidate["id"], "--eval", "judge.yaml")


def main() -> None:
    parser = options(__doc__, [10_000, 100_000])
    parser.add_argument("--fleet", action="store_true", help="over REST, on PostgreSQL, Redis and two workers")
    arguments = parser.parse_args()
    model = MockModel(PASS)
    multiprocessing.get_context("fork").Process(target=model.serve_forever, daemon=True).start()
    first: dict[str, Cost] = {}
    with postgres_server(durable=True) if arguments.fleet else nullcontext() as create_database:
        for cases in arguments.cases:
            print(f"\n{cases:,} cases\n{'':14}{'seconds':>9}{'MB':>6}   time and memory against the first size")
            with ExitStack() as stack:
                folder, fleet = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
                if create_database:
                    fleet = stack.enter_context(fleet_in(folder, create_database()))
                    fleet.add_worker()
                    fleet.add_worker()
                for name, cost in steps(fleet.user if fleet else Shell(folder), fleet, cases, model):
                    base = first.setdefault(name, cost)
                    growth = f"{cost.seconds / base.seconds:.1f}x  {cost.megabytes / base.megabytes:.1f}x"
                    print(f"{name:14}{cost.seconds:9.2f}{cost.megabytes:6.0f}   {growth}", flush=True)


if __name__ == "__main__":
    main()
