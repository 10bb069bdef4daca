"""Several commands share these arguments and options."""

import math
import os
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from everdict.cli.process import open_client
from everdict.core import limits
from everdict.core.terminal import warn
from everdict.errors import BadRequest, NotFound

# On a server the newest scorecard may be another person's or another build's. A gate on that would be a false green.
_ONLY_READ = {
    "show",
    "results",
    "logs",
    "report",
    "export",
    "diff",
    "preview",
    "try",
    "trend",
    "leaderboard",
    "flakes",
    "health",
}
NoReuse = Annotated[bool, Option("--no-reuse", help="Make every model call live, with no reply of the baseline.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Detach = Annotated[bool, Option("--detach", help="Print the id and do not wait. Needs a server.")]
Workspace = Annotated[str, Option(help="Made if it does not exist.")]
Role = Annotated[Literal["viewer", "ci", "member", "admin"], Option()]
EvalFile = Annotated[Path, Argument(metavar="EVAL", help="A YAML or JSON eval file.")]
Trials = Annotated[int | None, Option(min=1, max=limits.TRIALS_PER_CASE, help="Runs of each case.")]
Concurrency = Annotated[int | None, Option(min=1, max=limits.CONCURRENCY, help="Trials at once.")]
Runtime = Annotated[str | None, Option(help="local, docker, k8s, a registered runtime, a list of them, auto or self.")]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML.")]
Markdown = Annotated[Path | None, Option(metavar="FILE", help="Write a summary for a pull request.")]


def or_latest(context: typer.Context, name: str | None) -> str | None:
    """Replaces `latest` by the newest scorecard's id. It does so once, so a command never changes scorecards midway."""
    if name != "latest":
        return name
    if os.environ.get("EVERDICT_URL") and context.command.name not in _ONLY_READ:
        raise BadRequest(
            f"On a server the newest scorecard may be someone else's, so `{context.command.name}` needs an id and "
            "not `latest`. `everdict list` shows them."
        )

    with open_client() as client:
        if card := next(client.scorecards(1), None):
            warn(f"latest is {card.id}")
            return card.id
    raise NotFound("There is no scorecard yet. `everdict run EVAL` makes one.")


def _a_rate(value: float | None) -> float | None:
    if value is not None and (math.isnan(value) or not 0 <= value <= 1):
        raise typer.BadParameter("must be between 0 and 1, such as 0.9 for 90%")
    return value


Id = Annotated[str, Argument(metavar="ID", callback=or_latest, help="A scorecard's id, or `latest` for the newest.")]
MinPassRate = Annotated[float | None, Option(callback=_a_rate, help="Exit 1 under this rate, from 0 to 1.")]
Group = Annotated[str | None, Option(metavar="KEY", help="Only this cause or slice. `show --by` gives the keys.")]
