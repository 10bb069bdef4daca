"""Loading a stored scorecard as one side of a comparison."""

from django.db.models import Count
from pydantic import ConfigDict

from everdict.digests import SequenceDigest
from everdict.errors import BadRequest, Conflict
from everdict.paging import heavy_batches
from everdict.schemas.base import Shape
from everdict.schemas.results import ExecutionManifest
from everdict.schemas.scorecards import Orchestration
from scorecards.execution.records import result_digest
from scorecards.gate.sides import Side, World
from scorecards.models import Scorecard, Trial
from scorecards.scoring.plane import ScorePlane, seal_scores, with_scores

_AT_ONCE = 1000
_NO_GRADERS = "none"
_COLUMNS = ("case__key", "case__digest", "case__grading_digest", "number", "receipt__result_digest")


class _Checkout(Shape):
    model_config = ConfigDict(extra="ignore")

    head_sha: str | None = None


class Whereabouts(Shape):
    """The small parts of a run's evidence that a comparison reads."""

    model_config = ConfigDict(extra="ignore")

    execution: ExecutionManifest | None = None
    snapshot: _Checkout | None = None


def require_comparable(card: Scorecard, role: str) -> None:
    if card.status != "succeeded":
        raise BadRequest(f"The {role} {card.id} is {card.status}. Only a scorecard that succeeded can be compared.")
    if card.kind == Scorecard.Kind.CONFIRMATION:
        raise BadRequest(f"The {role} {card.id} holds a gate's extra trials, which were chosen by their outcome.")
    if card.open_revision:
        raise Conflict(f"The {role} {card.id} is being scored again. Wait for that, or cancel it.")


def _world(plan: Orchestration, execution: ExecutionManifest) -> World:
    """A runner's word is not the same as what everdict saw, and a boost would hide an agent's new need for memory."""
    driver = "self-hosted " * plan.self_hosted + execution.driver + " with oomAutoBoost" * plan.oom_auto_boost
    return World(execution.os, driver)


def load_side(card: Scorecard, revision: int | None = None) -> Side:
    """Also checks every result against its receipt, and all the scores against their revision's digest."""
    plane = ScorePlane(card, revision)
    side = Side(
        id=card.id,
        harness=str(card.manifest.harness),
        policy=plane.policy,
        stamp=plane.stamp,
        manifest=card.manifest,
        plan_digest=None if card.orchestration.graders is None else card.manifest.grading,
        judges={judge.id: judge.digest for judge in plane.judges},
        trials=card.orchestration.trials,
        replaced_verdicts=card.origin.replaced_verdicts or 0,
        matches_receipts=True,
        ingested=card.orchestration.ingest is not None,
    )
    # An ingest has as many trials of a case as it was given traces.
    counts = dict(card.trials.values_list("case__key").annotate(Count("pk")).order_by()) if side.ingested else {}
    scores = SequenceDigest()
    columns = (*_COLUMNS, "receipt__run__findings", "receipt__run__evidence")
    for batch in heavy_batches(card.trials.all(), *columns, size=Trial.SIZE, at_once=_AT_ONCE):
        judged = plane.judge_scores([row[0] for row in batch])
        for pk, case_id, content, grading, number, digest, stored, evidence in batch:
            if case_id not in side.cases:
                side.add_case(case_id, content, grading or _NO_GRADERS, counts.get(case_id))
            if stored is None:
                continue
            findings = with_scores(stored, judged.get(pk))
            side.add_trial(case_id, number - card.first_trial, findings)
            seal_scores(scores, case_id, number, findings)
            if result_digest(stored, evidence) != digest:
                side.matches_receipts = False
            where = Whereabouts.model_validate_json(evidence)
            if where.execution:
                side.worlds.add(_world(card.orchestration, where.execution))
            if where.snapshot and where.snapshot.head_sha:
                side.commits.setdefault(case_id, set()).add(where.snapshot.head_sha)
    if plane.row.finished_at and str(scores) != plane.row.score_plane_digest:
        side.matches_receipts = False
    return side
