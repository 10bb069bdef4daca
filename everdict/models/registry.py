from django.db import models
from django.utils import timezone

from everdict.models.workspaces import Workspace
from everdict.schemas.registry import Ref


class Entry(models.Model):
    """An entry is one version of a dataset or a harness. Its content never changes, and deleting only hides it."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False)
    kind = models.CharField(max_length=20)
    name = models.CharField(max_length=200)
    version = models.CharField(max_length=200)
    digest = models.CharField(max_length=71)
    inline = models.BooleanField(help_text="Registered by a submit, under a version derived from its content.")
    tags = models.JSONField(default=list)
    created_by = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)
    deleted_at = models.DateTimeField(null=True)
    document = models.TextField()

    class Meta:
        verbose_name = "registry entry"
        verbose_name_plural = "registry entries"
        constraints = [
            models.UniqueConstraint(fields=["workspace", "kind", "name", "version"], name="one_entry_per_version")
        ]

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def ref(self) -> Ref:
        return Ref(id=self.name, version=self.version)


class Case(models.Model):
    """A case belongs to one version of a dataset. Ids rise in the dataset's order."""

    dataset = models.ForeignKey(Entry, models.CASCADE, db_index=False, related_name="cases")
    key = models.CharField("case id", max_length=300)
    digest = models.CharField(max_length=71, help_text="Of the case without its graders.")
    grading_digest = models.CharField(max_length=71, blank=True, help_text="Of its own graders, if it has any.")
    document = models.TextField()
    words = models.TextField(null=True, help_text="Those of its id and its task, folded for search.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "key"], name="one_case_per_id")]
        indexes = [models.Index(fields=["dataset", "id"], name="cases_in_order")]

    def __str__(self) -> str:
        return self.key


class Blob(models.Model):
    """A blob is an uploaded file. The row is written after the object, so it vouches for complete content."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False)
    sha256 = models.CharField(max_length=64)
    size = models.BigIntegerField()
    object_key = models.CharField(max_length=200)
    used_at = models.DateTimeField(default=timezone.now, help_text="When it was last seen in use, to within an hour.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "sha256"], name="one_blob_per_content")]

    def __str__(self) -> str:
        return self.sha256
