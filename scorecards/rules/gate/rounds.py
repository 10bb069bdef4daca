"""This module tests many cases at once (the suite, each tag, each metric) against the baseline and its anchor.

Each is followed through further rounds for as long as a drop looks likely. As with one case, the sizes of its tests
and their shares of alpha are fixed beforehand. Whatever else is read here only says when to stop.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from statistics import fmean, harmonic_mean
from typing import Literal, NamedTuple

from everdict.schemas.diffs import SideName
from scorecards.rules.gate.comparison import Comparison
from scorecards.rules.gate.metrics import Limit, Metric, as_passes
from scorecards.rules.gate.reruns import FIRST, Reruns, Size
from scorecards.rules.gate.sides import Side, Values
from scorecards.rules.gate.suite import POWER, detectable_drop, drop_score, quantile, stratified_p, usual_trials
from scorecards.rules.gate.suspects import WITHOUT_REPLAYS
from scorecards.rules.gate.tallies import Strata

ROUNDS = (2, 3, 5, 8)
# The last test has the most evidence, so alpha buys the most there.
_LAST_SHARE = 0.6
# A gate has many tags and metrics, so each needs a clearer sign than the suite does to earn another round.
HIGHER_BAR = 0.9
_EXTREME = 1e200
ANCHOR_MARGIN = 0.04
"""An anchor may have been lucky, so a pass rate must fall from it by more than this."""

Kind = Literal["suite", "tag", "metric"]
_WEIGHTS: dict[tuple[Kind, bool], int] = {
    ("suite", False): 14,
    ("tag", False): 4,
    ("metric", False): 2,
    ("suite", True): 3,
    ("tag", True): 1,
    ("metric", True): 1,
}
"""These share alpha by kind of test, and by whether it is against the anchor. An absent kind takes none."""


class Group(NamedTuple):
    """A group is the cases that one test covers, and what it reads of them: their verdicts, or a metric."""

    kind: Kind
    name: str
    cases: list[str]
    metric: Metric | None = None
    from_anchor: bool = False

    @property
    def limit(self) -> Limit:
        limit = self.metric.limit if self.metric else Limit()
        is_rate = self.metric is None or self.metric.unit == "rate"
        if self.from_anchor and is_rate and not limit.relative:
            return limit._replace(amount=max(limit.amount, ANCHOR_MARGIN))
        return limit


class Reading:
    """A reading is a group at one size."""

    def __init__(self, group: Group, reruns: Reruns, sizes: Mapping[str, Size]) -> None:
        self._group, self._reruns = group, reruns
        if group.metric:
            self._values = reruns.values(group.metric.name, group.cases, sizes, group.from_anchor)
            self.before, self.after = (fmean([sum(case) / len(case) for case in side]) for side in self._values)
        else:
            self._tallies = tallies = reruns.tallies(group.cases, sizes, group.from_anchor)
            self.before = fmean([tally.baseline_rate for tally in tallies], list(tallies.values()))
            self.after = fmean([tally.candidate_rate for tally in tallies], list(tallies.values()))
        self.is_large = group.limit.is_passed(self.before, self.after)

    @cached_property
    def strata(self) -> list[Strata]:
        """A metric may have two, one for each way in which its values become passes."""
        metric = self._group.metric
        if metric is None:
            return [self._tallies]
        old, new = self._values
        if self._reruns.lenient:
            worst = _EXTREME if metric.limit.higher_is_worse else -_EXTREME
            old, new = self._padded("baseline", old, worst), self._padded("candidate", new, -worst)
        strata = as_passes(old, new, metric.limit)
        return [strata[0]] if metric.unit == "rate" else list(strata)

    def _padded(self, side: SideName, values: list[Values], value: float) -> list[Values]:
        """Gives that value to each trial that has no verdict."""
        counts = (self._reruns.assumed(side, case_id) for case_id in self._group.cases)
        return [case + (value,) * count for case, count in zip(values, counts, strict=True)]

    @cached_property
    def p_worse(self) -> float:
        return min(1.0, len(self.strata) * min(map(stratified_p, self.strata)))

    @property
    def p_better(self) -> float:
        return stratified_p(Strata({tally.swapped: cases for tally, cases in self.strata[0].items()}))

    def proves(self, alpha: float) -> bool:
        return self.is_large and self.p_worse <= alpha


class Round(NamedTuple):
    size: Size
    alpha: float
    bar: float
    """This is the score that a drop needs to earn another round."""


class GroupStanding(NamedTuple):
    group: Group
    reading: Reading
    alpha: float
    """This is what that reading was held against."""
    blocks: bool
    wanted: dict[str, Size]


def groups_of(comparison: Comparison, cases: Collection[str]) -> list[Group]:
    """Returns every group that has a figure to show. `cases` have verdicts on both sides."""
    groups = [Group("suite", "", list(cases))] if cases else []
    old, new = comparison.baseline.tags, comparison.candidate.tags
    for tag in sorted({*old, *new}):
        # A case keeps the tags that it had, or taking one off would hide its fall.
        tagged = {*old.get(tag, ()), *new.get(tag, ())}
        if compared := sorted(case_id for case_id in tagged if case_id in cases):
            groups.append(Group("tag", tag, compared))
    return groups + [Group("metric", metric.name, metric.cases, metric) for metric in comparison.metrics]


def tested_groups(groups: list[Group], excused: set[str], anchor: Side | None) -> list[Group]:
    """Tolerated regressions stay out of every group, or a group would block what `maxRegressions` allows."""
    tested, seen = [], set()
    for group in groups:
        cases = [case_id for case_id in group.cases if case_id not in excused]
        if group.metric:
            is_tested = bool(cases) and group.metric.watched
        else:
            # A tag adds no test if it has one case, or the very cases of the suite or of another tag.
            is_tested = len(cases) >= (2 if group.kind == "tag" else 1) and tuple(cases) not in seen
            seen.add(tuple(cases))
        if is_tested:
            tested.append(group._replace(cases=cases))
    anchored = [group for group in tested if anchor and any(case_id in anchor.cases for case_id in group.cases)]
    return tested + [group._replace(from_anchor=True) for group in anchored]


def with_alphas(groups: list[Group], alpha: float) -> Iterator[tuple[Group, float]]:
    kinds = Counter((group.kind, group.from_anchor) for group in groups)
    total = sum(_WEIGHTS[kind] for kind in kinds)
    for group in groups:
        kind = (group.kind, group.from_anchor)
        yield group, alpha * _WEIGHTS[kind] / total / kinds[kind]


def one_round(alpha: float) -> list[Round]:
    return [Round(FIRST, alpha, math.inf)]


def suite_rounds(first: Size, alpha: float, replayable: bool) -> list[Round]:
    later = [Size(count if replayable else 0, count) for count in ROUNDS]
    # The first is of whatever each case has, which is less than was asked for where errors are tolerated.
    return rounds_at([FIRST, *(size for size in later if first.at_least(size) != first)], first, alpha)


def rounds_at(sizes: list[Size], first: Size, alpha: float) -> list[Round]:
    *early, last = sizes
    if not early:
        return [Round(last, alpha, math.inf)]
    share = alpha * (1 - _LAST_SHARE) / len(early)
    rounds = [Round(size, share, _bar(first.at_least(size))) for size in early]
    return [*rounds, Round(last, alpha * _LAST_SHARE, math.inf)]


def ladders(group: Group, first: Size, alpha: float, replayable: bool) -> list[list[Round]]:
    """Returns a group's rounds. Where replays can add to the baseline, it has a second set that leaves them out."""
    if not replayable or group.metric or group.from_anchor or first.baseline >= ROUNDS[-1]:
        return [suite_rounds(first, alpha, False)]
    with_replays = suite_rounds(first, alpha * (1 - WITHOUT_REPLAYS), True)
    return [with_replays, suite_rounds(first, alpha * WITHOUT_REPLAYS, False)]


def _bar(size: Size) -> float:
    """It rises with the evidence. An unchanged agent clears it half the time at one trial a side, and 1 in 7 at 4."""
    return 0.75 * math.log(harmonic_mean(size))


def follow_group(reruns: Reruns, group: Group, rounds: list[Round]) -> GroupStanding:
    """Cases that neither side passed at first sit out, until the others show a drop. Only a full round can block."""
    reading, alpha = Reading(group, reruns, {}), rounds[0].alpha
    for done, coming in pairwise(rounds):
        if reading.proves(alpha) or not _looks_likely(group, reading, done, rounds):
            break
        live = [key for key in group.cases if group.metric or reruns.tally(key, FIRST, group.from_anchor).passed]
        for cases in (live, group.cases):
            wanted = dict.fromkeys(cases, coming.size)
            if not all(reruns.has(case_id, coming.size) for case_id in cases):
                return GroupStanding(group, reading, alpha, False, wanted)
            latest = Reading(group, reruns, wanted)
            if not latest.proves(coming.alpha) or len(cases) == len(group.cases):
                break
        reading, alpha = latest, coming.alpha
    return GroupStanding(group, reading, alpha, reading.proves(alpha), {})


def _looks_likely(group: Group, reading: Reading, done: Round, rounds: list[Round]) -> bool:
    is_the_suite = group.kind == "suite" and not group.from_anchor
    if not (reading.is_large or is_the_suite):
        return False
    bar = done.bar if is_the_suite else done.bar + HIGHER_BAR
    return max(map(drop_score, reading.strata)) > bar or reading.p_worse <= math.fsum(one.alpha for one in rounds)


def detectable_in_rounds(strata: Strata, rounds: list[Round]) -> float | None:
    """A drop must both earn the second round and be proven by the last, so each may miss half as often."""
    start, last = usual_trials(strata), rounds[-1]
    if len(rounds) == 1:
        return detectable_drop(strata, start, -quantile(last.alpha), POWER)
    end = (max(start[0], last.size.baseline), max(start[1], last.size.candidate))
    earns = detectable_drop(strata, start, rounds[0].bar, (1 + POWER) / 2)
    proves = detectable_drop(strata, end, -quantile(last.alpha), (1 + POWER) / 2)
    return None if earns is None or proves is None else max(earns, proves)
