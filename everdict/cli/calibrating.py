"""Labels, and what they say about a judge."""

from pathlib import Path

from everdict.cli.decisions import say_wrapped
from everdict.cli.process import open_client
from everdict.cli.terminal import Span, say, say_table, warn
from everdict.cli.viewing import print_document
from everdict.client import Client
from everdict.client.labels_file import read_labels
from everdict.core.text import counted, one_line
from everdict.schemas.calibration import Estimate
from everdict.schemas.scoring import CalibrationReport
from everdict.wording.explanations import percent

_SHOWN = 10


def _store(client: Client, scorecard_id: str, file: Path) -> str:
    count = client.label(scorecard_id, read_labels(file))
    return f"Stored {counted(count.stored, 'label')}." + f" {count.unchanged:,} had not changed." * bool(
        count.unchanged
    )


def label(scorecard_id: str, file: Path) -> None:
    with open_client() as client:
        say(_store(client, scorecard_id, file), f" Next: everdict judge calibrate {scorecard_id}")


def calibrate(scorecard_id: str, labels: Path | None, judge: str | None, as_json: bool) -> None:
    with open_client() as client:
        if labels:
            warn(_store(client, scorecard_id, labels))
        report = client.calibration(scorecard_id, judge)
    print_document(report) if as_json else _print_report(report)


def _row(name: str, estimate: Estimate, meaning: str) -> list[Span]:
    shown = "{:.2f}".format if name == "Kappa" else percent
    if estimate.value is None or estimate.interval is None:
        return [(name, "bold"), "-", "", (estimate.why_not or "", "yellow")]
    interval = f"{shown(estimate.interval.low)} to {shown(estimate.interval.high)}"
    return [(name, "bold"), shown(estimate.value), interval, (meaning, "dim")]


def _print_report(report: CalibrationReport) -> None:
    undecided = f", and {report.unmeasured:,} that it could not decide" * bool(report.unmeasured)
    say(
        (f"Judge {report.judge}", "bold"),
        f": {report.labelled:,} labelled of {report.judged:,} judged runs{undecided}\n",
    )
    cells = report.confusion
    say_table(
        [
            ["", "", ("95% interval", "dim"), ""],
            _row("Agreement", report.agreement, "the judge and the label are the same"),
            _row("Kappa", report.kappa, "agreement beyond chance: 1 is perfect, 0 is none"),
            _row("Sensitivity", report.sensitivity, f"good runs that it passed ({cells.false_fail:,} missed)"),
            _row("Specificity", report.specificity, f"bad runs that it failed ({cells.false_pass:,} let through)"),
            _row("Judge's pass rate", report.judge_pass_rate, ""),
            _row("Corrected", report.corrected_pass_rate, "what labelling every run would give"),
        ]
    )
    for warning in report.warnings:
        say_wrapped(warning, "! ", "  ")
    total = cells.false_pass + cells.false_fail
    if total:
        say((f"\nDisagreements ({total:,})", "bold"))
        kinds: dict[bool, Span] = {True: ("false pass", "red"), False: ("false fail", "yellow")}
        rows: list[list[Span]] = [
            [kinds[item.verdict], f"{one_line(item.case_id, 40)} #{item.trial}", one_line(item.reason or "", 70)]
            for item in report.disagreements[:_SHOWN]
        ]
        say_table(rows, "  ")
    if total > _SHOWN:
        say((f"  and {total - _SHOWN:,} more (--json lists the first 200)", "dim"))
