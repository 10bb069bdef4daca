"""A gate's decision in plain words: the one reason first, then the figures, the cases and the dataset's changes."""

import re
import shutil
import textwrap
from collections.abc import Iterator

from everdict.cli.terminal import Line, say_lines, table_lines
from everdict.client import Client
from everdict.core.text import counted, one_line
from everdict.schemas.diffs import CaseRates, ScorecardDiff
from everdict.schemas.gate_decisions import GateDecision, GateEvidence, GateReason
from everdict.schemas.gate_records import GateRecord
from everdict.wording.explanations import in_one_line
from everdict.wording.figures import FLAKY, case_groups, dataset_changes, figures, figures_title, passes, task_and_id

HEADLINES = {
    "pass": ("Passed", "green"),
    "block": ("Blocked", "red"),
    "blocked_missing": ("Could not tell", "yellow"),
    "not_comparable": ("Not comparable", "yellow"),
}
FIGURES_SHOWN = 40
_SHOWN = 10
_SHOWN_IF_HARMLESS = 3
_NO_BREAK = "\N{NO-BREAK SPACE}"
_IN_THE_FIGURES = ("suite_regression", "tag_regression", "metric_regression")


def say_wrapped(text: str, first: str = "", rest: str = "") -> None:
    say_lines(_wrapped(text, first, rest))


def _wrapped(text: str, first: str = "", rest: str = "") -> Iterator[Line]:
    width = min(shutil.get_terminal_size().columns, 110)
    options = {"break_long_words": False, "break_on_hyphens": False}
    # A command in backticks is there to be copied, so no line may end inside it.
    text = re.sub("`[^`]*`", lambda command: command[0].replace(" ", _NO_BREAK), text)
    for line in textwrap.wrap(text, width, initial_indent=first, subsequent_indent=rest, **options):  # type: ignore[arg-type]
        yield [line.replace(_NO_BREAK, " ")]


def with_advice(reason: GateReason) -> str:
    return f"{reason.detail} {reason.advice}" if reason.advice else reason.detail


def main_reason(decision: GateDecision) -> str:
    # A decision that 0.1.0 stored has no figures, so only its summary says how far the pass rate moved.
    if decision.reason and decision.evidence.pass_rate:
        return with_advice(decision.reason)
    return decision.summary.removeprefix(f"{HEADLINES[decision.decision][0]}. ")


def other_reasons(decision: GateDecision) -> list[str]:
    """Those that the main reason, the figures and the lists of cases leave unsaid."""
    said = main_reason(decision)
    in_figures = _IN_THE_FIGURES if decision.evidence.pass_rate else ()
    unsaid = [reason for reason in decision.reasons if reason.detail not in said and reason.kind not in in_figures]
    listed = {case.case_id for _, cases, _ in case_groups(decision.evidence) for case in cases}
    return [
        f"{reason.detail} (Tolerated.)" if reason.waived else with_advice(reason)
        for reason in unsaid
        if reason.case_id not in listed
    ][:_SHOWN]


def a_failure(client: Client, candidate: str, case: CaseRates) -> str:
    return "".join(map(in_one_line, client.verdicts(candidate, 1, outcome="failed", case_id=case.case_id)))


def print_decision(client: Client, decision: GateRecord) -> None:
    say_lines(decision_lines(client, decision))


def decision_lines(client: Client, decision: GateRecord) -> Iterator[Line]:
    evidence = decision.evidence
    headline, colour = HEADLINES[decision.decision]
    extra = f", after {counted(evidence.extra_runs, 'extra run')}" if evidence.extra_runs else ""
    yield [(f"Gate: {headline.upper()}", colour), f"  against the baseline {decision.baseline}{extra}"]
    yield from _wrapped(main_reason(decision))
    yield from figure_lines(evidence)
    for title, cases, total in case_groups(evidence):
        yield from case_lines(client, decision.candidate, title, cases, total)
    if others := other_reasons(decision):
        yield [("\nAlso", "bold")]
        for reason in others:
            yield from _wrapped(reason, "- ", "  ")
    yield from change_lines(evidence)
    if evidence.broken:
        yield [f"\nTo see what the agent did: everdict results {decision.candidate} --case CASE"]
    elif decision.decision == "pass" and evidence.suspects:
        yield ["\nNone is proven broken. For more evidence: everdict run EVAL --baseline latest --trials 8"]


def figure_lines(compared: GateEvidence | ScorecardDiff) -> Iterator[Line]:
    rows: list[Line] = [[*row[:4], (row.reading, row.colour)] for row in figures(compared)]
    if rows:
        heading: Line = [(word, "bold") for word in (figures_title(compared), "Baseline", "Now", "Change", "")]
        yield []
        yield from table_lines([heading, *rows[:FIGURES_SHOWN]])
        yield from _more(len(rows), FIGURES_SHOWN)


def case_lines(client: Client, candidate: str, title: str, cases: list[CaseRates], total: int) -> Iterator[Line]:
    most = _SHOWN_IF_HARMLESS if title == FLAKY else _SHOWN
    yield [(f"\n{title} ({total:,})", "bold"), ("  passes in the baseline → now", "dim")]
    for case in cases[:most]:
        if case.task:
            yield [f"- {one_line(case.task, 100)}"]
        why = one_line(a_failure(client, candidate, case), 70)
        yield [f"  {one_line(case.case_id, 40)}  {' → '.join(passes(case))}  ", (why, "dim")]
    yield from _more(total, most)


def change_lines(compared: GateEvidence | ScorecardDiff) -> Iterator[Line]:
    for title, effect, cases, total in dataset_changes(compared):
        yield [(f"\n{title} ({total:,})", "bold"), (f"  {effect}", "dim")]
        for case in cases[:_SHOWN_IF_HARMLESS]:
            yield [f"- {task_and_id(case)}"]
        yield from _more(total, _SHOWN_IF_HARMLESS)


def _more(total: int, shown: int) -> Iterator[Line]:
    if total > shown:
        yield [(f"  and {total - shown:,} more (--json lists them)", "dim")]
