"""This module gives a thin scorecard as many trials as the baseline it replaces, so evidence is never thinned."""

from everdict.core import limits
from everdict.core.text import counted
from everdict.errors import BadRequest, Conflict, TooLarge
from everdict.schemas.gate_decisions import GatePolicy
from everdict.schemas.gate_records import GateChoice
from everdict.schemas.registry import LATEST
from everdict.storage.paging import scan
from everdict.workspaces.access import Caller
from scorecards.gate.baselines import find_baseline, open_gate
from scorecards.gate.sides import require_comparable
from scorecards.judging.queueing import inherit_judgments
from scorecards.models import Scorecard, Trial
from scorecards.models.locks import kept_from_deletion
from scorecards.queue import slots
from scorecards.queue.creation import copy_runs, like, store
from scorecards.scores.revisions import RevisionScores
from scorecards.trials.context import agent_of, require_runnable
from scorecards.trials.edits import agent_was_edited


def promotion_policy(card: Scorecard) -> GatePolicy:
    """What the eval's own gate tolerates in a pull request, it also tolerates once that is merged."""
    own = card.gates.filter(submitted=True).values_list("policy", flat=True).first()
    return (own or GatePolicy()).for_promotion()


def why_no_top_up(card: Scorecard) -> str | None:
    agent = agent_of(card)
    if agent is None:
        return "an ingest has no agent to run again"
    if agent.url:
        return "the agent at its URL may have changed since"
    if agent_was_edited(card):
        return "files under {{root}} have changed since it ran"
    return None


def top_up(caller: Caller, source: Scorecard) -> Scorecard:
    """Starts a new scorecard that inherits every trial of `source` and runs the rest. It is gated as a promotion."""
    require_comparable(source, "scorecard")
    baseline = find_baseline(caller, LATEST, source)
    had, trials = source.orchestration.trials, baseline.orchestration.trials
    if had >= trials:
        raise BadRequest(f"It has {counted(had, 'trial')} of each case, which is as many as the baseline has.")
    if why := why_no_top_up(source):
        raise Conflict(f"{source.id} cannot be topped up: {why}.")
    if source.case_count * trials > limits.TRIALS_PER_SCORECARD:
        raise TooLarge(f"Cases times trials is over the limit of {limits.TRIALS_PER_SCORECARD:,} for one scorecard.")
    require_runnable(source)
    card = like(source, requested=source.case_count * trials, created_by=caller.subject, gating=True)
    card.orchestration = source.orchestration.model_copy(update={"trials": trials})
    card.origin = source.origin.model_copy(update={"source": caller.source, "retry_of": source.id, "rerun": None})
    scoring = RevisionScores(source)
    stored = {
        (case, number): (pk, state)
        for pk, case, number, state in scan(source.trials.all(), "case_id", "number", "state")
    }
    cases = [case for case, number in stored if number == 0]
    rows = (
        (case, number, stored[case, number][1] if number < had else Trial.PENDING, None)
        for case in cases
        for number in range(trials)
    )
    with kept_from_deletion(source):
        store(card, rows, scoring.row.panel)
        open_gate(card, baseline, GateChoice(policy=promotion_policy(source)))
        copies = scan(card.trials.filter(number__lt=had), "case_id", "number")
        heirs = {stored[case, number][0]: pk for pk, case, number in copies}
        copy_runs(source, card, heirs)
        inherit_judgments(scoring, card, heirs)
    slots.wake(card.id)
    return card
