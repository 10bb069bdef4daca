from typing import Annotated

import typer
from typer import Option

from everdict.cli.commands.gates import Force
from everdict.cli.commands.options import EvalFile, Junit, Markdown

app = typer.Typer()
jobs = typer.Typer(help="The two jobs of a pipeline, which look after the baseline themselves.", no_args_is_help=True)
app.add_typer(jobs, name="ci")

_BASE_HELP = "The commit before the change. If there is no baseline, one is recorded from it."
Setup = Annotated[
    str, Option(metavar="COMMAND", help="A bash script that installs or builds the agent. It runs after each checkout.")
]


@jobs.command()
def gate(
    eval_file: EvalFile,
    base: Annotated[str, Option(metavar="COMMIT", help=_BASE_HELP)],
    setup: Setup = "",
    junit: Junit = None,
    markdown: Markdown = None,
) -> None:
    """Gate a pull request against the promoted baseline."""
    from everdict.cli import ci_jobs, running

    ci_jobs.gate(eval_file, base, setup, running.Output(junit=junit, markdown=markdown))


@jobs.command()
def promote(
    eval_file: EvalFile,
    base: Annotated[str, Option(metavar="COMMIT", help=_BASE_HELP)] = "",
    setup: Setup = "",
    force: Force = None,
) -> None:
    """Make the default branch's newest commit the baseline, unless it is a regression."""
    from everdict.cli import ci_jobs

    ci_jobs.promote(eval_file, base, setup, force)
