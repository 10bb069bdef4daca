"""A formula, an equation, a tuple, an interval or a set, in LaTeX or in plain text."""

import cmath
import re
import zlib
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Self

from judges.graders.matching import stance
from judges.graders.matching.formulas import Number, value_of, without_typesetting
from judges.graders.matching.kinds.base import Comparison, Kind, unless
from judges.graders.matching.match import Tolerance
from judges.graders.matching.numbers import amounts, prepared
from judges.graders.matching.question import Question
from judges.graders.matching.reply import Reply
from judges.graders.matching.wording import plain

_SPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"^\*\*|\*\*\W?$|[$`°]|\.$", ""),
        (r"\\times|\\cdot|[×·⋅]|(?<=\d) x (?=\d)", "*"),
        (r"\\div|÷", "/"),
        (r"\*\*", "^"),
        ("²", "^2"),
        ("³", "^3"),
        ("π", r"\\pi "),
        ("√", r"\\sqrt "),
        (r"∞|\+ ?\\infty", r"\\infty "),
        (r"\\leq?(?![a-z])|≤", "<="),
        (r"\\geq?(?![a-z])|≥", ">="),
        (r"(?<![\w^.])(\d+) ?(\\frac\{\d+\}\{\d+\})", r"(\1+\2)"),
    )
]
_NOTATION = re.compile(
    r"\\(?:[dt]?frac|sqrt|pi|infty|begin|cdot|times|left|lfloor|log|sin|cos|binom|leq?|geq?|pm|\{)|[√π∞]|^\$.+\$$"
)
_OPERATOR = re.compile(r"[\w)] ?[+*^=×] ?[-\w({]|\w - \w|\d ?[a-z]\b ?[-/]|^-?[\d.]+i$|sqrt|[a-z][²³]|\bpi ?/|\dpi\b")
_PLAIN_ARITHMETIC = re.compile(r"[\d()]+(?:[-+*][\d()^{}]+)+|\d+\^[\d{}]+(?:\*[\d^{}]+)+")
_NAME_IS = re.compile(r"\\?[a-zA-Z]+(?:_\{?\w+\}?)?(?:\([a-z, ]+\))? ?(?:=|\\in\b)")
_DELIMITED = re.compile(r"\$\$?([^$]+)\$|\\[(\[](.{1,500}?)\\[)\]]")
_INTRODUCED = re.compile(r"(?:\b(?:is|are|equals|get|gives|be|to)|:) ")
_LONGEST = 500


@dataclass
class Mathematics(Kind):
    name = "mathematics"

    formula: str
    tolerance: Tolerance

    @classmethod
    def recognise(cls, expected: str, question: Question) -> Self | None:
        if len(expected) > _LONGEST:
            return None
        readable = _OPERATOR.search(expected) and all(map(_has_value, _normal(expected).split("=")))
        return cls(expected, question.tolerance) if readable or _NOTATION.search(expected) else None

    def compare(self, reply: Reply) -> Comparison:
        for form in reply.bare_forms:
            if same_mathematics(form, self.formula, reply.task, self.tolerance):
                return Comparison(True, form.strip())
        sentence = reply.statement if reply.mark else reply.sentences[-1]
        if reply.declines_before(len(reply.sentences) - 1):
            return Comparison(False, None, stance.REFUSES)
        if delimited := list(_DELIMITED.finditer(sentence)):
            start, end = delimited[-1].span()
        elif introduced := list(_INTRODUCED.finditer(sentence)):
            start, end = introduced[-1].end(), len(sentence)
        else:
            start, end = 0, len(sentence)
        same = same_mathematics(sentence[start:end], self.formula, reply.task, self.tolerance)
        return unless(stance.objection(sentence.lower(), start, end), same, sentence[start:end])


def formula_in(reply: Reply) -> str | None:
    """The marked answer, if it is a formula and not simply a number."""
    if len(reply.text) > _LONGEST or not re.search(r"[\\^√π]|\d ?[a-z]\b", reply.text):
        return None
    formula = _normal(reply.text).rpartition("=")[2].strip()
    text = prepared(formula)
    if any(amount.value is not None and amount.end - amount.start == len(text) for amount in amounts(text)):
        return None
    has_words = "\\text" in reply.text or "\\mathrm" in reply.text or re.search(r"(?<![\\a-z])[a-z]{2}", formula)
    return formula if _has_value(formula) and not has_words else None


def same_mathematics(given: str, wanted: str, task: str, tolerance: Tolerance) -> bool:
    if len(given) > _LONGEST:
        return False
    given, wanted = _normal(given), _normal(wanted)
    if _compact(given) == _compact(wanted):
        return True
    # A task that asks to simplify or expand a formula is not answered by the formula itself.
    if len(given) > 4 and _compact(given) in _compact(_normal(task)):
        return False
    return _equivalent(given, wanted, tolerance)


def _normal(text: str) -> str:
    text = without_typesetting(plain(text)).strip()
    for pattern, replacement in _SPELLINGS:
        text = pattern.sub(replacement, text)
    return text.strip()


def _compact(text: str) -> str:
    return re.sub(r"([\^_])\{(\w)\}", r"\1\2", "".join(text.split()))


def _equivalent(given: str, wanted: str, tolerance: Tolerance) -> bool:
    given, wanted = given.strip(), wanted.strip()
    if _compact(given) == _compact(wanted):
        return True
    same = partial(_equivalent, tolerance=tolerance)
    (given_ends, given_items), (wanted_ends, wanted_items) = _items(given), _items(wanted)
    if len(given_items) > 1 or len(wanted_items) > 1:
        if given_ends != wanted_ends or len(given_items) != len(wanted_items):
            return False
        if wanted_ends == "{}":
            return sorted(map(_compact, given_items)) == sorted(map(_compact, wanted_items))
        return all(map(same, given_items, wanted_items))
    if "=" in given and "=" in wanted:
        return given.count("=") == wanted.count("=") and all(map(same, given.split("="), wanted.split("=")))
    if name := _NAME_IS.match(wanted):
        return same(given, wanted[name.end() :])
    if name := _NAME_IS.match(given):
        return same(given[name.end() :].rpartition("=")[2], wanted)
    if _PLAIN_ARITHMETIC.fullmatch(_compact(given)) or _PLAIN_ARITHMETIC.fullmatch(_compact(wanted)):
        # Here the form is the answer: 7 * 13 is a factorisation, and 91 is not.
        return sorted(_compact(given).split("*")) == sorted(_compact(wanted).split("*"))
    return all(_close(_at(given, point), _at(wanted, point), tolerance) for point in range(6))


def _items(text: str) -> tuple[str, list[str]]:
    """The brackets around a list, and what its commas separate."""
    text = text.replace("\\{", "{").replace("\\}", "}")
    ends = text[:1] + text[-1:]
    if "," not in text:
        return "", [text]
    if ends[0] in "([{" and ends[-1] in ")]}":
        return ends, text[1:-1].split(",")
    return "", text.split(",")


def _at(formula: str, point: int) -> Number | None:
    """The formula's value at one of several fixed points. Half are whole numbers, which a floor or (-1)^n needs."""

    def variable(name: str) -> Fraction:
        seed = zlib.crc32(f"{name} {point}".encode())
        return Fraction(seed % 37 + 2) if point % 2 else Fraction(seed % 997 + 50, 211)

    return value_of(formula, variable)


def _has_value(formula: str) -> bool:
    return _at(formula, 1) is not None


def _close(given: Number | None, wanted: Number | None, tolerance: Tolerance) -> bool:
    if given is None or wanted is None:
        return False
    if isinstance(given, Fraction) and isinstance(wanted, Fraction):
        return given == wanted or (tolerance != Tolerance() and tolerance.allows(given, wanted))
    try:
        near, far = float(tolerance.absolute), float(tolerance.share)
        return cmath.isfinite(wanted) and cmath.isclose(given, wanted, rel_tol=far + 1e-12, abs_tol=near)
    except OverflowError:
        return False
