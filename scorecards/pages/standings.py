"""This module finds which scorecard is the baseline, and which gate decision speaks for a scorecard."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from django.db.models import Value

from everdict.wording.decisions import HEADLINES
from scorecards.models import Gate, Scorecard
from scorecards.records.gates import promotions_of


class Promoted(NamedTuple):
    scorecard: str
    by: str
    at: datetime
    forced: str


class Standing(NamedTuple):
    baseline: Promoted | None
    """This is the present baseline of the scorecard's eval, which may be the scorecard itself."""
    is_baseline: bool
    earlier_baseline: str | None
    """This is the baseline that the scorecard replaced, if it is the present one."""
    gate: Gate | None
    """This gate read its present scores against the promoted baseline, or against any if none was ever promoted."""
    overridden: bool

    @property
    def reference(self) -> Promoted | None:
        """Returns the promoted baseline that the scorecard answers to, unless it is that baseline."""
        return None if self.is_baseline else self.baseline

    @property
    def headline(self) -> str:
        return HEADLINES[self.gate.ruling][0] if self.gate else ""


def standing_of(card: Scorecard) -> Standing:
    return standings_of(card.workspace_id, [card.id])[card.id]


def standings_of(workspace: str, scorecard_ids: list[str]) -> dict[str, Standing]:
    cards = Scorecard.objects.filter(workspace_id=workspace, pk__in=scorecard_ids).select_related("dataset", "harness")
    decided = Gate.objects.filter(candidate_id__in=scorecard_ids, status="decided").select_related("candidate_scoring")
    gates: dict[str, list[Gate]] = defaultdict(list)
    for gate in decided.defer("decision", "policy").order_by("-decided_at"):
        gates[gate.candidate_id].append(gate)
    histories = _histories(list(cards))
    return {card.id: _standing(card, histories[_eval_of(card)], gates[card.id]) for card in cards}


def _eval_of(card: Scorecard) -> tuple[str | None, ...]:
    return card.dataset.name, card.harness.name, card.origin.folder


def _histories(cards: list[Scorecard]) -> dict[object, list[Promoted]]:
    """Gives each eval its promotions, newest first. One query reads them all, however many evals a page lists."""
    samples = list({_eval_of(card): card for card in cards}.values())
    columns = ("place", "id", "scorecard_id", "promoted_by", "promoted_at", "forced")
    queries = [
        promotions_of(card).order_by().annotate(place=Value(place)).values_list(*columns)
        for place, card in enumerate(samples)
    ]
    histories: dict[object, list[Promoted]] = defaultdict(list)
    if queries:
        for place, _, *promoted in queries[0].union(*queries[1:], all=True).order_by("-id"):
            histories[_eval_of(samples[place])].append(Promoted(*promoted))
    return histories


def _standing(card: Scorecard, history: list[Promoted], gates: list[Gate]) -> Standing:
    present = history[0] if history else None
    is_baseline = present is not None and present.scorecard == card.id
    earlier = next((promoted.scorecard for promoted in history if promoted.scorecard != card.id), None)
    current = [gate for gate in gates if not gate.candidate_scoring or gate.candidate_scoring.revision == card.revision]
    # The gate that the run itself asked for gave the exit code, so a later one on the same pair does not replace it.
    current.sort(key=lambda gate: not gate.submitted)
    if present:
        against_present = [gate for gate in current if gate.baseline_id == present.scorecard]
        current = against_present or [gate for gate in current if _was_promoted(gate, card, history)]
    overridden = any(gate.override_at for gate in gates)
    return Standing(present, is_baseline, earlier if is_baseline else None, next(iter(current), None), overridden)


def _was_promoted(gate: Gate, card: Scorecard, history: list[Promoted]) -> bool:
    """Says whether the gate's baseline was the promoted one when it was chosen."""
    chosen_at = card.created_at if gate.submitted else gate.decided_at
    assert chosen_at
    return gate.baseline_id == next((promoted.scorecard for promoted in history if promoted.at <= chosen_at), None)
