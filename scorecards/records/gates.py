"""This module reads gates and baselines as the API serves them."""

from typing import cast

from django.db.models import Count, QuerySet

from everdict.core import limits
from everdict.schemas.gate_records import (
    BaselineRecord,
    DecisionCounts,
    GateAudit,
    GateRecord,
    GateStatus,
    Override,
    OverrideEntry,
    Overrides,
    Period,
    ScoringPin,
    SubmittedGate,
)
from everdict.schemas.registry import Ref
from scorecards.models import Baseline, Gate, Scorecard, ScoringRevision


def _pin(row: ScoringRevision) -> ScoringPin:
    return ScoringPin(revision=row.revision, score_plane_digest=row.score_plane_digest)


def _override(gate: Gate) -> Override | None:
    return Override(by=gate.override_by, reason=gate.override_reason, at=gate.override_at) if gate.override_at else None


def gate_record(gate: Gate) -> GateRecord:
    assert gate.decision and gate.decided_at
    return GateRecord(
        **dict(gate.decision),
        id=gate.id,
        baseline_scoring=_pin(gate.baseline_scoring),
        candidate_scoring=_pin(gate.candidate_scoring) if gate.candidate_scoring else None,
        decided_by=gate.created_by,
        decided_at=gate.decided_at,
        override=_override(gate),
    )


def decisions_of(card: Scorecard) -> list[GateRecord]:
    """Returns them oldest first."""
    decided = card.gates.filter(status="decided").select_related("baseline_scoring", "candidate_scoring")
    return [gate_record(gate) for gate in decided.order_by("-decided_at")[: limits.INLINE_ITEMS]][::-1]


def submitted_gate(card: Scorecard) -> SubmittedGate | None:
    gate = card.gates.filter(submitted=True).only("baseline_id", "status", "candidate_id").first()
    if gate is None:
        return None
    children = list(card.children.order_by("created_at", "pk").values_list("pk", flat=True))
    return SubmittedGate(
        id=gate.pk, baseline=gate.baseline_id, status=cast(GateStatus, gate.status), scorecards=children
    )


def promotions(workspace: str) -> QuerySet[Baseline]:
    return Baseline.objects.filter(scorecard__workspace_id=workspace).select_related("scorecard")


def promotions_of(card: Scorecard) -> QuerySet[Baseline]:
    """Returns the promotions of the scorecard's eval, newest first."""
    same = {"scorecard__dataset__name": card.dataset.name, "scorecard__harness__name": card.harness.name}
    rows = promotions(card.workspace_id).filter(**same).order_by("-pk")
    return rows.filter(folder__in=(card.origin.folder, "")) if card.origin.folder else rows


def baseline_record(baseline: Baseline) -> BaselineRecord:
    card = baseline.scorecard
    return BaselineRecord(
        scorecard=card.id,
        dataset=Ref(id=card.manifest.dataset.id, version=card.manifest.dataset.version),
        harness=Ref(id=card.manifest.harness.id, version=card.manifest.harness.version),
        folder=baseline.folder or None,
        trials=card.orchestration.trials,
        promoted_by=baseline.promoted_by,
        promoted_at=baseline.promoted_at,
        forced=baseline.forced or None,
        despite=baseline.despite or None,
    )


def audit(workspace: str, period: Period) -> GateAudit:
    def within(column: str) -> dict[str, object]:
        bounds = {f"{column}__date__gte": period.start, f"{column}__date__lte": period.end}
        return {lookup: day for lookup, day in bounds.items() if day}

    gates = Gate.objects.filter(candidate__workspace_id=workspace, status="decided", **within("decided_at"))
    counts = dict.fromkeys(("pass", "block", "blocked_missing", "not_comparable"), 0)
    counts |= dict(gates.values_list("ruling").annotate(Count("pk")).order_by())
    overridden = gates.exclude(override_at=None).defer("decision").order_by("-override_at")
    overrides, blocked = overridden.count(), counts["block"] + counts["blocked_missing"]
    entries = [
        OverrideEntry(
            **dict(_override(gate) or {}),
            decision_id=gate.id,
            decision=gate.ruling,
            baseline=gate.baseline_id,
            candidate=gate.candidate_id,
        )
        for gate in overridden[: limits.INLINE_ITEMS]
    ]
    forced = promotions(workspace).exclude(forced="").filter(**within("promoted_at")).order_by("-pk")
    return GateAudit(
        decisions=DecisionCounts.model_validate(counts | {"total": sum(counts.values())}),
        overrides=Overrides(count=overrides, entries=entries),
        override_rate=overrides / blocked if blocked else None,
        forced_promotions=[baseline_record(baseline) for baseline in forced[: limits.INLINE_ITEMS]],
    )
