"""This module words what a spot check fixed, for the terminal, Markdown and the pages."""

from collections.abc import Iterator
from typing import NamedTuple

from everdict.core.text import counted
from everdict.schemas.fixes import CaseFix, Fixes, FixKind

_KINDS: dict[FixKind, tuple[str, str]] = {
    "fixed": ("Fixed", "green"),
    "passesNow": ("Pass now, but were flaky or had no verdict", "green"),
    "broken": ("Fail now", "red"),
    "stillFailing": ("Still failing", "red"),
    "noVerdict": ("No verdict", "yellow"),
    "stillPassing": ("Still passing", "dim"),
    "new": ("Not run before", "dim"),
}


class FixList(NamedTuple):
    title: str
    colour: str
    total: int
    cases: list[tuple[CaseFix, str]]
    """Each comes with its passes before and now."""


def fix_lists(fixes: Fixes, most: int) -> Iterator[FixList]:
    for kind, total in fixes.counts.items():
        cases = [case for case in fixes.cases if case.change == kind][:most]
        yield FixList(*_KINDS[kind], total, [(case, _passes(case)) for case in cases])


def _passes(case: CaseFix) -> str:
    before = f"{case.passed_before}/{case.trials_before} → " if case.trials_before else ""
    return f"{before}{case.passed}/{case.trials}" + (", and the case was edited" if case.edited else "")


def fixes_caveat(fixes: Fixes) -> str:
    caveat = "This run is a subset, and is never a baseline. Run the whole eval to see what else has changed."
    if fixes.not_run:
        return f"Not run: {counted(fixes.not_run, 'case')} that had failed. {caveat}"
    return caveat
