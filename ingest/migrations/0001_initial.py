import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("everdict", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Trajectory",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(help_text="For OTLP, the trace id.", max_length=500)),
                (
                    "origin",
                    models.CharField(choices=[("otlp", "Otlp"), ("import", "Import"), ("run", "Run")], max_length=10),
                ),
                ("run_id", models.CharField(blank=True, max_length=500)),
                ("started_at", models.DateTimeField()),
                ("sealed_at", models.DateTimeField(null=True)),
                ("span_count", models.PositiveIntegerField(default=0)),
                ("span_bytes", models.BigIntegerField(default=0)),
                ("overflowed", models.BooleanField(default=False, help_text="Spans were refused for passing a limit.")),
                (
                    "document",
                    models.TextField(blank=True, help_text="The trace, if imported. One from OTLP keeps its spans."),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="everdict.workspace"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "trajectories",
            },
        ),
        migrations.CreateModel(
            name="ReceivedSpan",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("span_id", models.CharField(max_length=32)),
                ("document", models.TextField()),
                (
                    "trajectory",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="spans",
                        to="ingest.trajectory",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="HarnessSettings",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                ("source", models.CharField(blank=True, max_length=200)),
                ("sink", models.CharField(blank=True, max_length=200)),
                ("mapping", models.TextField(editable=False, null=True)),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="everdict.workspace"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "harness settings",
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(fields=("workspace", "name"), name="one_harnesssettings_per_name")
                ],
            },
        ),
        migrations.CreateModel(
            name="TraceSink",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                ("spec", models.TextField(editable=False)),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="everdict.workspace"
                    ),
                ),
            ],
            options={
                "abstract": False,
                "constraints": [models.UniqueConstraint(fields=("workspace", "name"), name="one_tracesink_per_name")],
            },
        ),
        migrations.CreateModel(
            name="TraceSource",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                ("spec", models.TextField(editable=False)),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="everdict.workspace"
                    ),
                ),
            ],
            options={
                "abstract": False,
                "constraints": [models.UniqueConstraint(fields=("workspace", "name"), name="one_tracesource_per_name")],
            },
        ),
        migrations.AddIndex(
            model_name="trajectory",
            index=models.Index(fields=["workspace", "origin", "started_at"], name="trajectories_by_time"),
        ),
        migrations.AddIndex(
            model_name="trajectory",
            index=models.Index(fields=["workspace", "run_id"], name="trajectories_by_run"),
        ),
        migrations.AddConstraint(
            model_name="trajectory",
            constraint=models.UniqueConstraint(fields=("workspace", "key"), name="one_trajectory_per_key"),
        ),
        migrations.AddConstraint(
            model_name="receivedspan",
            constraint=models.UniqueConstraint(fields=("trajectory", "span_id"), name="one_span_per_id"),
        ),
    ]
