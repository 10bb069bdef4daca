"""JSON, or a literal of a programming language. Letter case and spaces inside its strings count."""

import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, Self

from judges.graders.matching import stance
from judges.graders.matching.formulas import without_typesetting
from judges.graders.matching.kinds.base import Comparison, Kind, unless
from judges.graders.matching.match import Tolerance
from judges.graders.matching.question import Question
from judges.graders.matching.reply import Reply
from judges.graders.matching.values import read_value, whole_value

_OPENS_COLLECTION = re.compile(r"(?<![\w\]])(?:[\[{]|\((?=[^()]{0,200},))")
_OPENS_STRING = re.compile(r"(?<!\w)b?['\"]")
_GIVES_UP = re.compile(
    r"(?:(?:i'm )?sorry, (?:but )?)?i(?: can ?not| can't| could ?not| couldn't|(?: am|'m| was) unable)"
)
_LONGEST_PROSE = 50_000
_MOST_FAILURES = 100


@dataclass
class Literal(Kind):
    name = "literal"

    value: Any
    written: str
    tolerance: Tolerance

    @classmethod
    def recognise(cls, expected: str, question: Question) -> Self | None:
        text = expected.strip()
        if not text.startswith(("[", "{", "(", "'", '"', "b'")) or re.fullmatch(r"\([^,]+\)", text):
            return None
        if whole := whole_value(text):
            return cls(whole[0], text, question.tolerance)
        if len(text) > 1 and text[0] == text[-1] == "'":
            return cls(text[1:-1], text, question.tolerance)
        return None

    def compare(self, reply: Reply) -> Comparison:
        forms = reply.bare_forms if reply.mark else filter(reply.may_be_bare, [reply.whole.strip("\r\n")])
        for form in forms:
            if self.is_written_as(form):
                return Comparison(True, form)
        if reply.mark is None and _only_shows_a_sample(reply):
            return Comparison(False, None, stance.REFUSES)
        if reply.code_blocks:
            block = reply.code_blocks[-1]
            if whole_value(block) or isinstance(self.value, str):
                return Comparison(self.is_written_as(block), block)
        if reply.mark and reply.mark.rule != "label":
            return Comparison(False, reply.text)
        return self._compare_in_prose(reply)

    def is_written_as(self, text: str) -> bool:
        if isinstance(self.value, str) and {self.value, self.written[1:-1]} & {text, text.strip("`")}:
            return True
        if text.startswith(("\\", "$")):
            text = without_typesetting(text).strip("$")
        whole = whole_value(text.strip().removesuffix(".").strip("`*"))
        return whole is not None and self._is_same(whole[0], self.value)

    def _compare_in_prose(self, reply: Reply) -> Comparison:
        """The first value after a label counts, and otherwise the last."""
        text = (reply.mark.block if reply.mark else reply.whole)[-_LONGEST_PROSE:]
        opens = _OPENS_STRING if isinstance(self.value, str | bytes) else _OPENS_COLLECTION
        found, end, failures = [], 0, 0
        for opener in opens.finditer(text):
            if opener.start() < end:
                continue
            value = read_value(text, opener.start())
            if value is None:
                failures += 1
                if failures > _MOST_FAILURES:
                    return Comparison(False)
                # What lies inside a broken or cut-off value is not the answer either.
                if re.match(r"[\[{]\s*[\[{\"'\d]", text[opener.start() : opener.start() + 40]):
                    end = _end_of_paragraph(text, opener.start())
                continue
            end = value[1]
            if isinstance(value[0], dict) == isinstance(self.value, dict):
                found.append((value[0], opener.start(), end))
        if not found:
            return Comparison(False)
        given, start, end = found[0 if reply.mark else -1]
        before, after = text[:start].rpartition("\n")[2].lower(), text[end:].partition("\n")[0].lower()
        problem = stance.objection(f"{before}x{after}", len(before), len(before) + 1)
        if re.match(r"`? ?[+*\[]|\.\w", after):
            problem = "The value is only a part of an expression."
        return unless(problem, self._is_same(given, self.value), text[start:end])

    def _is_same(self, given: Any, wanted: Any) -> bool:
        pairs = [(given, wanted)]
        while pairs:
            given, wanted = pairs.pop()
            if _is_number(given) and _is_number(wanted):
                if given != wanted and not self._is_near(Decimal(given), Decimal(wanted)):
                    return False
            elif type(given) is not type(wanted):
                return False
            elif isinstance(wanted, dict):
                if given.keys() != wanted.keys():
                    return False
                pairs += [(given[key], wanted[key]) for key in wanted]
            elif isinstance(wanted, list | tuple):
                if len(given) != len(wanted):
                    return False
                pairs += zip(given, wanted, strict=True)
            elif given != wanted:
                return False
        return True

    def _is_near(self, given: Decimal, wanted: Decimal) -> bool:
        # A fraction writes out every digit of its exponent.
        if any(abs(number.adjusted()) > 400 or len(str(number)) > 400 for number in (given, wanted)):
            return False
        return self.tolerance.allows(Fraction(given), Fraction(wanted))


def _only_shows_a_sample(reply: Reply) -> bool:
    """Whether the words around a value decline the task. The value's own strings say nothing about that."""
    lines = reply.whole.strip().lower()
    first, last = lines.partition("\n")[0], lines.rpartition("\n")[2]
    if _GIVES_UP.match(first) and re.search("sample|example", first):
        return True
    return _GIVES_UP.match(last) is not None and not re.search(r"[\[{]", last)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | Decimal) and not isinstance(value, bool)


def _end_of_paragraph(text: str, start: int) -> int:
    end = text.find("\n\n", start)
    return len(text) if end < 0 else end
