"""How often `answer-match`, with no configuration, agrees with the labels of real replies.

Each `*.jsonl.gz` in the folder is a set, with rows of {id, task, expected, choices, reply, label}. An id is
QUESTION@REPLY. A third of the questions are held out: work on the rules with `--part development` alone.
"""

import argparse
import gzip
import hashlib
import json
import subprocess
import time
from pathlib import Path

from benchmarks.measuring import Row
from tests.support.answers import score


def is_held_out(row: Row) -> bool:
    question = row["id"].rpartition("@")[0]
    return hashlib.sha256(question.encode()).digest()[0] % 3 == 0


def read_rows(folder: Path) -> list[Row]:
    rows = []
    for path in sorted(folder.glob("*.jsonl.gz")):
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            rows += [json.loads(line) | {"set": path.name.partition(".")[0]} for line in lines]
    return rows


def our_verdicts(rows: list[Row]) -> list[bool]:
    started = time.process_time()
    scores = [score(row["reply"], row["expected"], task=row["task"], choices=row.get("choices") or []) for row in rows]
    print(f"answer-match took {1000 * (time.process_time() - started) / len(rows):.2f} ms of CPU a reply")
    return [bool(one.passed) for one in scores]


def inspect_verdicts(python: str, rows: list[Row]) -> dict[str, list[bool]]:
    script = Path(__file__).with_name("inspect_scorers.py")
    printed = subprocess.check_output([python, "-P", script], input=json.dumps(rows), text=True)
    verdicts = {f"Inspect {name}": passed for name, passed in json.loads(printed).items()}
    # A user would choose a scorer for each set. This choice knows the labels, so it flatters Inspect.
    best = {}
    for name in {row["set"] for row in rows}:
        best[name] = max(verdicts.values(), key=lambda passed, name=name: agreement(rows, passed, name))
    return verdicts | {"Inspect, best for each set": [best[row["set"]][index] for index, row in enumerate(rows)]}


def share(facts: list[bool]) -> float:
    return sum(facts) / len(facts)


def agreement(rows: list[Row], verdicts: list[bool], only: str | None = None) -> float:
    pairs = zip(rows, verdicts, strict=True)
    return share([passed == row["label"] for row, passed in pairs if only in (None, row["set"])])


def report(part: str, rows: list[Row], scorers: dict[str, list[bool]]) -> None:
    sets = sorted({row["set"] for row in rows})
    print(f"\n{part}: {len(rows):,} replies")
    print(" " * 28 + "".join(f"{title:>15}" for title in ["agreement", "wrong passed", "right failed", *sets]))
    for name, verdicts in scorers.items():
        pairs = list(zip(rows, verdicts, strict=True))
        figures = [
            agreement(rows, verdicts),
            share([passed for row, passed in pairs if not row["label"]]),
            share([not passed for row, passed in pairs if row["label"]]),
            *(agreement(rows, verdicts, only) for only in sets),
        ]
        print(f"{name:28}" + "".join(f"{figure:15.1%}" for figure in figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=["development", "held-out", "all"], nargs="+", default=["development"])
    parser.add_argument("--inspect", metavar="PYTHON", help="a Python that has inspect-ai[math]")
    options = parser.parse_args()
    everything = read_rows(options.folder)
    if not everything:
        parser.error(f"{options.folder} has no *.jsonl.gz files")
    parts = {
        "development": [row for row in everything if not is_held_out(row)],
        "held-out": [row for row in everything if is_held_out(row)],
        "all": everything,
    }
    for part in options.part:
        scorers = {"answer-match": our_verdicts(parts[part])}
        if options.inspect:
            scorers |= inspect_verdicts(options.inspect, parts[part])
        report(part, parts[part], scorers)


if __name__ == "__main__":
    main()
