"""This module lists the trials of a scoring revision beside their verdicts in the revision before it."""

from collections.abc import Iterator
from itertools import repeat
from typing import Literal, NamedTuple

from everdict.schemas.results import Findings
from scorecards.models import Scorecard
from scorecards.rules.verdicts.ladder import verdict_of
from scorecards.scores.revisions import RevisionScores, ScoredTrial

Move = Literal["to_fail", "to_pass", "gained", "lost"]
_MOVES: dict[tuple[bool | None, bool | None], Move] = {
    (True, False): "to_fail",
    (False, True): "to_pass",
    (None, True): "gained",
    (None, False): "gained",
    (True, None): "lost",
    (False, None): "lost",
}


class RescoredTrial(NamedTuple):
    pk: int
    case_id: str
    number: int
    before: str | None
    """The first revision has no outcome before it."""
    after: str
    findings: Findings

    @property
    def move(self) -> Move | None:
        return _MOVES.get((verdict_of(self.before), verdict_of(self.after))) if self.before else None


def rescored_trials(card: Scorecard, revision: int, after: int) -> Iterator[RescoredTrial]:
    """Yields the trials that have a result, from the one after the key `after`."""
    scoring = RevisionScores(card, revision)
    outcomes_before: Iterator[str | None] = repeat(None)
    if revision > 1:
        earlier = RevisionScores(card, revision - 1)
        outcomes_before = (_outcome(earlier, trial) for trial in earlier.trials(after=after))
    for trial, before in zip(scoring.trials(after=after), outcomes_before, strict=False):
        if trial.findings:
            yield RescoredTrial(trial.pk, trial.case_id, trial.number, before, _outcome(scoring, trial), trial.findings)


def _outcome(scoring: RevisionScores, trial: ScoredTrial) -> str:
    return scoring.ladder.decide(trial.findings).outcome if scoring.ladder and trial.findings else "withheld"
