from django.db import models

from everdict.models import Workspace


class Matrix(models.Model):
    """Joins the scorecards that one eval's `matrix` started. They share its concurrency and its budget."""

    id = models.CharField(primary_key=True, max_length=32)
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")

    class Meta:
        verbose_name_plural = "matrices"

    def __str__(self) -> str:
        return self.id

    @classmethod
    def lock(cls, matrix_id: str) -> None:
        """It orders what the variants take of what they share. Whoever holds it must lock no further scorecard."""
        list(cls.objects.select_for_update(no_key=True).filter(pk=matrix_id).values_list("pk"))
