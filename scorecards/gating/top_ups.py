"""Giving a thin scorecard as many trials as the baseline that it is to replace, so that evidence is never thinned."""

from everdict import limits
from everdict.errors import BadRequest, Conflict, TooLarge
from everdict.paging import scan
from everdict.schemas.gates import GatePolicy
from everdict.schemas.gating import GateChoice
from everdict.schemas.registry import LATEST
from everdict.text import counted
from everdict.workspaces.access import Caller
from scorecards.execution import slots
from scorecards.execution.closure import agent_of
from scorecards.execution.control import require_runnable
from scorecards.execution.edits import agent_was_edited
from scorecards.gating.baselines import find_baseline
from scorecards.gating.sides import require_comparable
from scorecards.models import Scorecard, Trial
from scorecards.models.locks import kept_from_deletion
from scorecards.scoring.plane import ScorePlane
from scorecards.scoring.queueing import inherit_judgments
from scorecards.submission import create
from scorecards.submission.inheriting import copy_runs
from scorecards.submission.submit import open_gate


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
    card = create.like(source, requested=source.case_count * trials, created_by=caller.subject, gating=True)
    card.orchestration = source.orchestration.model_copy(update={"trials": trials})
    card.origin = source.origin.model_copy(update={"source": caller.source, "retry_of": source.id, "rerun": None})
    plane = ScorePlane(source)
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
        create.store(card, rows, plane.row.panel)
        open_gate(card, baseline, GateChoice(policy=promotion_policy(source)))
        copies = scan(card.trials.filter(number__lt=had), "case_id", "number")
        heirs = {stored[case, number][0]: pk for pk, case, number in copies}
        copy_runs(source, card, heirs)
        inherit_judgments(plane, card, heirs)
    slots.wake(card.id)
    return card
