"""Evidence that a gate needs and does not have."""

from collections.abc import Iterator

from everdict.schemas.gates import GatePolicy, GateReason
from everdict.text import counted
from scorecards.gate.comparison import Comparison
from scorecards.gate.wording import how_to_renew, listed

_MEASURED_BY_EVERY_INGEST = ("tool_calls", "usd", "span")


def gaps(comparison: Comparison, policy: GatePolicy) -> Iterator[GateReason]:
    """Those that the policy tolerates are marked, and still listed."""
    yield from _missing_verdicts(comparison, policy)
    yield from _missing_cases(comparison, policy)
    yield from _missing_metrics(comparison, policy)
    for metric in comparison.kind_changes:
        detail = f"{metric} is a label on one side and a number on the other. {_renew(comparison)}"
        waived = policy.comparability == "allow_partial" and policy.allow_metric_kind_change
        yield GateReason(kind="kind_changed", detail=detail, metric=metric, waived=waived or None)
    if _over(fraction := comparison.unmeasured_fraction, policy.max_unmeasured_fraction):
        detail = f"On one side {fraction:.1%} of the scores could not be measured. `everdict results` says why."
        yield GateReason(kind="unmeasured_evidence", detail=detail, fraction=fraction)


def _renew(comparison: Comparison) -> str:
    return f"Record a new baseline {how_to_renew(comparison.candidate)}."


def _over(value: float, limit: float | None) -> bool:
    return limit is not None and value > limit


def _missing_verdicts(comparison: Comparison, policy: GatePolicy) -> Iterator[GateReason]:
    """`allow_partial` alone does not cover these, or an outage would pass on whatever happened to run."""
    for name, coverage in comparison.coverage.items():
        if count := coverage.trials_without_verdict:
            fraction = count / coverage.trials
            detail = (
                f"The {name} has no verdict for {count:,} of {counted(coverage.trials, 'trial')}. "
                f"Run `everdict retry {comparison.sides[name].id}`, and gate its result."
            )
            waived = fraction <= (policy.max_unmeasured_fraction or 0)
            yield GateReason(
                kind="missing_verdicts", detail=detail, count=count, fraction=fraction, waived=waived or None
            )


def _missing_cases(comparison: Comparison, policy: GatePolicy) -> Iterator[GateReason]:
    partial = policy.comparability == "allow_partial" and bool(comparison.tallies)
    too_many = _over(comparison.missing_cases, policy.max_missing_cases)
    tolerated = partial and not too_many and not _over(comparison.missing_fraction, policy.max_missing_fraction)
    record = f"Run the same cases on both sides, or record a new baseline {how_to_renew(comparison.candidate)}."
    for cases, problem, advice, waived in (
        (comparison.only_in_baseline, "The candidate lacks", record, tolerated),
        (comparison.unscored, "One side has no verdict at all for", "`everdict results` says why.", tolerated),
        (comparison.only_in_candidate, "The baseline lacks", record, partial),
    ):
        if cases:
            detail = f"{problem} {counted(len(cases), 'case')}: {listed(cases)}. {advice}"
            yield GateReason(kind="missing_cases", detail=detail, count=len(cases), waived=waived or None)


def _nothing_asks_for(metric: str, comparison: Comparison, policy: GatePolicy) -> bool:
    rules = comparison.candidate.policy.metrics if comparison.candidate.policy else []
    return (
        metric in _MEASURED_BY_EVERY_INGEST
        and any(side.ingested for side in comparison.sides.values())
        and policy.max_metric_loss_fraction is None
        and all(rule.authority == "observational" for rule in rules if rule.match.metric == metric)
    )


def _missing_metrics(comparison: Comparison, policy: GatePolicy) -> Iterator[GateReason]:
    for metric in comparison.metric_coverage:
        before, after = metric.baseline_measured, metric.candidate_measured
        if (before and after >= before) or _nothing_asks_for(metric.metric, comparison, policy):
            continue
        loss = (before - after) / before if before else 0.0
        detail = (
            f"The candidate lost {loss:.1%} of the measurements of {metric.metric}. `everdict results` says why."
            if before
            else f"The baseline never measured {metric.metric}. {_renew(comparison)}"
        )
        waived = policy.comparability == "allow_partial" and not _over(loss, policy.max_metric_loss_fraction)
        yield GateReason(
            kind="missing_metrics", detail=detail, metric=metric.metric, fraction=loss, waived=waived or None
        )
