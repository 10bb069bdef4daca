from typing import Annotated

import typer
from typer import Argument, Option

from everdict.cli.terminal import say

app = typer.Typer()
runners = typer.Typer(help="A workspace's self-hosted runners.", no_args_is_help=True)
app.add_typer(runners, name="runners")


@app.command()
def runner(
    max_concurrent: Annotated[int, Option(min=1, max=512, help="Trials at once.")] = 1,
    capability: Annotated[list[str] | None, Option(help="A word that cases may ask for. Repeat it for more.")] = None,
) -> None:
    """Run a server's trials on this machine. It needs EVERDICT_URL and EVERDICT_RUNNER_TOKEN."""
    from everdict.cli.self_hosting import start_runner

    start_runner(max_concurrent, capability or [])


@runners.command()
def pair(label: Annotated[str, Argument(help="An eval asks for it with `runtime: self:LABEL`.")]) -> None:
    """Make a runner's token and print it. It is shown only this once."""
    from everdict.cli.process import open_client

    with open_client() as client:
        say(client.request("POST", "/runners", {"label": label})["token"])


@runners.command("list")
def list_runners() -> None:
    """Show each runner, and whether it is online."""
    from everdict.cli.self_hosting import show_runners

    show_runners()


@runners.command()
def revoke(label: str) -> None:
    """Revoke a runner's token."""
    from urllib.parse import quote

    from everdict.cli.process import open_client

    with open_client() as client:
        client.request("DELETE", f"/runners/{quote(label, safe='')}")
