"""5,000 judged trials on three workers, while workers, beat, Redis and PostgreSQL are killed, frozen and restarted.

Even seeds run a command. Odd ones hold conversations with a Python agent, whose model calls pass the gateway.
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from statistics import median

from tests.support.chaos import Report, run_chaos


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(1, 21))
    parser.add_argument("--trials", type=int, default=5000)
    parser.add_argument("--lease-sec", type=int, default=20)
    arguments = parser.parse_args()
    print("seed", *Report._fields, sep="  ")

    def show(name: object, values: list[float]) -> None:
        cells = (f"{value:{len(field)}.0f}" for field, value in zip(Report._fields, values, strict=True))
        print(f"{name:>4}", *cells, sep="  ", flush=True)

    reports = []
    for seed in arguments.seeds:
        # The folder, with every process's log, is kept if the seed fails.
        folder = Path(tempfile.mkdtemp(prefix=f"everdict-chaos-{seed}-"))
        reports.append(run_chaos(folder, seed, arguments.trials, arguments.lease_sec, conversations=seed % 2 == 1))
        shutil.rmtree(folder)
        show(seed, list(reports[-1]))
    show("mid", [median(column) for column in zip(*reports, strict=True)])
    show("most", [max(column) for column in zip(*reports, strict=True)])


if __name__ == "__main__":
    main()
