"""A number, perhaps with a unit, a currency or the thing that it counts."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

from judges.graders.matching import stance, units
from judges.graders.matching.kinds.base import Comparison, Kind, unless
from judges.graders.matching.kinds.mathematics import formula_in, same_mathematics
from judges.graders.matching.match import Tolerance
from judges.graders.matching.number_choice import Mention, answering_number, last_number
from judges.graders.matching.numbers import Amount, amounts, as_number, prepared, with_digits
from judges.graders.matching.question import Question
from judges.graders.matching.reply import Reply
from judges.graders.matching.wording import bare

_COUNTED = re.compile(r"(?: [a-zà-ÿ]{3,}){1,2}")
_ONLY_NUMBERS = re.compile(r"(?:[\W\d]|and)*")
_ASKS_TO_REDUCE = re.compile(r"simplif|simplest|lowest terms|reduce")
_NOT_EXACTLY = re.compile(
    r"(?:(?:^|\b(?:is|was|be|it's|costs?) )(?:just |well )?(?:over|under|above|below)|\bhalf of) $"
)
# These words may follow a number without being its unit.
_NO_UNIT = (
    "a an the and or but so as at by for from in into of off on per to with is are was were will would be has have if"
    " it that this which when because since then each every total altogether overall left remaining more back away long"
    " apart only exactly today now after before plus including calendar full whole us por"
)
_RANGE_JOINT = re.compile(r" ?(?:-|to|~) ?")


@dataclass
class Quantity(Kind):
    name = "number"

    value: Fraction
    tolerance: Tolerance
    unit: units.Unit | None = None
    counted: str = ""
    """What is counted, as in "12 apples"."""
    takes_last: bool = False
    """Whether the last number of unmarked prose counts, as `mode: number` says."""

    @classmethod
    def recognise(cls, expected: str, question: Question) -> Self | None:
        if len(expected) > 1000:
            return None
        text = with_digits(prepared(bare(expected))).strip().removeprefix("+")
        found = amounts(text)
        # Leading zeros belong to a code, such as a postcode.
        if len(found) != 1 or found[0].start > 0 or found[0].value is None or re.match(r"0\d", text):
            return None
        amount, rest = found[0], text[found[0].end :]
        if rest and not (_COUNTED.fullmatch(rest) and rest in expected):
            return None
        if not rest and amount.unit is None and re.fullmatch(r"[\d., ]+", text) and as_number(text) is None:
            return None
        return cls(found[0].value, question.tolerance, amount.unit, rest.strip())

    def compare(self, reply: Reply) -> Comparison:
        if reply.mark and (formula := formula_in(reply)):
            return Comparison(same_mathematics(formula, str(self.value), reply.task, self.tolerance), formula)
        if self.takes_last and reply.mark is None:
            mention = last_number(reply)
        else:
            mention = answering_number(reply, self.value, self.unit, self.counted)
        if mention is None:
            return Comparison(False)
        written = mention.sentence[mention.amount.start : mention.amount.end]
        if not (self._is_same(mention.amount) and self._counts_the_same(mention)):
            return Comparison(False, written)
        return unless(self._problem(mention, reply), True, written)

    def _is_same(self, amount: Amount) -> bool:
        if amount.value is None:
            return False
        meanings = units.converted(amount.value, amount.unit, self.unit)
        return any(self.tolerance.allows(meaning, self.value) for meaning in meanings)

    def _counts_the_same(self, mention: Mention) -> bool:
        following = mention.sentence[mention.amount.end :]
        if self.unit and mention.amount.unit is None and _begins_with_another_unit(following, self.unit):
            return False
        if not self.counted or (mention.amount.unit == self.unit and not re.match(r" \w", following)):
            return True
        return all(word.removesuffix("s") in mention.sentence for word in self.counted.split())

    def _problem(self, mention: Mention, reply: Reply) -> str | None:
        sentence, amount = mention.sentence, mention.amount
        if problem := reply.objection(mention.position):
            return problem
        if _NOT_EXACTLY.search(mention.before[-30:]):
            return stance.DENIES
        fraction = re.fullmatch(r"-?(\d+)/(\d+)", sentence[amount.start : amount.end])
        if fraction and math.gcd(int(fraction[1]), int(fraction[2])) > 1 and _ASKS_TO_REDUCE.search(reply.folded_task):
            return "The task asks for the fraction in its lowest terms."
        for other in amounts(sentence):
            if self._is_same(other):
                continue
            left, right = sorted((amount, other), key=lambda one: one.start)
            if _is_range(sentence, left, right) or (
                _ONLY_NUMBERS.fullmatch(sentence) and _is_listed(sentence, left, right)
            ):
                return stance.HEDGES
        return stance.objection(sentence, amount.start, amount.end, task=reply.folded_task, is_same=self._repeats)

    def _repeats(self, words: str) -> bool:
        """Whether the words beyond an "or" give no other number."""
        return all(self._is_same(amount) for amount in amounts(words))


def _begins_with_another_unit(following: str, wanted: units.Unit) -> bool:
    """A word that is not known as a unit may still be one, as in "500 IU" or "30 business days"."""
    word = re.match(r" ([^\W\d]+)", following)
    if word is None or word[1] in _NO_UNIT.split() or word[1].endswith("ly"):
        return False
    return f"°{word[1]}" != wanted.dimension


def _is_range(sentence: str, left: Amount, right: Amount) -> bool:
    if left.value is None or right.value is None or left.value >= right.value:
        return False
    joint, before = sentence[left.end : right.start], sentence[: left.start]
    if joint == " and ":
        return before.endswith("between ")
    # "It rose from 5 to 7" is no range, but "it ranges from 5 to 7" is.
    is_change = before.endswith("from ") and not re.search("rang|anywhere|var[iy]", before)
    return _RANGE_JOINT.fullmatch(joint) is not None and not is_change


def _is_listed(sentence: str, left: Amount, right: Amount) -> bool:
    return sentence[left.end : right.start].strip() in ("", ",", ";", "and", ", and")
