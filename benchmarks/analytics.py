"""Times each analytics and list route on 5,000 scorecards and one of 100,000 trials.

Requests go through the whole Django application in this process, on SQLite or on a PostgreSQL server of its own.
"""

import argparse
import os
import tempfile
import time
from contextlib import ExitStack
from statistics import median

import django

from tests.support import services

TARGET_MS = 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scorecards", type=int, default=5_000)
    parser.add_argument("--trials", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=5, help="the median of this many is reported")
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        for name in [name for name in os.environ if name.startswith("EVERDICT_")]:
            del os.environ[name]
        os.environ["EVERDICT_HOME"] = stack.enter_context(tempfile.TemporaryDirectory())
        if options.postgres:
            os.environ["EVERDICT_DATABASE_URL"] = stack.enter_context(services.postgres_server())()
        os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
        django.setup()
        measure(options)


def measure(options: argparse.Namespace) -> None:
    from benchmarks import history, reads
    from everdict.core.process import settle_memory
    from everdict.storage.database import migrate
    from tests.support.api import Api

    migrate()
    # As `everdict serve` does.
    settle_memory()
    few, http = reads.requests(history.seed("few", 40, 100)), Api("few").http
    with_few = {name: reads.queries(http, request) for name, request in few.items()}
    started = time.perf_counter()
    many, http = reads.requests(history.seed("many", options.scorecards, options.trials)), Api("many").http
    print(f"Seeded in {time.perf_counter() - started:.0f} s. Load average {os.getloadavg()[0]:.1f}.")
    print(f"{'':76}{'ms':>6}{'CPU ms':>8}   queries with 40 scorecards, and with {options.scorecards:,}")
    missed = []
    for name, request in many.items():
        count, walls, cpus = reads.queries(http, request), [], []
        for _ in range(options.rounds):
            wall, cpu = time.perf_counter(), time.process_time()
            reads.send(http, request)
            walls.append(1000 * (time.perf_counter() - wall))
            cpus.append(1000 * (time.process_time() - cpu))
        print(f"{name:76}{median(walls):6.0f}{median(cpus):8.0f}{with_few[name]:6}{count:6}", flush=True)
        missed += [name] * (median(walls) > TARGET_MS or count > with_few[name])
    if missed:
        raise SystemExit(f"Over {TARGET_MS} ms, or with more queries: {', '.join(missed)}")


if __name__ == "__main__":
    main()
