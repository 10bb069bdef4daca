"""This module finds why two sides cannot be compared at all, and what evidence a gate needs and does not have.

A reason that the policy waives is marked, and still listed.
"""

from collections.abc import Collection, Iterable, Iterator

from everdict.core.metric_names import LATENCY, metric_label
from everdict.core.text import counted, one_line
from everdict.errors import suggest
from everdict.schemas.diffs import SideName
from everdict.schemas.gate_decisions import BASELINE_TRIALS, GatePolicy, GateReason
from scorecards.rules.gate.comparison import Comparison, critical_matchers
from scorecards.rules.gate.metrics import named_limits
from scorecards.rules.gate.sides import Side
from scorecards.rules.gate.suite import stratified_p
from scorecards.rules.gate.tallies import Strata, Tally
from scorecards.rules.gate.unseen_cost import unseen_cost
from scorecards.rules.gate.wording import how_to_renew

_MEASURED_BY_EVERY_INGEST = ("tool_calls", "usd", LATENCY)
_MOST_LOST = 0.2
_SEE_WHY = "`everdict results` says why."


def stands(reasons: Iterable[GateReason]) -> bool:
    return any(not reason.waived for reason in reasons)


def refusals(comparison: Comparison) -> Iterator[GateReason]:
    """The gravest come first."""
    for name, side in comparison.sides.items():
        yield from _untrusted_results(name, side)
    for name in comparison.unresolvable:
        detail = f"The verdict policy of the {name} is lost or was edited, so its verdicts are withheld."
        yield GateReason(kind="policy_unresolvable", detail=detail, advice="Run it again.")
    yield from _other_experiment(comparison)
    if comparison.unresolvable:
        return
    if comparison.policies_differ:
        detail = "The two sides reach a verdict by different rules."
        yield GateReason(kind="policy_mismatch", detail=detail, advice=_if_meant(comparison))
    elif comparison.comparability == "none":
        detail = f"No case can be compared. {_how_lost(comparison)}".rstrip()
        if comparison.shared:
            detail = "The two sides have no metric in common."
        yield GateReason(kind="no_shared_cases", detail=detail, advice=_if_meant(comparison, forced=True))


def _if_meant(comparison: Comparison, forced: bool = False) -> str:
    force = ", adding `--force REASON`" if forced else ""
    return f"If that was meant, record a new baseline {how_to_renew(comparison.candidate)}{force}."


def _untrusted_results(name: SideName, side: Side) -> Iterator[GateReason]:
    if not side.matches_receipts:
        detail = f"The results of the {name} are no longer the ones that were committed."
        yield GateReason(kind="input_diverged", detail=detail, advice="Run it again.")
    if side.replaced_verdicts:
        detail = (
            f"A retry of the {name} kept its passes and ran {counted(side.replaced_verdicts, 'failure')} again, "
            "which makes it look better than it is."
        )
        advice = "Gate the scorecard that was retried, or a fresh one."
        yield GateReason(kind="verdicts_replaced", detail=detail, advice=advice, count=side.replaced_verdicts)
    if side.mixed_agents:
        detail = f"Files under {{{{root}}}} changed between trials of the {name}, so it may hold two different agents."
        yield GateReason(kind="mixed_agents", detail=detail, advice="Run the whole eval again.")


def _other_experiment(comparison: Comparison) -> Iterator[GateReason]:
    policy = comparison.policy
    for confound in comparison.experiment.confounds:
        detail = f"{confound.detail} So a difference may not be the agent's ({confound.axis})."
        waived = confound.axis in policy.allow_confounds or None
        yield GateReason(kind="confounded", detail=detail, advice=_if_meant(comparison), waived=waived)
    for unknown in comparison.experiment.unverified:
        # A side on which nothing could start ran nowhere. Its missing verdicts stop it, and say why.
        if unknown.axis == "execution_world" and not comparison.tallies:
            continue
        detail = f"{unknown.detail} So this may not be the same experiment ({unknown.axis})."
        waived = policy.allow_unverified_identity or None
        yield GateReason(kind="identity_unverified", detail=detail, advice="Run both sides alike.", waived=waived)


def gaps(comparison: Comparison) -> Iterator[GateReason]:
    policy = comparison.policy
    yield from missing_verdicts(comparison)
    yield from _missing_cases(comparison)
    yield from _renamed_critical_cases(comparison)
    yield from _missing_metrics(comparison)
    yield from unseen_cost(comparison)
    yield from _dropped_metrics(comparison)
    for metric in comparison.kind_changes:
        detail = f"{metric} is a label on one side and a number on the other."
        waived = (policy.comparability != "require_full" and policy.allow_metric_kind_change) or None
        yield GateReason(kind="kind_changed", detail=detail, advice=_if_meant(comparison), metric=metric, waived=waived)
    if _over(fraction := comparison.unmeasured_fraction, policy.max_unmeasured_fraction):
        detail = f"On one side {fraction:.1%} of the scores could not be measured."
        yield GateReason(kind="unmeasured_evidence", detail=detail, advice=_SEE_WHY, fraction=fraction)
    stored = [comparison.verdicts["baseline"][case_id] for case_id in comparison.tallies]
    if stored and shows_no_drop(stored, policy):
        passed, trials = sum(verdicts.count(1) for verdicts in stored), sum(map(len, stored))
        detail = f"The baseline passed {passed:,} of {counted(trials, 'trial')}, so no drop from it could be seen."
        advice = f"Record a baseline that works {how_to_renew(comparison.candidate)}."
        yield GateReason(kind="blind_baseline", detail=detail, advice=advice)


def shows_no_drop(baseline: Collection[bytes], policy: GatePolicy) -> bool:
    """Says whether even an agent that failed every trial would pass against these verdicts."""
    collapses = Strata(Tally.of(verdicts, bytes(BASELINE_TRIALS)) for verdicts in baseline)
    return not any(tally.mostly_passed for tally in collapses) and stratified_p(collapses) > policy.suite_alpha / 2


def _over(value: float, limit: float | None) -> bool:
    return limit is not None and value > limit


def missing_verdicts(comparison: Comparison) -> Iterator[GateReason]:
    """`allow_partial` alone does not cover these, or an outage would pass on whatever happened to run."""
    for name, coverage in comparison.coverage.items():
        if count := coverage.trials_without_verdict:
            fraction = count / coverage.trials
            yield GateReason(
                kind="missing_verdicts",
                detail=f"The {name} has no verdict for {count:,} of {counted(coverage.trials, 'trial')}.",
                advice=f"Run `everdict retry {comparison.sides[name].id}`, and gate its result.",
                count=count,
                fraction=fraction,
                waived=fraction <= (comparison.policy.max_unmeasured_fraction or 0) or None,
            )


def _missing_cases(comparison: Comparison) -> Iterator[GateReason]:
    policy, lost = comparison.policy, comparison.lost
    strict = policy.comparability == "require_full"
    within_limits = not strict and bool(comparison.tallies) and not _too_many_missing(comparison)
    matchers = critical_matchers(comparison.baseline, comparison.candidate)
    stored_ids = {case_id: stored_id for stored_id, case_id in comparison.baseline.renamed.items()}
    if critical := [key for key in lost if any(matcher.matches(stored_ids.get(key, key)) for matcher in matchers)]:
        detail = (
            f"{counted(len(critical), 'critical case')} can no longer be compared: {comparison.names_of(critical)}."
        )
        advice = _if_meant(comparison, forced=True)
        yield GateReason(kind="critical_case_lost", detail=detail, advice=advice, count=len(critical))
    if lost and not within_limits:
        share = f"{len(lost):,} of the baseline's {counted(len(comparison.baseline.cases), 'case')}"
        detail = f"{share} can no longer be compared. {_how_lost(comparison)}"
        advice = _if_meant(comparison, forced=not strict)
        yield GateReason(kind="missing_cases", detail=detail, advice=advice, count=len(lost))

    same_cases = "Run the same cases on both sides."
    not_run = [] if comparison.removed else comparison.only_in_baseline
    if skipped := comparison.candidate.skipped_by_spot_check:
        # It may have all of the baseline's cases, and still have left out new ones that fail.
        detail = f"This spot check left out {counted(skipped, 'case')}, so it cannot pass a gate."
        yield GateReason(kind="missing_cases", detail=detail, advice="Run the whole eval.", count=skipped)
        not_run = []
    for cases, problem, advice, waived in (
        (not_run, "The candidate lacks", same_cases, within_limits and policy.comparability == "allow_partial"),
        (comparison.unscored, "One side has no verdict at all for", _SEE_WHY, within_limits),
        (comparison.only_in_candidate if strict else [], "The baseline lacks", _if_meant(comparison), False),
    ):
        if cases:
            detail = f"{problem} {counted(len(cases), 'case')}: {comparison.names_of(cases)}."
            yield GateReason(
                kind="missing_cases", detail=detail, advice=advice, count=len(cases), waived=waived or None
            )


def _renamed_critical_cases(comparison: Comparison) -> Iterator[GateReason]:
    """`criticalCases` names cases by their ids, so a new id would quietly make one ordinary."""
    matchers = critical_matchers(comparison.baseline, comparison.candidate)
    for old_id, new_id in sorted(comparison.baseline.renamed.items()):
        was_critical = any(matcher.matches(old_id) for matcher in matchers)
        if was_critical and new_id in comparison.candidate.cases and new_id not in comparison.critical:
            detail = f"The critical case {one_line(old_id, 80)} is now {comparison.name_of(new_id)}."
            advice = "Name its new id in `criticalCases`."
            yield GateReason(kind="critical_case_lost", detail=detail, advice=advice, count=1)


def _too_many_missing(comparison: Comparison) -> bool:
    policy = comparison.policy
    most = policy.max_missing_fraction
    if most is None and policy.comparability == "by_case":
        most = _MOST_LOST
    return _over(comparison.missing_cases, policy.max_missing_cases) or _over(comparison.missing_fraction, most)


def _how_lost(comparison: Comparison) -> str:
    reworded = comparison.changed["reworded"]
    ways = {
        "Removed": comparison.removed,
        "Reworded": [case_id for case_id in reworded if not comparison.moved_commit(case_id)],
        "With a git ref that has moved to another commit": list(filter(comparison.moved_commit, reworded)),
        "Graded differently, in a way that the baseline's stored trials cannot be": comparison.changed["not_regraded"],
    }
    return " ".join(f"{way}: {comparison.names_of(cases)}." for way, cases in ways.items() if cases)


def _nothing_asks_for(metric: str, comparison: Comparison) -> bool:
    rules = comparison.candidate.ladder.policy.metrics
    return (
        metric in _MEASURED_BY_EVERY_INGEST
        and any(side.ingested for side in comparison.sides.values())
        and comparison.policy.max_metric_loss_fraction is None
        and all(rule.authority == "observational" for rule in rules if rule.match.metric == metric)
    )


def _missing_metrics(comparison: Comparison) -> Iterator[GateReason]:
    policy, candidate = comparison.policy, comparison.candidate
    named = named_limits(policy, candidate)
    for name, limit in named.items():
        if limit and name not in candidate.metrics and comparison.tallies:
            detail = f"The policy limits {metric_label(name)}, but the candidate never measured it."
            advice = suggest(name, [metric_label(known) for known in candidate.metrics])
            yield GateReason(kind="missing_metrics", detail=detail, advice=advice or None, metric=name)
    for metric in comparison.metric_coverage:
        name, before, after = metric.metric, metric.baseline_measured, metric.candidate_measured
        if (before and after >= before) or named.get(name) is False or _nothing_asks_for(name, comparison):
            continue
        loss = (before - after) / before if before else 0.0
        if before:
            detail, advice = f"The candidate lost {loss:.1%} of the measurements of {metric_label(name)}.", _SEE_WHY
            limit_given = policy.comparability == "by_case" and policy.max_metric_loss_fraction is not None
            tolerant = policy.comparability == "allow_partial" or limit_given
            waived = tolerant and not _over(loss, policy.max_metric_loss_fraction)
        else:
            detail = f"The baseline never measured {metric_label(name)}, so it is not compared."
            advice, waived = _if_meant(comparison), policy.comparability != "require_full"
        yield GateReason(
            kind="missing_metrics", detail=detail, advice=advice, metric=name, fraction=loss, waived=waived or None
        )


def _dropped_metrics(comparison: Comparison) -> Iterator[GateReason]:
    """An eval may drop a grader or a judge, but a reviewer must hear of it, since it may have been about to block."""
    baseline = comparison.baseline
    for name in sorted(baseline.replaced_metrics - baseline.metrics.keys() - comparison.candidate.metrics.keys()):
        detail = f"The eval no longer measures {metric_label(name)}, so a change in it would go unseen."
        yield GateReason(kind="missing_metrics", detail=detail, metric=name, waived=True)
