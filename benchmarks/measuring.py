"""Times whole processes, and the peers beside them."""

import argparse
import json
import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from statistics import median
from typing import Any, NamedTuple

from tests.support.processes import EVERDICT, Shell

Row = dict[str, Any]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def options(description: str | None, cases: list[int]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--cases", type=int, nargs="+", default=cases)
    parser.add_argument("--rounds", type=int, default=3, help="the median of this many is reported")
    parser.add_argument("--peers", help="a program that takes `run PEER WORKLOAD --cases N` and prints JSON lines")
    return parser


def timed_run(shell: Shell, name: str, cases: int, *arguments: str) -> Row:
    return timed(shell, name, cases, "run", "eval.yaml", *arguments)


def cost_of(shell: Shell, command: list[str], expect: int = 0) -> Cost:
    """One process, from start to exit."""
    started = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=shell.folder, env=shell.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != expect:
        raise SystemExit(f"{command} exited with {process.returncode}")
    return Cost(wall, usage.ru_maxrss / 1024)


def timed(shell: Shell, name: str, cases: int, *arguments: str) -> Row:
    """A command counts only if every case is stored as a pass."""
    cost = cost_of(shell, [EVERDICT, *arguments])
    if shell.json("list", "--limit", 1)["items"][0]["casePass"] != {"pass": cases, "total": cases}:
        raise SystemExit(f"{name} did not pass all {cases} cases")
    return {"peer": name, "wall_s": cost.seconds, "max_rss_mb": cost.megabytes}


def peer_rows(program: str | None, peer: str, workload: str, cases: int) -> list[Row]:
    if program is None:
        return []
    lines = subprocess.check_output([program, "run", peer, workload, "--cases", str(cases)], text=True).splitlines()
    return [json.loads(line) for line in lines]


def report(cases: int, rounds: int, one_round: Callable[[], Iterable[Row]], ours: str) -> None:
    """Rounds take turns between the tools, so that a slow spell of the machine hits them all."""
    rows: dict[str, list[Row]] = defaultdict(list)
    for _ in range(rounds):
        for row in one_round():
            rows[row["peer"]].append(row)
    seconds = {name: median(row["wall_s"] for row in measured) for name, measured in rows.items()}
    print(f"\n{cases:,} cases, median of {rounds}\n{'':28}{'seconds':>9}{'MB':>7}   time against {ours}")
    for name, measured in rows.items():
        memory = max(row["max_rss_mb"] or 0 for row in measured)
        print(f"{name:28}{seconds[name]:9.2f}{memory:7.0f}   {seconds[name] / seconds[ours]:.1f}x", flush=True)
