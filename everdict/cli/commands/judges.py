from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from everdict.cli.commands.options import (
    Id,
    Json,
    or_latest,
)

app = typer.Typer()
judges = typer.Typer(help="See what a judge is shown, try it, and measure how far to trust it.", no_args_is_help=True)
app.add_typer(judges, name="judge")

JudgeFile = Annotated[Path | None, Option("--eval", metavar="FILE", help="An eval file, or a file with one judge.")]
OneJudge = Annotated[str | None, Option("--judge", metavar="ID[@VERSION]", help="Registered, or one of the file's.")]
RunId = Annotated[str | None, Option("--run", metavar="RUN", help="A stored run's id.")]
FromScorecard = Annotated[
    str | None, Option("--scorecard", metavar="ID", callback=or_latest, help="Default: the newest.")
]
Case = Annotated[str | None, Option(help="A case of the scorecard. Default: its first.")]
Trace = Annotated[Path | None, Option(metavar="FILE", help="A file of trace events, in place of a stored run.")]
Task = Annotated[str | None, Option(help="With --trace. Default: its first user message.")]
Expected = Annotated[str | None, Option(help="With --trace.")]


@app.command()
def score(
    scorecard_id: Id,
    file: JudgeFile = None,
    judge: Annotated[
        list[str] | None, Option(metavar="ID[@VERSION]", help="Registered, or some of the file's.")
    ] = None,
    unmeasured: Annotated[bool, Option("--unmeasured", help="Only what its own judges failed to judge.")] = False,
    remove: Annotated[list[str] | None, Option(metavar="JUDGE", help="Take this judge's scores out.")] = None,
    restore: Annotated[int | None, Option(metavar="REVISION", min=1, help="Make its scores current again.")] = None,
    as_json: Json = False,
) -> None:
    """Judge a finished scorecard's runs, and say which verdicts moved. The agent does not run."""
    from everdict.cli import judging

    judging.score(scorecard_id, judging.Rescore(file, judge or [], unmeasured, remove or [], restore), as_json)


def _trial_command(name: Literal["preview", "try"], summary: str) -> None:
    @judges.command(name, help=summary)
    def command(
        eval_file: Annotated[
            Path | None, Argument(metavar="[EVAL]", help="An eval file, or a file with one judge.")
        ] = None,
        judge: OneJudge = None,
        run: RunId = None,
        scorecard: FromScorecard = None,
        case: Case = None,
        trace: Trace = None,
        task: Task = None,
        expected: Expected = None,
        as_json: Json = False,
    ) -> None:
        from everdict.cli import judging

        judging.show_one(name, eval_file, judge, judging.Source(run, scorecard, case, trace, task, expected), as_json)


_trial_command("preview", "Print exactly what a judge would be shown for one run. No model is called.")
_trial_command("try", "Judge one run, and store nothing.")


@judges.command()
def calibrate(
    scorecard_id: Id,
    labels: Annotated[Path | None, Option(metavar="FILE", help="Store these labels first.")] = None,
    judge: Annotated[str | None, Option(metavar="ID", help="Needed if the scorecard has several.")] = None,
    as_json: Json = False,
) -> None:
    """Compare a judge with your labels, and correct the pass rate for its errors."""
    from everdict.cli import judging

    judging.calibrate(scorecard_id, labels, judge, as_json)


@app.command()
def label(
    scorecard_id: Id,
    file: Annotated[Path, Argument(metavar="FILE", help="Columns: case (and trial) or run, and pass.")],
) -> None:
    """Store your own pass or fail for runs of a scorecard. No score changes."""
    from everdict.cli import judging

    judging.label(scorecard_id, file)
