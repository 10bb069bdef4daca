"""These tables hold what judges and people said about stored runs. Once final, none of these rows changes."""

from django.db import models

from everdict.models.fields import ShapeField
from everdict.schemas.base import Shape
from everdict.schemas.judges import SealedJudge
from everdict.schemas.policy import PolicyStamp
from everdict.schemas.runtimes import RuntimeSpec
from everdict.schemas.scorecards import JudgeUsage, Movement
from everdict.schemas.summaries import Rollup
from scorecards.models.batches import Scorecard
from scorecards.models.trials import Trial


class JudgeHost(Shape):
    """A host is where a judge that runs code or an agent gets its sandboxes."""

    runtime: str
    spec: RuntimeSpec | None = None
    image: str | None = None


class Panel(Shape):
    """A panel is every judge in force at a revision, as sealed, and the ids of those that its own pass ran."""

    judges: list[SealedJudge] = []
    selected: list[str] = []
    hosts: dict[str, JudgeHost] = {}
    first_to_decide: bool = False
    """In the revision before this one, nothing could pass or fail a case."""
    fills_gaps: bool = False
    """Its pass judged only what the same judges had left unmeasured."""
    removed: list[str] = []
    """These are the ids of the judges that this revision took out."""
    restored: int | None = None
    """This is the earlier revision whose scores this one brought back."""
    undone: list[int] = []
    """These are the earlier revisions whose judgments do not count here, since one before them was restored."""

    def replacing(self, newer: "Panel") -> "Panel":
        kept = [judge for judge in self.judges if judge.id not in newer.selected]
        return newer.model_copy(
            update={"judges": kept + newer.judges, "hosts": self.hosts | newer.hosts, "undone": self.undone}
        )

    def without(self, ids: list[str]) -> "Panel":
        kept = [judge for judge in self.judges if judge.id not in ids]
        return Panel(judges=kept, hosts=self.hosts, removed=ids, undone=self.undone)

    def only(self, ids: list[str]) -> "Panel":
        return Panel(judges=[judge for judge in self.judges if judge.id in ids], selected=ids, hosts=self.hosts)

    def whole(self) -> "Panel":
        return self.only([judge.id for judge in self.judges])


class ScoringRevision(models.Model):
    """A revision is one state of the scores. Until `finished_at` it is a pass under way, and no part of the record."""

    scorecard = models.ForeignKey(Scorecard, models.CASCADE, db_index=False, related_name="scoring")
    revision = models.PositiveIntegerField()
    score_plane_digest = models.CharField(max_length=71, blank=True)
    analysis_key = models.CharField(max_length=200, blank=True, help_text="Empty until the bundle is stored.")
    created_by = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)
    policy_stamp = ShapeField[PolicyStamp](PolicyStamp)
    usage = ShapeField[JudgeUsage | None](JudgeUsage, null=True)
    moved = ShapeField[Movement | None](Movement, null=True)
    rollup = ShapeField[Rollup | None](Rollup, null=True)
    panel = ShapeField[Panel](Panel)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scorecard", "revision"], name="one_row_per_revision")]

    def __str__(self) -> str:
        return f"revision {self.revision}"


class Judgment(models.Model):
    """A judgment is one judge's look at one trial in one pass. It is claimed and leased as a trial is."""

    PENDING = "pending"
    LEASED = "leased"
    DONE = "done"
    OPEN = (PENDING, LEASED)

    scorecard = models.ForeignKey(Scorecard, models.CASCADE, db_index=False, related_name="judgments")
    trial = models.ForeignKey(Trial, models.CASCADE, db_index=False, related_name="judgments")
    revision = models.PositiveIntegerField()
    judge = models.CharField(max_length=80)
    state = models.CharField(max_length=8)
    lease = models.CharField(max_length=32, null=True)
    worker = models.CharField(max_length=100, null=True)
    due_at = models.DateTimeField(null=True, help_text="When its lease runs out.")
    leases_lost = models.PositiveSmallIntegerField(db_default=0)
    model_key = models.CharField(max_length=80, null=True, help_text="The model whose cap its lease counts against.")
    judged_at = models.DateTimeField(null=True)
    calls = models.PositiveIntegerField(db_default=0)
    input_tokens = models.BigIntegerField(null=True)
    output_tokens = models.BigIntegerField(null=True)
    usd = models.FloatField(null=True)
    # JSON text: the scores as findings, and apart from them the raw reply, the calls and the cuts.
    findings = models.TextField(null=True)
    record = models.TextField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trial", "revision", "judge"], name="one_judgment_per_pass")]
        indexes = [
            models.Index(fields=["scorecard", "state", "id"], name="judgments_by_state"),
            models.Index(fields=["model_key"], condition=models.Q(model_key__isnull=False), name="judgments_in_flight"),
        ]

    def __str__(self) -> str:
        return f"{self.judge}, revision {self.revision}"


class ModelLimit(models.Model):
    """This is what all workers share about one workspace's use of one model. Its row lock orders their claims."""

    key = models.CharField(primary_key=True, max_length=80)
    closed_until = models.DateTimeField(null=True, help_text="Set when the model answers 429.")

    class Meta:
        db_table = "scorecards_modelturnstile"

    def __str__(self) -> str:
        return self.key


class Label(models.Model):
    """A label is a person's own verdict on a trial's run. The newest counts, and none ever changes a score."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="labels")
    passed = models.BooleanField()
    note = models.TextField(null=True)
    created_by = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return "pass" if self.passed else "fail"
