import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Callback",
            fields=[
                (
                    "key",
                    models.CharField(
                        help_text="The digest of the run's id and its token.",
                        max_length=71,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "completion",
                    models.TextField(help_text="Tells the call that ends the run from reports of progress."),
                ),
                ("body", models.TextField(null=True)),
                ("expires_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Installation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("label", models.CharField(max_length=32)),
            ],
        ),
        migrations.CreateModel(
            name="SignInAttempt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.CharField(
                        db_index=True, help_text="A digest, since it may be a mistyped password.", max_length=71
                    ),
                ),
                ("at", models.DateTimeField(auto_now_add=True, db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Workspace",
            fields=[
                ("slug", models.SlugField(max_length=60, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=20)),
                ("name", models.CharField(max_length=200)),
                ("version", models.CharField(max_length=200)),
                ("digest", models.CharField(max_length=71)),
                (
                    "inline",
                    models.BooleanField(help_text="Registered by a submit, under a version derived from its content."),
                ),
                ("tags", models.JSONField(default=list)),
                ("created_by", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("deleted_at", models.DateTimeField(null=True)),
                ("document", models.TextField()),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="everdict.workspace"
                    ),
                ),
            ],
            options={
                "verbose_name": "registry entry",
                "verbose_name_plural": "registry entries",
            },
        ),
        migrations.CreateModel(
            name="Blob",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sha256", models.CharField(max_length=64)),
                ("size", models.BigIntegerField()),
                ("object_key", models.CharField(max_length=200)),
                (
                    "used_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="When it was last seen in use, to within an hour."
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="everdict.workspace"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "role",
                    models.CharField(
                        choices=[("viewer", "viewer"), ("ci", "ci"), ("member", "member"), ("admin", "admin")],
                        max_length=10,
                    ),
                ),
                ("label", models.CharField(blank=True, max_length=80)),
                ("prefix", models.CharField(max_length=12)),
                ("digest", models.CharField(max_length=71, unique=True)),
                ("created_by", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("workspace", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="everdict.workspace")),
            ],
            options={
                "verbose_name": "API key",
            },
        ),
        migrations.CreateModel(
            name="Case",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=300, verbose_name="case id")),
                ("digest", models.CharField(help_text="Of the case without its graders.", max_length=71)),
                (
                    "grading_digest",
                    models.CharField(blank=True, help_text="Of its own graders, if it has any.", max_length=71),
                ),
                ("document", models.TextField()),
                (
                    "dataset",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="cases",
                        to="everdict.entry",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["dataset", "id"], name="cases_in_order")],
                "constraints": [models.UniqueConstraint(fields=("dataset", "key"), name="one_case_per_id")],
            },
        ),
        migrations.CreateModel(
            name="Secret",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200)),
                ("ciphertext", models.TextField()),
                ("sandbox", models.BooleanField(help_text="May enter agents' sandboxes.")),
                ("origins", models.JSONField(default=list, help_text="Where everdict itself may send it.")),
                ("updated_at", models.DateTimeField(auto_now=True)),
                ("workspace", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="everdict.workspace")),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("workspace", "name"), name="one_secret_per_name")],
            },
        ),
        migrations.CreateModel(
            name="Runner",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("label", models.CharField(max_length=60)),
                ("digest", models.CharField(max_length=71, unique=True)),
                ("os", models.CharField(max_length=10, null=True)),
                ("capabilities", models.JSONField(default=list)),
                ("seen_at", models.DateTimeField(null=True)),
                ("created_by", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("workspace", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="everdict.workspace")),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("workspace", "label"), name="one_runner_per_label")],
            },
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "role",
                    models.CharField(
                        choices=[("viewer", "viewer"), ("ci", "ci"), ("member", "member"), ("admin", "admin")],
                        max_length=10,
                    ),
                ),
                ("user", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL)),
                ("workspace", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="everdict.workspace")),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("workspace", "user"), name="one_role_per_member")],
            },
        ),
        migrations.AddConstraint(
            model_name="entry",
            constraint=models.UniqueConstraint(
                fields=("workspace", "kind", "name", "version"), name="one_entry_per_version"
            ),
        ),
        migrations.AddConstraint(
            model_name="blob",
            constraint=models.UniqueConstraint(fields=("workspace", "sha256"), name="one_blob_per_content"),
        ),
    ]
