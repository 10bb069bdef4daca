"""Whether a variant of a matrix is behind the best one by more than chance, by the gate's paired test."""

from collections import Counter
from collections.abc import Mapping

from everdict.schemas.matrices import Gap
from scorecards.rules.gate.suite import stratified_p
from scorecards.rules.gate.tallies import Strata, Tally

_ALPHA = 0.05

PairedCounts = Mapping[tuple[int, int, int], int]
"""How many cases had each (passes of the best, passes of the variant, failures of the variant)."""


def gap_from_best(cases: PairedCounts, *, trials: int, variants: int) -> Gap:
    """`trials` is for one case, and `variants` counts all that were compared, the best included."""
    # An error says nothing of the agent, so a variant is called worse only if it would be had they all passed.
    strata: Strata = Counter()
    for (best, _, failures), count in cases.items():
        strata[Tally(best, trials, trials - failures, trials)] += count
    # The results chose the best, so any variant could have come out behind any other.
    p = min(1.0, stratified_p(strata) * variants * (variants - 1))
    return Gap(
        difference=sum((passes - best) * count for (best, passes, _), count in cases.items())
        / (trials * sum(cases.values())),
        worse_cases=sum(count for (best, passes, _), count in cases.items() if passes < best),
        better_cases=sum(count for (best, passes, _), count in cases.items() if passes > best),
        p=p,
        significant=p <= _ALPHA,
    )
