"""This module sorts every case that moved or is flaky into groups. A diff and a decision list only the first."""

from collections import defaultdict

from everdict.schemas.base import Shape
from everdict.schemas.diffs import CaseChanges, CaseRates, Significance
from scorecards.rules.gate.comparison import Comparison
from scorecards.rules.gate.figures import Caps, case_changes
from scorecards.rules.gate.tallies import Strata, case_tests

FAIL_NOW, BROKEN, COLLAPSED = "Fail now", "Broken", "May be broken, in too few trials to be sure"
PASS_NOW, FIXED, RECOVERED = "Pass now", "Fixed", "Failed every time, and pass every time now"
LOWER, HIGHER, UNCHANGED = "Lower, but it may only be flaky", "Higher, but it may only be flaky", "As flaky as before"
TITLES = (FAIL_NOW, BROKEN, COLLAPSED, LOWER, PASS_NOW, FIXED, RECOVERED, HIGHER, UNCHANGED)


class EveryChange(Shape):
    by_title: dict[str, list[CaseRates]]
    in_the_dataset: CaseChanges


def every_change(comparison: Comparison) -> EveryChange:
    strata = Strata(comparison.tallies.values())
    tests = case_tests(strata, Significance()) if comparison.has_trials and strata else {}
    by_title = defaultdict(list)
    for case_id, tally in sorted(comparison.tallies.items(), key=lambda case: -abs(case[1].delta)):
        if tally.delta or tally.fails_at_times:
            case = tally.rates(case_id, comparison.task_of(case_id))
            by_title[title_of(case, significant=tally in tests and tests[tally].significant)].append(case)
    return EveryChange(by_title=by_title, in_the_dataset=case_changes(comparison, Caps(most=None)))


def title_of(case: CaseRates, *, significant: bool) -> str:
    if case.delta == 0:
        return UNCHANGED
    if case.baseline_trials == case.candidate_trials == 1:
        drop, gain = FAIL_NOW, PASS_NOW
    elif significant:
        drop, gain = BROKEN, FIXED
    elif abs(case.delta) == 1:
        drop, gain = COLLAPSED, RECOVERED
    else:
        drop, gain = LOWER, HIGHER
    return drop if case.delta < 0 else gain
