"""A baseline is chosen, never inferred. Otherwise a red job, run again, would be compared with itself."""

from collections.abc import Iterator

from everdict.errors import BadRequest, Conflict, NoBaseline
from everdict.schemas.gates import GatePolicy
from everdict.schemas.registry import LATEST
from everdict.text import counted
from everdict.workspaces.access import Caller
from scorecards.gating.records import promotions
from scorecards.gating.sides import load_side, require_comparable
from scorecards.models import Baseline, Scorecard
from scorecards.models.locks import kept_from_deletion
from scorecards.reading.scorecards import find_scorecard

_UNCLEARED = ("unconfirmed_regression", "budget_exhausted")


def _present(card: Scorecard) -> Scorecard | None:
    """It reads as it did when it was promoted, so that scoring it again cannot lower the bar. Never save it."""
    same = {"scorecard__dataset__name": card.dataset.name, "scorecard__harness__name": card.harness.name}
    newest = promotions(card.workspace_id).filter(**same).order_by("-pk").first()
    if newest is None:
        return None
    newest.scorecard.revision = newest.revision
    return newest.scorecard


def find_baseline(caller: Caller, name: str, candidate: Scorecard) -> Scorecard:
    baseline = _present(candidate) if name == LATEST else find_scorecard(caller, name)
    if baseline is None:
        how = "baseline set ID, after an ingest" if candidate.orchestration.ingest else "baseline record EVAL"
        raise NoBaseline(
            f"There is no baseline for the harness {candidate.harness.name!r} on the dataset "
            f"{candidate.dataset.name!r}. Record one from the version that you trust: everdict {how}"
        )
    return baseline


def promote(caller: Caller, card: Scorecard, force: str | None) -> Baseline:
    if force:
        caller.require("gates:override")
    require_comparable(card, "scorecard")
    if not (card.totals and card.totals.verdicted):
        raise BadRequest("No trial of this scorecard has a verdict, so there would be nothing to compare with.")
    objections = list(_objections(card))
    if objections and not force:
        raise Conflict(
            f"{card.id} was not made the baseline: {'; '.join(objections)}. "
            f"If it should be all the same: everdict baseline set {card.id} --force REASON"
        )
    with kept_from_deletion(card):
        return Baseline.objects.create(
            scorecard=card, revision=card.revision, promoted_by=caller.subject, forced=force or "", despite=objections
        )


def _objections(card: Scorecard) -> Iterator[str]:
    assert card.totals and card.rollup and card.rollup.infra
    if card.subset:
        yield f"it ran only {card.subset.selected:,} of {card.subset.total:,} cases"
    if card.totals.errors:
        yield f"it has {counted(card.totals.errors, 'trial')} with no verdict (see `everdict retry {card.id}`)"
    if (crashes := card.rollup.infra.by_class.get("agent", 0)) > card.requested / 2:
        yield f"its agent crashed in {crashes:,} of {counted(card.requested, 'trial')}"
    if card.origin.replaced_verdicts:
        yield "retries replaced some of its failing verdicts"
    present = _present(card)
    if present and present.id != card.id and (regression := _regression(present, card)):
        yield f"the gate would block it against the present baseline {present.id}. {regression.rstrip('.')}"


def _regression(present: Scorecard, card: Scorecard) -> str | None:
    """On the cases that both have unchanged, since a baseline is also recorded anew when the dataset changes."""
    from scorecards.gating.confirming import on_stored_trials

    old, new = load_side(present), load_side(card)
    for case_id in old.cases.keys() & new.cases.keys():
        if old.seals(case_id) != new.seals(case_id) or old.ran_on_another_commit(new, case_id):
            del old.cases[case_id], new.cases[case_id]
            old.commits.pop(case_id, None)
    decision = on_stored_trials(present, card, (old, new), GatePolicy(comparability="allow_partial"))
    standing = [reason for reason in decision.reasons if not reason.waived]
    if decision.decision == "block":
        return standing[0].detail
    return next((reason.detail for reason in standing if reason.kind in _UNCLEARED), None)
