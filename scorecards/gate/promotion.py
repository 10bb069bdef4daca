"""This module makes a scorecard the baseline. The bar moves down only on purpose, which takes `force`."""

from collections.abc import Iterator

from everdict.core import limits
from everdict.core.text import counted
from everdict.errors import BadRequest, Conflict, TooLarge
from everdict.models import Workspace
from everdict.schemas.gate_decisions import GateDecision, GatePolicy
from everdict.schemas.gate_records import GateChoice
from everdict.schemas.registry import LATEST
from everdict.storage.paging import scan
from everdict.workspaces.access import Caller
from scorecards.gate.baselines import find_baseline, open_gate, present_promotion
from scorecards.gate.confirming import on_stored_trials
from scorecards.gate.measures import Measure
from scorecards.gate.reuse import plan_reuse, reuse_choice
from scorecards.gate.sides import Pair, load_pair, load_side, require_comparable, require_gateable
from scorecards.judging.queueing import inherit_judgments
from scorecards.models import Anchor, Baseline, Scorecard, Trial
from scorecards.models.locks import kept_from_deletion
from scorecards.queue import slots
from scorecards.queue.creation import copy_runs, like, store
from scorecards.queue.recordings import delete_expired_recordings
from scorecards.rules.gate.comparison import Comparison
from scorecards.rules.gate.gaps import shows_no_drop
from scorecards.rules.gate.suite import anchors_to_raise
from scorecards.rules.gate.tallies import Tally
from scorecards.scores.revisions import RevisionScores
from scorecards.trials.context import agent_of, require_runnable
from scorecards.trials.edits import agent_was_edited

# These are faults of the present baseline, or of the new one in a way that has an objection of its own.
_NO_OBJECTION = ("blind_baseline", "missing_verdicts", "unmeasured_evidence")


def promote(caller: Caller, card: Scorecard, force: str | None) -> Baseline:
    if force:
        caller.require("gates:override")
    require_comparable(card, "scorecard")
    require_gateable(card)
    if not (card.totals and card.totals.verdicted):
        raise BadRequest("No trial of this scorecard has a verdict, so there would be nothing to compare with.")
    present, policy = present_promotion(card), promotion_policy(card)
    objections, anchors = list(_own_faults(card, policy)), []
    if present and present.scorecard_id == card.id:
        anchors = [
            Anchor(scorecard=a.scorecard, revision=a.revision, case_ids=a.case_ids) for a in present.anchors.all()
        ]
    elif present:
        pair, decision = _compare(present.scorecard, card, policy)
        if not (force or objections or decision.decision in ("block", "not_comparable")):
            _ask_for_top_up(card, present.scorecard)
        objections += _against_present(card, present.scorecard, decision)
        anchors = _next_anchors(present.scorecard, pair, policy)
    elif own_gate := card.gates.filter(submitted=True).first():
        # A renamed eval has no baseline, so it answers to the scorecard that its own gate named.
        predecessor = own_gate.baseline
        predecessor.revision = own_gate.baseline_scoring.revision
        pair, decision = _compare(predecessor, card, policy)
        objections += _of_the_gate(decision, predecessor.id)
        if predecessor.promotions.exists():
            anchors = _next_anchors(predecessor, pair, policy)
    if objections and not force:
        raise Conflict(
            f"{card.id} was not made the baseline: {'; '.join(objections)}. "
            f"If it should be all the same: everdict baseline set {card.id} --force REASON"
        )
    return _store(caller, card, present, force or "", objections, [] if force else anchors)


def _compare(baseline: Scorecard, card: Scorecard, policy: GatePolicy) -> tuple[Pair, GateDecision]:
    pair = load_pair(baseline, card, policy)
    # A baseline that was forced despite these would otherwise refuse every comparison with its successor.
    pair.baseline.replaced_verdicts, pair.baseline.mixed_agents = 0, False
    return pair, on_stored_trials(baseline, card, pair, policy)


def _own_faults(card: Scorecard, policy: GatePolicy) -> Iterator[str]:
    assert card.totals and card.rollup and card.rollup.infra
    if card.subset:
        yield f"it ran only {card.subset.selected:,} of {card.subset.total:,} cases"
    if card.totals.errors:
        yield f"it has {counted(card.totals.errors, 'trial')} with no verdict (see `everdict retry {card.id}`)"
    if (crashes := card.rollup.infra.by_class.get("agent", 0)) > card.requested / 2:
        yield f"its agent crashed in {crashes:,} of {counted(card.requested, 'trial')}"
    if card.origin.replaced_verdicts:
        yield "retries replaced some of its failing verdicts"
    if card.origin.mixed_agents:
        yield "files under {{root}} changed between its trials"
    if card.totals.passed <= card.totals.verdicted / 2:
        cases = load_side(Measure(RevisionScores(card))).cases.values()
        if shows_no_drop([case.verdicts for case in cases if case.verdicts], policy):
            share = f"{card.totals.passed:,} of {counted(card.totals.verdicted, 'trial')}"
            yield f"it passed {share}, so no gate could see a drop from it"


def _is_thinner(card: Scorecard, present: Scorecard) -> bool:
    return card.orchestration.trials < present.orchestration.trials


def _thinness(card: Scorecard, present: Scorecard) -> str:
    trials = counted(card.orchestration.trials, "trial")
    return f"it has {trials} of each case, and the present baseline has {present.orchestration.trials}"


def _ask_for_top_up(card: Scorecard, present: Scorecard) -> None:
    if _is_thinner(card, present) and not why_no_top_up(card):
        raise Conflict(
            f"{card.id} was not made the baseline: {_thinness(card, present)}. "
            f"Run the rest with POST /scorecards/{card.id}/top-up, and promote the scorecard that it makes.",
            {"topUp": True},
        )


def _of_the_gate(decision: GateDecision, baseline: str) -> Iterator[str]:
    if standing := [reason for reason in decision.reasons if not reason.waived and reason.kind not in _NO_OBJECTION]:
        outcome = "would block it" if decision.decision == "block" else "cannot clear it"
        yield f"the gate {outcome} against {baseline}. {standing[0].detail.rstrip('.')}"


def _against_present(card: Scorecard, present: Scorecard, decision: GateDecision) -> Iterator[str]:
    yield from _of_the_gate(decision, f"the present baseline {present.id}")
    if _is_thinner(card, present):
        why = why_no_top_up(card)
        yield f"{_thinness(card, present)}, and {why}" if why else _thinness(card, present)


def _next_anchors(present: Scorecard, pair: Pair, policy: GatePolicy) -> list[Anchor]:
    """Each case that was compared keeps its anchor, unless the new baseline is significantly better than that."""
    older = pair.anchor.cases if pair.anchor else {}
    tallies = {
        case_id: Tally.of(
            older.get(case_id, pair.baseline.cases[case_id]).verdicts, pair.candidate.cases[case_id].verdicts
        )
        for case_id in Comparison(pair.baseline, pair.candidate, policy).tallies
    }
    kept = tallies.keys() - set(anchors_to_raise(tallies))
    renamed = pair.baseline.renamed
    sources = [
        (row.scorecard, row.revision, older.keys() & {renamed.get(case_id, case_id) for case_id in row.case_ids})
        for row in Anchor.of(present.id, present.revision)
    ]
    sources.append((present, present.revision, kept - older.keys()))
    return [
        Anchor(scorecard=scorecard, revision=revision, case_ids=sorted(cases & kept))
        for scorecard, revision, cases in sources
        if cases & kept
    ]


def _store(
    caller: Caller, card: Scorecard, present: Baseline | None, force: str, despite: list[str], anchors: list[Anchor]
) -> Baseline:
    with kept_from_deletion(card, *(anchor.scorecard for anchor in anchors)):
        # Without this lock, two promotions at once would each be gated against the baseline before both.
        Workspace.objects.select_for_update(no_key=True).get(pk=card.workspace_id)
        if present_promotion(card) != present:
            raise Conflict(f"{card.id} was not made the baseline: another was promoted meanwhile. Try again.")
        promotion = Baseline.objects.create(
            scorecard=card,
            revision=card.revision,
            promoted_by=caller.subject,
            forced=force,
            despite=despite,
            folder=card.origin.folder or (present.folder if present else ""),
        )
        for anchor in anchors:
            anchor.promotion = promotion
        Anchor.objects.bulk_create(anchors)
        if present and present.folder == promotion.folder:
            present.anchors.all().delete()
    delete_expired_recordings(card.workspace_id)
    return promotion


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
    """Starts a new scorecard that inherits every trial of `source` and runs the rest. It is gated as a promotion.

    It has as many trials as the baseline that it is to replace, so that evidence is never thinned.
    """
    require_comparable(source, "scorecard")
    require_gateable(source)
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
    card.orchestration.reuse = plan_reuse(baseline, source, reuse_choice(source))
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
