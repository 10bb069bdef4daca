"""Which of the numbers in a reply is its answer. No rule looks for the expected value."""

import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from judges.graders.matching import stance
from judges.graders.matching.numbers import Amount, amounts, prepared, with_digits
from judges.graders.matching.pairs import stands_for_one_answer
from judges.graders.matching.reply import Reply, without_reason
from judges.graders.matching.units import Unit

_WORKING = re.compile(r"=|\d ?[+×*÷] ?\d|\d - \d")
_HOW_MANY = re.compile(r"how many (?:more |total )?(\w+?)s?\b")
_NAMES_A_THING = re.compile(r"(?:#|\b(?:step|question|problem|confidence|page|line|version):? )$")
_CALCULATOR_NOTE = re.compile(r"<<[^<>]*>>")
_OPENS_A_CALL = re.compile(r"[a-z_]{2}\($")
_LIST_SEPARATOR = re.compile(
    r"[*`'\"]*(?P<noun>(?: [a-z]+){1,2})?\**(?: \([a-z ]+\))?(?:[,;] (?:and )?| (?:and|&|\|) )(?:about )?[*`'\"]*"
)
_CLAUSE_GOES_ON = re.compile(r"\** (?!(?:and|or)\b)[a-z]")
_ENDS_IN_A_MONTH = re.compile(
    r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|e|y|ust|t|tember|ober|ember)?\.? $"
)
_MOST_SENTENCES = 50


class Mention(NamedTuple):
    position: int
    """The position of its sentence in the reply."""
    sentence: str
    amount: Amount

    @property
    def before(self) -> str:
        return self.sentence[max(self.amount.start - 200, 0) : self.amount.start]

    @property
    def after(self) -> str:
        return self.sentence[self.amount.end : self.amount.end + 30]


@lru_cache(maxsize=64)
def _mentions(sentence: str, position: int, *, words: bool = False) -> list[Mention]:
    text = _CALCULATOR_NOTE.sub("", prepared(sentence))
    if words:
        text = with_digits(text)
    found = [Mention(position, text, amount) for amount in amounts(text)]
    # The 2 of `sqrt(2)` or `retry(2)` is an argument, and the reply does not claim it.
    return [mention for mention in found if not _OPENS_A_CALL.search(mention.before[-3:])]


def _from_the_end(reply: Reply) -> Iterator[list[Mention]]:
    """The numbers of each sentence that has any. Words for numbers count only where the reply has no digits."""
    words = not re.search(r"\d", reply.prose)
    for position in range(len(reply.sentences))[: -_MOST_SENTENCES - 1 : -1]:
        if found := _mentions(reply.sentences[position], position, words=words):
            yield found


def last_number(reply: Reply) -> Mention | None:
    return next((found[-1] for found in _from_the_end(reply)), None)


def answering_number(reply: Reply, like: Fraction, unit: Unit | None, counted: str) -> Mention | None:
    """`like` only tells whether a year is wanted."""
    fitting = _fitting(reply, like, unit, counted)
    if reply.mark:
        found = _mentions(reply.statement, 0, words=not re.search(r"^\W*\d", reply.statement))
        if found and not re.search(r"\w", found[0].before) and len(reply.sentences) <= 3:
            # The marked answer begins with its number, unless that begins a calculation.
            results = [mention for mention in _outside_brackets(found) if re.search(r"= ?\W?$", mention.before)]
            return results[-1] if results else found[0]
    found = _opening_answer(reply) or _closing_answer(reply, fitting)
    if not found:
        return None
    found = _outside_brackets(_mentions_before_reason(found))
    for preferred in (_is_asserted, _is_bold, fitting, _is_result, _new_to(reply.task), _is_not_a_name):
        found = [mention for mention in found if preferred(mention)] or found
    if _is_one_of_many(found[-1], reply):
        return None
    return found[-1] if _is_not_a_name(found[-1]) or not found[-1].after.startswith(":") else None


def _is_one_of_many(mention: Mention, reply: Reply) -> bool:
    """A reply such as "The total is 12, 15, 18" gives many answers at once."""
    listed = _list_around(mention)
    others = [other for other in listed if other.amount.value != mention.amount.value]
    if not others or (len(others) == 1 and not _is_a_pair_for_one_answer(listed)):
        return False
    is_date = _ENDS_IN_A_MONTH.search(listed[0].before[-12:]) is not None
    continues_task = len(others) > 1 and not any(map(_new_to(reply.task), others))
    if is_date or continues_task:
        return False
    if mention.amount == listed[-1].amount and stance.follows_an_opening_phrase(mention.before, mention.after):
        return False
    # The list is only background if the reply also states this number by itself.
    ends = _mentions(reply.sentences[0], 0)[-1:] + _mentions(mention.sentence, mention.position)[-1:]
    return not any(_is_stated(end) and end.amount.value == mention.amount.value for end in ends)


def _is_a_pair_for_one_answer(listed: list[Mention]) -> bool:
    """A reply gives two answers in "It is 12 and 18", but "It is 1, 200" may be one number with a stray space."""
    first, last = listed[0], listed[-1]
    if first.amount.unit != last.amount.unit:
        # One value may be written in two ways, as in "1/4 and 25%".
        return False
    between = first.sentence[first.amount.end : last.amount.start]
    return re.search(" (?:and|&) ", between) is not None and stands_for_one_answer(first.before, last.after)


def _is_stated(mention: Mention) -> bool:
    return re.search(r"\b(?:is|are|was|were) \W*$", mention.before[-12:]) is not None


def _list_around(mention: Mention) -> list[Mention]:
    """Returns the mention and the numbers listed with it. "3 cats, 4 dogs" counts two things, and is no list."""
    listed: list[Mention] = []
    for following in _mentions(mention.sentence, mention.position):
        if listed and not _continues(listed, following):
            if following.amount.start > mention.amount.start:
                break
            listed = []
        listed.append(following)
    return listed or [mention]


def _continues(listed: list[Mention], following: Mention) -> bool:
    last = listed[-1]
    # In "Of orders 11 and 12, 4 items failed", the list has ended, and the next number starts a clause.
    ends_a_list = len(listed) > 1 and last.before.endswith(" and ") and last.after.startswith(",")
    if ends_a_list and _CLAUSE_GOES_ON.match(following.after):
        return False
    separator = _LIST_SEPARATOR.fullmatch(last.sentence, last.amount.end, following.amount.start)
    return separator is not None and following.after.startswith(separator["noun"] or "")


def _fitting(reply: Reply, like: Fraction, unit: Unit | None, counted: str) -> Callable[[Mention], bool]:
    """Tells whether a number is of the sort that was asked for."""
    asked = _HOW_MANY.findall(reply.folded_task)
    noun = counted.removesuffix("s") or "".join(asked[-1:])
    wants_year = 1000 <= like <= 2100 and re.search(r"\byear\b|\bwhen\b", reply.folded_task) is not None

    def fits(mention: Mention) -> bool:
        amount = mention.amount
        written = mention.sentence[amount.start : amount.end]
        if unit:
            return amount.unit is not None and amount.unit.dimension == unit.dimension
        if noun:
            return noun in written or noun in " ".join(mention.after.split()[:2])
        return wants_year and re.fullmatch(r"\d{4}", written) is not None

    return fits


def _opening_answer(reply: Reply) -> list[Mention]:
    """The numbers of the first sentence, where the reply answers at once and then explains."""
    if reply.conclusion is not None or not re.search(r"[^\W\d]{2}", reply.sentences[-1]):
        return []
    found = _mentions(reply.sentences[0], 0, words=True)
    if len(found) == 1 and not re.search(r"\w|:", found[0].before + found[0].after):
        return found
    if _WORKING.search(reply.prose):
        return []
    return found if reply.opens_with_answer and any(map(_new_to(reply.task), found)) else []


def _closing_answer(reply: Reply, fitting: Callable[[Mention], bool]) -> list[Mention]:
    """The numbers of the last sentence that has any, or of an earlier one where only that has the right sort."""
    sentences = _from_the_end(reply)
    last = next(sentences, [])
    if any(map(fitting, last)) or reply.conclusion is not None or _WORKING.search(reply.prose):
        return last
    if not last or (last[-1].amount.unit is None and re.search(r"\b(?:is|are|makes?|has|gets?) \W*$", last[-1].before)):
        # The reply states this number as its result, and only leaves out the unit.
        return last
    return next((found for found in sentences if any(map(fitting, found))), last)


def _mentions_before_reason(found: list[Mention]) -> list[Mention]:
    sentence = found[0].sentence
    if re.search(r"\bwhich (?:is|makes|gives|equals|leaves|means|comes)|\bwhich .*=|, so\b", sentence):
        return found
    end = len(without_reason(sentence))
    return [mention for mention in found if mention.amount.start < end] or found


def _outside_brackets(found: list[Mention]) -> list[Mention]:
    return [mention for mention in found if mention.before.count("(") <= mention.before.count(")")] or found


def _is_asserted(mention: Mention) -> bool:
    return not stance.ends_in_negation(mention.before[-30:])


def _is_bold(mention: Mention) -> bool:
    return mention.before.endswith("**") and not mention.before[-3:-2].isdigit()


def _is_result(mention: Mention) -> bool:
    return mention.before.rstrip(" $*").endswith("=") and "=" not in mention.after


def _is_not_a_name(mention: Mention) -> bool:
    return not _NAMES_A_THING.search(mention.before[-15:])


def _new_to(task: str) -> Callable[[Mention], bool]:
    """Tells whether a number is the reply's own, and not one that the task gave."""
    given = {mention.amount.value for mention in _mentions(task, 0, words=True)} - {None}
    return lambda mention: mention.amount.value not in given
