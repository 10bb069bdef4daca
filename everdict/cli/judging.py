"""These commands run judges, store labels, and say how well a judge agrees with the labels."""

import sys
from pathlib import Path
from typing import Any, NamedTuple

from everdict.cli.decisions import say_wrapped
from everdict.cli.exits import Exit, outcome_of
from everdict.cli.process import open_client
from everdict.cli.running import wait_for
from everdict.cli.summary import print_summary
from everdict.cli.viewing import print_document, print_json
from everdict.client import Client, load_judges
from everdict.client.labels_file import read_labels
from everdict.client.local_files import read_text
from everdict.core.documents import parse_records
from everdict.core.terminal import Span, say, say_data, say_table, warn
from everdict.core.text import counted, one_line
from everdict.errors import BadRequest, NotFound, listed
from everdict.schemas.base import parse
from everdict.schemas.calibration import Estimate
from everdict.schemas.judges import JudgeChoice
from everdict.schemas.judgments import Preview
from everdict.schemas.registry import LATEST, Ref
from everdict.schemas.results import Findings
from everdict.schemas.scoring import CalibrationReport, JudgeTrial, TryResult
from everdict.wording.explanations import case_label, percent, reasons

_SHOWN = 10


class Source(NamedTuple):
    """Says where the evidence for one judgment comes from."""

    run: str | None
    scorecard: str | None
    case: str | None
    trace: Path | None
    task: str | None
    expected: str | None


class Rescore(NamedTuple):
    """Holds what `everdict score` was asked to change."""

    file: Path | None
    judges: list[str]
    unmeasured: bool
    remove: list[str]
    restore: int | None


def _choose(file: Path | None, names: list[str]) -> list[JudgeChoice]:
    if file is None:
        refs = (name.partition("@") for name in names)
        return [parse(Ref, {"id": id, "version": version or LATEST}, "--judge") for id, _, version in refs]
    judges = {judge.id: judge for judge in load_judges(file)}
    if unknown := [name for name in names if name not in judges]:
        raise BadRequest(f"{file} has no judge {unknown[0]!r}. It has: {listed(judges)}.")
    return [judges[name] for name in names or judges]


def score(scorecard_id: str, asked: Rescore, as_json: bool) -> None:
    judges = _choose(asked.file, asked.judges)
    if len([given for given in (judges, asked.unmeasured, asked.remove, asked.restore) if given]) != 1:
        raise BadRequest(
            "Say which judges, with --eval FILE or --judge ID, or give one of --unmeasured, --remove and --restore."
        )
    with open_client(workers=True) as client:
        before = client.scorecard(scorecard_id, inline=0).revision
        if judges:
            client.score(scorecard_id, judges)
        elif asked.remove:
            client.remove_judges(scorecard_id, asked.remove)
        elif asked.restore:
            client.restore(scorecard_id, asked.restore)
        elif not (plan := client.rescore_unmeasured(scorecard_id)).rescored_judges:
            others = f" For {listed(plan.skipped)}, use: everdict retry {scorecard_id}" if plan.skipped else ""
            raise BadRequest(f"No judge left a score unmeasured that another try could measure.{others}")
        card = wait_for(client, scorecard_id)
        if as_json:
            print_json(client, card.id)
        elif card.revision != before or card.interrupted:
            print_summary(client, card)
    if card.revision == before:
        warn(card.scoring_error or "The scoring pass did not finish.")
        warn(f"Revision {before} is still the current one.")
        sys.exit(Exit.COULD_NOT_TELL)
    # Its gate, if it had one, decided on the earlier scores.
    sys.exit(outcome_of(card.model_copy(update={"gate": None})).code)


def _evidence(client: Client, source: Source) -> dict[str, Any]:
    sources = (source.run, source.scorecard or source.case, source.trace or source.task or source.expected)
    if len([given for given in sources if given]) > 1:
        raise BadRequest(
            "Give one source of evidence: --run; --scorecard and --case; or --trace, --task and --expected."
        )
    if source.trace:
        events = parse_records(read_text(source.trace), str(source.trace))
        return {"source": "trace", "trace": events, "task": source.task, "expected": source.expected}
    if source.task or source.expected:
        raise BadRequest("--task and --expected go with --trace.")
    if source.run:
        return {"source": "run", "runId": source.run}
    scorecard_id = source.scorecard or next((card.id for card in client.scorecards(1)), None)
    if scorecard_id and (result := next(client.results(scorecard_id, 1, case_id=source.case), None)):
        warn(f"Using the case {result.case_id!r} of the scorecard {scorecard_id}.")
        return {"source": "run", "runId": result.run_id}
    raise NotFound("There is no such stored run to show the judge. Run an eval first, or give --trace FILE.")


def show_one(action: str, file: Path | None, name: str | None, source: Source, as_json: bool) -> None:
    judges = _choose(file, [name] if name else [])
    if len(judges) != 1:
        among = f" {file} has: {listed(judge.id for judge in judges)}." if judges else ""
        raise BadRequest(f"Say which judge, with an eval file or --judge ID.{among}")
    with open_client() as client:
        spec = judges[0].model_dump(mode="json", exclude_defaults=True)
        trial = parse(JudgeTrial, {"spec": spec, "evidence": _evidence(client, source)})
        shown = client.try_judge(trial) if action == "try" else client.preview_judge(trial)
    if as_json:
        print_document(shown)
    elif isinstance(shown, TryResult):
        _print_scores(shown)
    else:
        _print_preview(shown)
    if isinstance(shown, TryResult) and shown.scores[0].status != "measured":
        sys.exit(Exit.COULD_NOT_TELL)


def _print_preview(view: Preview) -> None:
    say_data([(view.prompt or view.context or "").encode()])
    present = [
        f"{name} ({part.chars:,}{', cut' if part.truncated else ''})"
        for name, part in view.evidence.items()
        if part.present
    ]
    warn(f"\nEvidence, in characters: {', '.join(present)}")
    _print_warnings(view)


def _print_warnings(view: Preview) -> None:
    for warning in dict.fromkeys([*view.warnings, *(view.requirements.warnings if view.requirements else ())]):
        warn(f"warning: {one_line(warning, 400)}")


def _print_scores(tried: TryResult) -> None:
    marks: dict[bool | None, Span] = {True: ("PASS", "green"), False: ("FAIL", "red"), None: ("NO VERDICT", "yellow")}
    for score in tried.scores:
        say(marks[score.passed], f" {score.metric}", "" if score.value is None else f"  {score.value:g}")
        why = reasons(Findings(scores=[score.model_copy(update={"passed": False})]))
        if score.detail is not None:
            say_table(
                [[("why" if label == score.metric else label, "dim"), one_line(text, 600)] for label, text in why], "  "
            )
    for call in tried.calls:
        cost = "cost unknown" if call.usd is None else f"${call.usd:.5f}"
        used = f"{call.input_tokens} tokens in, {call.output_tokens} out, {cost}" if call.input_tokens else cost
        say((f"{call.model}: {call.error or used}", "dim"))
    _print_warnings(tried)


def _store(client: Client, scorecard_id: str, file: Path) -> str:
    count = client.label(scorecard_id, read_labels(file))
    unchanged = f" {count.unchanged:,} had not changed." if count.unchanged else ""
    return f"Stored {counted(count.stored, 'label')}.{unchanged}"


def label(scorecard_id: str, file: Path) -> None:
    with open_client() as client:
        say(_store(client, scorecard_id, file), f" Next: everdict judge calibrate {scorecard_id}")


def calibrate(scorecard_id: str, labels: Path | None, judge: str | None, as_json: bool) -> None:
    with open_client() as client:
        if labels:
            warn(_store(client, scorecard_id, labels))
        report = client.calibration(scorecard_id, judge)
    if as_json:
        print_document(report)
    else:
        _print_report(report)


def _row(name: str, estimate: Estimate, meaning: str) -> list[Span]:
    shown = "{:.2f}".format if name == "Kappa" else percent
    if estimate.value is None or estimate.interval is None:
        return [(name, "bold"), "-", "", (estimate.why_not or "", "yellow")]
    interval = f"{shown(estimate.interval.low)} to {shown(estimate.interval.high)}"
    return [(name, "bold"), shown(estimate.value), interval, (meaning, "dim")]


def _print_report(report: CalibrationReport) -> None:
    undecided = f", and {report.unmeasured:,} that it could not decide" if report.unmeasured else ""
    counts = f"{report.labelled:,} labelled of {report.judged:,} judged runs{undecided}"
    say((f"Judge {report.judge}", "bold"), f": {counts}\n")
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
            [
                kinds[item.verdict],
                f"{case_label(item.case_id, item.task, 40)} #{item.trial}",
                one_line(item.reason or "", 70),
            ]
            for item in report.disagreements[:_SHOWN]
        ]
        say_table(rows, "  ")
    if total > _SHOWN:
        say((f"  and {total - _SHOWN:,} more (--json lists the first 200)", "dim"))
