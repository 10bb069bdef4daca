from django.db import models

from everdict.core.ids import new_id


class Installation(models.Model):
    """One row. Its label tells this database's containers from others on the same engine or cluster."""

    label = models.CharField(max_length=32)

    def __str__(self) -> str:
        return self.label


def installation_id() -> str:
    return Installation.objects.get_or_create(pk=1, defaults={"label": new_id(24)})[0].label
