"""Progress, on standard error: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from everdict.cli.terminal import warn
from everdict.core.text import rough_time
from everdict.schemas.scorecards import Progress

_LOG_EVERY_SEC = 10


def _counts(progress: Progress) -> str:
    if progress.status == "queued":
        return "waiting for a worker"
    if progress.stage != "trials":
        return "judging" if progress.stage == "scoring" else "confirming for the gate"
    others = progress.done - progress.passed - progress.failed
    counts = f"{progress.passed:,} passed, {progress.failed:,} failed" + f", {others:,} with no verdict" * bool(others)
    return f"{counts}, about {rough_time(progress.eta_seconds)} left" if progress.eta_seconds else counts


@contextmanager
def progress_display(scorecard_id: str) -> Iterator[Callable[[Progress], None]]:
    warn(f"Running scorecard {scorecard_id}")
    if not sys.stderr.isatty():
        yield _log_lines()
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.BarColumn(30), bars.MofNCompleteColumn(), "{task.description}", bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("", total=None)
        yield lambda now: bar.update(task, completed=now.done, total=now.requested, description=_counts(now))


def _log_lines() -> Callable[[Progress], None]:
    due = time.monotonic() + 2

    def show(progress: Progress) -> None:
        nonlocal due
        if time.monotonic() > due:
            due = time.monotonic() + _LOG_EVERY_SEC
            warn(f"{progress.done:,}/{progress.requested:,}: {_counts(progress)}")

    return show
