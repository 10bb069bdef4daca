"""Settles the commonest replies, a bare word or a whole number, without loading the other rules."""

import re

from judges.graders.matching.wording import YES_OR_NO, equals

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
