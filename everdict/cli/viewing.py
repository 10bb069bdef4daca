"""These commands show scorecards, results and logs, and need no workers."""

import sys
from collections.abc import Iterator
from time import sleep
from typing import Any

from pydantic_core import to_json

from everdict.cli.matrices import print_matrix
from everdict.cli.process import open_client
from everdict.cli.summary import LABELS, print_result, print_summary
from everdict.client import Client
from everdict.client.api import path_of, scorecard_path
from everdict.core import limits
from everdict.core.terminal import Span, say, say_json, say_table, warn
from everdict.core.text import one_line
from everdict.errors import BadRequest, NotFound
from everdict.schemas.base import Shape
from everdict.schemas.matrix_axes import is_matrix_id
from everdict.schemas.results import CaseResult
from everdict.schemas.scorecards import UNSETTLED, ScorecardRecord, ScorecardSummary
from everdict.wording.explanations import case_label, in_one_line, percent

_POLL_SEC = 1


def print_document(document: Any) -> None:
    say_json(document.to_json() if isinstance(document, Shape) else to_json(document).decode())


def print_json(client: Client, scorecard_id: str) -> None:
    print_document(client.request("GET", path_of(scorecard_id), inline=limits.INLINE_ITEMS))


def print_scorecard(client: Client, card: ScorecardRecord, as_json: bool) -> None:
    if as_json:
        print_json(client, card.id)
    else:
        print_summary(client, card)


def show(scorecard_id: str, as_json: bool) -> None:
    with open_client() as client:
        print_by_id(client, scorecard_id, as_json)


def print_by_id(client: Client, identifier: str, as_json: bool) -> None:
    if as_json:
        print_json(client, identifier)
    elif is_matrix_id(identifier):
        print_matrix(client, client.matrix(identifier))
    else:
        print_summary(client, client.scorecard(identifier, inline=0))


def cancel(scorecard_id: str, as_json: bool) -> None:
    with open_client() as client:
        if is_matrix_id(scorecard_id):
            print_by_id(client, client.cancel_matrix(scorecard_id).id, as_json)
            return
        scoring_pass = client.scorecard(scorecard_id, inline=0).scoring_pass
        card = client.cancel(scorecard_id)
        print_scorecard(client, card, as_json)
    if scoring_pass:
        warn(f"The scoring pass was cancelled. Revision {card.revision} is still the current one.")


def list_scorecards(most: int, as_json: bool, **filters: str | None) -> None:
    with open_client() as client:
        if as_json:
            print_document(client.request("GET", "/scorecards", None, limit=most, **filters))
            return
        cards = list(client.scorecards(most, **filters))
    if not cards:
        warn("No scorecards here. `everdict run EVAL` makes one.")
        return
    headings = ("ID", "STARTED", "HARNESS", "DATASET", "STATUS", "PASS RATE", "95% INTERVAL", "ERRORS")
    say_table([[(heading, "bold") for heading in headings], *map(_row, cards)])


def _row(card: ScorecardSummary) -> list[Span]:
    totals = card.verdict_summary
    rate = interval = errors = "-"
    if totals and totals.pass_rate is not None and totals.interval:
        rate = f"{percent(totals.pass_rate)} of {totals.verdicted:,}"
        interval = f"{totals.interval.low:.0%} to {totals.interval.high:.0%}"
    if totals and card.outcomes:
        errors = f"{card.outcomes.infra_failed if card.kind == 'experiment' else totals.errors:,}"
    status = "interrupted" if card.interrupted else str(card.status)
    if card.subset:
        status += ", partial"
    if card.origin.replaced_verdicts:
        status += ", biased"
    started = f"{card.created_at.astimezone():%m-%d %H:%M}"
    harness, dataset = one_line(card.harness.id, 24), one_line(card.dataset.id, 24)
    if card.origin.variant:
        harness += f" ({one_line(card.origin.variant.name, 50)})"
    return [card.id, started, harness, dataset, status, rate, interval, errors]


def results(scorecard_id: str, as_json: bool, case_id: str | None, **filters: Any) -> None:
    with open_client() as client:
        if as_json:
            for item in client.items(scorecard_path(scorecard_id, "results"), caseId=case_id, **filters):
                print_document(item)
            return
        repeats = client.scorecard(scorecard_id, inline=0).orchestration.trials > 1
        if case_id is not None:
            _print_case(client.results(scorecard_id, case_id=case_id, **filters), case_id, repeats)
            return
        for result in client.verdicts(scorecard_id, **filters):
            label, style = LABELS[result.outcome]
            name = case_label(result.case_id, result.task, 60) + (f" (trial {result.trial})" if repeats else "")
            if result.reuse and result.reuse.reused_calls:
                name += " (reused)"
            say((label.ljust(5), style), f" {name}  ", (in_one_line(result, 160), "dim"))


def _print_case(trials: Iterator[CaseResult], case_id: str, repeats: bool) -> None:
    found = False
    for result in trials:
        found = True
        print_result(result, repeats=repeats, whole=True)
    if not found:
        raise NotFound(f"The scorecard has no such result for the case {case_id!r}.")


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
