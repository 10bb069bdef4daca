"""This module finds where a candidate's cost could have risen without the gate seeing it."""

from collections.abc import Iterator

from everdict.core.text import counted
from everdict.schemas.gate_decisions import GateReason
from scorecards.rules.gate.comparison import Comparison
from scorecards.rules.gate.metrics import named_limits
from scorecards.rules.gate.sides import TOKENS, Side
from scorecards.rules.gate.suite import stratified_p
from scorecards.rules.gate.tallies import Strata, Tally

_MOST_LOST = 0.2


def unseen_cost(comparison: Comparison) -> Iterator[GateReason]:
    """Tokens stand in where the baseline reported no cost."""
    baseline, candidate = comparison.baseline, comparison.candidate
    name = "usd" if "usd" in baseline.metrics else TOKENS
    # Where a grader measures the cost, a trial that lacks it is a lost measurement like any other.
    if name not in baseline.metrics or baseline.metrics[name].rule or baseline.ingested or candidate.ingested:
        return
    if name in candidate.metrics:
        yield from _known_less_often(comparison, name)
    else:
        yield from _no_longer_reported(comparison, name)


def _no_longer_reported(comparison: Comparison, name: str) -> Iterator[GateReason]:
    """A model with no known price would otherwise pass at any cost."""
    baseline, candidate = comparison.baseline, comparison.candidate
    before = baseline.metrics[name]
    finished = [key for key in comparison.tallies if any(one.measured for one in candidate.cases[key].trials)]
    reported = sum(len(before.values.get(case_id, ())) for case_id in finished)
    # A cost that few trials had may be absent by chance.
    if reported > len(finished) * baseline.trials / 2 and name not in named_limits(comparison.policy, candidate):
        detail = f"The baseline reported {name}, but no trial of the candidate did, so a rise could not be seen."
        advice = _advice(comparison, name)
        yield GateReason(kind="missing_metrics", detail=detail, advice=advice, metric=name, fraction=1)


def _known_less_often(comparison: Comparison, name: str) -> Iterator[GateReason]:
    """An agent that moved its spending to calls that nobody counts would otherwise look no dearer.

    A trial with no model call counts as unknown too, since it may have made any number in another way.
    """
    if named_limits(comparison.policy, comparison.candidate).get(name) is False:
        return
    tallies = _trials_with_a_known_cost(comparison, name)
    worse = [case_id for case_id, tally in tallies.items() if tally.candidate_rate < tally.baseline_rate]
    if not worse:
        return
    loss = sum(tally.baseline_rate - tally.candidate_rate for tally in tallies.values()) / len(tallies)
    # A call that timed out has no counts either. Where the baseline had such trials, more of them may be chance.
    was_always_known = all(tally.baseline_rate == 1 for tally in tallies.values())
    if not was_always_known and stratified_p(Strata(tallies.values())) > comparison.policy.suite_alpha:
        return
    detail = (
        f"In {len(worse):,} of {counted(len(tallies), 'case')}, the candidate's {name} is unknown or known only in "
        f"part, so a rise could not be seen: {comparison.names_of(worse)}."
    )
    waived = loss <= _MOST_LOST + 1e-9
    advice = None if waived else _advice(comparison, name)
    yield GateReason(
        kind="missing_metrics", detail=detail, advice=advice, metric=name, fraction=loss, waived=waived or None
    )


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
    series = side.metrics[name]
    known = len(series.values.get(case_id, ()))
    if case_id in side.undercounted:
        known -= len(side.undercounted[case_id] & series.by_number(case_id).keys())
    return known, sum(trial.measured is not None for trial in side.cases[case_id].trials)


def _advice(comparison: Comparison, name: str) -> str:
    return (
        "A model needs a price in `prices`, a reply needs token counts, and a call reaches the gateway only if its "
        "base URL is the provider's or is in `harness.env`. "
        f"`everdict export {comparison.candidate.id} -o results.jsonl` has the traces. "
        f"To go on without it, set `{name}: false` in `gate.policy.metrics`."
    )
