"""The outcome of matching, as a score's detail shows it."""

import re
from fractions import Fraction
from typing import NamedTuple

from judges.graders.matching.wording import YES_OR_NO, equals


class Match(NamedTuple):
    passed: bool
    extracted: str
    rule: str
    """How the answer was found in the reply."""
    kind: str | None = None
    """The kind of the expected value, which says how the two were compared."""
    problem: str | None = None


# Sums of floating-point numbers go wrong in about the sixteenth digit. The second bound keeps large numbers exact.
_NOISE = Fraction(1, 10**12)
_MOST_NOISE = Fraction(1, 10**6)


class Tolerance(NamedTuple):
    absolute: Fraction = Fraction(0)
    share: Fraction = Fraction(0)

    @classmethod
    def of(cls, setting: float | str | None) -> "Tolerance":
        """A number is a distance, and text such as "1%" is a share of the expected value."""
        if setting is None:
            return cls()
        if isinstance(setting, str) and setting.endswith("%"):
            return cls(share=Fraction(setting.rstrip("% ")) / 100)
        return cls(absolute=Fraction(str(setting)))

    def allows(self, given: Fraction, wanted: Fraction) -> bool:
        if given == wanted:
            return True
        noise = min(abs(wanted) * _NOISE, _MOST_NOISE)
        return abs(given - wanted) <= self.absolute + abs(wanted) * self.share + noise


_WHOLE_NUMBER = re.compile(r"-?[1-9][0-9]{0,5}|0")
_WORD = re.compile(r"[A-Za-z][a-z]+")


def short_verdict(answer: str, acceptable: list[str], *, has_tolerance: bool) -> bool | None:
    """Whether the answer passes, or None if it needs the rules. The rules would give the same verdict."""
    if answer in acceptable:
        return True
    if len(acceptable) > 1 or has_tolerance:
        return None
    expected = acceptable[0]
    if _WHOLE_NUMBER.fullmatch(expected) and _WHOLE_NUMBER.fullmatch(answer):
        return False
    if _WORD.fullmatch(expected) and len(answer) < 100:
        if equals(answer, expected):
            return True
        if _WORD.fullmatch(answer) and expected.lower() not in YES_OR_NO:
            return False
    return None
