"""How each step grows with the cases, embedded. Ten times as many may take 11x the time and 2x the memory."""

import multiprocessing
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.measuring import Cost, cost_of, options
from tests.support.evals import an_eval
from tests.support.mock_model import PASS, MockModel, a_judge
from tests.support.processes import EVERDICT, Shell

GOOD, WORSE = "echo {{task}}", "case {{task}} in *7) ;; *) echo {{task}};; esac"
SUBMIT = """
from everdict.client import connect, load_eval
with connect() as client:
    client.pause(client.submit(load_eval("good.yaml")).id)
"""


def last_trial_ended(shell: Shell) -> float:
    [database] = (shell.folder / ".everdict").glob("*.sqlite3")
    with closing(sqlite3.connect(database)) as connection:
        [[moment]] = connection.execute("SELECT MAX(finished_at) FROM scorecards_run")
    return datetime.fromisoformat(moment).replace(tzinfo=UTC).timestamp()


def steps(shell: Shell, cases: int, model: MockModel) -> Iterator[tuple[str, Cost]]:
    shell.write("cases.csv", "task,expected\n" + "".join(f"w{number},w{number}\n" for number in range(cases)))
    shell.write("good.yaml", an_eval(GOOD, dataset={"file": "cases.csv"}, concurrency=8))
    shell.write("worse.yaml", an_eval(WORSE, dataset={"file": "cases.csv"}, concurrency=8))
    shell.write("judge.yaml", a_judge(model))
    shell.run("list")
    yield "submit", cost_of(shell, [sys.executable, "-c", SUBMIT])
    cost_of(shell, [EVERDICT, "resume"])
    run = cost_of(shell, [EVERDICT, "run", "worse.yaml"])
    ended = time.time()
    yield "run", run
    yield "finalize", Cost(ended - last_trial_ended(shell), None, run.megabytes)
    candidate, baseline = shell.json("list")["items"]
    assert (baseline["casePass"]["pass"], candidate["casePass"]["pass"]) == (cases, cases * 9 // 10)
    yield "diff", cost_of(shell, [EVERDICT, "diff", baseline["id"], candidate["id"]])
    yield "gate", cost_of(shell, [EVERDICT, "gate", baseline["id"], candidate["id"]], expect=1)
    for name in ("csv", "jsonl"):
        yield f"export {name}", cost_of(shell, [EVERDICT, "export", candidate["id"], "--format", name])
    yield "results", cost_of(shell, [EVERDICT, "results", candidate["id"], "--json"])
    yield "verify", cost_of(shell, [EVERDICT, "verify", candidate["id"]])
    yield "re-score", cost_of(shell, [EVERDICT, "score", candidate["id"], "--eval", "judge.yaml"])


def main() -> None:
    parser = options(__doc__, [10_000, 100_000])
    parser.add_argument("--keep", type=Path, help="a folder to leave the data in, for profiling")
    arguments = parser.parse_args()
    model = MockModel(PASS)
    multiprocessing.get_context("fork").Process(target=model.serve_forever, daemon=True).start()
    first: dict[str, Cost] = {}
    for cases in arguments.cases:
        print(f"\n{cases:,} cases\n{'':14}{'seconds':>9}{'CPU':>8}{'MB':>6}   time and memory against the first size")
        with tempfile.TemporaryDirectory() as folder:
            for name, cost in steps(Shell(Path(arguments.keep or folder, str(cases))), cases, model):
                base = first.setdefault(name, cost)
                cpu = "" if cost.cpu_seconds is None else f"{cost.cpu_seconds:.1f}"
                growth = f"{cost.seconds / base.seconds:.1f}x  {cost.megabytes / base.megabytes:.1f}x"
                print(f"{name:14}{cost.seconds:9.2f}{cpu:>8}{cost.megabytes:6.0f}   {growth}", flush=True)


if __name__ == "__main__":
    main()
