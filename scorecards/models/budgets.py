from django.db import models

from everdict.models import Workspace
from everdict.models.fields import ShapeField
from everdict.schemas.budgets import WorkspaceLimits


class Allowance(models.Model):
    workspace = models.OneToOneField(Workspace, models.CASCADE, primary_key=True)
    limits = ShapeField[WorkspaceLimits](WorkspaceLimits)

    def __str__(self) -> str:
        return f"limits of {self.workspace_id}"


class Meter(models.Model):
    """A meter holds what one scorecard or judge's try used. It outlives the scorecard, so deleting refunds nothing.

    One row for the whole workspace would make all its scorecards wait for each other's commits.
    """

    id = models.CharField(primary_key=True, max_length=32)
    workspace = models.ForeignKey(Workspace, models.CASCADE)
    day = models.DateField()
    runs_agents = models.BooleanField(help_text="An ingest's traces have costs too, but they were not spent here.")
    runs = models.BigIntegerField(default=0)
    agent_usd = models.FloatField(default=0)
    agent_tokens = models.BigIntegerField(default=0)
    agent_unpriced = models.BigIntegerField(default=0)
    judge_unpriced = models.BigIntegerField(default=0)
    judge_calls = models.BigIntegerField(default=0)
    judge_usd = models.FloatField(default=0)
    judge_tokens = models.BigIntegerField(default=0)
    user_usd = models.FloatField(default=0, db_default=0)
    user_tokens = models.BigIntegerField(default=0, db_default=0)
    user_unpriced = models.BigIntegerField(default=0, db_default=0)

    def __str__(self) -> str:
        return self.id


class SharedLimit(models.Model):
    """This row stands for a limit that scorecards share, and its lock orders their claims."""

    key = models.CharField(primary_key=True, max_length=280)
    waiting = models.JSONField(default=dict, help_text="For each scorecard turned away: since when, and when last.")

    class Meta:
        db_table = "scorecards_turnstile"

    def __str__(self) -> str:
        return self.key
