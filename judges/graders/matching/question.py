"""What a reply is compared with."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from string import ascii_uppercase

from judges.graders.matching.match import Tolerance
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


_LETTERED = re.compile(r"(?:^|(?<=\s))(?:[(\[]([A-Za-z])[)\]]|([A-Za-z])\)|([A-Z])[.:](?=\s))", re.MULTILINE)
_ITEM = r"[\w'-]{1,30}"
_JOINT = r"(?:[\"'`*]*(?:,? or |, and |, | ?[/|] ?|,| - | vs\.? )[\"'`*]*)"
_ITEMS_BEFORE = re.compile(rf"(?:(?<![\w'-]){_ITEM}(?: {_ITEM})?{_JOINT}){{1,12}}$")
_ITEMS_AFTER = re.compile(rf"(?:{_JOINT}{_ITEM}(?: {_ITEM}(?=,| or ))?){{1,12}}")
_ASKS_FOR_ONE = re.compile(r"classif|categor|label|one of|choose|options|intent|route")
_QUESTION_BEFORE_LIST = re.compile(r"\b(?:which|who|what)\b[^:.?]*$")
_OPPOSITES = [
    {"positive", "negative", "neutral", "mixed"},
    {"spam", "ham", "legitimate"},
    {"approved", "denied", "rejected", "declined", "pending"},
    {"entailment", "contradiction", "neutral"},
    {"high", "medium", "low"},
    {"guilty", "innocent"},
    {"even", "odd"},
    {"pass", "fail"},
]


def lettered_options(choices: list[str], task: str) -> dict[str, str]:
    if choices:
        return dict(zip(ascii_uppercase, choices, strict=False))
    # Worked examples may come first, so the last run of letters from A is the task's own.
    runs: list[list[re.Match[str]]] = []
    for found in _LETTERED.finditer(task):
        letter = (found[1] or found[2] or found[3]).upper()
        if letter == "A":
            runs.append([found])
        elif runs and ord(letter) - ord("A") == len(runs[-1]):
            runs[-1].append(found)
    run = next((run for run in reversed(runs) if len(run) > 1), [])
    ends = [found.start() for found in run[1:]] + [len(task)]
    texts = [
        task[found.end() : end].strip().partition("\n")[0].strip(" ,;") for found, end in zip(run, ends, strict=False)
    ]
    return dict(zip(ascii_uppercase, texts, strict=False))


def rivals(label: str, task: str) -> set[str]:
    """The other answers that the task lists beside this one, and its usual opposites. Both texts are folded."""
    found = {word for group in _OPPOSITES if label in group for word in group}
    found |= {prefix + label for prefix in ("un", "in", "non-")}
    start = task.find(label)
    if start >= 0:
        before = _ITEMS_BEFORE.search(task[max(start - 200, 0) : start])
        after = _ITEMS_AFTER.match(task, start + len(label))
        items_before, items_after = (items[0] if items else "" for items in (before, after))
        if re.search(r" or |[/|]", items_before + items_after) or _ASKS_FOR_ONE.search(task):
            first, *others = re.split(_JOINT, items_before)
            found |= {*others, *re.split(_JOINT, items_after)}
            if not (_QUESTION_BEFORE_LIST.search(task[max(start - 200, 0) : start]) and "," in items_before):
                # The words before a list run into its first item.
                found.add(first.rpartition(" ")[2])
    return found - {label, "", "not"}
