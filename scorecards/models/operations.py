from datetime import timedelta
from typing import ClassVar

from django.conf import settings
from django.db import models
from django.db.models.functions import Now

from scorecards.models.batches import Scorecard
from scorecards.models.delivery import Slot
from scorecards.models.trials import Trial


class Process(models.Model):
    """This is a worker's process, as it last reported. It informs operators: recovery goes by leases alone."""

    BEAT = "beat"

    name = models.CharField(primary_key=True, max_length=100, help_text="Its host and process id.")
    queue = models.CharField(max_length=8)
    threads = models.PositiveIntegerField(default=0)
    version = models.CharField(max_length=40, blank=True)
    started_at = models.DateTimeField(auto_now_add=True)
    seen_at = models.DateTimeField("last heard")

    class Meta:
        verbose_name = "worker"

    def __str__(self) -> str:
        return self.name


class DiscardedObject(models.Model):
    """This names a stored object whose row was deleted. It goes when the object has, so a crash leaves none behind."""

    key = models.CharField(max_length=200)

    def __str__(self) -> str:
        return self.key


class StuckTrials(models.Manager["StuckTrial"]):
    def get_queryset(self) -> models.QuerySet["StuckTrial"]:
        cards = Scorecard.objects.filter(Scorecard.UNFINISHED, Scorecard.RUNNING, paused=False, owner_process="")
        overdue = models.Q(state=Trial.LEASED, due_at__lt=Now() - timedelta(seconds=settings.LEASE_SEC))
        trials = super().get_queryset().filter(scorecard__in=cards, state__in=Trial.OPEN)
        return trials.filter(overdue | models.Q(leases_lost__gt=1))


class StuckTrial(Trial):
    """Its worker is gone and nothing has taken it back, or it has lost its worker more than once."""

    objects: ClassVar[StuckTrials] = StuckTrials()

    class Meta:
        proxy = True


class Queue(Slot):
    """This is only a page of the admin, with a permission of its own."""

    class Meta:
        proxy = True
