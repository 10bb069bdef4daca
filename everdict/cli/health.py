"""This module prints a dataset's health: three lists of the cases that may themselves be at fault."""

from collections.abc import Sequence

from everdict.core.terminal import say
from everdict.core.text import counted, one_line
from everdict.schemas.health import DatasetHealth, NamedCase
from everdict.wording.health import ADVICE, TITLES, health_cautions, repeat_in_words


def print_health(health: DatasetHealth) -> None:
    if health.dataset_version is None:
        say("No scorecard that succeeded matches. Name a dataset, or make a scorecard with `everdict run EVAL`.")
        return
    size = f"{counted(health.cases, 'case')}, {counted(health.agents, 'agent')}"
    say((f"{health.scope.dataset}@{health.dataset_version}", "bold"), f": {size}")
    if (shown := health.scope.shown) and shown.subset:
        say((f"They ran only {counted(shown.cases, 'case')}.", "yellow"))
    for caution in health_cautions(health):
        say((caution, "yellow"))
    lists: dict[str, Sequence[tuple[NamedCase, str]]] = {
        "disputed": [
            (case, f"expected {case.expected}, but {case.agreeing:,} of {case.agents:,} said {case.answer}")
            for case in health.disputed
        ],
        "never_passed": [
            (case, f"{counted(case.failures, 'failure')} by {counted(case.agents, 'agent')}")
            for case in health.never_passed
        ],
        "repeats": [(repeat.cases[0], repeat_in_words(repeat)) for repeat in health.repeats],
    }
    for name, total in health.counts:
        _print_list(name, lists[name], total)


def _print_list(name: str, entries: Sequence[tuple[NamedCase, str]], total: int) -> None:
    say((f"\n{TITLES[name]} ({total:,})", "bold"))
    if total:
        say((ADVICE[name], "dim"))
    for case, finding in entries:
        say(f"- {one_line(case.task, 100)}")
        say("  ", (one_line(case.case_id, 40), "dim"), f"  {one_line(finding, 160)}")
    if total > len(entries):
        say((f"  and {total - len(entries):,} more (--limit shows them)", "dim"))
