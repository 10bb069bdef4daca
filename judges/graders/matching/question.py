"""What a reply is compared with."""

from dataclasses import dataclass, field
from functools import cached_property

from judges.graders.matching.options import lettered_options
from judges.graders.matching.tolerance import Tolerance
from judges.graders.matching.wording import bare


@dataclass
class Question:
    """What the case and the grader's config say."""

    acceptable: list[str]
    task: str = ""
    choices: list[str] = field(default_factory=list)
    tolerance: Tolerance = field(default_factory=Tolerance)

    @cached_property
    def options(self) -> dict[str, str]:
        """The text of each choice by its letter."""
        return lettered_options(self.choices, self.task)

    @cached_property
    def bare_acceptable(self) -> list[str]:
        return [bare(answer) for answer in self.acceptable]
