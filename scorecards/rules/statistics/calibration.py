"""This module uses people's labels to say how far a judge can be trusted, and the pass rate without its errors.

Every share here comes from the one pass rate, so trials of one case do not count as independent. The intervals of
several shares combine by their own distances to each bound (the method of variance estimates recovery), which
stays honest for few labels and for shares near 0 or 1.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from everdict.schemas.calibration import Calibration, Confusion, Estimate
from everdict.schemas.summaries import Interval
from scorecards.rules.statistics.rates import pass_rate

_FEW_LABELS = 30
_KAPPA_DRAWS = 1200
_GRID = 1000


class JudgedRun(NamedTuple):
    case_id: str
    verdict: bool
    """This is the judge's own."""
    label: bool | None = None


class _Share(NamedTuple):
    value: float
    low: float
    high: float


def calibrate(runs: Sequence[JudgedRun], target: Sequence[JudgedRun] | None = None) -> Calibration:
    """`runs` are all that the judge decided, labelled or not. The pass rates are theirs, or else those of `target`."""
    labelled = [run for run in runs if run.label is not None]
    cells = Counter((run.verdict, run.label) for run in labelled)
    confusion = Confusion(
        both_pass=cells[True, True],
        both_fail=cells[False, False],
        false_pass=cells[True, False],
        false_fail=cells[False, True],
    )
    rated = runs if target is None else target
    kappa = _kappa(confusion, len({run.case_id for run in labelled}))
    return Calibration(
        judged=len(rated),
        labelled=len(labelled),
        confusion=confusion,
        agreement=_estimate(_share((run, run.verdict == run.label) for run in labelled), "No run is labelled."),
        kappa=kappa,
        sensitivity=_estimate(_share((run, run.verdict) for run in labelled if run.label), "No label says pass."),
        specificity=_estimate(
            _share((run, not run.verdict) for run in labelled if not run.label), "No label says fail."
        ),
        judge_pass_rate=_estimate(_share((run, run.verdict) for run in rated), "The judge decided no run."),
        corrected_pass_rate=corrected_rate(runs) if target is None else transferred_rate(runs, target),
        warnings=list(_warnings(runs, labelled, kappa)),
    )


def corrected_rate(runs: Sequence[JudgedRun]) -> Estimate:
    """Weighs how often the judge's passes, and its fails, are labelled pass by how many of each there are.

    So it holds for a useless judge too, and whether the labelled runs were drawn from all or by the judge's verdict.
    """
    judged = _share((run, run.verdict) for run in runs)
    if judged is None:
        return Estimate(why_not="The judge decided no run.")
    truly = {}
    for verdict, word in ((True, "passed"), (False, "failed")):
        share = _share((run, run.label) for run in runs if run.verdict == verdict and run.label is not None)
        if share is None and any(run.verdict == verdict for run in runs):
            return Estimate(why_not=f"No run that the judge {word} is labelled. Label some of those.")
        # The judge has not said this yet, so nothing is known of the runs on which it would.
        truly[verdict] = share or _Share(float(verdict), 0, 1)
    passes, fails = truly[True], truly[False]
    value = judged.value * passes.value + (1 - judged.value) * fails.value
    down, up = _margins((judged.value, passes), (1 - judged.value, fails), (passes.value - fails.value, judged))
    return Estimate(value=value, interval=Interval(low=max(value - down, 0), high=min(value + up, 1)))


def transferred_rate(runs: Sequence[JudgedRun], target: Sequence[JudgedRun]) -> Estimate:
    """Corrects other runs than the labelled ones, on which the judge is taken to err as often (Rogan and Gladen).

    The interval holds every true rate that could have led to the rate which the judge reported.
    """
    seen = _share((run, run.verdict) for run in target)
    hits, slips = (_share((run, run.verdict) for run in runs if run.label is label) for label in (True, False))
    if not (seen and hits and slips):
        return Estimate(why_not="It takes labels that say pass, labels that say fail, and runs that were judged.")
    if hits.value <= slips.value:
        return Estimate(why_not="On the labelled runs the judge does no better than chance.")

    def plausible(rate: float) -> bool:
        down, up = _margins((rate, hits), (1 - rate, slips), (-1, seen))
        return -up <= rate * hits.value + (1 - rate) * slips.value - seen.value <= down

    steps = [step for step in range(_GRID + 1) if plausible(step / _GRID)]
    if not steps:
        return Estimate(why_not="The judge does not err on these runs as it did on the labelled ones.")
    value = min(max((seen.value - slips.value) / (hits.value - slips.value), 0), 1)
    interval = Interval(low=max(steps[0] - 1, 0) / _GRID, high=min(steps[-1] + 1, _GRID) / _GRID)
    return Estimate(value=value, interval=interval)


def _share(outcomes: Iterable[tuple[JudgedRun, bool]]) -> _Share | None:
    by_case: dict[str, list[bool]] = defaultdict(list)
    for run, outcome in outcomes:
        by_case[run.case_id].append(outcome)
    rate = pass_rate(Counter((sum(each), len(each)) for each in by_case.values()))
    if rate.value is None or rate.interval is None:
        return None
    return _Share(rate.value, rate.interval.low, rate.interval.high)


def _estimate(share: _Share | None, why_not: str) -> Estimate:
    if share is None:
        return Estimate(why_not=why_not)
    return Estimate(value=share.value, interval=Interval(low=share.low, high=share.high))


def _margins(*terms: tuple[float, _Share]) -> tuple[float, float]:
    """Returns how far a weighted sum of shares may lie below its estimate, and above."""
    moves = [sorted(weight * (bound - share.value) for bound in (share.low, share.high)) for weight, share in terms]
    return math.hypot(*(down for down, _ in moves)), math.hypot(*(up for _, up in moves))


def _kappa(confusion: Confusion, cases: int) -> Estimate:
    """Returns Cohen's kappa. The interval is of tables drawn around this one, counting each case once."""
    table = [confusion.both_pass, confusion.false_pass, confusion.false_fail, confusion.both_fail]
    if sum(table) in (confusion.both_pass, confusion.both_fail):
        return Estimate(why_not="It takes both passes and fails among the labelled runs.")
    draw, scale = random.Random(0).gammavariate, cases / sum(table)

    def drawn(agreeing: float, differing: float) -> list[float]:
        added = (agreeing, differing, differing, agreeing)
        shapes = [count * scale + more for count, more in zip(table, added, strict=True)]
        return sorted(_cohen(*(draw(shape, 1) for shape in shapes)) for _ in range(_KAPPA_DRAWS))

    # Each bound starts from a prior that leans its way. With an even one, the interval missed up to 9% of the time.
    value, tail = _cohen(*table), _KAPPA_DRAWS // 40
    low, high = drawn(0.25, 0.75)[tail], drawn(0.75, 0.25)[-tail - 1]
    return Estimate(value=value, interval=Interval(low=min(low, value), high=max(high, value)))


def _cohen(both_pass: float, false_pass: float, false_fail: float, both_fail: float) -> float:
    by_chance = (both_pass + false_pass) * (false_pass + both_fail)
    by_chance += (both_pass + false_fail) * (false_fail + both_fail)
    return 2 * (both_pass * both_fail - false_pass * false_fail) / by_chance


def _warnings(runs: Sequence[JudgedRun], labelled: list[JudgedRun], kappa: Estimate) -> Iterator[str]:
    if 0 < len(labelled) < _FEW_LABELS:
        yield f"With fewer than {_FEW_LABELS} labels the intervals are wide."
    if kappa.interval and kappa.interval.low <= 0:
        yield "These labels do not show that the judge does better than chance."
    sample = _share((run, run.verdict) for run in labelled)
    if sample and not sample.low <= sum(run.verdict for run in runs) / len(runs) <= sample.high:
        yield (
            "The judge passed a different share of the labelled runs than of all runs. Agreement, kappa, "
            "sensitivity and specificity describe the labelled runs only."
        )
