"""This module runs an eval or a gate from a test. It needs nothing of pytest's, so unittest can call it too."""

import io
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel

from everdict.cli import running, viewing
from everdict.client import Client, connect
from everdict.errors import EverdictError
from everdict.schemas.matrices import MatrixRecord
from everdict.schemas.matrix_axes import is_matrix_id
from everdict.schemas.scorecards import ScorecardRecord


def assert_passes(eval_file: str | Path, *, baseline: str | None = None, **keys: Any) -> ScorecardRecord | MatrixRecord:
    """Runs an eval, and raises AssertionError with its summary wherever `everdict run` would not exit with 0.

    `baseline` gates it, and `keys` replace those of the file, as in `min_pass_rate=0.9`. With no gate and no minimum,
    every trial must pass.
    """
    __tracebackhide__ = True
    try:
        return _checked(eval_file, baseline, keys)
    except EverdictError as error:
        # Its message names the cause, which pytest would bury under pages of everdict's own source.
        raise error.with_traceback(None) from None


def _checked(eval_file: str | Path, baseline: str | None, keys: dict[str, Any]) -> ScorecardRecord | MatrixRecord:
    __tracebackhide__ = True
    overrides = {to_camel(name) if "_" in name else name: value for name, value in keys.items()}
    loaded = running.prepare(Path(eval_file), None, baseline, overrides)
    body = loaded.body
    if body.gate is None and body.min_pass_rate is None:
        body.min_pass_rate = 1
    # Two tests of one pull request are not each other's successors, so neither may supersede the other.
    body.origin.pr_number = None
    with connect() as client:
        started = running.start(client, loaded)
        _wait(client, started)
        record = client.matrix(started) if is_matrix_id(started) else client.scorecard(started)
        if record.outcome and record.outcome.result == "pass":
            return record
        with redirect_stdout(io.StringIO()) as summary:
            viewing.print_by_id(client, started, as_json=False)
    reason = record.outcome.reason if record.outcome else "It has not ended."
    raise AssertionError(f"{eval_file}: {reason}\n\n{summary.getvalue()}")


def _wait(client: Client, started: str) -> None:
    try:
        client.wait(started)
    except BaseException:
        # After a test's timeout or a Ctrl-C, a server's agents would otherwise go on spending.
        with suppress(EverdictError):
            client.pause(started)
        raise
