"""This module compares two finished scorecards, for a diff, a decision or a preview of one. Nothing runs."""

from importlib.metadata import version

from django.core.cache import cache
from django.utils import timezone

from everdict.core.ids import new_id
from everdict.errors import BadRequest, Conflict, NotFound
from everdict.schemas.base import Shape
from everdict.schemas.diffs import ScorecardDiff, Significance
from everdict.schemas.gate_decisions import GateDecision, GatePolicy
from everdict.schemas.gate_records import OverrideRequest
from everdict.workspaces.access import Caller
from scorecards.gate.confirming import on_stored_trials
from scorecards.gate.sides import load_pair, require_comparable, require_gateable, why_no_gate
from scorecards.models import Anchor, Gate, Scorecard
from scorecards.models.locks import kept_from_deletion
from scorecards.rules.gate.changes import EveryChange, every_change
from scorecards.rules.gate.comparison import Comparison
from scorecards.rules.gate.diff import diff_sides


def diff(baseline: Scorecard, candidate: Scorecard, z: float | None) -> ScorecardDiff:
    require_comparable(baseline, "baseline")
    require_comparable(candidate, "candidate")
    rules = Significance() if z is None else Significance(z_threshold=z, fdr_alpha=None)
    pair = load_pair(baseline, candidate, GatePolicy(), anchored=False)
    return diff_sides(pair.baseline, pair.candidate, rules)


def decide(caller: Caller, baseline: Scorecard, candidate: Scorecard, policy: GatePolicy) -> Gate:
    for role, card in (("baseline", baseline), ("candidate", candidate)):
        require_comparable(card, role)
        if not card.orchestration.decides:
            raise BadRequest(f"Nothing in the {role} {card.id} can pass or fail a case, so there is nothing to gate.")
    require_gateable(baseline, candidate)
    if baseline.id == candidate.id:
        raise BadRequest("The baseline and the candidate are the same scorecard, which would always pass.")
    decision = on_stored_trials(baseline, candidate, load_pair(baseline, candidate, policy), policy)
    with kept_from_deletion(baseline, candidate):
        return Gate.objects.create(
            id=new_id(20),
            baseline=baseline,
            candidate=candidate,
            baseline_scoring=baseline.scoring.get(revision=baseline.revision),
            candidate_scoring=candidate.scoring.get(revision=candidate.revision),
            status="decided",
            policy=policy,
            decision=decision,
            ruling=decision.decision,
            created_by=caller.subject,
            decided_at=timezone.now(),
        )


def override(caller: Caller, candidate: Scorecard, request: OverrideRequest) -> Gate:
    """Records who let it through and why. The decision itself stays as it was."""
    rows = candidate.gates.filter(pk=request.decision_id, status="decided")
    gate = rows.first()
    if gate is None:
        raise NotFound(f"The scorecard has no gate decision {request.decision_id!r}.")
    if gate.ruling not in ("block", "blocked_missing"):
        raise Conflict(f"The decision is {gate.ruling}. Only block and blocked_missing can be overridden.")
    changes = {"override_by": caller.subject, "override_reason": request.reason, "override_at": timezone.now()}
    if not rows.filter(override_at=None).update(**changes):
        raise Conflict("This decision has already been overridden.")
    return rows.get()


class PairPreview(Shape):
    diff: ScorecardDiff
    changes: EveryChange
    decision: GateDecision | None = None


def preview_pair(baseline: Scorecard, candidate: Scorecard) -> PairPreview:
    require_comparable(baseline, "baseline")
    require_comparable(candidate, "candidate")
    if baseline.id == candidate.id:
        raise BadRequest("The baseline and the candidate are the same scorecard. Choose another for one of them.")
    # A gate that is still confirming has the last word, so no decision is offered in its place.
    decides = baseline.orchestration.decides and candidate.orchestration.decides and not candidate.gating
    decides = decides and not why_no_gate(baseline, candidate)

    def compute() -> str:
        pair = load_pair(baseline, candidate, GatePolicy())
        decision = on_stored_trials(baseline, candidate, pair, GatePolicy()) if decides else None
        changes = every_change(Comparison(pair.baseline, pair.candidate, GatePolicy()))
        return PairPreview(diff=diff_sides(pair.baseline, pair.candidate), changes=changes, decision=decision).to_json()

    # A scoring revision never changes, but the statistics may from one release to the next.
    revisions = (baseline.id, baseline.revision, candidate.id, candidate.revision)
    anchors = [anchor.pk for anchor in Anchor.of(baseline.id, baseline.revision)]
    key = ("pair", version("everdict"), *revisions, decides, max(anchors, default=0))
    return PairPreview.model_validate_json(cache.get_or_set(":".join(map(str, key)), compute, timeout=None) or "")
