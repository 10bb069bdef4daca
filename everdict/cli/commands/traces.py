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
        Path | None, Option("--eval", metavar="EVAL", help="CaseFiles the dataset, the graders and the judges.")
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
