"""A baseline is chosen, never inferred. Otherwise a red job, run again, would be compared with itself."""

from everdict.core.ids import new_id
from everdict.errors import NoBaseline
from everdict.schemas.gate_records import GateChoice
from everdict.schemas.registry import LATEST
from everdict.workspaces.access import Caller
from scorecards.models import Baseline, Scorecard
from scorecards.models.locks import kept_from_deletion
from scorecards.records.gates import promotions_of
from scorecards.scores.lookup import find_scorecard


def present_promotion(card: Scorecard) -> Baseline | None:
    """Its scorecard reads as it did when promoted, so that scoring it again cannot lower the bar. Never save that."""
    newest = promotions_of(card).first()
    if newest:
        newest.scorecard.revision = newest.revision
    return newest


def find_baseline(caller: Caller, name: str, candidate: Scorecard) -> Scorecard:
    if name != LATEST:
        return find_scorecard(caller, name)
    if present := present_promotion(candidate):
        return present.scorecard
    how = "baseline set ID, after an ingest" if candidate.orchestration.ingest else "baseline record EVAL"
    where = "" if candidate.origin.folder in (None, ".") else f" in the folder {candidate.origin.folder}"
    raise NoBaseline(
        f"There is no baseline for the harness {candidate.harness.name!r} on the dataset "
        f"{candidate.dataset.name!r}{where}. Record one from the version that you trust: everdict {how}"
    )


def open_gate(card: Scorecard, baseline: Scorecard, choice: GateChoice) -> None:
    with kept_from_deletion(baseline):
        card.gates.create(
            id=new_id(20),
            baseline=baseline,
            baseline_scoring=baseline.scoring.get(revision=baseline.revision),
            status="waiting",
            submitted=True,
            confirm=choice.confirm and not card.orchestration.ingest,
            policy=choice.policy,
            created_by=card.created_by,
        )
