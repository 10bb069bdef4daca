from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from everdict.cli.commands.options import Concurrency, Json, Junit, Markdown, MinPassRate

app = typer.Typer()


@app.command()
def ingest(
    files: Annotated[list[Path] | None, Argument(metavar="[FILE]...", help="Trace files, or folders of them.")] = None,
    eval_file: Annotated[
        Path | None, Option("--eval", metavar="EVAL", help="Supplies the dataset, the graders and the judges.")
    ] = None,
    source: Annotated[str | None, Option(metavar="NAME", help="Pull from this source in place of files.")] = None,
    hours: Annotated[float, Option(min=0.001, max=24 * 400, help="With --source: how far back to go.")] = 24,
    baseline: Annotated[str | None, Option(metavar="ID|latest", help="Gate against this baseline.")] = None,
    concurrency: Concurrency = None,
    min_pass_rate: MinPassRate = None,
    junit: Junit = None,
    markdown: Markdown = None,
    as_json: Json = False,
) -> None:
    """Score traces or transcripts that you already have. No agent runs."""

    from everdict.cli import running
    from everdict.client.ingests import load_ingest

    output = running.Output(as_json, junit, markdown)
    more = {"source": source and {"name": source}, "concurrency": concurrency, "minPassRate": min_pass_rate}
    request, uploads = load_ingest(files or [], eval_file, hours, **more)
    running.add_ci_settings(request, baseline)
    running.follow(lambda client: client.ingest(request, uploads).id, output)


@app.command()
def add_case(
    dataset: Annotated[str, Argument(metavar="DATASET", help="A registered dataset's id, or a new one.")],
    run: Annotated[str | None, Option(metavar="RUN_ID", help="Make the case of this run.")] = None,
    trace: Annotated[str | None, Option(metavar="TRACE_ID", help="Make the case of this trace.")] = None,
    source: Annotated[str | None, Option(metavar="NAME", help="With --trace. Default: everdict's own.")] = None,
    task: Annotated[str | None, Option(help="What the agent is asked. Default: what was recorded.")] = None,
    expected: Annotated[
        str | None, Option(help="The right answer. Default: the case's own, never the agent's.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Add a run or a trace to a dataset, with its conversation."""
    from everdict.cli.process import open_client
    from everdict.core.terminal import say, say_json

    with open_client() as client:
        added = client.add_case(dataset, run_id=run, trace_id=trace, source=source, task=task, expected=expected)
    if as_json:
        say_json(added.to_json())
    else:
        say(added.notice)
