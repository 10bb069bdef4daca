"""When two numbers are the same."""

from fractions import Fraction
from typing import NamedTuple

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
