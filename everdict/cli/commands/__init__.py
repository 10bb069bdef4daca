"""This package declares the commands. Each imports what it needs when it runs, so that `--help` is quick."""

from typing import Annotated

import typer
from typer import Option

from everdict.cli.commands import analytics, gates, judges, operators, schedules, scorecards, traces
from everdict.core.terminal import say

app = typer.Typer(
    help="Tells you whether your AI agent got better or worse. Set EVERDICT_URL and EVERDICT_API_KEY to use a server.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for group in (scorecards, gates, judges, traces, analytics, schedules, operators):
    app.add_typer(group.app)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"everdict {version('everdict')}")
        raise typer.Exit


@app.callback()
def global_options(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass
