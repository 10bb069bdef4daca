"""This module finds the tags, column values and tools that a cause's cases have far more often than chance.

It counts cases, since the trials of a case fail together. Each pair of a cause and a feature gets Fisher's exact test,
and Bonferroni's correction keeps the chance of any false finding in a scorecard under `_ALPHA`.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from everdict.schemas.groups import Concentration

Feature = tuple[str, str]
"""A feature is what it is of, such as `tag`, and its value."""

FEWEST_CASES = 3
_ALPHA = 0.02
_LEAST_GAP, _LEAST_ODDS = 0.15, 3
_MOST_FOR_A_CAUSE = 3


class Sample(NamedTuple):
    """Holds how many of a cause's cases, and how many of all the others, have each feature."""

    cases: int
    inside: Mapping[Feature, int]
    outside: Mapping[Feature, int]


def concentrations(samples: Sequence[Sample], all_cases: int, features: int) -> list[list[Concentration]]:
    """`features` is how many there are that enough cases have. Each sample's strongest finding comes first."""
    tests = features * sum(sample.cases >= FEWEST_CASES for sample in samples)
    return [_of_sample(sample, all_cases, math.log(_ALPHA / max(tests, 1))) for sample in samples]


def _of_sample(sample: Sample, all_cases: int, log_threshold: float) -> list[Concentration]:
    others = all_cases - sample.cases
    found = []
    for feature, inside in sample.inside.items():
        if inside < FEWEST_CASES or not others:
            continue
        outside = sample.outside[feature]
        share, elsewhere = inside / sample.cases, outside / others
        if share - elsewhere < _LEAST_GAP or share * (1 - elsewhere) < _LEAST_ODDS * elsewhere * (1 - share):
            continue
        log_p = log_chance_of_so_many(inside, sample.cases, inside + outside, all_cases)
        if log_p <= log_threshold:
            found.append(
                (log_p, Concentration(by=feature[0], value=feature[1], share=share, share_elsewhere=elsewhere))
            )
    return [concentration for _, concentration in sorted(found, key=lambda pair: pair[0])[:_MOST_FOR_A_CAUSE]]


def log_chance_of_so_many(seen: int, drawn: int, marked: int, total: int) -> float:
    """This is the upper tail of the hypergeometric distribution. `seen` must be above the mean."""
    first = _log_choose(marked, seen) + _log_choose(total - marked, drawn - seen) - _log_choose(total, drawn)
    tail = term = 1.0
    for count in range(seen, min(drawn, marked)):
        term *= (marked - count) * (drawn - count) / ((count + 1) * (total - marked - drawn + count + 1))
        tail += term
        if term < 1e-12:
            break
    return first + math.log(tail)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
