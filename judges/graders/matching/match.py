"""The outcome of matching, as a score's detail shows it."""

from typing import NamedTuple


class Match(NamedTuple):
    passed: bool
    extracted: str
    rule: str
    """How the answer was found in the reply."""
    kind: str | None = None
    """The kind of the expected value, which says how the two were compared."""
    problem: str | None = None
