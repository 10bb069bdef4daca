"""Two models and a field get plain names. Their tables and column keep theirs, so workers can be upgraded in turn."""

from django.db import migrations, models

UNFINISHED = models.Q(rollup=None) | models.Q(open_revision__isnull=False) | models.Q(gating=True)


class Migration(migrations.Migration):
    dependencies = [("scorecards", "0003_anchors_and_folders")]

    operations = [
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
        )
    ]
