"""These are the changes of release 0.2. Processes of 0.1.0 can still write rows, since every new column has a default."""

import django.db.models.deletion
from django.db import migrations, models

UNFINISHED = models.Q(rollup=None) | models.Q(open_revision__isnull=False) | models.Q(gating=True)


class Migration(migrations.Migration):
    dependencies = [("everdict", "0001_initial"), ("scorecards", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="scorecard",
            name="scoring_error",
            field=models.TextField(help_text="Why its last scoring pass took no effect.", null=True),
        ),
        migrations.AddField(
            model_name="synopsis",
            name="verdict_seal",
            field=models.CharField(
                help_text="The same without the judges that decided nothing, if that is known.",
                max_length=71,
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="baseline",
            name="folder",
            field=models.TextField(
                blank=True, db_default="", help_text="Its eval's. If empty, it serves every folder."
            ),
        ),
        migrations.CreateModel(
            name="Anchor",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("revision", models.PositiveIntegerField()),
                ("case_ids", models.JSONField()),
                (
                    "promotion",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="anchors", to="scorecards.baseline"
                    ),
                ),
                (
                    "scorecard",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="anchoring", to="scorecards.scorecard"
                    ),
                ),
            ],
        ),
        # Two models and a field get plain names. Their tables and column keep theirs, for processes that still run.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel("Turnstile", "SharedLimit"),
                migrations.AlterModelTable("SharedLimit", "scorecards_turnstile"),
                migrations.RenameModel("ModelTurnstile", "ModelLimit"),
                migrations.AlterModelTable("ModelLimit", "scorecards_modelturnstile"),
                migrations.RemoveIndex("scorecard", "scorecards_to_reconcile"),
                migrations.RenameField("scorecard", "driver", "owner_process"),
                migrations.AlterField(
                    "scorecard",
                    "owner_process",
                    models.CharField(
                        blank=True,
                        db_column="driver",
                        help_text="The embedded process that runs it, if any.",
                        max_length=32,
                    ),
                ),
                migrations.AddIndex(
                    "scorecard",
                    models.Index(fields=["owner_process"], condition=UNFINISHED, name="scorecards_to_reconcile"),
                ),
            ]
        ),
        migrations.AddField(
            model_name="meter",
            name="user_tokens",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="meter",
            name="user_unpriced",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="meter",
            name="user_usd",
            field=models.FloatField(db_default=0, default=0),
        ),
        migrations.CreateModel(
            name="Matrix",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="everdict.workspace"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "matrices",
            },
        ),
        migrations.AddField(
            model_name="scorecard",
            name="matrix",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="scorecards",
                to="scorecards.matrix",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="signs",
            field=models.TextField(help_text="JSON: the tools that it called, their errors, and a refusal.", null=True),
        ),
        migrations.CreateModel(
            name="TrialGroup",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("revision", models.PositiveIntegerField()),
                ("by", models.CharField(max_length=300)),
                ("key", models.CharField(max_length=16)),
                ("summary", models.TextField(editable=False)),
                ("members", models.TextField(help_text="JSON: the distance from each trial's key to the next.")),
                (
                    "scorecard",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="groups",
                        to="scorecards.scorecard",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("scorecard", "revision", "key"), name="one_row_per_group")
                ],
            },
        ),
        migrations.AddField(
            model_name="scorecard",
            name="reused_runs",
            field=models.PositiveIntegerField(db_default=0, default=0, help_text="Runs that reused a recorded reply."),
        ),
        migrations.CreateModel(
            name="Recording",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "caller",
                    models.CharField(help_text="The agent, the simulated user, or a judge's metric.", max_length=90),
                ),
                ("recorded_at", models.DateTimeField(help_text="When its oldest reply was live.")),
                (
                    "chained",
                    models.BooleanField(help_text="A request continued a conversation that the provider keeps."),
                ),
                ("content", models.BinaryField()),
                (
                    "scorecard",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="recordings",
                        to="scorecards.scorecard",
                    ),
                ),
                (
                    "trial",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="recordings",
                        to="scorecards.trial",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("trial", "caller"), name="one_recording_per_caller")],
            },
        ),
    ]
