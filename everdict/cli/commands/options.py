import math
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from everdict.cli.commands.latest import or_latest
from everdict.core import limits


def _a_rate(value: float | None) -> float | None:
    if value is not None and (math.isnan(value) or not 0 <= value <= 1):
        raise typer.BadParameter("must be between 0 and 1, such as 0.9 for 90%")
    return value


Id = Annotated[str, Argument(metavar="ID", callback=or_latest, help="A scorecard's id, or `latest` for the newest.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
MinPassRate = Annotated[float | None, Option(callback=_a_rate, help="Exit 1 under this rate, from 0 to 1.")]
Detach = Annotated[bool, Option("--detach", help="Print the id and do not wait. Needs a server.")]
Workspace = Annotated[str, Option(help="Made if it does not exist.")]
Role = Annotated[Literal["viewer", "ci", "member", "admin"], Option()]
EvalFile = Annotated[Path, Argument(metavar="EVAL", help="A YAML or JSON eval file.")]
Trials = Annotated[int | None, Option(min=1, max=limits.TRIALS_PER_CASE, help="Runs of each case.")]
Concurrency = Annotated[int | None, Option(min=1, max=limits.CONCURRENCY, help="Trials at once.")]
Runtime = Annotated[str | None, Option(help="local, docker, k8s, a registered runtime, a list of them, auto or self.")]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML.")]
Markdown = Annotated[Path | None, Option(metavar="FILE", help="Write a summary for a pull request.")]
