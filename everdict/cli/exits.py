from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from everdict.schemas.scorecards import ScorecardRecord


class Exit(IntEnum):
    OK = 0
    BELOW_THE_BAR = 1
    BAD_INPUT = 2
    COULD_NOT_TELL = 3
    INTERRUPTED = 130


class Outcome(NamedTuple):
    code: Exit
    reason: str = ""


_CODES = {"pass": Exit.OK, "below_the_bar": Exit.BELOW_THE_BAR, "could_not_tell": Exit.COULD_NOT_TELL}


def outcome_of(card: "ScorecardRecord", min_pass_rate: float | None = None) -> Outcome:
    """Returns the exit code of a scorecard that was followed to its end. The minimum defaults to its own."""
    # Every command imports this module, and the schemas would slow the start of those that need none.
    from everdict.wording.outcomes import final_outcome

    if min_pass_rate is not None and card.status == "succeeded" and not card.orchestration.decides:
        return Outcome(Exit.BAD_INPUT, "Nothing in this eval can pass or fail a case, so --min-pass-rate cannot apply.")
    outcome = final_outcome(card, min_pass_rate)
    return Outcome(_CODES[outcome.result], outcome.reason or "")


def worst_code(outcomes: list[Outcome]) -> Exit:
    """A matrix passes only if every variant does, and a known failure says more than a doubt."""
    return min((outcome.code for outcome in outcomes if outcome.code != Exit.OK), default=Exit.OK)
