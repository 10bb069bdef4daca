from django.db import models

from everdict.core.ids import new_id


class Installation(models.Model):
    """This table has one row. Its label tells this database's containers from others on the same engine or cluster."""

    label = models.CharField(max_length=32)

    def __str__(self) -> str:
        return self.label


def installation_id() -> str:
    return Installation.objects.get_or_create(pk=1, defaults={"label": new_id(24)})[0].label


class Callback(models.Model):
    """A run waits here for its agent to call back. The server takes the call, and the worker finds it in this row."""

    key = models.CharField(primary_key=True, max_length=71, help_text="The digest of the run's id and its token.")
    completion = models.TextField(help_text="Tells the call that ends the run from reports of progress.")
    body = models.TextField(null=True)
    expires_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.key
