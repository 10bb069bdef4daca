"""These commands start work and follow it."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from everdict.cli.ci_origin import with_ci_origin
from everdict.cli.exits import Exit, Outcome, outcome_of, worst_code
from everdict.cli.matrices import print_matrix
from everdict.cli.process import open_client
from everdict.cli.viewing import print_json, print_scorecard
from everdict.client import Client, Eval, load_eval
from everdict.client.eval_file import place_of
from everdict.core.process import stops_deferred
from everdict.core.terminal import say, say_json, warn
from everdict.core.text import counted, rough_time
from everdict.errors import BadRequest, EverdictError, NotFound, listed
from everdict.schemas.base import parse
from everdict.schemas.budgets import Estimate
from everdict.schemas.gate_records import GateChoice
from everdict.schemas.matrices import MatrixPlan, MatrixRecord
from everdict.schemas.matrix_axes import is_matrix_id
from everdict.schemas.scorecards import UNUSABLE, Progress, ScorecardRecord
from everdict.schemas.submissions import CaseSelection, Submission

if TYPE_CHECKING:
    from everdict.schemas.ingests import IngestOptions

_EXPORT_PATIENCE_SEC = 60
_LOG_EVERY_SEC = 10


@dataclass
class Output:
    """Says how a command reports its result."""

    as_json: bool = False
    junit: Path | None = None
    markdown: Path | None = None

    def __post_init__(self) -> None:
        # A bad path must fail now, not after hours of trials. This also empties a report that an earlier run left.
        for path in filter(None, (self.junit, self.markdown)):
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.open("w").close()
            except OSError as error:
                raise BadRequest(f"Cannot write {path}: {error.strerror}.") from None

    def write_reports(self, client: Client, card: ScorecardRecord, outcome: Outcome) -> None:
        if self.junit:
            from everdict.cli.junit import write_junit

            write_junit(self.junit, client, [(card, outcome)])
        if self.markdown:
            from everdict.cli.markdown import write_markdown

            write_markdown(self.markdown, client, card, outcome)

    def write_matrix_reports(self, client: Client, matrix: MatrixRecord, outcomes: list[Outcome]) -> None:
        """`outcomes` holds one for each variant."""
        if self.junit:
            from everdict.cli.junit import write_junit

            cards = [variant.scorecard for variant in matrix.variants]
            write_junit(self.junit, client, list(zip(cards, outcomes, strict=True)))
        if self.markdown:
            from everdict.cli.markdown import write_matrix_markdown

            write_matrix_markdown(self.markdown, matrix, outcomes)


def add_ci_settings(request: "Submission | IngestOptions", baseline: str | None) -> None:
    request.origin = with_ci_origin(request.origin)
    if baseline is not None:
        request.gate = parse(GateChoice, dict(request.gate or {}) | {"baseline": baseline}, "--baseline")


def prepare(eval_file: Path, limit: int | None, baseline: str | None, overrides: dict[str, Any]) -> Eval:
    loaded = load_eval(eval_file, **overrides)
    add_ci_settings(loaded.body, baseline)
    if (origin := loaded.body.origin).pr_number:
        origin.eval_file = origin.eval_file or place_of(eval_file)
    if limit:
        loaded.body.cases = (loaded.body.cases or CaseSelection()).model_copy(update={"limit": limit})
    return loaded


def as_spot_check(loaded: Eval, chosen: dict[str, Any], baseline: str | None) -> None:
    """The cases that the command line chose take the place of the eval's own `cases`."""
    selection = loaded.body.cases = parse(CaseSelection, chosen | {"spotCheck": True})
    if selection.failed_in and loaded.body.gate and baseline is None:
        warn("The eval's gate is left out, since cases that had failed cannot show what broke.")
        loaded.body.gate = None


def show_plan(loaded: Eval, as_json: bool) -> None:
    with open_client() as client:
        answer = client.plan_matrix(loaded) if loaded.body.matrix else client.plan(loaded)
    if as_json:
        files = {"filesSent": _shown(loaded.sent), "filesIgnored": _shown(loaded.ignored)}
        say_json(json.dumps(json.loads(answer.to_json()) | files))
        return
    variants = answer.variants if isinstance(answer, MatrixPlan) else []
    plan = answer.variants[0].plan if isinstance(answer, MatrixPlan) else answer
    settings = plan.orchestration
    of_total = f" of {plan.subset.total:,}" if plan.subset else ""
    graders = "each case's own" if settings.graders is None else ", ".join(spec.id for spec in settings.graders)
    if settings.case_graders == "add":
        graders += ", and each case's own"
    if settings.replaced_graders:
        graders += f", in place of the cases' own {', '.join(settings.replaced_graders)}"
    say(f"Dataset  {plan.dataset}, {counted(plan.cases, 'case')}{of_total}")
    if not variants:
        say(f"Harness  {plan.harness}, on {settings.runs_on}")
    for variant in variants:
        say(f"Variant  {variant.name}, on {variant.plan.orchestration.runs_on}")
    say(f"Graders  {graders or 'none'}" + ("" if settings.decides else " (nothing can pass or fail a case)"))
    if settings.judges:
        say(f"Judges   {', '.join(map(str, settings.judges))}")
    if plan.baseline:
        say(f"Gate     against {plan.baseline}, with further trials where they could change the decision")
    for number, name in enumerate(_shown(loaded.sent)):
        say("         " if number else "Sends    ", name)
    if loaded.ignored:
        say(f"Leaves   {counted(len(loaded.ignored), 'file')} that git ignores: {listed(_shown(loaded.ignored), 5)}")
    if not variants:
        say(f"Estimate {_forecast(plan.forecast)}")
    trials = plan.requested * max(1, len(variants))
    say(f"Would run {counted(trials, 'trial')}, {settings.concurrency} at a time. Nothing was run.")


def _shown(paths: list[Path]) -> list[str]:
    return [os.path.relpath(path) for path in paths]


def _forecast(forecast: Estimate) -> str:
    if (expected := forecast.estimate) is None:
        return "none yet: no scorecard of this dataset and harness has succeeded"
    costs = [f"${expected.usd:,.2f} for the agent" if expected.usd else "no cost reported by the agent"]
    if expected.judge_usd:
        costs.append(f"${expected.judge_usd:,.2f} for judges")
    if expected.user_usd:
        costs.append(f"${expected.user_usd:,.2f} for the simulated user")
    if expected.at_least:
        costs.append("and costs that are unknown")
    basis = counted(forecast.basis.samples, "earlier run")
    return f"about {rough_time(expected.wall_seconds)}, {', '.join(costs)} (from {basis})"


def start(client: Client, loaded: Eval) -> str:
    return client.submit_matrix(loaded).id if loaded.body.matrix else client.submit(loaded).id


def resume(client: Client, scorecard_id: str | None) -> str:
    if scorecard_id is None:
        unfinished = list(client.scorecards(100, unfinished=True))
        if not unfinished:
            raise NotFound("There is no unfinished scorecard to resume.")
        card = next((card for card in unfinished if card.interrupted), unfinished[0])
        scorecard_id = card.origin.variant.matrix if card.origin.variant and not card.origin.retry_of else card.id
    client.resume(scorecard_id)
    return scorecard_id


Begin = Callable[[Client], str]
"""It starts a scorecard or a matrix, and returns its id."""


def detach(begin: Begin, output: Output, min_pass_rate: float | None) -> None:
    if not os.environ.get("EVERDICT_URL"):
        raise BadRequest("--detach needs a server (EVERDICT_URL): embedded, the work stops when this command does.")
    if min_pass_rate is not None or output.junit or output.markdown:
        raise BadRequest(
            "--detach does not wait for a result. Give --min-pass-rate and reports to `everdict resume ID`."
        )
    with open_client() as client:
        scorecard_id = begin(client)
        if output.as_json:
            print_json(client, scorecard_id)
        else:
            say(scorecard_id)


def follow(begin: Begin, output: Output, min_pass_rate: float | None = None) -> None:
    with open_client(workers=True) as client:
        started = begin(client)
        if is_matrix_id(started):
            sys.exit(_follow_matrix(client, started, output, min_pass_rate))
        card = wait_for(client, started)
        outcome = outcome_of(card, min_pass_rate)
        print_scorecard(client, card, output.as_json)
        output.write_reports(client, card, outcome)
    if outcome.code != Exit.OK and (output.as_json or not (card.decision and outcome.reason == card.decision.summary)):
        warn(outcome.reason)
    sys.exit(outcome.code)


def _follow_matrix(client: Client, matrix_id: str, output: Output, min_pass_rate: float | None) -> Exit:
    _watch(client, matrix_id)
    cards = [_once_exported(client, variant.scorecard.id) for variant in client.matrix(matrix_id).variants]
    # If any variant could run, its results are worth the table, which also names what stopped the others.
    if all(card.error and card.error.code == UNUSABLE for card in cards):
        _require_usable(cards[0])
    matrix = client.matrix(matrix_id)
    outcomes = [outcome_of(variant.scorecard, min_pass_rate) for variant in matrix.variants]
    if output.as_json:
        print_json(client, matrix_id)
    else:
        print_matrix(client, matrix)
    output.write_matrix_reports(client, matrix, outcomes)
    for variant, outcome in zip(matrix.variants, outcomes, strict=True):
        if outcome.code != Exit.OK:
            warn(f"{variant.name}: {outcome.reason}")
    return worst_code(outcomes)


def wait_for(client: Client, scorecard_id: str) -> ScorecardRecord:
    _watch(client, scorecard_id)
    card = _once_exported(client, scorecard_id)
    _require_usable(card)
    return card


def _require_usable(card: ScorecardRecord) -> None:
    """Only a worker can import a Python function, so this is the one fault of an eval that is found after submit."""
    if card.error and card.error.code == UNUSABLE:
        raise BadRequest(card.error.message)


def _watch(client: Client, scorecard_id: str) -> None:
    # Embedded, this thread shares locks with the workers. A wait for a server that is down must end at once.
    stops: AbstractContextManager[Callable[[], None]] = nullcontext(lambda: None)
    if not os.environ.get("EVERDICT_URL"):
        stops = stops_deferred()
    try:
        with stops as stop_if_asked, progress_display(scorecard_id) as show:

            def on_progress(progress: Progress) -> None:
                stop_if_asked()
                show(progress)

            client.wait(scorecard_id, on_progress)
    except KeyboardInterrupt:
        with suppress(EverdictError):
            client.pause(scorecard_id)
        warn(f"Interrupted. Finished trials are kept. To go on: everdict resume {scorecard_id}")
        sys.exit(Exit.INTERRUPTED)


def _once_exported(client: Client, scorecard_id: str) -> ScorecardRecord:
    deadline = time.monotonic() + _EXPORT_PATIENCE_SEC
    while True:
        card = client.scorecard(scorecard_id, inline=0)
        if not (card.export and card.export.status == "pending" and time.monotonic() < deadline):
            return card
        time.sleep(0.2)


def _counts(progress: Progress) -> str:
    if progress.status == "queued":
        return "waiting for a worker"
    if progress.stage != "trials":
        return "judging" if progress.stage == "scoring" else "confirming for the gate"
    others = progress.done - progress.passed - progress.failed
    counts = f"{progress.passed:,} passed, {progress.failed:,} failed"
    if others:
        counts += f", {others:,} with no verdict"
    return f"{counts}, about {rough_time(progress.eta_seconds)} left" if progress.eta_seconds else counts


@contextmanager
def progress_display(scorecard_id: str) -> Iterator[Callable[[Progress], None]]:
    """Shows progress on standard error: a bar on a terminal, and a line now and then in a log."""
    warn(f"Running {scorecard_id}" if is_matrix_id(scorecard_id) else f"Running scorecard {scorecard_id}")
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
        # A gate or a scoring pass has nothing to count until it has planned its work.
        if progress.requested and time.monotonic() > due:
            due = time.monotonic() + _LOG_EVERY_SEC
            warn(f"{progress.done:,}/{progress.requested:,}: {_counts(progress)}")

    return show
