"""This module prints a scorecard's causes and slices."""

import sys
from collections.abc import Iterator

from everdict.cli.exits import Exit
from everdict.cli.process import open_client
from everdict.client import Client
from everdict.core.terminal import Line, say, say_json, say_lines, say_table, warn
from everdict.core.text import counted, one_line
from everdict.schemas.fixes import Fixes
from everdict.schemas.groups import CAUSE, TAG, Group, Groups
from everdict.schemas.scorecards import ScorecardRecord
from everdict.wording.explanations import case_label, percent
from everdict.wording.figures import task_and_id
from everdict.wording.fixes import fix_lists, fixes_caveat
from everdict.wording.groups import (
    CAUSES_SHOWN,
    concentration_in_words,
    cost_in_words,
    latency_in_words,
    reasons_in_words,
    size_in_words,
)

_TAGS_SHOWN = 5
_FIXES_SHOWN = 10


def show_groups(scorecard_id: str, by: str, as_json: bool) -> None:
    with open_client() as client:
        found = client.groups(scorecard_id, by, case_ids=as_json)
    if as_json:
        say_json(found.to_json())
    elif by != CAUSE:
        _print_slices(by, found.groups)
    elif found.groups:
        say_lines(_cause_lines(found, len(found.groups), whole=True))
        say((f"\nThe trials of one cause: everdict results {scorecard_id} --group KEY", "dim"))
        if any(group.kind == "judge" and not group.by_model for group in found.groups):
            say((f"To have a model group the judges' reasons: everdict group-reasons {scorecard_id}", "dim"))
    else:
        say("No trial has failed or ended in an error.")
    if not as_json and (others := [name for name in found.slices if name != by]):
        say((f"--by also takes {one_line(', '.join(others), 300)}.", "dim"))


def group_reasons(scorecard_id: str, model: str | None, *, dry_run: bool, as_json: bool) -> None:
    with open_client() as client:
        report = client.group_reasons(scorecard_id, model, dry_run=True)
        if not dry_run:
            warn(reasons_in_words(report))
            report = client.group_reasons(scorecard_id, model)
    if as_json:
        say_json(report.to_json())
    else:
        if report.grouped:
            show_groups(scorecard_id, CAUSE, as_json=False)
        say(reasons_in_words(report))
    if report.problem:
        sys.exit(Exit.COULD_NOT_TELL)


def print_fixes(fixes: Fixes) -> None:
    say((f"\nSince {fixes.since}", "bold"), ("  passes then → now", "dim"))
    for title, colour, total, cases in fix_lists(fixes, _FIXES_SHOWN):
        say((f"{title} ({total:,})", colour))
        for case, passes in cases:
            say(f"  {case_label(case.case_id, case.task, 80)}  ", (passes, "dim"))
        if total > len(cases):
            say((f"  and {total - len(cases):,} more", "dim"))
    say((fixes_caveat(fixes), "dim"))


def causes_of(client: Client, card: ScorecardRecord) -> Groups:
    """Says which are new if the scorecard was gated."""
    return client.groups(card.id, baseline=card.gate.baseline if card.gate else None, case_ids=False)


def print_weakest_tags(client: Client, card: ScorecardRecord, causes: Groups) -> None:
    # A gate has shown the tags that moved.
    if TAG not in causes.slices or card.decision or card.fixes or not card.orchestration.decides:
        return
    tags = client.groups(card.id, TAG, case_ids=False).groups
    if len(tags) > 1:
        say()
        _print_slices(TAG, tags[:_TAGS_SHOWN])
    if len(tags) > _TAGS_SHOWN:
        say((f"{len(tags) - _TAGS_SHOWN:,} more: everdict show {card.id} --by tag", "dim"))


def print_largest_causes(card: ScorecardRecord, causes: Groups) -> None:
    if not causes.groups:
        return
    say()
    say_lines(_cause_lines(causes, CAUSES_SHOWN, whole=False))
    more = len(causes.groups) - CAUSES_SHOWN
    lead = counted(more, "more cause") if more > 0 else "Examples"
    say((f"{lead}: everdict show {card.id} --by cause", "dim"))


def print_new_causes(causes: Groups) -> None:
    for title, groups in (
        ("New causes", [group for group in causes.groups if group.in_baseline == 0]),
        ("Causes no longer seen", causes.gone or []),
    ):
        if groups:
            say((f"\n{title} ({len(groups):,})", "bold"))
        for group in groups[:CAUSES_SHOWN]:
            say(f"- {group.name}  ", (size_in_words(group), "dim"))


def _cause_lines(causes: Groups, most: int, *, whole: bool) -> Iterator[Line]:
    total = sum(group.total for group in causes.groups)
    yield [(f"{counted(total, 'trial')} did not pass, for {counted(len(causes.groups), 'cause')}", "bold")]
    width = 0 if whole else max(len(size_in_words(group)) for group in causes.groups[:most])
    for group in causes.groups[:most]:
        colour = "yellow" if group.errors == group.total else "red"
        new = "  new since the baseline" if group.in_baseline == 0 else ""
        key = f"  key {group.key}" if whole else ""
        if whole:
            yield []
        yield [(size_in_words(group).rjust(width), colour), "  ", (group.name, "bold"), (new, "red"), (key, "dim")]
        for found in group.concentrations or ():
            yield [" " * width, f"  Far more often with {concentration_in_words(found)}"]
        if whole:
            for example in group.examples or ():
                yield [f"  - {task_and_id(example)}"]
                yield [(f"    {example.detail}", "dim")]


def _print_slices(by: str, groups: list[Group]) -> None:
    headings = (one_line(by, 40).upper(), "PASS RATE", "PASSED", "95% INTERVAL", "ERRORS", "$/TRIAL", "MEAN LATENCY")
    say_table([[(heading, "bold") for heading in headings], *map(_slice_row, groups)])


def _slice_row(group: Group) -> Line:
    rate = interval = "-"
    if group.pass_rate is not None and group.interval:
        rate, interval = percent(group.pass_rate), f"{group.interval.low:.0%} to {group.interval.high:.0%}"
    passed, errors = f"{group.passed:,} of {group.total:,}", f"{group.errors:,}"
    return [one_line(group.name, 40), rate, passed, interval, errors, cost_in_words(group), latency_in_words(group)]
