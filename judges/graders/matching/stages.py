"""Takes a reply through the stages, and says what was compared and why."""

import re

from judges.graders.matching.kinds.base import Comparison, Kind
from judges.graders.matching.kinds.choice import Choice
from judges.graders.matching.kinds.code import Code
from judges.graders.matching.kinds.dates import DateOrTime
from judges.graders.matching.kinds.literal import Literal
from judges.graders.matching.kinds.mathematics import Mathematics
from judges.graders.matching.kinds.quantity import Quantity
from judges.graders.matching.kinds.text import Text
from judges.graders.matching.kinds.yes_no import YesNo
from judges.graders.matching.marks import marked_answer
from judges.graders.matching.match import Match
from judges.graders.matching.number_choice import last_number
from judges.graders.matching.numbers import Amount
from judges.graders.matching.question import Question
from judges.graders.matching.reply import Reply
from judges.graders.matching.wording import equals

# The first kind that recognises an expected value compares it. What none recognises is text.
_KINDS: tuple[type[Kind], ...] = (Choice, YesNo, Literal, Quantity, DateOrTime, Mathematics, Code)
_FINAL_LINE = re.compile(r"(?:^|\s)#### *([^\n]+)\Z")
_LONGEST_TASK = 4000
"""The question comes at the end of a long task, so only this many characters of that end are read."""


def match_answer(answer: str, question: Question) -> Match:
    """`answer` is a reply without its reasoning. It passes if it gives any of the acceptable answers."""
    question.task = _task_to_read(question.task, answer)
    kinds = [_kind_of(_final_answer(expected), question) for expected in question.acceptable]
    objects = [kind.value for kind in kinds if isinstance(kind, Literal) and isinstance(kind.value, dict)]
    own_keys = frozenset(str(key) for value in objects for key in value) if objects else None
    reply = Reply(answer, marked_answer(answer, own_keys=own_keys), question.task, max(map(len, question.acceptable)))
    failures = []
    for kind in kinds:
        # The expected value may itself look like a marked answer.
        if reply.mark and reply.may_be_bare(answer) and _is_whole_reply(answer, kind):
            return Match(True, answer.strip(), "whole reply", kind.name)
        comparison = kind.compare(reply)
        if comparison.passed:
            return _described(comparison, reply, kind)
        failures.append((comparison, kind))
    comparison, kind = next((failure for failure in failures if failure[0].problem), failures[0])
    return _described(comparison, reply, kind)


def match_number(answer: str, question: Question) -> Match:
    """Compares with the last number of each acceptable answer. At least one of them must end in a number."""
    reply = Reply(answer, marked_answer(answer), "")
    matches = []
    for amount in map(_last_amount, question.acceptable):
        if amount and amount.value is not None:
            kind = Quantity(amount.value, question.tolerance, amount.unit, takes_last=True)
            matches.append(_described(kind.compare(reply), reply, kind))
    return next((match for match in matches if match.passed), matches[0])


def ends_in_number(expected: str) -> bool:
    amount = _last_amount(expected)
    return amount is not None and amount.value is not None


def _last_amount(expected: str) -> Amount | None:
    mention = last_number(Reply(_final_answer(expected), None, ""))
    return mention.amount if mention else None


def _task_to_read(task: str, answer: str) -> str:
    # Where the task is a recorded reply that the agent plays back, it gives nothing and asks nothing.
    if task.strip() == answer.strip() and "?" not in task:
        return ""
    return task[-_LONGEST_TASK:]


def _final_answer(expected: str) -> str:
    """An expected value may be a worked solution, which marks its own answer."""
    if "####" in expected and (line := _FINAL_LINE.search(expected.rstrip()[-1000:])):
        return line[1]
    if "\\boxed" in expected and (mark := marked_answer(expected)):
        return mark.text
    return expected


def _kind_of(expected: str, question: Question) -> Kind:
    kind = next(filter(None, (one.recognise(expected, question) for one in _KINDS)), Text(expected, question))
    if not isinstance(kind, Choice):
        letters = [letter for letter, option in question.options.items() if equals(option, expected)]
        if len(letters) == 1:
            # The expected value is the text of an option, so the reply may give its letter.
            kind = Choice(frozenset(letters), question)
    return kind


def _is_whole_reply(answer: str, kind: Kind) -> bool:
    if isinstance(kind, Literal):
        return kind.is_written_as(answer)
    return isinstance(kind, Text) and equals(answer, kind.expected)


def _described(comparison: Comparison, reply: Reply, kind: Kind) -> Match:
    extracted = reply.text.strip() if comparison.extracted is None else comparison.extracted
    if reply.mark:
        rule = reply.mark.rule
    elif len(extracted) == len(reply.whole.strip()):
        rule = "whole reply"
    else:
        rule = "prose"
    return Match(comparison.passed, extracted, rule, kind.name, comparison.problem)
