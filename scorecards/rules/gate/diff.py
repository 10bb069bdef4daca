"""This module builds the diff of two sides, as it is served."""

from typing import Generic, NamedTuple, TypeVar, get_args

from everdict.core import limits
from everdict.schemas.diffs import (
    CaseRates,
    CaseTransition,
    Change,
    Coverage,
    IncomparableMetric,
    MetricFlip,
    Missing,
    MissingCases,
    Overlap,
    PolicyMismatch,
    ScorecardDiff,
    Significance,
    TrialCaseDelta,
    TrialDiff,
)
from everdict.schemas.gate_decisions import GatePolicy
from scorecards.rules.gate.comparison import Comparison, critical_matchers
from scorecards.rules.gate.figures import Caps, figures
from scorecards.rules.gate.sides import Check, Side, TrialEvidence
from scorecards.rules.gate.suite import suite_test
from scorecards.rules.gate.tallies import CaseTest, Strata, Tally, case_tests

ItemT = TypeVar("ItemT")

_CHANGES: dict[tuple[bool | None, bool | None], Change] = {
    (True, False): "broke",
    (False, True): "fixed",
    (True, True): "same",
    (False, False): "same",
}

# Plain tuples, since most of them are counted but never served.
_Transition = tuple[str, int | None, bool | None, bool | None]
_Flip = tuple[str, int | None, Check, Check]


class Sample(Generic[ItemT]):
    """A sample holds as many items of a long list as an answer can hold, and the number of all."""

    def __init__(self) -> None:
        self.items: list[ItemT] = []
        self.total = 0

    def add(self, item: ItemT) -> None:
        self.total += 1
        if self.total <= limits.INLINE_ITEMS:
            self.items.append(item)


class Transitions(NamedTuple):
    by_change: dict[Change, Sample[_Transition]]
    broke: Sample[_Flip]
    fixed: Sample[_Flip]


def diff_sides(baseline: Side, candidate: Side, rules: Significance | None = None) -> ScorecardDiff:
    rules, caps = rules or Significance(), Caps()
    comparison = Comparison(baseline, candidate, GatePolicy())
    found = _find_transitions(comparison)
    transitions = [transition for alike in found.by_change.values() for transition in alike.items]
    counts = {change: alike.total for change, alike in found.by_change.items()}
    strata = Strata(comparison.tallies.values())
    mismatch = PolicyMismatch(baseline=baseline.stamp, candidate=candidate.stamp)
    diff = ScorecardDiff(
        baseline=baseline.harness,
        candidate=candidate.harness,
        comparability=comparison.comparability,
        experiment=comparison.experiment,
        **figures(comparison, caps)._asdict(),
        regressions=list(map(_flip_shape, caps.first("regressions", found.broke.items, found.broke.total))),
        improvements=list(map(_flip_shape, caps.first("improvements", found.fixed.items, found.fixed.total))),
        case_transitions=[
            _transition_shape(comparison, one)
            for one in caps.first("caseTransitions", transitions, sum(counts.values()))
        ],
        transition_counts=counts,
        transitions_unavailable=bool(comparison.unresolvable) or None,
        missing=_missing(comparison, caps),
        overlap=_overlap(comparison),
        metric_coverage=caps.first("metricCoverage", comparison.metric_coverage),
        coverage=Coverage(baseline=comparison.coverage["baseline"], candidate=comparison.coverage["candidate"]),
        incomparable=[IncomparableMetric(metric=name) for name in caps.first("incomparable", comparison.kind_changes)],
        suite=suite_test(strata, rules.suite_alpha) if strata and comparison.comparability != "none" else None,
        trials=_trials(comparison, strata, rules, caps) if comparison.has_trials and strata else None,
        policy_mismatch=mismatch if comparison.policies_differ else None,
        policy_unresolvable=comparison.unresolvable or None,
        critical_cases=caps.first("criticalCases", critical_matchers(candidate)) or None,
    )
    return caps.declare(diff)


def _overlap(comparison: Comparison) -> Overlap:
    return Overlap(
        shared_cases=len(comparison.shared),
        baseline_cases=len(comparison.baseline.cases),
        candidate_cases=len(comparison.candidate.cases),
    )


def _missing_cases(comparison: Comparison, caps: Caps, path: str) -> MissingCases:
    return MissingCases(
        cases_only_in_baseline=caps.first(f"{path}.casesOnlyInBaseline", comparison.only_in_baseline),
        cases_only_in_candidate=caps.first(f"{path}.casesOnlyInCandidate", comparison.only_in_candidate),
        unscored_cases=caps.first(f"{path}.unscoredCases", comparison.unscored),
    )


def _missing(comparison: Comparison, caps: Caps) -> Missing:
    lost = [metric.metric for metric in comparison.metric_coverage if not metric.candidate_measured]
    new = [metric.metric for metric in comparison.metric_coverage if not metric.baseline_measured]
    return Missing(
        **dict(_missing_cases(comparison, caps, "missing")),
        metrics_only_in_baseline=caps.first("missing.metricsOnlyInBaseline", lost),
        metrics_only_in_candidate=caps.first("missing.metricsOnlyInCandidate", new),
    )


def _trials(comparison: Comparison, strata: Strata, rules: Significance, caps: Caps) -> TrialDiff:
    tests = case_tests(strata, rules)
    order = {tally: (tally.delta >= 0, test.p) for tally, test in tests.items()}
    cases = sorted(comparison.tallies.items(), key=lambda case: order[case[1]])
    significant = [case for case in cases if tests[case[1]].significant]

    def served(path: str, chosen: list[tuple[str, Tally]]) -> list[TrialCaseDelta]:
        return [
            _case_delta(tally.rates(case_id, comparison.task_of(case_id)), tests[tally])
            for case_id, tally in caps.first(path, chosen)
        ]

    return TrialDiff(
        **{name: getattr(rules, name) for name in Significance.model_fields},
        cases=served("trials.cases", cases),
        regressions=served("trials.regressions", [case for case in significant if case[1].delta < 0]),
        improvements=served("trials.improvements", [case for case in significant if case[1].delta > 0]),
        missing=_missing_cases(comparison, caps, "trials.missing"),
    )


def _case_delta(rates: CaseRates, test: CaseTest) -> TrialCaseDelta:
    return TrialCaseDelta(
        **dict(rates),
        z=test.z,
        method=test.method,
        p=test.p,
        significant=test.significant,
        fdr_suppressed=test.fdr_suppressed or None,
    )


def _find_transitions(comparison: Comparison) -> Transitions:
    """Compares trials of the same case and number."""
    found = Transitions({change: Sample() for change in get_args(Change)}, Sample(), Sample())
    numbered, judged = comparison.has_trials, not comparison.unresolvable
    for case_id in comparison.shared:
        pairs = zip(comparison.baseline.cases[case_id].trials, comparison.candidate.cases[case_id].trials, strict=False)
        for number, (old, new) in enumerate(pairs):
            trial = number if numbered else None
            if judged:
                change = _CHANGES.get((old.verdict, new.verdict), "unmeasured")
                found.by_change[change].add((case_id, trial, old.verdict, new.verdict))
            if old.checks != new.checks:
                _add_flips(found, case_id, trial, old, new)
    return found


def _add_flips(found: Transitions, case_id: str, trial: int | None, old: TrialEvidence, new: TrialEvidence) -> None:
    before = {check.metric: check for check in old.checks}
    for check in new.checks:
        if check.metric in before and before[check.metric].passed != check.passed:
            (found.fixed if check.passed else found.broke).add((case_id, trial, before[check.metric], check))


def _transition_shape(comparison: Comparison, transition: _Transition) -> CaseTransition:
    case_id, trial, old, new = transition
    change = _CHANGES.get((old, new), "unmeasured")
    return CaseTransition(
        case_id=case_id, task=comparison.task_of(case_id), trial=trial, baseline=old, candidate=new, change=change
    )


def _flip_shape(flip: _Flip) -> MetricFlip:
    case_id, trial, old, new = flip
    return MetricFlip(
        case_id=case_id,
        trial=trial,
        metric=new.metric,
        baseline=old.value,
        candidate=new.value,
        delta=new.value - old.value,
        pass_change="fixed" if new.passed else "broke",
    )
