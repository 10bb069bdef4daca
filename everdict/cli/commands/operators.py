import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from everdict.cli.commands.options import Json, Role, Workspace
from everdict.cli.process import manage, open_client
from everdict.core.terminal import say
from everdict.errors import BadRequest

app = typer.Typer()


@app.command()
def mcp() -> None:
    """Serve the API as MCP tools on standard input and output, for a coding agent to drive."""
    from everdict.mcp import listing
    from everdict.mcp.server import serve

    list_all = listing.lists_all(os.environ.get(listing.VARIABLE, ""), listing.VARIABLE)
    with open_client(workers=True) as client:
        serve(client, list_all)


keys = typer.Typer(help="API keys. Run on the server's machine.", no_args_is_help=True)
users = typer.Typer(help="Users. Run on the server's machine.", no_args_is_help=True)
app.add_typer(keys, name="keys")
app.add_typer(users, name="users")

AliveFile = Annotated[Path | None, Option(metavar="FILE", help="Touch it every few seconds while at work, for probes.")]


@app.command()
def serve(
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Serve the API, the dashboard and the admin. Without Redis it runs the trials too."""
    manage("scorecards.commands.serve:serve", host=host, port=port)


@app.command()
def worker(
    queues: Annotated[str, Option(help="Some of: cases, judges, control.")] = "cases,judges,control",
    concurrency: Annotated[int, Option(min=1, max=2048, help="Trials at once, over all scorecards.")] = 64,
    alive_file: AliveFile = None,
) -> None:
    """Run a fleet's worker."""
    manage("scorecards.commands.worker:worker", queues=queues, concurrency=concurrency, alive_file=alive_file)


@app.command()
def beat(alive_file: AliveFile = None) -> None:
    """Run a fleet's clock, which drives recovery, the outbox, schedules and retention."""
    manage("scorecards.commands.worker:beat", alive_file=alive_file)


@app.command()
def migrate() -> None:
    """Create or upgrade the database."""
    manage("everdict.cli.administering:migrate")


@app.command()
def doctor(as_json: Json = False) -> None:
    """Check the database, storage, secrets, workers and runtimes. Exits 1 if something is broken."""
    if os.environ.get("EVERDICT_URL") and not os.environ.get("EVERDICT_DATABASE_URL"):
        raise BadRequest(
            "doctor checks this machine, not EVERDICT_URL. Run it on the server's, or unset that variable."
        )
    manage("scorecards.commands.upkeep:doctor", as_json=as_json)


@app.command()
def prune(dry_run: Annotated[bool, Option("--dry-run", help="Count it, and delete nothing.")] = False) -> None:
    """Delete now what is older than the EVERDICT_KEEP_*_DAYS settings allow."""
    manage("scorecards.commands.upkeep:prune", dry_run=dry_run)


@app.command()
def rotate_secrets() -> None:
    """Encrypt stored secrets again, from EVERDICT_SECRET_KEY_FALLBACK to EVERDICT_SECRET_KEY."""
    manage("everdict.cli.administering:rotate_secrets")


@keys.command("create")
def create_key(
    workspace: Workspace = "default",
    role: Role = "member",
    label: Annotated[str, Option(help="What the key is for.")] = "",
) -> None:
    """Make an API key and print it. It is shown only this once."""
    manage("everdict.cli.administering:new_key", workspace=workspace, role=role, label=label)


@users.command("create")
def create_user(
    username: str,
    workspace: Workspace = "default",
    role: Role = "member",
    operator: Annotated[bool, Option("--operator", help="May use /admin/, over every workspace.")] = False,
) -> None:
    """Make a user. The password is asked for, or read from standard input."""
    manage("everdict.cli.administering:new_user", username=username, workspace=workspace, role=role, operator=operator)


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

    with open_client() as client:
        client.request("DELETE", f"/runners/{quote(label, safe='')}")
