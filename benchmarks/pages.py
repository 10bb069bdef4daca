"""Times every page of the dashboard against 5,000 scorecards and two of 100,000 trials, and counts its queries.

python -m benchmarks.pages [--postgres]
"""

import argparse
import os
import random
import tempfile
import time
from contextlib import nullcontext
from functools import reduce
from statistics import median

import django
from django.db import connection

from everdict.core.process import settle_memory
from tests.support.services import postgres_server


def paths(workspace: str, scorecards: int, trials: int) -> dict[str, str]:
    """Seeds the history, and a second large scorecard to compare with its first."""
    from benchmarks.history import LARGE_DATASET, _scorecard, _update_statistics, seed, seed_matrix
    from everdict.workspaces.access import Caller
    from scorecards.models import Receipt

    history = seed(workspace, scorecards, trials)
    twin = _scorecard(Caller(workspace, "admin", "benchmark"), random.Random(1), LARGE_DATASET, trials // 5, 5, 1)
    matrix = seed_matrix(workspace, trials)
    _update_statistics()
    run = Receipt.objects.filter(trial__scorecard=history.large).order_by("-pk").values_list("run_id", flat=True)[1]
    every = ["scorecards", "scorecards?dataset=large", "scorecards?status=failed", "scorecards/LARGE"]
    every += [f"scorecards/LARGE?{query}" for query in ("outcome=failed", "outcome=error", "outcome=flaky", "case=3")]
    every += ["runs/RUN", "runs/RUN?outcome=failed"]
    every += ["runs", "runs?scope=standalone", "runs?scorecardId=LARGE", "scorecards/compare"]
    every += ["scorecards/compare?baseline=OTHER&candidate=SMALL", "scorecards/compare?baseline=LARGE&candidate=TWIN"]
    every += [f"{page}?dataset={name}" for page in ("leaderboard", "trend", "flakes") for name in ("small", "large")]
    every += ["matrices/MATRIX", "health?dataset=compared"]
    every += [
        "pivot",
        "pivot?by=harnessVersion&then=model&pivotBy=month",
        "pivot?viz=line",
        "pivot?viz=line&pivotBy=day",
        "operations",
    ]
    every += ["scorecards/new", "scorecards/new?mode=traces", "scorecards/ingest", "traces", "judges/new"]
    every += ["harnesses/new", "library/harnesses", "library/harnesses/agent-0", "library/datasets/large"]
    every += ["settings/keys", "settings/secrets"]
    ids = {"LARGE": history.large, "SMALL": history.small, "OTHER": history.other_small, "RUN": run, "TWIN": twin.id}
    ids["MATRIX"] = matrix
    return {path: "/dashboard/" + reduce(lambda text, pair: text.replace(*pair), ids.items(), path) for path in every}


def signed_in(workspace: str):
    from django.contrib.auth.models import User
    from django.test import Client

    from everdict.workspaces.members import set_role

    user, http = User.objects.get_or_create(username=workspace)[0], Client()
    set_role(workspace=workspace, username=workspace, role="admin")
    http.force_login(user)
    return http


def timed(http, path: str) -> tuple[float, float]:
    """Milliseconds of wall time and of CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    assert http.get(path).status_code == 200, path
    return 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)


def queries(http, path: str) -> int:
    from django.test.utils import CaptureQueriesContext

    with CaptureQueriesContext(connection) as captured:
        timed(http, path)
    return len(captured)


def measure(scorecards: int, trials: int, rounds: int) -> None:
    from everdict.storage.database import migrate

    migrate()
    little = paths("little", 60, 1000)
    much, http, little_http = paths("much", scorecards, trials), signed_in("much"), signed_in("little")
    print(f"{scorecards:,} scorecards and two of {trials:,} trials; milliseconds, median of {rounds}")
    print(f"{'':56}{'first':>7}{'wall':>7}{'CPU':>7}  queries (with 60 and 1,000)")
    for name, path in much.items():
        timed(little_http, little[name])
        first = timed(http, path)[0]
        wall, cpu = map(median, zip(*(timed(http, path) for _ in range(rounds)), strict=True))
        counts = f"{queries(http, path)} ({queries(little_http, little[name])})"
        print(f"{name:56}{first:7.0f}{wall:7.0f}{cpu:7.0f}  {counts}", flush=True)
    print(f"load average {os.getloadavg()[0]:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scorecards", type=int, default=5_000)
    parser.add_argument("--trials", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--postgres", action="store_true", help="start a PostgreSQL server, in place of SQLite")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, postgres_server() if options.postgres else nullcontext() as create:
        os.environ |= {"EVERDICT_HOME": home, "DJANGO_SETTINGS_MODULE": "config.settings"}
        os.environ["EVERDICT_DATABASE_URL"] = create() if create else ""
        django.setup()
        # As `serve` does.
        settle_memory()
        measure(options.scorecards, options.trials, options.rounds)


if __name__ == "__main__":
    main()
