from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from everdict.cli.commands.options import (
    Concurrency,
    EvalFile,
    Id,
    Json,
    Junit,
    Markdown,
    NoReuse,
    Runtime,
    or_latest,
)
from everdict.core import limits

app = typer.Typer()
baselines = typer.Typer(help="The scorecards that gates compare with.", no_args_is_help=True)
app.add_typer(baselines, name="baseline")

Base = Annotated[str, Argument(metavar="BASE", help="The baseline's id, or `latest`.")]
Candidate = Annotated[str, Argument(metavar="CAND", callback=or_latest, help="Its id, or `latest` for the newest.")]
Force = Annotated[str | None, Option(metavar="REASON", help="Promote it despite any objection. This is audited.")]


@app.command()
def diff(baseline: Base, candidate: Candidate, as_json: Json = False) -> None:
    """Show what changed between two scorecards."""
    from everdict.cli import gating

    gating.diff(baseline, candidate, as_json)


@app.command()
def gate(
    baseline: Base,
    candidate: Candidate,
    policy: Annotated[Path | None, Option(metavar="FILE", help="A gate policy, or an eval file that has one.")] = None,
    junit: Junit = None,
    markdown: Markdown = None,
    as_json: Json = False,
) -> None:
    """Decide from two stored scorecards whether the candidate may ship. Nothing runs."""
    from everdict.cli import gating, running

    gating.gate(baseline, candidate, policy, running.Output(as_json, junit, markdown))


@app.command()
def override(candidate: Candidate, reason: Annotated[str, Option(help="Why it ships all the same.")]) -> None:
    """Record that a candidate ships despite its newest gate decision."""
    from everdict.cli import gating

    gating.override(candidate, reason)


@app.command()
def verify(scorecard_id: Id, as_json: Json = False) -> None:
    """Check what a scorecard sealed against what is stored now. Exits 3 unless everything matches."""
    from everdict.cli import gating

    gating.verify(scorecard_id, as_json)


@baselines.command()
def record(
    eval_file: EvalFile,
    trials: Annotated[
        int | None, Option(min=1, max=limits.TRIALS_PER_CASE, help="Default: 8, or the eval's if more.")
    ] = None,
    concurrency: Concurrency = None,
    runtime: Runtime = None,
    no_reuse: NoReuse = False,
    force: Force = None,
    as_json: Json = False,
) -> None:
    """Run an eval and make the result its baseline."""
    from everdict.cli import gating

    gating.record(eval_file, force, as_json, live=no_reuse, trials=trials, concurrency=concurrency, runtime=runtime)


@baselines.command("set")
def promote(scorecard_id: Id, force: Force = None, as_json: Json = False) -> None:
    """Make a finished scorecard the baseline of its dataset and harness."""
    from everdict.cli import gating

    gating.promote(scorecard_id, force, as_json)


@baselines.command("list")
def list_baselines(as_json: Json = False) -> None:
    """List promotions, newest first."""
    from everdict.cli import gating

    gating.list_baselines(as_json)


jobs = typer.Typer(help="The two jobs of a pipeline, which look after the baseline themselves.", no_args_is_help=True)
app.add_typer(jobs, name="ci")

_BASE_HELP = "The commit before the change. A missing or outdated baseline is recorded from it."
Setup = Annotated[
    str, Option(metavar="COMMAND", help="A bash script that installs or builds the agent. It runs after each checkout.")
]


@jobs.command("gate")
def ci_gate(
    eval_file: EvalFile,
    base: Annotated[str, Option(metavar="COMMIT", help=_BASE_HELP)],
    setup: Setup = "",
    junit: Junit = None,
    markdown: Markdown = None,
) -> None:
    """Gate a pull request against the promoted baseline."""
    from everdict.cli import ci_jobs, running

    ci_jobs.gate(eval_file, base, setup, running.Output(junit=junit, markdown=markdown))


@jobs.command("promote")
def ci_promote(
    eval_file: EvalFile,
    base: Annotated[str, Option(metavar="COMMIT", help=_BASE_HELP)] = "",
    setup: Setup = "",
    force: Force = None,
) -> None:
    """Make the default branch's newest commit the baseline, unless it is a regression."""
    from everdict.cli import ci_jobs

    ci_jobs.promote(eval_file, base, setup, force)
