"""This module finds where a candidate's cost could have risen without the gate seeing it."""

from collections.abc import Iterator

from everdict.core.text import counted
from everdict.schemas.gate_decisions import GateReason
from scorecards.rules.gate.comparison import Comparison
from scorecards.rules.gate.metrics import named_limits
from scorecards.rules.gate.sides import TOKENS, Side
from scorecards.rules.gate.suite import stratified_p
from scorecards.rules.gate.tallies import Strata, Tally
from scorecards.rules.gate.wording import how_to_renew

_MOST_LOST = 0.2


def unseen_cost(comparison: Comparison) -> Iterator[GateReason]:
    """An agent that moved its spending to calls that nobody counts would otherwise look no dearer."""
    baseline = comparison.baseline
    if baseline.ingested or comparison.candidate.ingested:
        return
    limits = named_limits(comparison.policy, comparison.candidate)
    for name in ("usd", TOKENS):
        if name not in baseline.metrics:
            continue
        if limits.get(name) is False:
            return
        tallies = _trials_with_a_known_cost(comparison, name)
        # Where a grader measures the cost, a trial that lacks it is a lost measurement like any other.
        reason = None if baseline.metrics[name].rule else _loss(comparison, name, tallies)
        if reason:
            yield reason
        # Tokens stand in only where the baseline's cost is unknown.
        if (reason and not reason.waived) or _was_always_known(tallies):
            return


def _loss(comparison: Comparison, name: str, tallies: dict[str, Tally]) -> GateReason | None:
    """A trial with no model call counts as unknown too, since it may have made any number in another way."""
    worse = [case_id for case_id, tally in tallies.items() if tally.candidate_rate < tally.baseline_rate]
    if not worse:
        return None
    loss = sum(tally.baseline_rate - tally.candidate_rate for tally in tallies.values()) / len(tallies)
    # A call that timed out has no counts either. Where the baseline had such trials, more of them may be chance.
    is_plain = _was_always_known(tallies) or (loss > 0.5 and name not in comparison.candidate.metrics)
    if not is_plain and stratified_p(Strata(tallies.values())) > comparison.policy.suite_alpha:
        return None
    detail = (
        f"In {len(worse):,} of {counted(len(tallies), 'case')}, the candidate's {name} is unknown or known only in "
        f"part, so a rise could not be seen: {comparison.names_of(worse)}."
    )
    waived = loss <= _MOST_LOST + 1e-9
    advice = None if waived else _advice(comparison, name)
    return GateReason(
        kind="missing_metrics", detail=detail, advice=advice, metric=name, fraction=loss, waived=waived or None
    )


def _was_always_known(tallies: dict[str, Tally]) -> bool:
    return all(tally.baseline_rate == 1 for tally in tallies.values())


def _trials_with_a_known_cost(comparison: Comparison, name: str) -> dict[str, Tally]:
    """Only cases with a finished trial on both sides count, since a crash explains why a cost is absent."""
    tallies = {}
    for case_id in comparison.tallies:
        known_before, before = _known_and_finished(comparison.baseline, case_id, name)
        known_now, now = _known_and_finished(comparison.candidate, case_id, name)
        if before and now:
            tallies[case_id] = Tally(known_before, before, known_now, now)
    return tallies


def _known_and_finished(side: Side, case_id: str, name: str) -> tuple[int, int]:
    known = 0
    if series := side.metrics.get(name):
        known = len(series.values.get(case_id, ()))
        if case_id in side.undercounted:
            known -= len(side.undercounted[case_id] & series.by_number(case_id).keys())
    return known, sum(trial.measured is not None for trial in side.cases[case_id].trials)


def _advice(comparison: Comparison, name: str) -> str:
    how = how_to_renew(comparison.candidate)
    return (
        "Those trials show no model call, a call with no price or no token counts, a call past the gateway, or a trace "
        "with gaps. Have each call counted, as by giving its model prices. "
        f"If the change was meant, record a new baseline {how}, adding --force REASON. "
        f"To stop watching {name}, set it to false in gate.policy.metrics."
    )
