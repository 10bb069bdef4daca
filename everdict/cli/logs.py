"""Printing what an agent prints, while it runs or afterwards."""

import sys
from time import sleep

from everdict.cli.process import open_client
from everdict.cli.terminal import say, warn
from everdict.client import Client
from everdict.errors import BadRequest, NotFound
from everdict.schemas.scorecards import UNSETTLED

_POLL_SEC = 1


def show_logs(id: str, case_id: str | None, trial: int, *, follow: bool) -> None:
    with open_client() as client:
        run_id = _require_run(client, id) if case_id is None else _newest_run(client, id, case_id, trial)
        shown = {"stdout": "", "stderr": ""}
        while True:
            logs = client.logs(run_id)
            last = not follow or logs.status not in UNSETTLED
            for name, text in {"stdout": logs.stdout, "stderr": logs.stderr}.items():
                whole_lines = text if last else text[: text.rfind("\n") + 1]
                if news := unseen(shown[name], whole_lines):
                    tell = say if name == "stdout" else warn
                    tell(news.removesuffix("\n"))
                    sys.stdout.flush()
                    shown[name] = whole_lines
            if last:
                return
            sleep(_POLL_SEC)


def unseen(shown: str, tail: str) -> str:
    """The server keeps only the end of a log, so `tail` may start anywhere in what was `shown`, or after it."""
    if tail.startswith(shown) or shown.rstrip().endswith(tail.rstrip()):
        return tail[len(shown) :]
    starts = (start for start in range(len(shown)) if shown[start] == tail[0] and tail.startswith(shown[start:]))
    start = next(starts, None)
    return f"[...]\n{tail}" if start is None else tail[len(shown) - start :]


def _require_run(client: Client, id: str) -> str:
    try:
        client.scorecard(id, inline=0)
    except NotFound:
        return id
    raise BadRequest(f"{id} is a scorecard. Choose one of its cases with --case.")


def _newest_run(client: Client, scorecard_id: str, case_id: str, trial: int) -> str:
    if attempts := [run.id for run in client.runs(scorecard_id, case_id=case_id) if run.trial == trial]:
        return attempts[-1]
    raise NotFound(f"The scorecard has no run of trial {trial} of the case {case_id!r}.")
