from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from everdict.cli.commands.latest import or_latest
from everdict.cli.commands.options import (
    Concurrency,
    EvalFile,
    Id,
    Json,
    Junit,
    Markdown,
    Runtime,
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
    force: Force = None,
    as_json: Json = False,
) -> None:
    """Run an eval and make the result its baseline."""
    from everdict.cli import gating

    gating.record(eval_file, force, as_json, trials=trials, concurrency=concurrency, runtime=runtime)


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
