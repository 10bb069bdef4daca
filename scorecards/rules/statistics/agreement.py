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
    for answer, times in Counter(answers.wrong).most_common(1):
        if 2 * times > answers.verdicts:
            return answer
    return None


def shared_answer(votes: Iterable[str | None], agents: int) -> tuple[str, int] | None:
    """Returns the answer and its votes, if it has two at least and those of more than half of the agents."""
    for answer, count in Counter(filter(None, votes)).most_common(1):
        if count >= 2 and 2 * count > agents:
            return answer, count
    return None
