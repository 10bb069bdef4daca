"""The two jobs of a pipeline. With no baseline, each first records one from the commit before the change."""

import json
import os
import subprocess
import sys
from pathlib import Path

from everdict.cli import gating
from everdict.cli.checkouts import Checkout, commit_named
from everdict.cli.process import open_client
from everdict.cli.running import Output, follow, prepare
from everdict.cli.terminal import warn
from everdict.errors import BadRequest, NoBaseline
from everdict.schemas.gate_records import GateChoice


def gate(eval_file: Path, base: str, setup: str, output: Output) -> None:
    checkout = Checkout(setup)
    checkout.set_up()
    choice = _gate_of(eval_file)
    if choice is None:
        choice = _gate_against_base(checkout, eval_file, commit_named(base))
    loaded = prepare(eval_file, None, None, {})
    loaded.body.gate = choice
    follow(lambda client: client.submit(loaded).id, output)


def promote(eval_file: Path, base: str, setup: str, force: str | None) -> None:
    checkout = Checkout(setup)
    checkout.set_up()
    against_base = None
    # GitHub and GitLab give a commit of zeros for a branch's first push.
    if base.strip("0") and not force and _gate_of(eval_file) is None:
        try:
            against_base = _gate_against_base(checkout, eval_file, commit_named(base))
        except NoBaseline as error:
            warn(f"{error.message} So this commit is promoted without a comparison.")
    gating.record(eval_file, force, False, against_base.baseline if against_base else None, trials=None)


def _gate_of(eval_file: Path) -> GateChoice | None:
    """The eval's own gate or the default one, if the baseline that it names exists."""
    loaded = prepare(eval_file, None, None, {})
    loaded.body.gate = loaded.body.gate or GateChoice()
    with open_client() as client:
        try:
            client.plan(loaded)
        except NoBaseline:
            return None
    return loaded.body.gate


def _gate_against_base(checkout: Checkout, eval_file: Path, base: str) -> GateChoice | None:
    """Names the new baseline by its id, since the change may have renamed the eval, its dataset or its harness."""
    earlier_file = checkout.path_at(base, eval_file)
    if earlier_file is None:
        warn(f"The base commit {base[:12]} has no {eval_file}, so there is nothing to compare this one with.")
        return None
    with checkout.at(base):
        scorecard_id = _record(checkout, earlier_file)
    checkout.set_up()
    if scorecard_id is None:
        raise NoBaseline(f"There is no baseline, and the eval could not run at the base commit {base[:12]}.")
    choice = prepare(eval_file, None, None, {}).body.gate or GateChoice()
    return choice.model_copy(update={"baseline": scorecard_id})


def _record(checkout: Checkout, eval_file: Path) -> str | None:
    """Returns the scorecard's id even if it was not promoted, since the gate can say what it is good for."""
    try:
        checkout.set_up()
    except BadRequest as error:
        warn(error.message)
        return None
    # The job's own commit and pull request are not this run's origin.
    environment = {name: value for name, value in os.environ.items() if name not in ("GITHUB_ACTIONS", "GITLAB_CI")}
    # It has its own process, so that no module of the base commit stays imported in this one.
    command = [sys.executable, "-P", "-m", "everdict", "baseline", "record", str(eval_file), "--json"]
    printed = subprocess.run(command, env=environment, stdout=subprocess.PIPE).stdout
    return str(json.loads(printed)["id"]) if printed else None
