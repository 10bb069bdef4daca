"""This module words what a gate reused, for the terminal, the reports and the pages."""

from typing import NamedTuple

from everdict.core.text import counted, one_line
from everdict.schemas.reuse import ReuseReport, SharedDifference

_NAMED = 5
_HARMLESS_SHOWN = 3
_BROKEN_SHOWN = 10


class ShownDifference(NamedTuple):
    title: str
    cases: str
    case_id: str
    lines: list[str]


def shown_differences(report: ReuseReport) -> list[ShownDifference]:
    """Returns the differences of the broken cases, and then the commonest others."""
    broken = [one for one in report.differences if one.broken][:_BROKEN_SHOWN]
    others = [one for one in report.differences if not one.broken][:_HARMLESS_SHOWN]
    return [
        ShownDifference(f"First difference: {one.place}", _cases(one), one.case_id, one.diff.splitlines())
        for one in (*broken, *others)
    ]


def _cases(difference: SharedDifference) -> str:
    names = ", ".join(one_line(case_id, 40) for case_id in difference.case_ids[:_NAMED])
    if difference.cases > _NAMED:
        names += f" and {difference.cases - _NAMED:,} more"
    shown = f"model call {difference.call} of " if difference.call else ""
    example = f" Below is {shown}{one_line(difference.case_id, 40)}." if difference.diff else ""
    return f"In {counted(difference.cases, 'case')}: {names}.{example}"
