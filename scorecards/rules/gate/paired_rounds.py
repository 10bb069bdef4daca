"""This module tests the suite, a tag or a metric on pairs of trials, by the pairs that disagree.

A test reads the first so many pairs of every case, touched or not. Which cases are touched only says where to spend.
"""

from collections import Counter
from functools import cached_property
from itertools import pairwise
from statistics import fmean

from everdict.schemas.diffs import SuiteTest
from scorecards.rules.gate.metrics import as_passes
from scorecards.rules.gate.pairs import Pairs, tally_of
from scorecards.rules.gate.reruns import Size
from scorecards.rules.gate.rounds import (
    HIGHER_BAR,
    ROUNDS,
    Group,
    GroupStanding,
    Reading,
    Round,
    detectable_in_rounds,
    rounds_at,
)
from scorecards.rules.gate.sides import Values
from scorecards.rules.gate.suite import drop_score, suite_test
from scorecards.rules.gate.tallies import Strata, Tally

# Four pairs that all got worse are just under this.
_SUGGESTIVE_P = 0.07
_LOWEST_BAR = 0.4
_BETTER_PAIR = Tally(0, 1, 1, 1)


class PairReading(Reading):
    """The means are of every trial so far, and the test is of each case's first `size` pairs."""

    def __init__(self, group: Group, pairs: Pairs, size: int) -> None:
        self._group, self._pairs, self._size = group, pairs, size
        metric = group.metric.name if group.metric else None
        self._sides = [pairs.sides(case_id, metric, group.from_anchor) for case_id in group.cases]
        means = [[sum(side.values()) / len(side) for side in sides] for sides in self._sides if all(sides)]
        self.before, self.after = map(fmean, zip(*means or [[0.0, 0.0]], strict=True))
        self.is_large = group.limit.is_passed(self.before, self.after)

    @cached_property
    def strata(self) -> list[Strata]:
        """Each pair is a stratum of its own, which makes the suite's test McNemar's."""
        read = [(old[key], new[key]) for old, new in self._sides for key in new if key < self._size and key in old]
        if self._group.metric is None:
            return [Strata({Tally(int(old), 1, int(new), 1): count for (old, new), count in Counter(read).items()})]
        assumed = sum(key < self._size for case_id in self._group.cases for key in self._pairs.assumed(case_id))
        strata = self._as_passes([(old,) for old, _ in read], [(new,) for _, new in read])
        return [one + Strata({_BETTER_PAIR: assumed}) for one in strata]

    @cached_property
    def by_case(self) -> list[Strata]:
        """These are the cases that may differ, each against all its stored trials. No test may read them."""
        cases = zip(self._group.cases, self._sides, strict=True)
        differing = [
            (old, new)
            for case_id, (old, new) in cases
            if self._pairs.touched(case_id) or any(value != old.get(key, value) for key, value in new.items())
        ]
        if self._group.metric is None:
            return [Strata(tally_of(old, new) for old, new in differing)]
        return self._as_passes(*([tuple(sides[at].values()) for sides in differing] for at in (0, 1)))

    def _as_passes(self, old: list[Values], new: list[Values]) -> list[Strata]:
        assert self._group.metric
        strata = as_passes(old, new, self._group.metric.limit)
        return [strata[0]] if self._group.metric.unit == "rate" else list(strata)


def pair_rounds(pairs: Pairs, alpha: float) -> list[Round]:
    counts = sorted({pairs.first, pairs.most, *(count for count in ROUNDS if pairs.first < count < pairs.most)})
    return rounds_at([Size(0, count) for count in counts], Size(pairs.most, 0), alpha)


def follow_pairs(pairs: Pairs, group: Group, rounds: list[Round]) -> GroupStanding:
    """Cases that the baseline never passed sit out, until the others show a drop. Only a full round can block."""
    so_far = PairReading(group, pairs, pairs.most)
    reading, alpha = PairReading(group, pairs, rounds[0].size.candidate), rounds[0].alpha
    if group.from_anchor and not _has_a_worse_pair(group, pairs):
        # The baseline was held to its anchor when it was promoted, and this candidate is no worse than the baseline.
        return GroupStanding(group, reading, alpha, False, {})
    can_fall = [
        key for key in group.cases if group.metric or any(pairs.sides(key, None, group.from_anchor)[0].values())
    ]
    # A round of a few touched cases costs little, so it takes less of a sign to earn one.
    thrift = _LOWEST_BAR + (1 - _LOWEST_BAR) * pairs.share_touched
    for done, coming in pairwise(rounds):
        size = coming.size.candidate
        is_paid_for = not any(pairs.lacking(case_id, size) for case_id in group.cases)
        if reading.proves(alpha):
            break
        if not is_paid_for and not looks_likely(group, so_far, done.bar * thrift):
            break
        latest = PairReading(group, pairs, size)
        if not is_paid_for:
            cases = group.cases if not any(pairs.lacking(case_id, size) for case_id in can_fall) else can_fall
            if cases is can_fall or latest.proves(coming.alpha):
                return GroupStanding(group, reading, alpha, False, dict.fromkeys(cases, coming.size))
        reading, alpha = latest, coming.alpha
    return GroupStanding(group, reading, alpha, reading.proves(alpha), {})


def _has_a_worse_pair(group: Group, pairs: Pairs) -> bool:
    [strata, *_] = PairReading(group._replace(from_anchor=False), pairs, pairs.most).strata
    return any(tally.delta < 0 for tally in strata)


def looks_likely(group: Group, so_far: PairReading, bar: float) -> bool:
    is_the_suite = group.kind == "suite" and not group.from_anchor
    if not (so_far.is_large or is_the_suite):
        return False
    if is_the_suite:
        return max(map(drop_score, so_far.by_case)) > bar or so_far.p_worse <= _SUGGESTIVE_P
    return max(map(drop_score, so_far.by_case)) > bar + HIGHER_BAR or so_far.p_worse <= _SUGGESTIVE_P / 4


def paired_suite_test(pairs: Pairs, standing: GroupStanding, rounds: list[Round]) -> SuiteTest:
    """An untouched case adds no noise, so it counts as one whose trials all agree."""
    strata = Strata()
    for case_id in standing.group.cases:
        old, new = pairs.sides(case_id)
        tally = tally_of(old, new)
        if not pairs.touched(case_id):
            passed, trials = int(tally.baseline_passed > 0), max(len(new), 1)
            tally = Tally(passed * len(old), len(old), passed * trials, trials)
        strata[tally] += 1
    test = suite_test(strata, standing.alpha)
    test.p, test.significant = standing.reading.p_worse, standing.blocks
    test.detectable_drop = detectable_in_rounds(strata, rounds)
    return test
