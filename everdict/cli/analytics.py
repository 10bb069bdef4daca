"""These commands print analytics as tables, and export results."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from everdict.cli.health import print_health
from everdict.cli.process import open_client
from everdict.cli.viewing import print_document
from everdict.core.metric_names import LATENCY, metric_value
from everdict.core.terminal import Span, say, say_data, say_json, say_table, warn
from everdict.core.text import counted, one_line
from everdict.errors import BadRequest, listed
from everdict.schemas.analytics import (
    ExportFormat,
    FlakeEntry,
    FlakeIndex,
    Leaderboard,
    LeaderboardRow,
    LeftOut,
    OpsReport,
    Pivot,
    Pooled,
    Scope,
    Standing,
    Trend,
    TrendPoint,
)
from everdict.schemas.summaries import Interval
from everdict.wording.explanations import case_label, percent
from everdict.wording.matrices import FRONTIER_MARK, FRONTIER_NOTE, dollars

_DIFFERENCES = {"dataset": "datasets", "datasetVersion": "dataset versions", "cases": "cases", "grading": "grading"}
_OTHER = {"datasetVersion": "another dataset version", "cases": "other cases", "grading": "other grading"}
_ERRORS_COUNT = ("An error counts against the score, and either way in the interval.", "dim")


def show(view: str, as_json: bool, **query: Any) -> None:
    with open_client() as client:
        answer = getattr(client.analytics, view)(**query)
    if as_json:
        print_document(answer)
    else:
        _PRINTERS[view](answer)


def _trend(trend: Trend) -> None:
    _heading(trend.scope, trend.metric)
    headings = ["ID", "STARTED", "HARNESS", "MODEL", "SCORE", "95% INTERVAL", "ERRORS", "$/TRIAL"]
    rows: list[list[Span]] = [
        [point.scorecard_id, f"{point.created_at.astimezone():%m-%d %H:%M}", *_standing(point), _change(point)]
        for point in trend.points
    ]
    _table([*headings, f"AGAINST {trend.baseline.upper()}"], rows, trend.total)
    if any(point.errors and point.interval for point in trend.points):
        say(("A score leaves errors out. Its interval lets each go either way.", "dim"))
    _footnotes(trend.scope)


def _change(point: TrendPoint) -> Span:
    delta = point.delta_vs_baseline
    if not delta:
        return ""
    if point.interval is None:
        return (f"{delta:+.4g}", "red" if point.regressed else "")
    text = f"{delta * 100:+.1f} points"
    if not point.significant:
        return (f"{text}, intervals overlap", "dim")
    return (f"{text}, worse", "red") if point.regressed else (f"{text}, better", "green")


def _leaderboard(board: Leaderboard) -> None:
    _heading(board.scope, board.metric)
    headings = ["RANK", "COULD BE", "HARNESS", "MODEL", "SCORE", "95% INTERVAL", "ERRORS", "$/TRIAL", "$/PASS", "ID"]
    _table(headings, [_leaderboard_row(row) for row in board.rows], board.total)
    if board.rows and not any(row.rank for row in board.rows):
        lacking = f"measured {board.metric}" if board.metric else "has a verdict"
        say((f"Nothing is ranked, since none of these scorecards {lacking}.", "yellow"))
    if any(row.frontier for row in board.rows):
        say((FRONTIER_NOTE, "dim"))
    if any(row.best_rank != row.worst_rank for row in board.rows):
        say(("Rows whose intervals overlap may be equal. `everdict diff ID ID` compares two case by case.", "dim"))
    if any(row.errors and row.interval for row in board.rows):
        say(_ERRORS_COUNT)
    _footnotes(board.scope)


def _leaderboard_row(row: LeaderboardRow) -> list[Span]:
    harness, *figures = _standing(row)
    rank = (f"{row.rank} {FRONTIER_MARK}", "green") if row.frontier else str(row.rank or "-")
    name = one_line(row.name, 80) if row.variant else harness
    return [rank, _ranks(row), name, *figures, _cost(row.usd_per_pass), row.scorecard_id]


def _cost(usd: float | None) -> str:
    return "-" if usd is None else dollars(usd).removeprefix("$").rstrip("0").rstrip(".")


def _ranks(row: LeaderboardRow) -> str:
    return f"{row.best_rank} to {row.worst_rank}" if row.best_rank != row.worst_rank else str(row.best_rank or "-")


def _flakes(index: FlakeIndex) -> None:
    _heading(index.scope, None)
    rows: list[list[Span]] = [
        [
            case_label(entry.case_id, entry.task, 50),
            *_agent(entry),
            entry.runtime or "-",
            f"{entry.passes:,} of {entry.observations:,}",
            f"{entry.flake_score:.2f}",
            entry.scorecard_id,
        ]
        for entry in index.entries
    ]
    _table(["CASE", "HARNESS", "MODEL", "RUNTIME", "PASSED", "FLAKE SCORE", "LAST FAILED IN"], rows, index.total)
    if index.observed_keys:
        read = counted(index.scorecards, "scorecard")
        say(f"{index.total:,} of {index.observed_keys:,} repeated cases are flaky, in the newest {read}.")
    elif index.scorecards:
        say("No agent has two verdicts on a case yet. Run again, or with --trials 3.")
    _footnotes(index.scope)


def _ops_report(report: OpsReport) -> None:
    statuses = ", ".join(f"{count:,} {status}" for status, count in report.batches if count and status != "total")
    cases, rates = report.cases, report.rates
    rows: list[list[Span]] = [
        ["scorecards", f"{report.batches.total:,} ({statuses})" if statuses else f"{report.batches.total:,}"],
        ["trials", f"{cases.executed:,} ({cases.passed:,} passed, {cases.failed:,} failed)"],
        ["errors", _number(rates.infra_failure, rate=True)],
        ["not measured", _number(rates.unmeasured, rate=True)],
        ["whole traces", _number(rates.trace_complete, rate=True)],
        ["failure codes", ", ".join(f"{code} {count:,}" for code, count in report.failure_codes.items()) or "-"],
        ["reported cost", f"${report.spent_usd:,.2f}"],
    ]
    say_table(rows)


def _pivot(pivot: Pivot) -> None:
    def cell(pooled: Pooled | None) -> str:
        if pooled is None:
            return "-"
        bounds = f" ({_bounds(pooled.interval)})" if pooled.interval else ""
        mark = " *" if pooled.mixed else ""
        if pivot.measure == "latency" and pooled.value is not None:
            return metric_value(LATENCY, pooled.value) + mark
        return _number(pooled.value, rate=bool(pooled.interval)) + bounds + mark

    keys, rows = pivot.pivot_keys or [], pivot.rows or []
    lines: list[list[Span]] = []
    for row in rows:
        by_key = {found.key: found for found in row.cells}
        label = " · ".join(one_line(label, 40) for label in row.labels) or "all"
        lines.append([label, cell(row), f"{row.errors:,}", f"{row.count:,}", *(cell(by_key.get(key)) for key in keys)])
    measure = " ".join(filter(None, (pivot.metric, pivot.measure)))
    _table(["GROUP", measure, "ERRORS", "SCORECARDS", *(one_line(key, 30) for key in keys)], lines, pivot.groups)
    if not rows:
        say("No scorecard matches.")
    if any(row.errors and row.interval for row in rows):
        say(_ERRORS_COUNT)
    if pivot.mixed:
        differences = " and ".join(_DIFFERENCES[name] for name in pivot.mixed)
        marked = " A * marks a figure that pools them." if any(row.mixed for row in rows) else ""
        say((f"These scorecards have different {differences}.{marked}", "yellow"))
    _left_out(pivot.left_out)


def _heading(scope: Scope, metric: str | None) -> None:
    if shown := scope.shown:
        cases = counted(shown.cases, "case") + (" (a subset)" if shown.subset else "")
        facts = [cases, counted(shown.scorecards, "scorecard"), *filter(None, [metric])]
        say((f"{scope.dataset}@{shown.dataset_version}", "bold"), ": ", ", ".join(facts))
    else:
        say("No scorecard that succeeded matches. `everdict run EVAL` makes one.")


def _footnotes(scope: Scope) -> None:
    _left_out(scope.left_out)
    for other in scope.others[:3]:
        differs = " and ".join(_OTHER[name] for name in other.differs)
        say((f"  --like {other.like} shows {counted(other.scorecards, 'scorecard')} with {differs}.", "dim"))


def _left_out(left_out: LeftOut) -> None:
    if words := left_out.in_words():
        say((f"Scorecards left out: {words}.", "yellow"))


def _table(headings: list[str], rows: list[list[Span]], total: int) -> None:
    if rows:
        say_table([[(heading, "bold") for heading in headings], *rows])
    if total > len(rows):
        say((f"{len(rows):,} of {total:,} rows. --limit shows more.", "dim"))


def _agent(row: Standing | FlakeEntry) -> list[str]:
    pinned = f" on {row.pinned_image}" if row.pinned_image else ""
    return [one_line(f"{row.harness}{pinned}", 44), one_line(row.model or "-", 30)]


def _standing(row: Standing) -> list[str]:
    score = _number(row.score, rate=row.interval is not None)
    priced = f" ({row.priced_trials:,} of {row.trials:,} priced)" if 0 < row.priced_trials < row.trials else ""
    return [*_agent(row), score, _bounds(row.interval), f"{row.errors:,}", _cost(row.usd_per_trial) + priced]


def _number(value: float | None, *, rate: bool = False) -> str:
    if value is None:
        return "-"
    if rate:
        return percent(value)
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def _bounds(interval: Interval | None) -> str:
    return f"{interval.low:.0%} to {interval.high:.0%}" if interval else "-"


_PRINTERS: dict[str, Callable[[Any], None]] = {
    "trend": _trend,
    "leaderboard": _leaderboard,
    "flakes": _flakes,
    "health": print_health,
    "ops_report": _ops_report,
    "pivot": _pivot,
}


def _format_of(output: Path | None, *, as_dataset: bool) -> ExportFormat:
    """A dataset is read by the end of its name, so that must be true."""
    suffix = output.suffix.lower() if output else ".csv"
    if not as_dataset:
        return "jsonl" if suffix == ".jsonl" else "csv"
    if suffix not in _DATASET_FORMATS:
        raise BadRequest(f"The name of a dataset must end in {listed(_DATASET_FORMATS)}.")
    return _DATASET_FORMATS[suffix]


_DATASET_FORMATS: dict[str, ExportFormat] = {
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".json": "json",
    ".yaml": "yaml",
    ".yml": "yaml",
}


def export_results(
    scorecard_id: str, output: Path | None, chosen: ExportFormat | None, *, as_dataset: bool, **filters: str | None
) -> None:
    file_format = chosen or _format_of(output, as_dataset=as_dataset)
    # Nothing is written until all has arrived, so a refusal or a lost connection leaves no file that looks whole.
    with open_client() as client, tempfile.TemporaryFile() as spool:
        if left_out := client.export(scorecard_id, spool, file_format, as_dataset=as_dataset, **filters):
            advice = "To add one: everdict add-case NAME --run RUN_ID --task TEXT"
            warn(f"Left out {counted(left_out, 'case')} with no recorded task. {advice}")
        spool.seek(0)
        if output is None and file_format == "jsonl":
            for line in spool:
                say_json(line.decode().removesuffix("\n"))
            return
        if output is None:
            say_data(spool)
            return
        try:
            with output.open("wb") as file:
                shutil.copyfileobj(spool, file)
        except OSError as error:
            raise BadRequest(f"Cannot write {output}: {error.strerror}.") from None
