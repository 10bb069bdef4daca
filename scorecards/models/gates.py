from django.db import models

from everdict.models.fields import ShapeField, choices_of
from everdict.schemas.gate_decisions import GateDecision, GatePolicy
from everdict.schemas.gate_records import GateStatus
from scorecards.models.batches import Scorecard
from scorecards.models.scoring import ScoringRevision


class Gate(models.Model):
    """A gate is one comparison of a candidate with a baseline, pinned to the scoring revisions that it read."""

    id = models.CharField(primary_key=True, max_length=32)
    candidate = models.ForeignKey(Scorecard, models.CASCADE, related_name="gates")
    baseline = models.ForeignKey(Scorecard, models.PROTECT, related_name="+")
    baseline_scoring = models.ForeignKey(ScoringRevision, models.PROTECT, related_name="+")
    candidate_scoring = models.ForeignKey(ScoringRevision, models.CASCADE, null=True, related_name="+")
    status = models.CharField(max_length=10, choices=choices_of(GateStatus))
    submitted = models.BooleanField(default=False, help_text="Asked for by the candidate's own submit.")
    confirm = models.BooleanField(default=False)
    ruling = models.CharField(max_length=16, blank=True)
    created_by = models.CharField(max_length=200)
    decided_at = models.DateTimeField(null=True)
    override_by = models.CharField(max_length=200, blank=True)
    override_reason = models.TextField(blank=True)
    override_at = models.DateTimeField(null=True)
    policy = ShapeField[GatePolicy](GatePolicy)
    decision = ShapeField[GateDecision | None](GateDecision, null=True)

    def __str__(self) -> str:
        return self.id


class Baseline(models.Model):
    """A baseline is a promotion. The newest for a dataset id, a harness id and a folder is that eval's `latest`."""

    scorecard = models.ForeignKey(Scorecard, models.PROTECT, related_name="promotions")
    revision = models.PositiveIntegerField(help_text="The scoring revision that was promoted.")
    promoted_by = models.CharField(max_length=200)
    promoted_at = models.DateTimeField(auto_now_add=True)
    forced = models.TextField(blank=True, help_text="The reason given for forcing it.")
    despite = models.JSONField(default=list)
    folder = models.TextField(blank=True, db_default="", help_text="Its eval's. If empty, it serves every folder.")

    def __str__(self) -> str:
        return self.scorecard_id


class Anchor(models.Model):
    """This is an earlier baseline that some cases of a promotion are also held to. Others are their own anchors."""

    promotion = models.ForeignKey(Baseline, models.CASCADE, related_name="anchors")
    scorecard = models.ForeignKey(Scorecard, models.PROTECT, related_name="anchoring")
    revision = models.PositiveIntegerField()
    case_ids = models.JSONField()

    def __str__(self) -> str:
        return self.scorecard_id

    @classmethod
    def of(cls, baseline_id: str, revision: int) -> "models.QuerySet[Anchor]":
        """Returns the anchors of the last promotion of that scorecard at that scoring revision."""
        last = Baseline.objects.filter(scorecard_id=baseline_id, revision=revision).order_by("-pk")[:1]
        return cls.objects.filter(promotion__in=last).select_related("scorecard").order_by("pk")
