"""This module puts the trials that did not pass into groups, one for each cause."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from everdict.core.text import one_line
from everdict.schemas.results import Findings
from scorecards.rules.causes.clues import Clue, clue_of, suspects_of
from scorecards.rules.causes.messages import GAP, common_text, patterns_of
from scorecards.rules.causes.signs import Signs
from scorecards.rules.verdicts.ladder import Decision

MOST_CAUSES = 100
_NAME_CHARS = 160
_MESSAGES_FOR_A_NAME = 200
_OTHER = Clue("other", "", "Other causes, each of them rare")


class Cause(NamedTuple):
    name: str
    clue: Clue
    """Its message is the pattern that the trials' messages share."""
    trials: list[int]

    @property
    def pattern(self) -> str:
        return f"{self.clue.title} {self.clue.message}".strip()


class _Setback(NamedTuple):
    trial: int
    case: int
    clue: Clue
    suspects: list[Clue] | None
    """This is None if nothing in the trace could explain the trial better than its clue does."""


class CauseFinder:
    """Takes every finished trial. Those that passed show which tool errors do no harm."""

    def __init__(self) -> None:
        self._setbacks: list[_Setback] = []
        self._passes = 0
        self._in_passes: Counter[Clue] = Counter()

    def add_pass(self, signs: Signs) -> None:
        self._passes += 1
        if signs.tool_errors or signs.answer:
            self._in_passes.update(suspects_of(signs))

    def add(self, trial: int, case: int, findings: Findings, decision: Decision, signs: Signs) -> None:
        clue, open_to_suspects = clue_of(findings, decision, signs)
        self._setbacks.append(_Setback(trial, case, clue, suspects_of(signs) if open_to_suspects else None))

    def causes(self, themes: Mapping[int, str] | None = None) -> list[Cause]:
        """The largest comes first. `themes` holds the names that a model gave to trials which a judge failed."""
        patterns = self._patterns()
        harmless = self._harmless(patterns)
        trials: dict[Clue, list[int]] = defaultdict(list)
        messages: dict[Clue, dict[str, None]] = defaultdict(dict)
        for setback in self._setbacks:
            clue = next((clue for clue in setback.suspects or () if patterns[clue] not in harmless), setback.clue)
            shared = patterns[clue]
            if themes and setback.trial in themes:
                shared = shared._replace(title=themes[setback.trial], by_model=True)
            trials[shared].append(setback.trial)
            messages[shared][clue.message] = None
        largest = sorted(trials, key=lambda clue: -len(trials[clue]))
        found = [Cause(_name(clue, messages[clue]), clue, trials[clue]) for clue in largest[:MOST_CAUSES]]
        if rare := sorted(trial for clue in largest[MOST_CAUSES:] for trial in trials[clue]):
            found.append(Cause(_OTHER.title, _OTHER, rare))
        return found

    def _patterns(self) -> dict[Clue, Clue]:
        """Maps each clue to the same with its pattern in place of its message."""
        seen = dict.fromkeys(
            (clue, setback.case) for setback in self._setbacks for clue in (setback.clue, *(setback.suspects or ()))
        )
        cases = Counter(clue for clue, _ in seen)
        by_title: dict[Clue, dict[str, int]] = defaultdict(dict)
        for clue in (*cases, *self._in_passes):
            by_title[clue._replace(message="")][clue.message] = cases[clue] or 1
        return {
            head._replace(message=message): head._replace(message=pattern)
            for head, counts in by_title.items()
            for message, pattern in patterns_of(counts).items()
        }

    def _harmless(self, patterns: dict[Clue, Clue]) -> set[Clue]:
        """What is at least half as common in the trials that passed does not explain those that failed."""
        graded = [setback.suspects for setback in self._setbacks if setback.suspects is not None]
        in_failures = Counter(patterns[clue] for suspects in graded for clue in suspects)
        in_passes = Counter[Clue]()
        for clue, count in self._in_passes.items():
            in_passes[patterns[clue]] += count
        return {
            clue for clue, count in in_passes.items() if 2 * count * len(graded) >= in_failures[clue] * self._passes
        }


def _name(clue: Clue, messages: Iterable[str]) -> str:
    text = common_text(islice(messages, _MESSAGES_FOR_A_NAME), clue.message)
    name = one_line(": ".join(filter(None, (clue.title, text))), 1000)
    return name if len(name) <= _NAME_CHARS else name[: _NAME_CHARS - 1] + GAP
