"""This module words a dataset's health in the same way for the terminal and the page."""

from collections.abc import Iterator

from everdict.core.text import counted
from everdict.errors import listed
from everdict.schemas.health import DatasetHealth, Repeat

TITLES = {
    "disputed": "Most agents agree on another answer",
    "never_passed": "No agent passes",
    "repeats": "Repeats",
}
ADVICE = {
    "disputed": "Check the expected answer, and how the grader read the replies. Agents can also share a mistake.",
    "never_passed": "These are hard, or else their task, expected answer or grader is wrong.",
    "repeats": "A repeat counts twice in a pass rate, and no agent can pass two that expect different answers.",
}


def health_cautions(health: DatasetHealth) -> Iterator[str]:
    if health.agents == 0:
        yield "No agent has finished this dataset, so only repeats can be found."
    if health.agents == 1:
        yield "Only one agent has run it, so the cases that none passes are simply its failures. A matrix runs several."
    if health.unread:
        yield f"The answers to {counted(health.unread, 'more case')} that most agents fail were too many to read."


def repeat_in_words(repeat: Repeat) -> str:
    words = f"{repeat.count:,} times"
    if repeat.conflicting:
        answers = dict.fromkeys(case.expected or "nothing" for case in repeat.cases)
        words += f", with different expected answers: {' | '.join(answers)}"
    if repeat.other_columns:
        words += f"; they differ in {listed(repeat.other_columns, 5)}"
    return words
