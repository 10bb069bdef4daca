"""This module prints a gate's decision or a diff: the main reason, the figures, the cases and the dataset's changes."""

import re
import shutil
import textwrap
from collections.abc import Iterator

from everdict.cli.groups import print_new_causes
from everdict.client import Client
from everdict.core.terminal import Line, say, say_lines, table_lines
from everdict.core.text import counted, one_line
from everdict.schemas.diffs import CaseRates, ScorecardDiff
from everdict.schemas.gate_decisions import GateEvidence
from everdict.schemas.gate_records import GateRecord
from everdict.schemas.reuse import ReuseReport
from everdict.wording.decisions import FIGURES_SHOWN, HEADLINES, main_reason, other_reasons
from everdict.wording.diffs import cautions, changed_cases, suite_in_words
from everdict.wording.explanations import in_one_line
from everdict.wording.figures import FLAKY, case_groups, dataset_changes, figures, figures_title, passes, task_and_id
from everdict.wording.reuse import shown_differences

_CASES_SHOWN = 10
_SHOWN_IF_HARMLESS = 3
_DIFF_STYLES = {"-": "red", "+": "green"}
_NO_BREAK = "\N{NO-BREAK SPACE}"


def say_wrapped(text: str, first: str = "", rest: str = "") -> None:
    say_lines(_wrapped(text, first, rest))


def _wrapped(text: str, first: str = "", rest: str = "") -> Iterator[Line]:
    width = min(shutil.get_terminal_size().columns, 110)
    options = {"break_long_words": False, "break_on_hyphens": False}
    # A command in backticks is there to be copied, so no line may end inside it.
    text = re.sub("`[^`]*`", lambda command: command[0].replace(" ", _NO_BREAK), text)
    for line in textwrap.wrap(text, width, initial_indent=first, subsequent_indent=rest, **options):  # type: ignore[arg-type]
        yield [line.replace(_NO_BREAK, " ")]


def a_failure(client: Client, candidate: str, case: CaseRates, most: int = 300) -> str:
    failures = client.verdicts(case.failed_in or candidate, 1, outcome="failed", case_id=case.case_id)
    return "".join(in_one_line(failure, most) for failure in failures)


def print_decision(client: Client, decision: GateRecord) -> None:
    say_lines(decision_lines(client, decision))


def decision_lines(client: Client, decision: GateRecord) -> Iterator[Line]:
    evidence = decision.evidence
    headline, colour = HEADLINES[decision.decision]
    extra = f", after {counted(evidence.extra_runs, 'extra run')}" if evidence.extra_runs and not evidence.reuse else ""
    yield [(f"Gate: {headline.upper()}", colour), f"  against the baseline {decision.baseline}{extra}"]
    yield from _wrapped(main_reason(decision))
    if evidence.reuse:
        for sentence in (evidence.reuse.summary, *evidence.reuse.notes):
            yield from _wrapped(sentence)
    yield from figure_lines(evidence)
    for title, cases, total in case_groups(evidence):
        yield from case_lines(client, decision.candidate, title, cases, total)
    if evidence.reuse:
        yield from _difference_lines(evidence.reuse)
    if others := other_reasons(decision):
        yield [("\nAlso", "bold")]
        for reason in others:
            yield from _wrapped(reason, "- ", "  ")
    yield from change_lines(evidence)
    if evidence.broken:
        failed_in = evidence.broken[0].failed_in or decision.candidate
        yield [f"\nTo see what the agent did: everdict results {failed_in} --case CASE"]
    elif decision.decision == "pass" and evidence.suspects:
        # The same recorded replies would only give the same trials again.
        live = " --no-reuse" if evidence.reuse and evidence.reuse.reused_calls else ""
        yield [f"\nNone is proven broken. For more evidence: everdict run EVAL --baseline latest --trials 8{live}"]


def _difference_lines(report: ReuseReport) -> Iterator[Line]:
    for shown in shown_differences(report):
        yield [(f"\n{shown.title}", "bold")]
        yield from _wrapped(shown.cases)
        for line in shown.lines:
            yield [(f"  {line}", _DIFF_STYLES.get(line[:1], "dim"))]


def figure_lines(compared: GateEvidence | ScorecardDiff) -> Iterator[Line]:
    rows: list[Line] = [[*row[:4], (row.reading, row.colour)] for row in figures(compared)]
    if rows:
        heading: Line = [(word, "bold") for word in (figures_title(compared), "Baseline", "Now", "Change", "")]
        yield []
        yield from table_lines([heading, *rows[:FIGURES_SHOWN]])
        yield from _more(len(rows), FIGURES_SHOWN)


def case_lines(client: Client, candidate: str, title: str, cases: list[CaseRates], total: int) -> Iterator[Line]:
    most = _SHOWN_IF_HARMLESS if title == FLAKY else _CASES_SHOWN
    yield [(f"\n{title} ({total:,})", "bold"), ("  passes in the baseline → now", "dim")]
    for case in cases[:most]:
        if case.task:
            yield [f"- {one_line(case.task, 100)}"]
        why = a_failure(client, candidate, case, 70)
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


def print_diff(client: Client, diff: ScorecardDiff, baseline: str, candidate: str) -> None:
    say((f"{diff.baseline} → {diff.candidate}", "bold"))
    for caution in cautions(diff):
        say_wrapped(caution, "! ", "  ")
    if diff.suite:
        say_wrapped(suite_in_words(diff.suite))
    say_lines(figure_lines(diff))
    for title, (cases, total) in changed_cases(diff).items():
        if cases:
            say_lines(case_lines(client, candidate, title, cases, total))
    say_lines(change_lines(diff))
    if not diff.policy_unresolvable:
        print_new_causes(client.groups(candidate, baseline=baseline, case_ids=False))
    if diff.trials is None and diff.transition_counts.get("broke"):
        say(f"\nOne trial cannot tell a break from a flake. To confirm: everdict run EVAL --baseline {baseline}")
    else:
        say(f"\nFor a decision: everdict gate {baseline} {candidate}")
