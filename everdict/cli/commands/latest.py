"""`latest` in place of a scorecard's id. It is looked up once, so a command never changes scorecards midway."""

import os

import typer

from everdict.cli.terminal import warn
from everdict.errors import BadRequest, NotFound

# On a server the newest scorecard may be another person's or another build's. A gate on that would be a false green.
_ONLY_READ = {"show", "results", "logs", "report", "export", "diff", "preview", "try", "trend", "leaderboard", "flakes"}


def or_latest(context: typer.Context, name: str | None) -> str | None:
    if name != "latest":
        return name
    if os.environ.get("EVERDICT_URL") and context.command.name not in _ONLY_READ:
        raise BadRequest(
            f"On a server the newest scorecard may be someone else's, so `{context.command.name}` needs an id and "
            "not `latest`. `everdict list` shows them."
        )
    from everdict.cli.process import open_client

    with open_client() as client:
        for card in client.scorecards(1):
            warn(f"latest is {card.id}")
            return card.id
    raise NotFound("There is no scorecard yet. `everdict run EVAL` makes one.")
