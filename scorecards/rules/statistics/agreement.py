"""Whether most agents agree on an answer that was marked wrong, in which case the expected one may be."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple


class Answers(NamedTuple):
    """What one agent said in one case."""

    wrong: list[str]
    """Those of its failed trials that gave an answer, in a form in which equal answers are equal text."""
    verdicts: int


def usual_answer(answers: Answers) -> str | None:
    """An agent has one vote however often it ran, and only for what it said in most of its trials."""
    counts = Counter(answers.wrong)
    return next((answer for answer, times in counts.items() if 2 * times > answers.verdicts), None)


def shared_answer(votes: Iterable[str | None], agents: int) -> tuple[str, int] | None:
    """Returns the answer and its votes, if it has two at least and those of more than half of the agents."""
    counts = Counter(filter(None, votes))
    return next(((answer, count) for answer, count in counts.items() if count >= 2 and 2 * count > agents), None)
