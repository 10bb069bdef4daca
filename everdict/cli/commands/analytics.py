from io import BytesIO
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from everdict.cli.commands.options import Group, Id, Json, or_latest
from everdict.cli.process import open_client
from everdict.errors import BadRequest

app = typer.Typer()

Dataset = Annotated[str | None, Argument(metavar="[DATASET]", help="Its id. Default: that of the newest scorecard.")]
DatasetVersion = Annotated[str | None, Option(help="Default: that of the newest whole run.")]
Like = Annotated[
    str | None, Option(metavar="ID", callback=or_latest, help="Use the scorecards with this one's cases and grading.")
]
Harness = Annotated[str | None, Option(help="Only this harness id.")]
Model = Annotated[str | None, Option(help="Only this model.")]
Metric = Annotated[str | None, Option(help="A grader's or judge's metric. Default: the verdict.")]
Start = Annotated[str | None, Option("--from", metavar="DATE", help="The first day, as 2026-01-31, in UTC.")]
End = Annotated[str | None, Option("--to", metavar="DATE", help="The last day.")]
Limit = Annotated[int, Option(min=1, help="How many rows.")]


@app.command()
def trend(
    dataset: Dataset = None,
    dataset_version: DatasetVersion = None,
    like: Like = None,
    harness: Harness = None,
    model: Model = None,
    metric: Metric = None,
    baseline: Annotated[str, Option(metavar="first|previous|ID", help="What each is compared with.")] = "first",
    start: Start = None,
    end: End = None,
    limit: Limit = 30,
    as_json: Json = False,
) -> None:
    """Show a dataset's pass rate over time."""
    options = locals().copy()
    from everdict.cli import analytics

    analytics.show("trend", **options)


@app.command()
def leaderboard(
    dataset: Dataset = None,
    dataset_version: DatasetVersion = None,
    like: Like = None,
    harness: Harness = None,
    model: Model = None,
    metric: Metric = None,
    window: Annotated[Literal["latest", "best"], Option(help="Which scorecard stands for a row.")] = "latest",
    sort: Annotated[
        Literal["rank", "name", "model", "couldRank", "passHatK", "cost", "costPerPass", "errors"],
        Option(metavar="COLUMN", help="rank, name, model, couldRank, passHatK, cost, costPerPass or errors."),
    ] = "rank",
    reverse: Annotated[bool, Option("--reverse", help="Put the worst first.")] = False,
    start: Start = None,
    end: End = None,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """Rank harness versions and models on a dataset, with their cost."""
    options = locals().copy()
    from everdict.cli import analytics

    analytics.show("leaderboard", **options)


@app.command()
def flakes(
    dataset: Dataset = None,
    dataset_version: DatasetVersion = None,
    like: Like = None,
    harness: Harness = None,
    model: Model = None,
    start: Start = None,
    end: End = None,
    limit: Limit = 30,
    as_json: Json = False,
) -> None:
    """List the cases that both pass and fail for the same agent."""
    options = locals().copy()
    from everdict.cli import analytics

    analytics.show("flakes", **options)


@app.command()
def health(
    dataset: Dataset = None,
    dataset_version: DatasetVersion = None,
    like: Like = None,
    harness: Harness = None,
    limit: Limit = 10,
    as_json: Json = False,
) -> None:
    """List a dataset's doubtful cases: likely wrong answers, unpassed cases and repeats."""
    options = locals().copy()
    from everdict.cli import analytics

    analytics.show("health", **options)


@app.command()
def ops_report(start: Start = None, end: End = None, as_json: Json = False) -> None:
    """Show how often the platform, and not the agent, was at fault."""
    from everdict.cli import analytics

    analytics.show("ops_report", start=start, end=end, as_json=as_json)


@app.command()
def query(
    group_by: Annotated[
        list[str] | None,
        Option(
            "--by", metavar="DIMENSION", help="Rows, such as model, tag or vars.COLUMN; up to twice. Default: harness."
        ),
    ] = None,
    pivot_by: Annotated[
        str | None, Option("--across", metavar="DIMENSION", help="Columns, such as dataset, model or week.")
    ] = None,
    measure: Annotated[Literal["passRate", "mean", "count", "latest", "usd", "latency"], Option()] = "passRate",
    metric: Metric = None,
    dataset: Annotated[list[str] | None, Option(help="Only these dataset ids.")] = None,
    harness: Annotated[list[str] | None, Option(help="Only these harness ids.")] = None,
    model: Annotated[list[str] | None, Option(help="Only these models.")] = None,
    start: Start = None,
    end: End = None,
    include_subsets: Annotated[bool, Option("--include-subsets", help="Runs of part of a dataset too.")] = False,
    include_incomplete: Annotated[bool, Option("--include-incomplete", help="Running and stopped ones too.")] = False,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """Group scorecards, and pool a measure over each group."""
    options = locals().copy()
    from everdict.cli import analytics

    filters = {name: options.pop(name) for name in ("dataset", "harness", "model", "start", "end")}
    analytics.show("pivot", filters=filters, **options)


@app.command()
def export(
    scorecard_id: Id,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Default: standard output.")] = None,
    file_format: Annotated[
        Literal["csv", "jsonl", "json", "yaml"] | None, Option("--format", help="Default: as FILE ends, else csv.")
    ] = None,
    outcome: Annotated[
        Literal["passed", "failed", "unmeasured", "error", "cancelled"] | None, Option(help="Only these.")
    ] = None,
    group: Group = None,
    as_dataset: Annotated[bool, Option("--as-dataset", help="Write their cases, as `run` reads them.")] = False,
) -> None:
    """Write the results of a scorecard as CSV or JSON Lines, or their cases as a dataset."""
    from everdict.cli.analytics import export_results

    export_results(scorecard_id, output, file_format, as_dataset=as_dataset, outcome=outcome, group=group)


@app.command()
def report(scorecard_id: Id, html: Annotated[Path, Option(metavar="FILE", help="Where to write it.")]) -> None:
    """Write a scorecard or a matrix as one HTML file that needs no server, for a CI artifact."""
    from everdict.client.api import path_of

    with open_client() as client:
        client.download(path_of(scorecard_id, "report"), page := BytesIO())
    try:
        html.parent.mkdir(parents=True, exist_ok=True)
        html.write_bytes(page.getvalue())
    except OSError as error:
        raise BadRequest(f"Cannot write {html}: {error.strerror}.") from None
