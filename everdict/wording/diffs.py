"""This module words a diff of two scorecards for the terminal and the pages."""

from collections.abc import Iterator

from everdict.core import limits
from everdict.core.ids import is_derived
from everdict.core.metric_names import metric_label
from everdict.core.text import counted, one_line
from everdict.schemas.diffs import CaseRates, Change, ScorecardDiff, SuiteTest
from everdict.wording.explanations import p_in_words


def suite_in_words(suite: SuiteTest) -> str:
    low, high = suite.interval.low * 100, suite.interval.high * 100
    moved = f"The pass rate moved by {suite.difference * 100:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"
    if suite.significant:
        reading = f"On these very cases, that drop is more than chance ({p_in_words(suite.p)})."
    else:
        reading = "That gain is more than chance." if low > 0 else "That is within what chance can do."
    return f"{moved} over {counted(suite.cases, 'shared case')}. {reading}"


def cautions(diff: ScorecardDiff) -> Iterator[str]:
    yield from (f"Not the same experiment: {confound.detail}" for confound in diff.experiment.confounds)
    yield from (f"Cannot be verified: {axis.detail}" for axis in diff.experiment.unverified)
    if diff.policy_unresolvable or diff.policy_mismatch:
        yield "Their verdict policies differ or cannot be resolved, so their verdicts do not mean the same."
    missing = diff.missing
    one_sided = {
        "measured only in the baseline": list(map(metric_label, missing.metrics_only_in_baseline)),
        "measured only in the candidate": list(map(metric_label, missing.metrics_only_in_candidate)),
        "not run in the candidate": [] if diff.changes.removed else missing.cases_only_in_baseline,
        "not run in the baseline": [] if diff.changes.added else missing.cases_only_in_candidate,
        "with no verdict on one side": missing.unscored_cases,
    }
    for where, names in one_sided.items():
        if any(map(is_derived, names)):
            total = "many cases" if len(names) >= limits.INLINE_ITEMS else counted(len(names), "case")
            yield f"Left out, {where}: {total}"
        elif names:
            more = ", …" if len(names) > 5 else ""
            yield f"Left out, {where}: {', '.join(one_line(name, 40) for name in names[:5])}{more}"


def changed_cases(diff: ScorecardDiff) -> dict[str, tuple[list[CaseRates], int]]:
    """Returns, by title, the listed cases and their true number."""
    if diff.trials is None:
        return {"Fail now": _flipped_cases(diff, "broke"), "Pass now": _flipped_cases(diff, "fixed")}
    unproven = [case for case in diff.trials.cases if case.delta < 0 and not case.significant]
    collapsed: list[CaseRates] = [case for case in unproven if case.delta == -1]
    flaky: list[CaseRates] = [case for case in unproven if case.delta > -1]
    broken, fixed = diff.trials.regressions, diff.trials.improvements
    return {
        "Broken": (list(broken), diff.totals.get("trials.regressions", len(broken))),
        "May be broken, in too few trials to be sure": (collapsed, len(collapsed)),
        "Lower, but it may only be flaky": (flaky, len(flaky)),
        "Fixed": (list(fixed), diff.totals.get("trials.improvements", len(fixed))),
    }


def _flipped_cases(diff: ScorecardDiff, change: Change) -> tuple[list[CaseRates], int]:
    """With one trial a side, a case's rate is 0 or 1."""
    before, now = (0, 1) if change == "fixed" else (1, 0)
    rates = {"baseline_rate": before, "baseline_trials": 1, "candidate_rate": now, "candidate_trials": 1}
    flipped = [case for case in diff.case_transitions if case.change == change]
    cases = [CaseRates(case_id=case.case_id, task=case.task, delta=now - before, **rates) for case in flipped]
    return cases, diff.transition_counts.get(change, 0)
