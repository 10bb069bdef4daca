"""The value of a formula, by a small grammar of arithmetic. Sizes are bounded, and nothing is run as code."""

import cmath
import math
import re
from collections.abc import Callable
from fractions import Fraction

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


Number = Fraction | complex

_FUNCTIONS: dict[str, Callable[[complex], complex]] = {
    "sin": cmath.sin,
    "cos": cmath.cos,
    "tan": cmath.tan,
    "arcsin": cmath.asin,
    "arccos": cmath.acos,
    "arctan": cmath.atan,
    "ln": cmath.log,
    "log": cmath.log,
    "exp": cmath.exp,
}
_CONSTANTS = {"pi": complex(math.pi), "e": complex(math.e), "i": 1j}
_GREEK = "alpha|beta|gamma|theta|lambda|mu|sigma|omega|phi"
_NAMES = "|".join([*_FUNCTIONS, "sqrt", "frac", "binom", "lfloor", "rfloor", "lceil", "rceil", "pi", _GREEK])
_TOKEN = re.compile(rf"\d+\.?\d*|\.\d+|{_NAMES}|[a-zA-Z](?:_\w|_\{{\w+\}})?|\S")
_WORD = re.compile(r"[a-zA-Z]{4,}|\b(?:and|or|not|is|the)\b")
_CLOSERS = {"(": ")", "{": "}", "[": "]", "lfloor": "rfloor", "lceil": "rceil"}
_ENDS_A_PRODUCT = {"", "+", "-", *_CLOSERS.values()}
_MOST_TOKENS = 150
_MOST_BITS = 20_000


def value_of(formula: str, variable: Callable[[str], Fraction]) -> Number | None:
    """None if the text is no formula, or has no value within bounds. Rational values are exact."""
    text = formula.replace("\\", " ")
    tokens = _TOKEN.findall(text)
    if len(tokens) > _MOST_TOKENS or _WORD.search(re.sub(_NAMES, " ", text)):
        return None
    reader = _Reader(tokens, variable)
    try:
        value = reader.sum()
    except (ValueError, ArithmeticError, RecursionError):
        return None
    return None if reader.peek() else value


class _Reader:
    def __init__(self, tokens: list[str], variable: Callable[[str], Fraction]) -> None:
        self.tokens = tokens[::-1]
        self.variable = variable

    def peek(self) -> str:
        return self.tokens[-1] if self.tokens else ""

    def take(self, *wanted: str) -> str:
        """The next token, or nothing if it is not one of those wanted."""
        return self.tokens.pop() if self.tokens and (not wanted or self.peek() in wanted) else ""

    def sum(self) -> Number:
        value = self.product()
        while self.peek() in ("+", "-"):
            value += self.product()
        return value

    def product(self) -> Number:
        value = self.signed()
        while self.peek() not in _ENDS_A_PRODUCT:
            if self.take("/"):
                value /= self.signed()
            elif self.take("*") or not self.peek()[0].isdigit():
                value *= self.signed()
            else:
                raise ValueError("A number follows a value without an operator.")
        return value

    def signed(self) -> Number:
        if sign := self.take("+", "-"):
            return -self.signed() if sign == "-" else self.signed()
        value = self.atom()
        if self.take("!"):
            value = Fraction(math.factorial(_small_integer(value)))
        return _power(value, self.signed()) if self.take("^") else value

    def atom(self) -> Number:
        token = self.take()
        if token in _CLOSERS:
            return self.group(token)
        if token == "frac":
            return self.atom() / self.atom()
        if token == "binom":
            return Fraction(math.comb(_small_integer(self.atom()), _small_integer(self.atom())))
        if token == "sqrt":
            degree = self.atom() if self.peek() == "[" else Fraction(2)
            return _power(self.atom(), 1 / degree)
        if token in _FUNCTIONS:
            return self.function(token)
        if token in _CONSTANTS:
            return _CONSTANTS[token]
        return self.variable(token) if token[:1].isalpha() else Fraction(token)

    def group(self, opener: str) -> Number:
        value = self.sum()
        if not self.take(_CLOSERS[opener]):
            raise ValueError("A bracket is not closed.")
        if opener in ("lfloor", "lceil"):
            rounded = math.floor if opener == "lfloor" else math.ceil
            return Fraction(rounded(value if isinstance(value, Fraction) else round(value.real, 9)))
        return value

    def function(self, name: str) -> Number:
        base = self.atom() if name == "log" and self.take("_") else None
        argument = self.atom() if self.peek() in _CLOSERS else self.signed()
        while self.peek().isalpha() and len(self.peek()) == 1:
            argument *= self.signed()
        value = _FUNCTIONS[name](complex(argument))
        return value if base is None else value / cmath.log(complex(base))


def _small_integer(value: Number) -> int:
    if not isinstance(value, Fraction) or value.denominator != 1 or not 0 <= value <= 1000:
        raise ValueError("This is not a small whole number.")
    return int(value)


def _power(base: Number, exponent: Number) -> Number:
    if isinstance(base, Fraction) and isinstance(exponent, Fraction) and exponent.denominator == 1:
        if max(base.numerator.bit_length(), base.denominator.bit_length()) * abs(exponent) > _MOST_BITS:
            raise OverflowError("This power is too large.")
        return base ** int(exponent)
    return complex(base) ** complex(exponent)
