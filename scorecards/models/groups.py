from itertools import accumulate, pairwise

from django.db import models
from pydantic_core import from_json, to_json

from everdict.models.fields import ShapeField
from everdict.schemas.groups import Group
from scorecards.models.batches import Scorecard


class TrialGroup(models.Model):
    """A cause or a slice of a settled scorecard. It only repeats what the results say, so it can be made again."""

    WHOLE = "whole"
    """The one group by this holds every trial, and shows that the scorecard has been grouped."""

    scorecard = models.ForeignKey(Scorecard, models.CASCADE, db_index=False, related_name="groups")
    revision = models.PositiveIntegerField()
    by = models.CharField(max_length=300)
    key = models.CharField(max_length=16)
    summary = ShapeField[Group](Group)
    members = models.TextField(help_text="JSON: the distance from each trial's key to the next.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scorecard", "revision", "key"], name="one_row_per_group")]

    def __str__(self) -> str:
        return self.summary.name

    @property
    def trial_ids(self) -> list[int]:
        return list(accumulate(from_json(self.members)))

    @classmethod
    def of(cls, by: str, summary: Group, trial_ids: list[int]) -> "TrialGroup":
        members = to_json([after - before for before, after in pairwise([0, *trial_ids])]).decode()
        return cls(by=by, key=summary.key, summary=summary, members=members)
