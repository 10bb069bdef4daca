"""In JavaScript's patterns, digits and the letters of a word are ASCII, while a space may be any of Unicode's."""

import re

_ESCAPE_OR_SET = re.compile(r"\\.|\[(?:\\.|[^\]\\])*+\]", re.DOTALL)
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_ONLY_ASCII = {r"\b", r"\B", r"\d", r"\D", r"\w", r"\W"}
_SPACES = {r"\s", r"\S"}
_RANGES = {r"\d": "0-9", r"\w": "0-9A-Za-z_"}


def as_javascript_reads(pattern: str) -> str:
    """Returns a pattern that everdict reads as JavaScript reads the given one."""
    escapes = set(_ESCAPE.findall(pattern))
    if not escapes & _ONLY_ASCII:
        return pattern
    return _ESCAPE_OR_SET.sub(_narrowed, pattern) if escapes & _SPACES else f"(?a){pattern}"


def _narrowed(token: re.Match[str]) -> str:
    escapes = set(_ESCAPE.findall(token[0]))
    if escapes & _SPACES:
        return _ESCAPE.sub(lambda escape: _RANGES.get(escape[0], escape[0]), token[0])
    return f"(?a:{token[0]})" if escapes & _ONLY_ASCII else token[0]
