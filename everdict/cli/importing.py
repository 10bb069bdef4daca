"""This module prints what `everdict import` did."""

import shlex

from everdict.core.terminal import say
from everdict.core.text import counted
from everdict.errors import listed
from everdict.schemas.imports import ImportNote, ImportReport


def print_report(report: ImportReport) -> None:
    variants = f", {report.variants:,} variants" if report.variants > 1 else ""
    say(f"Wrote {', '.join(report.files)}: {counted(report.cases, 'case')}{variants}.")
    _print_notes(("Not carried over", "red"), report.left_out)
    _print_notes(("Carried over with a difference", "yellow"), report.differences)
    if held := {case_id for note in report.left_out for case_id in note.case_ids}:
        say(f"\n{counted(len(held), 'case')} cannot pass until you replace or remove the todo graders.")
    say(f"\nNext:\n\n    everdict run {shlex.quote(report.files[0])}\n")
    say("One failed case fails the run, as in promptfoo. To allow some, lower the eval's minPassRate.")


def _print_notes(heading: tuple[str, str], notes: list[ImportNote]) -> None:
    if notes:
        say("\n", heading)
    by_reason: dict[str, list[ImportNote]] = {}
    for note in notes:
        by_reason.setdefault(note.why, []).append(note)
    for why, alike in by_reason.items():
        for note in alike:
            cases = f" ({listed(note.case_ids, 3)})" if note.case_ids else ""
            say(f"  {note.what}", (cases, "dim"))
        say(f"    {why}")
