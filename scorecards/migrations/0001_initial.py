import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("everdict", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Allowance",
            fields=[
                (
                    "workspace",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="everdict.workspace",
                    ),
                ),
                ("limits", models.TextField(editable=False)),
            ],
        ),
        migrations.CreateModel(
            name="DiscardedObject",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=200)),
            ],
        ),
        migrations.CreateModel(
            name="ModelTurnstile",
            fields=[
                ("key", models.CharField(max_length=80, primary_key=True, serialize=False)),
                ("closed_until", models.DateTimeField(help_text="Set when the model answers 429.", null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Process",
            fields=[
                (
                    "name",
                    models.CharField(
                        help_text="Its host and process id.", max_length=100, primary_key=True, serialize=False
                    ),
                ),
                ("queue", models.CharField(max_length=8)),
                ("threads", models.PositiveIntegerField(default=0)),
                ("version", models.CharField(blank=True, max_length=40)),
                ("started_at", models.DateTimeField(auto_now_add=True)),
                ("seen_at", models.DateTimeField(verbose_name="last heard")),
            ],
            options={
                "verbose_name": "worker",
            },
        ),
        migrations.CreateModel(
            name="Trial",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveSmallIntegerField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "pending"),
                            ("leased", "leased"),
                            ("judging", "judging"),
                            ("passed", "passed"),
                            ("failed", "failed"),
                            ("unmeasured", "unmeasured"),
                            ("error", "error"),
                            ("cancelled", "cancelled"),
                        ],
                        db_default="pending",
                        help_text="After its receipt, its outcome: an index for progress and filters. Verdicts are derived on read.",
                        max_length=12,
                    ),
                ),
                (
                    "lease",
                    models.CharField(
                        help_text="The run that holds it, or waits to be adopted.", max_length=32, null=True
                    ),
                ),
                ("worker", models.CharField(max_length=100, null=True)),
                (
                    "due_at",
                    models.DateTimeField(help_text="When its lease runs out, or its retry may start.", null=True),
                ),
                ("retries_used", models.PositiveSmallIntegerField(db_default=0)),
                ("leases_lost", models.PositiveSmallIntegerField(db_default=0)),
                ("source", models.TextField(help_text="Where its trace is, if it runs no agent.", null=True)),
                (
                    "case",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="everdict.case",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Scorecard",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("scorecard", "Scorecard"),
                            ("experiment", "Experiment"),
                            ("run", "Run"),
                            ("confirmation", "Confirmation"),
                        ],
                        max_length=12,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "queued"),
                            ("running", "running"),
                            ("succeeded", "succeeded"),
                            ("failed", "failed"),
                            ("cancelled", "cancelled"),
                            ("superseded", "superseded"),
                        ],
                        default="queued",
                        max_length=12,
                    ),
                ),
                ("case_count", models.PositiveIntegerField(verbose_name="cases")),
                ("requested", models.PositiveIntegerField(verbose_name="trials")),
                (
                    "driver",
                    models.CharField(blank=True, help_text="The embedded process that runs it, if any.", max_length=32),
                ),
                ("paused", models.BooleanField(default=False)),
                (
                    "headroom",
                    models.PositiveIntegerField(
                        help_text="How many more trials its limits allowed, last time.", null=True
                    ),
                ),
                ("runs_started", models.PositiveIntegerField(default=0)),
                ("spent_usd", models.FloatField(default=0)),
                (
                    "unpriced",
                    models.PositiveIntegerField(default=0, help_text="Runs and judges' calls whose cost is unknown."),
                ),
                ("revision", models.PositiveIntegerField(default=0, help_text="The current scoring revision, or 0.")),
                (
                    "open_revision",
                    models.PositiveIntegerField(help_text="The revision that judges are working on.", null=True),
                ),
                (
                    "gating",
                    models.BooleanField(
                        default=False, help_text="The gate that its submit asked for has yet to decide."
                    ),
                ),
                ("supersede_key", models.CharField(blank=True, max_length=71)),
                ("superseded_by", models.CharField(blank=True, max_length=32)),
                ("idempotency_key", models.CharField(max_length=71, null=True)),
                ("request_digest", models.CharField(blank=True, max_length=71)),
                ("created_by", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                ("settled_at", models.DateTimeField(null=True)),
                (
                    "read_at",
                    models.DateTimeField(help_text="When its submitter marked its notification as read.", null=True),
                ),
                ("orchestration", models.TextField(editable=False)),
                ("origin", models.TextField(editable=False)),
                ("subset", models.TextField(editable=False, null=True)),
                ("policy_stamp", models.TextField(editable=False)),
                ("manifest", models.TextField(editable=False)),
                ("error", models.TextField(editable=False, null=True)),
                ("gate_request", models.TextField(editable=False, null=True)),
                ("rollup", models.TextField(editable=False, null=True)),
                (
                    "dataset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="everdict.entry"
                    ),
                ),
                (
                    "harness",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="everdict.entry"
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="children",
                        to="scorecards.scorecard",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="everdict.workspace"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Site",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("spec", models.TextField(unique=True)),
                ("used_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Turnstile",
            fields=[
                ("key", models.CharField(max_length=280, primary_key=True, serialize=False)),
                (
                    "waiting",
                    models.JSONField(
                        default=dict, help_text="For each scorecard turned away: since when, and when last."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Meter",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("day", models.DateField()),
                (
                    "runs_agents",
                    models.BooleanField(help_text="An ingest's traces have costs too, but they were not spent here."),
                ),
                ("runs", models.BigIntegerField(default=0)),
                ("agent_usd", models.FloatField(default=0)),
                ("agent_tokens", models.BigIntegerField(default=0)),
                ("agent_unpriced", models.BigIntegerField(default=0)),
                ("judge_unpriced", models.BigIntegerField(default=0)),
                ("judge_calls", models.BigIntegerField(default=0)),
                ("judge_usd", models.FloatField(default=0)),
                ("judge_tokens", models.BigIntegerField(default=0)),
                ("workspace", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="everdict.workspace")),
            ],
        ),
        migrations.CreateModel(
            name="Label",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("passed", models.BooleanField()),
                ("note", models.TextField(null=True)),
                ("created_by", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "trial",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="labels", to="scorecards.trial"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StuckTrial",
            fields=[],
            options={
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("scorecards.trial",),
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                (
                    "next_fire_at",
                    models.DateTimeField(db_index=True, help_text="Empty while it is disabled.", null=True),
                ),
                ("disabled_reason", models.TextField(blank=True)),
                ("alerting", models.BooleanField(default=False, help_text="Its watch's last word was not a pass.")),
                ("created_by", models.CharField(max_length=200, verbose_name="runs as")),
                ("role", models.CharField(max_length=10)),
                (
                    "local",
                    models.BooleanField(default=False, help_text="Made by the embedded client, whose user has no key."),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("spec", models.TextField(editable=False)),
                ("workspace", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="everdict.workspace")),
            ],
        ),
        migrations.CreateModel(
            name="Synopsis",
            fields=[
                (
                    "scorecard",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="synopsis",
                        serialize=False,
                        to="scorecards.scorecard",
                    ),
                ),
                ("cases_seal", models.CharField(max_length=71)),
                (
                    "grading_seal",
                    models.CharField(help_text="Of its graders, judges and verdict policy.", max_length=71),
                ),
                ("agent_seal", models.CharField(help_text="Of its harness, with pins and model.", max_length=71)),
                ("subset", models.BooleanField()),
                ("decides", models.BooleanField()),
                ("biased", models.BooleanField(help_text="A retry that threw failing verdicts away.")),
                (
                    "inherits_from",
                    models.CharField(help_text="The scorecard whose results it kept.", max_length=32, null=True),
                ),
                ("model", models.TextField(null=True)),
                ("judge_models", models.TextField(help_text="One to a line.")),
                ("pinned_image", models.TextField(null=True)),
                ("runtime", models.TextField(null=True)),
                ("source", models.TextField()),
                ("repo", models.TextField(null=True)),
                ("passed", models.PositiveIntegerField()),
                ("failed", models.PositiveIntegerField()),
                ("unmeasured", models.PositiveIntegerField()),
                ("infra_failed", models.PositiveIntegerField()),
                ("cancelled", models.PositiveIntegerField()),
                ("low", models.FloatField(null=True)),
                ("high", models.FloatField(null=True)),
                ("k", models.PositiveIntegerField(null=True)),
                ("pass_hat_k", models.FloatField(null=True)),
                ("usd", models.FloatField()),
                ("priced", models.PositiveIntegerField(help_text="Trials whose whole cost is known, and is in `usd`.")),
                ("metrics", models.TextField(help_text="JSON: each metric's reading.")),
                ("health", models.TextField(help_text="JSON: counts of evidence statuses and of failure codes.")),
                ("tallies", models.BinaryField(help_text="Each case's key, passes and failures.")),
            ],
            options={
                "verbose_name_plural": "synopses",
            },
        ),
        migrations.AddField(
            model_name="trial",
            name="scorecard",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="trials",
                to="scorecards.scorecard",
            ),
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "queued"),
                            ("running", "running"),
                            ("succeeded", "succeeded"),
                            ("failed", "failed"),
                        ],
                        max_length=10,
                    ),
                ),
                ("worker", models.CharField(blank=True, max_length=100)),
                (
                    "runtime",
                    models.CharField(
                        help_text="The key of its runtime, if it had to be placed.", max_length=261, null=True
                    ),
                ),
                ("cpu", models.FloatField(null=True)),
                ("memory_mb", models.PositiveIntegerField(null=True)),
                ("created_at", models.DateTimeField()),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "checkpoint",
                    models.TextField(help_text="While it runs: what another worker needs to adopt it.", null=True),
                ),
                (
                    "log",
                    models.TextField(
                        help_text="The end of the agent's output, until the evidence holds it.", null=True
                    ),
                ),
                ("model", models.TextField(help_text="The one that it called most.", null=True)),
                ("usd", models.FloatField(help_text="Its cost, if all of that is known.", null=True)),
                ("trace_status", models.CharField(max_length=8, null=True)),
                ("snapshot_status", models.CharField(max_length=8, null=True)),
                ("trace_ms", models.FloatField(help_text="From its trace's first event to the last.", null=True)),
                (
                    "size",
                    models.PositiveIntegerField(
                        help_text="Characters of evidence, which bound a batch of runs.", null=True
                    ),
                ),
                ("usage", models.TextField(null=True)),
                ("findings", models.TextField(null=True)),
                ("evidence", models.TextField(null=True)),
                (
                    "trial",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="scorecards.trial",
                    ),
                ),
                (
                    "scorecard",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="scorecards.scorecard",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="OutboxEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=20)),
                ("revision", models.PositiveIntegerField()),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("due_at", models.DateTimeField(verbose_name="next attempt")),
                ("last_error", models.TextField(blank=True)),
                ("published_at", models.DateTimeField(null=True)),
                ("export", models.TextField(editable=False, null=True)),
                ("notice", models.TextField(editable=False, null=True)),
                (
                    "scorecard",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="outbox",
                        to="scorecards.scorecard",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "outbox entries",
            },
        ),
        migrations.CreateModel(
            name="Judgment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("revision", models.PositiveIntegerField()),
                ("judge", models.CharField(max_length=80)),
                ("state", models.CharField(max_length=8)),
                ("lease", models.CharField(max_length=32, null=True)),
                ("worker", models.CharField(max_length=100, null=True)),
                ("due_at", models.DateTimeField(help_text="When its lease runs out.", null=True)),
                ("leases_lost", models.PositiveSmallIntegerField(db_default=0)),
                (
                    "model_key",
                    models.CharField(
                        help_text="The model whose cap its lease counts against.", max_length=80, null=True
                    ),
                ),
                ("judged_at", models.DateTimeField(null=True)),
                ("calls", models.PositiveIntegerField(db_default=0)),
                ("input_tokens", models.BigIntegerField(null=True)),
                ("output_tokens", models.BigIntegerField(null=True)),
                ("usd", models.FloatField(null=True)),
                ("findings", models.TextField(null=True)),
                ("record", models.TextField(null=True)),
                (
                    "trial",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="judgments",
                        to="scorecards.trial",
                    ),
                ),
                (
                    "scorecard",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="judgments",
                        to="scorecards.scorecard",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Fire",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("due_at", models.DateTimeField()),
                ("manual", models.BooleanField(default=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("starting", "Starting"),
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                            ("skipped", "Skipped"),
                            ("empty", "Empty"),
                        ],
                        db_index=True,
                        max_length=10,
                    ),
                ),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                (
                    "retry_at",
                    models.DateTimeField(help_text="While it is starting: when to take its starter for lost."),
                ),
                ("decision", models.CharField(blank=True, max_length=16)),
                ("message", models.TextField(blank=True)),
                ("spec", models.TextField(editable=False, null=True)),
                (
                    "schedule",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="fires",
                        to="scorecards.schedule",
                    ),
                ),
                (
                    "scorecard",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="fire",
                        to="scorecards.scorecard",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Baseline",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("revision", models.PositiveIntegerField(help_text="The scoring revision that was promoted.")),
                ("promoted_by", models.CharField(max_length=200)),
                ("promoted_at", models.DateTimeField(auto_now_add=True)),
                ("forced", models.TextField(blank=True, help_text="The reason given for forcing it.")),
                ("despite", models.JSONField(default=list)),
                (
                    "scorecard",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="promotions",
                        to="scorecards.scorecard",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ScoringRevision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("revision", models.PositiveIntegerField()),
                ("score_plane_digest", models.CharField(blank=True, max_length=71)),
                (
                    "analysis_key",
                    models.CharField(blank=True, help_text="Empty until the bundle is stored.", max_length=200),
                ),
                ("created_by", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("policy_stamp", models.TextField(editable=False)),
                ("usage", models.TextField(editable=False, null=True)),
                ("moved", models.TextField(editable=False, null=True)),
                ("rollup", models.TextField(editable=False, null=True)),
                ("panel", models.TextField(editable=False)),
                (
                    "scorecard",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="scoring",
                        to="scorecards.scorecard",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Gate",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting", "waiting"),
                            ("confirming", "confirming"),
                            ("decided", "decided"),
                            ("cancelled", "cancelled"),
                        ],
                        max_length=10,
                    ),
                ),
                ("submitted", models.BooleanField(default=False, help_text="Asked for by the candidate's own submit.")),
                ("confirm", models.BooleanField(default=False)),
                ("ruling", models.CharField(blank=True, max_length=16)),
                ("created_by", models.CharField(max_length=200)),
                ("decided_at", models.DateTimeField(null=True)),
                ("override_by", models.CharField(blank=True, max_length=200)),
                ("override_reason", models.TextField(blank=True)),
                ("override_at", models.DateTimeField(null=True)),
                ("policy", models.TextField(editable=False)),
                ("decision", models.TextField(editable=False, null=True)),
                (
                    "baseline",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="scorecards.scorecard"
                    ),
                ),
                (
                    "candidate",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="gates", to="scorecards.scorecard"
                    ),
                ),
                (
                    "baseline_scoring",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="scorecards.scoringrevision"
                    ),
                ),
                (
                    "candidate_scoring",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="scorecards.scoringrevision",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Slot",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("queue", models.CharField(max_length=8)),
                (
                    "state",
                    models.CharField(
                        choices=[("idle", "Idle"), ("queued", "Queued"), ("running", "Running")],
                        default="idle",
                        max_length=8,
                    ),
                ),
                ("seq", models.PositiveIntegerField(default=0)),
                ("due_at", models.DateTimeField(help_text="When to take it for lost.", null=True)),
                (
                    "reissues",
                    models.PositiveSmallIntegerField(default=0, help_text="Times sent again since it last ran."),
                ),
                (
                    "scorecard",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="slots", to="scorecards.scorecard"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Queue",
            fields=[],
            options={
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("scorecards.slot",),
        ),
        migrations.CreateModel(
            name="Step",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("ts", models.DateTimeField(verbose_name="time")),
                ("phase", models.CharField(max_length=12)),
                ("status", models.CharField(max_length=8)),
                ("case_id", models.CharField(max_length=300, null=True)),
                ("message", models.TextField()),
                (
                    "scorecard",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="steps",
                        to="scorecards.scorecard",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                (
                    "trial",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="receipt",
                        serialize=False,
                        to="scorecards.trial",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("executed", "executed"), ("failed", "failed"), ("inherited", "inherited")],
                        max_length=10,
                    ),
                ),
                ("result_digest", models.CharField(max_length=71)),
                ("committed_at", models.DateTimeField()),
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="receipt", to="scorecards.run"
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="trial",
            index=models.Index(fields=["scorecard", "state", "id"], name="trials_by_state"),
        ),
        migrations.AddIndex(
            model_name="trial",
            index=models.Index(fields=["scorecard", "id"], name="trials_in_order"),
        ),
        migrations.AddConstraint(
            model_name="trial",
            constraint=models.UniqueConstraint(fields=("scorecard", "case", "number"), name="one_row_per_trial"),
        ),
        migrations.AddIndex(
            model_name="scorecard",
            index=models.Index(fields=["workspace", "id"], name="scorecards_in_order"),
        ),
        migrations.AddIndex(
            model_name="scorecard",
            index=models.Index(
                condition=models.Q(
                    ("rollup", None), ("open_revision__isnull", False), ("gating", True), _connector="OR"
                ),
                fields=["driver"],
                name="scorecards_to_reconcile",
            ),
        ),
        migrations.AddConstraint(
            model_name="scorecard",
            constraint=models.UniqueConstraint(fields=("workspace", "idempotency_key"), name="one_submit_per_key"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["scorecard", "id"], name="runs_in_order"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("finished_at", None), ("runtime__isnull", False)),
                fields=["runtime"],
                name="runs_in_place",
            ),
        ),
        migrations.AddIndex(
            model_name="outboxentry",
            index=models.Index(condition=models.Q(("published_at", None)), fields=["due_at"], name="outbox_owed"),
        ),
        migrations.AddConstraint(
            model_name="outboxentry",
            constraint=models.UniqueConstraint(fields=("scorecard", "kind", "revision"), name="one_effect_per_settle"),
        ),
        migrations.AddIndex(
            model_name="judgment",
            index=models.Index(fields=["scorecard", "state", "id"], name="judgments_by_state"),
        ),
        migrations.AddIndex(
            model_name="judgment",
            index=models.Index(
                condition=models.Q(("model_key__isnull", False)), fields=["model_key"], name="judgments_in_flight"
            ),
        ),
        migrations.AddConstraint(
            model_name="judgment",
            constraint=models.UniqueConstraint(fields=("trial", "revision", "judge"), name="one_judgment_per_pass"),
        ),
        migrations.AddConstraint(
            model_name="fire",
            constraint=models.UniqueConstraint(fields=("schedule", "due_at", "manual"), name="one_fire_per_time"),
        ),
        migrations.AddConstraint(
            model_name="scoringrevision",
            constraint=models.UniqueConstraint(fields=("scorecard", "revision"), name="one_row_per_revision"),
        ),
        migrations.AddIndex(
            model_name="step",
            index=models.Index(fields=["scorecard", "id"], name="steps_in_order"),
        ),
    ]
