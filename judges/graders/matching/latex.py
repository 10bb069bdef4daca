"""Takes the typesetting out of LaTeX, and leaves what it says."""

import re

_STYLE = re.compile(r"\\(?:text(?:bf|it|rm|tt)?|math(?:rm|bf|it|sf)|mbox|operatorname|boxed|fbox) ?\{([^{}]*)\}")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\(?:left|right|[bB]igg?[lr]?|displaystyle)(?![a-zA-Z])|(?<!\\)\\[()\[\]!]", ""),
        (r"(?<!\\)\\[,;: ]|\\q?quad|~", " "),
        (r"\^ ?(?:\{ ?\\circ ?\}|\\circ)|\\degree", "°"),
        (r"\\[dtc]frac", r"\\frac"),
        (r"\\frac ?(\d) ?(\d)", r"\\frac{\1}{\2}"),
        (r"\\([%$])", r"\1"),
        (r"\{,\}", ","),
    )
]


def without_typesetting(text: str) -> str:
    if "\\" not in text and "{" not in text:
        return text
    # The second pass takes off a style that was around another.
    text = _STYLE.sub(r"\1", _STYLE.sub(r"\1", text))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text


def closing_brace(text: str, start: int, longest: int) -> int | None:
    """Where the group ends whose content begins at `start`."""
    depth = 1
    for brace in _BRACE.finditer(text, start, start + longest):
        if brace[0] == "{":
            depth += 1
        elif brace[0] == "}":
            depth -= 1
            if depth == 0:
                return brace.start()
    return None
