from django.conf import settings
from django.db import models

from everdict.models.fields import choices_of
from everdict.schemas.workspaces import Role


class Workspace(models.Model):
    """A workspace is a tenant. Nothing crosses from one to another, except registry entries of `_shared`."""

    SHARED = "_shared"

    slug = models.SlugField(primary_key=True, max_length=60)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.slug


class Membership(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    role = models.CharField(max_length=10, choices=choices_of(Role))

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "user"], name="one_role_per_member")]

    def __str__(self) -> str:
        return f"{self.user} in {self.workspace_id}"


class ApiKey(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE)
    role = models.CharField(max_length=10, choices=choices_of(Role))
    label = models.CharField(max_length=80, blank=True)
    prefix = models.CharField(max_length=12)
    digest = models.CharField(max_length=71, unique=True)
    created_by = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return f"key:{self.label or self.prefix}"


class Runner(models.Model):
    """A runner is a self-hosted machine that may lease its workspace's trials."""

    id = models.CharField(primary_key=True, max_length=32)
    workspace = models.ForeignKey(Workspace, models.CASCADE)
    label = models.CharField(max_length=60)
    digest = models.CharField(max_length=71, unique=True)
    os = models.CharField(max_length=10, null=True)
    capabilities = models.JSONField(default=list)
    seen_at = models.DateTimeField(null=True)
    created_by = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "label"], name="one_runner_per_label")]

    def __str__(self) -> str:
        return self.label


class Secret(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE)
    name = models.CharField(max_length=200)
    ciphertext = models.TextField()
    sandbox = models.BooleanField(help_text="May enter agents' sandboxes.")
    origins = models.JSONField(default=list, help_text="Where everdict itself may send it.")
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="one_secret_per_name")]

    def __str__(self) -> str:
        return self.name


class SignInAttempt(models.Model):
    """Records a password that is being checked, or that was wrong."""

    name = models.CharField(max_length=71, db_index=True, help_text="A digest, since it may be a mistyped password.")
    at = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return self.name
