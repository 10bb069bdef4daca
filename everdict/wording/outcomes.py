"""This module decides whether a scorecard passed. The CLI's exit code and the record's `outcome` come from here."""

from everdict.core.text import counted
from everdict.schemas.scorecards import FinalOutcome, ScorecardRecord


def final_outcome(card: ScorecardRecord, min_pass_rate: float | None = None) -> FinalOutcome:
    """The scorecard must have ended or been interrupted. The minimum defaults to the one that it was given."""
    totals, outcomes, decision = card.verdict_summary, card.outcomes, card.decision
    if decision and decision.decision == "block":
        return FinalOutcome(result="below_the_bar", reason=decision.summary)
    if card.status != "succeeded" or card.interrupted or totals is None or outcomes is None:
        why = card.error.message if card.error else card.policy_resolution.reason
        return _could_not_tell(why or f"The scorecard was {'interrupted' if card.interrupted else card.status}.")
    if card.gate and decision is None:
        return _could_not_tell("Its gate was stopped before it could decide.")
    if decision and decision.decision != "pass":
        return _could_not_tell(decision.summary)
    if decision and decision.candidate_scoring and decision.candidate_scoring.revision != card.revision:
        return _could_not_tell("It was scored again after its gate passed. Gate it again: everdict gate")

    bar = card.orchestration.min_pass_rate if min_pass_rate is None else min_pass_rate
    # It is under the bar for certain only if it would be even had every trial with no verdict passed.
    if bar is not None and (totals.passed + totals.errors) / card.requested < bar:
        return FinalOutcome(result="below_the_bar", reason=f"The pass rate is under the minimum of {bar * 100:g}%.")
    unknown = totals.errors if card.orchestration.decides else outcomes.infra_failed + outcomes.failed
    # A gate passes over trials with no verdict only if its policy says that it may.
    tolerated = decision and (bar is None or totals.passed / card.requested >= bar)
    if unknown and not tolerated:
        share = f"{unknown:,} of {counted(card.requested, 'trial')}"
        return _could_not_tell(f"{share} ended in an error or with no verdict.")
    if decision is None and card.subset and card.subset.spot_check:
        return FinalOutcome(result="pass", reason="No gate decided this, and it ran only some of the cases.")
    return FinalOutcome(result="pass", reason=decision.summary if decision else None)


def _could_not_tell(reason: str) -> FinalOutcome:
    return FinalOutcome(result="could_not_tell", reason=reason)
