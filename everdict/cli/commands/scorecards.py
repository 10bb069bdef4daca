from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from everdict.cli.commands.options import (
    Concurrency,
    Detach,
    EvalFile,
    Group,
    Id,
    Json,
    Junit,
    Markdown,
    MinPassRate,
    NoReuse,
    Runtime,
    Trials,
    or_latest,
)

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, Argument(help="Made if it does not exist.")] = Path(),
    python: Annotated[bool, Option("--python", help="The agent is a Python function.")] = False,
) -> None:
    """Write a small working eval."""
    from everdict.cli.starting import write_starter

    write_starter(folder, python=python)


@app.command("import")
def import_(
    config: Annotated[Path, Argument(help="A promptfoo config.")] = Path("promptfooconfig.yaml"),
    name: Annotated[str, Option(help="Write NAME.yaml and NAME-cases.yaml, beside the config.")] = "eval",
    force: Annotated[bool, Option("--force", help="Overwrite the files of an earlier import.")] = False,
    as_json: Json = False,
) -> None:
    """Write an eval from a promptfoo config, and list all that does not carry over."""
    from everdict.cli.importing import print_report
    from everdict.core.terminal import say_json
    from everdict.importing.promptfoo import import_config

    report = import_config(config, name, force=force)
    if as_json:
        say_json(report.to_json())
    else:
        print_report(report)


@app.command()
def run(
    eval_file: EvalFile,
    baseline: Annotated[str | None, Option(metavar="ID|latest", help="Gate against this baseline.")] = None,
    no_reuse: NoReuse = False,
    trials: Trials = None,
    concurrency: Concurrency = None,
    runtime: Runtime = None,
    limit: Annotated[int | None, Option(min=1, help="Only the first cases.")] = None,
    case: Annotated[
        list[str] | None, Option(metavar="ID", help="Only this case, by its id or words of its task. Repeatable.")
    ] = None,
    tag: Annotated[list[str] | None, Option(help="Only cases with this tag. Repeatable.")] = None,
    failed_in: Annotated[
        str | None, Option(metavar="ID", callback=or_latest, help="Only cases that did not pass in this scorecard.")
    ] = None,
    min_pass_rate: MinPassRate = None,
    junit: Junit = None,
    markdown: Markdown = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check the eval and show the plan.")] = False,
    detach: Detach = False,
    as_json: Json = False,
) -> None:
    """Run an eval, and show its pass rate and why trials failed."""
    from everdict.cli import running

    output = running.Output(as_json, junit, markdown)
    settings = {"trials": trials, "concurrency": concurrency, "runtime": runtime, "minPassRate": min_pass_rate}
    loaded = running.prepare(eval_file, limit, baseline, settings)
    if case or tag or failed_in is not None:
        running.as_spot_check(loaded, {"ids": case, "tags": tag, "failedIn": failed_in, "limit": limit}, baseline)
    if no_reuse and loaded.body.gate:
        loaded.body.gate.reuse = False
    if dry_run:
        running.show_plan(loaded, as_json)
    elif detach:
        running.detach(lambda client: running.start(client, loaded), output, min_pass_rate)
    else:
        running.follow(lambda client: running.start(client, loaded), output)


@app.command()
def resume(
    scorecard_id: Annotated[
        str | None, Argument(metavar="[ID]", callback=or_latest, help="Default: the newest unfinished one.")
    ] = None,
    min_pass_rate: MinPassRate = None,
    junit: Junit = None,
    markdown: Markdown = None,
    as_json: Json = False,
) -> None:
    """Finish a scorecard that was interrupted or killed."""
    from everdict.cli import running

    running.follow(
        lambda client: running.resume(client, scorecard_id), running.Output(as_json, junit, markdown), min_pass_rate
    )


@app.command()
def retry(
    scorecard_id: Id,
    only: Annotated[
        Literal["infra", "config", "harness", "agent", "all"] | None,
        Option("--class", help="Only this class of failure. `agent` and `all` replace failing verdicts."),
    ] = None,
    min_pass_rate: MinPassRate = None,
    junit: Junit = None,
    markdown: Markdown = None,
    detach: Detach = False,
    as_json: Json = False,
) -> None:
    """Run a scorecard's errors again, as a new scorecard that keeps its other results."""
    from everdict.cli import running

    act = running.detach if detach else running.follow
    act(lambda client: client.retry(scorecard_id, only).id, running.Output(as_json, junit, markdown), min_pass_rate)


@app.command()
def rerun(
    scorecard_id: Id,
    concurrency: Concurrency = None,
    runtime: Runtime = None,
    more_memory: Annotated[
        bool | None, Option("--oom-auto-boost", help="Double the memory of a trial that runs out of it.")
    ] = None,
    min_pass_rate: MinPassRate = None,
    junit: Junit = None,
    markdown: Markdown = None,
    detach: Detach = False,
    as_json: Json = False,
) -> None:
    """Run all of a scorecard again, with the versions, grading and gate that it sealed."""
    from everdict.cli import running

    act = running.detach if detach else running.follow
    changes = {"concurrency": concurrency, "runtime": runtime, "oomAutoBoost": more_memory}
    output = running.Output(as_json, junit, markdown)
    act(lambda client: client.rerun(scorecard_id, **changes).id, output, min_pass_rate)


@app.command()
def cancel(scorecard_id: Id, as_json: Json = False) -> None:
    """Stop a scorecard for good, keeping what has finished."""
    from everdict.cli import viewing

    viewing.cancel(scorecard_id, as_json)


@app.command("list")
def list_scorecards(
    dataset: Annotated[str | None, Option(help="Only this dataset id.")] = None,
    harness: Annotated[str | None, Option(help="Only this harness id.")] = None,
    limit: Annotated[int, Option(min=1, help="How many.")] = 20,
    as_json: Json = False,
) -> None:
    """List scorecards, newest first."""
    from everdict.cli import viewing

    viewing.list_scorecards(limit, as_json, dataset=dataset, harness=harness)


@app.command()
def show(
    scorecard_id: Id,
    by: Annotated[str | None, Option(metavar="cause|tag|vars.COLUMN", help="Show its trials in these groups.")] = None,
    as_json: Json = False,
) -> None:
    """Show a scorecard's summary and why trials failed, or its rates by tag or by column."""
    from everdict.cli import groups, viewing

    if by is None:
        viewing.show(scorecard_id, as_json)
    else:
        groups.show_groups(scorecard_id, by, as_json)


@app.command()
def group_reasons(
    scorecard_id: Id,
    model: Annotated[str | None, Option(help="A registered model. Default: the judge's own.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only state the cost.")] = False,
    as_json: Json = False,
) -> None:
    """Have a model split the trials that a judge failed into causes."""
    from everdict.cli import groups

    groups.group_reasons(scorecard_id, model, dry_run=dry_run, as_json=as_json)


@app.command()
def results(
    scorecard_id: Id,
    outcome: Annotated[
        Literal["passed", "failed", "unmeasured", "error", "cancelled"] | None, Option(help="Only these.")
    ] = None,
    case: Annotated[str | None, Option(help="Only this case, in full.")] = None,
    group: Group = None,
    search: Annotated[str | None, Option(metavar="WORDS", help="Only cases with these words in the task.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines, one result for each trial.")] = False,
) -> None:
    """List every trial's result."""
    from everdict.cli import viewing

    viewing.results(scorecard_id, as_json, outcome=outcome, case_id=case, group=group, search=search)


@app.command()
def logs(
    id: Annotated[str, Argument(metavar="ID", callback=or_latest, help="A run's id or, with --case, a scorecard's.")],
    case: Annotated[str | None, Option(help="The newest run of this case.")] = None,
    trial: Annotated[int, Option(min=0, help="Of that case.")] = 0,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until the run ends.")] = False,
) -> None:
    """Print the end of what an agent has printed."""
    from everdict.cli.viewing import show_logs

    show_logs(id, case, trial, follow=follow)
