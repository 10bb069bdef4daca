"""This module finds where a candidate's cost could have risen without the gate seeing it."""

from collections.abc import Collection, Iterator

from everdict.core.text import counted
from everdict.schemas.gate_decisions import GateReason
from scorecards.rules.gate.comparison import Comparison
from scorecards.rules.gate.metrics import named_limits
from scorecards.rules.gate.sides import TOKENS, Side

# A call that the provider failed has no counts either, so a few more undercounted trials may be chance.
_MOST_NEWLY_UNDERCOUNTED = 0.2


def unseen_cost(comparison: Comparison) -> Iterator[GateReason]:
    """Tokens stand in where the baseline reported no cost."""
    baseline, candidate = comparison.baseline, comparison.candidate
    name = "usd" if "usd" in baseline.metrics else TOKENS
    if name not in baseline.metrics or baseline.ingested or candidate.ingested:
        return
    if name in candidate.metrics:
        yield from _undercounted(comparison, name)
    else:
        yield from _no_longer_reported(comparison, name)


def _no_longer_reported(comparison: Comparison, name: str) -> Iterator[GateReason]:
    """A model with no known price would otherwise pass at any cost."""
    baseline, candidate = comparison.baseline, comparison.candidate
    before = baseline.metrics[name]
    if before.rule:
        return
    finished = [key for key in comparison.tallies if any(one.measured for one in candidate.cases[key].trials)]
    reported = sum(len(before.values.get(case_id, ())) for case_id in finished)
    # A cost that few trials had may be absent by chance.
    if reported > len(finished) * baseline.trials / 2 and name not in named_limits(comparison.policy, candidate):
        detail = f"The baseline reported {name}, but no trial of the candidate did, so a rise could not be seen."
        advice = f"Report it again, as by giving the model prices, or set `{name}: false` in `gate.policy.metrics`."
        yield GateReason(kind="missing_metrics", detail=detail, advice=advice, metric=name, fraction=1)


def _undercounted(comparison: Comparison, name: str) -> Iterator[GateReason]:
    """An agent that moved its spending to calls that nobody counts would otherwise look no dearer."""
    baseline, candidate = comparison.baseline, comparison.candidate
    if not candidate.undercounted or named_limits(comparison.policy, candidate).get(name) is False:
        return
    before, trials_before = _undercounted_and_finished(baseline, comparison.tallies)
    now, trials = _undercounted_and_finished(candidate, comparison.tallies)
    rise = now / max(trials, 1) - before / max(trials_before, 1)
    if rise > _MOST_NEWLY_UNDERCOUNTED:
        detail = (
            f"In {now:,} of the candidate's {counted(trials, 'trial')}, a model call went past the gateway, has no "
            f"token counts, or may be in a missing part of the trace. So a rise in {name} could not be seen."
        )
        advice = (
            f"`everdict results {candidate.id} --case CASE` shows a trace. Have every call counted, or set "
            f"`{name}: false` in `gate.policy.metrics`."
        )
        yield GateReason(kind="missing_metrics", detail=detail, advice=advice, metric=name, count=now, fraction=rise)


def _undercounted_and_finished(side: Side, case_ids: Collection[str]) -> tuple[int, int]:
    """Counts trials of these cases."""
    finished = sum(trial.measured is not None for case_id in case_ids for trial in side.cases[case_id].trials)
    return sum(side.undercounted[case_id] for case_id in case_ids), finished
