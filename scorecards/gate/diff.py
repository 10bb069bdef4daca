"""The diff of two sides, as it is served."""

from everdict.schemas.diffs import (
    Coverage,
    IncomparableMetric,
    Missing,
    MissingCases,
    Overlap,
    PolicyMismatch,
    ScorecardDiff,
    Significance,
    TrialCaseDelta,
    TrialDiff,
)
from scorecards.gate.caps import Caps
from scorecards.gate.case_tests import CaseTest, case_tests
from scorecards.gate.comparison import Comparison
from scorecards.gate.metrics import metric_deltas
from scorecards.gate.sides import Side
from scorecards.gate.suite import suite_test
from scorecards.gate.tallies import Strata, Tally
from scorecards.gate.transitions import find_transitions, flip_shape, transition_shape


def diff_sides(baseline: Side, candidate: Side, rules: Significance | None = None) -> ScorecardDiff:
    rules, caps = rules or Significance(), Caps()
    comparison = Comparison(baseline, candidate)
    found = find_transitions(comparison)
    transitions = [transition for alike in found.by_change.values() for transition in alike.items]
    counts = {change: alike.total for change, alike in found.by_change.items()}
    strata = Strata(comparison.tallies.values())
    mismatch = PolicyMismatch(baseline=baseline.stamp, candidate=candidate.stamp)
    diff = ScorecardDiff(
        baseline=baseline.harness,
        candidate=candidate.harness,
        comparability=comparison.comparability,
        experiment=comparison.experiment,
        metrics=caps.first("metrics", list(metric_deltas(baseline, candidate))),
        regressions=list(map(flip_shape, caps.first("regressions", found.broke.items, found.broke.total))),
        improvements=list(map(flip_shape, caps.first("improvements", found.fixed.items, found.fixed.total))),
        case_transitions=list(map(transition_shape, caps.first("caseTransitions", transitions, sum(counts.values())))),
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
        critical_cases=caps.first("criticalCases", comparison.critical_matchers) or None,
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
        return [_case_delta(case_id, tally, tests[tally]) for case_id, tally in caps.first(path, chosen)]

    return TrialDiff(
        **{name: getattr(rules, name) for name in Significance.model_fields},
        cases=served("trials.cases", cases),
        regressions=served("trials.regressions", [case for case in significant if case[1].delta < 0]),
        improvements=served("trials.improvements", [case for case in significant if case[1].delta > 0]),
        missing=_missing_cases(comparison, caps, "trials.missing"),
    )


def _case_delta(case_id: str, tally: Tally, test: CaseTest) -> TrialCaseDelta:
    return TrialCaseDelta(
        **dict(tally.rates(case_id)),
        z=test.z,
        method=test.method,
        p=test.p,
        significant=test.significant,
        fdr_suppressed=test.fdr_suppressed or None,
    )
