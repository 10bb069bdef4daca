"""This module computes once a pair's diff and what the default gate would say of it. Nothing is recorded."""

from importlib.metadata import version

from django.core.cache import cache

from everdict.errors import BadRequest
from everdict.schemas.base import Shape
from everdict.schemas.diffs import ScorecardDiff
from everdict.schemas.gate_decisions import GateDecision, GatePolicy
from scorecards.gate.confirming import on_stored_trials
from scorecards.gate.sides import load_pair, require_comparable
from scorecards.models import Anchor, Scorecard
from scorecards.rules.gate.diff import diff_sides


class PairPreview(Shape):
    diff: ScorecardDiff
    decision: GateDecision | None = None


def preview_pair(baseline: Scorecard, candidate: Scorecard) -> PairPreview:
    require_comparable(baseline, "baseline")
    require_comparable(candidate, "candidate")
    if baseline.id == candidate.id:
        raise BadRequest("The baseline and the candidate are the same scorecard. Choose another for one of them.")
    # A gate that is still confirming has the last word, so no decision is offered in its place.
    decides = baseline.orchestration.decides and candidate.orchestration.decides and not candidate.gating

    def compute() -> str:
        pair = load_pair(baseline, candidate, GatePolicy())
        decision = on_stored_trials(baseline, candidate, pair, GatePolicy()) if decides else None
        return PairPreview(diff=diff_sides(pair.baseline, pair.candidate), decision=decision).to_json()

    # A scoring revision never changes, but the statistics may from one release to the next.
    revisions = (baseline.id, baseline.revision, candidate.id, candidate.revision)
    anchors = [anchor.pk for anchor in Anchor.of(baseline.id, baseline.revision)]
    key = ("pair", version("everdict"), *revisions, decides, max(anchors, default=0))
    return PairPreview.model_validate_json(cache.get_or_set(":".join(map(str, key)), compute, timeout=None) or "")
