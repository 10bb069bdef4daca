"""These are the changes of release 0.2."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("everdict", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="case",
            name="words",
            field=models.TextField(help_text="Those of its id and its task, folded for search.", null=True),
        ),
    ]
