from django.db import models

from scorecards.models.batches import Scorecard


class Synopsis(models.Model):
    """A synopsis is a settled scorecard's current totals, flat, so analytics read thousands and parse no rollup."""

    scorecard = models.OneToOneField(Scorecard, models.CASCADE, primary_key=True, related_name="synopsis")
    cases_seal = models.CharField(max_length=71)
    grading_seal = models.CharField(max_length=71, help_text="Of its graders, judges and verdict policy.")
    verdict_seal = models.CharField(
        max_length=71, null=True, help_text="The same without the judges that decided nothing, if that is known."
    )
    agent_seal = models.CharField(max_length=71, help_text="Of its harness, with pins and model.")
    subset = models.BooleanField()
    decides = models.BooleanField()
    biased = models.BooleanField(help_text="A retry that threw failing verdicts away.")
    inherits_from = models.CharField(max_length=32, null=True, help_text="The scorecard whose results it kept.")
    model = models.TextField(null=True)
    judge_models = models.TextField(help_text="One to a line.")
    pinned_image = models.TextField(null=True)
    runtime = models.TextField(null=True)
    source = models.TextField()
    repo = models.TextField(null=True)

    passed = models.PositiveIntegerField()
    failed = models.PositiveIntegerField()
    unmeasured = models.PositiveIntegerField()
    infra_failed = models.PositiveIntegerField()
    cancelled = models.PositiveIntegerField()
    low = models.FloatField(null=True)
    high = models.FloatField(null=True)
    k = models.PositiveIntegerField(null=True)
    pass_hat_k = models.FloatField(null=True)
    usd = models.FloatField()
    priced = models.PositiveIntegerField(help_text="Trials whose whole cost is known, and is in `usd`.")

    metrics = models.TextField(help_text="JSON: each metric's reading.")
    health = models.TextField(help_text="JSON: counts of evidence statuses and of failure codes.")
    tallies = models.BinaryField(help_text="Each case's key, passes and failures.")

    class Meta:
        verbose_name_plural = "synopses"

    def __str__(self) -> str:
        return self.scorecard_id
