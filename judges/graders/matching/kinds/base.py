"""What every kind of expected value shares."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Self

from judges.graders.matching.question import Question
from judges.graders.matching.reply import Reply


class Comparison(NamedTuple):
    passed: bool
    extracted: str | None = None
    """The part of the reply that was compared. It is None if the reply has nothing of the expected kind."""
    problem: str | None = None


class Kind(ABC):
    name: ClassVar[str]

    @classmethod
    @abstractmethod
    def recognise(cls, expected: str, question: Question) -> Self | None:
        """The expected value as this kind, if it is one."""

    @abstractmethod
    def compare(self, reply: Reply) -> Comparison: ...


def unless(problem: str | None, same: bool, extracted: str) -> Comparison:
    """A value that is the expected one passes, unless there is a problem with how the reply gives it."""
    return Comparison(same and problem is None, extracted, problem if same else None)
