from django.db import models

from scorecards.models.batches import Scorecard
from scorecards.models.trials import Trial


class Recording(models.Model):
    """This holds what one caller asked its models in one trial, and their replies, for a gate to reuse."""

    scorecard = models.ForeignKey(Scorecard, models.CASCADE, related_name="recordings")
    trial = models.ForeignKey(Trial, models.CASCADE, db_index=False, related_name="recordings")
    caller = models.CharField(max_length=90, help_text="The agent, the simulated user, or a judge's metric.")
    recorded_at = models.DateTimeField(help_text="When its oldest reply was live.")
    chained = models.BooleanField(help_text="A request continued a conversation that the provider keeps.")
    content = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trial", "caller"], name="one_recording_per_caller")]

    def __str__(self) -> str:
        return f"The recording of the {self.caller}"
