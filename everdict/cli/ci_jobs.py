"""A pipeline runs these two jobs. With no baseline, each first records one from the commit before the change."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from everdict.cli import gating
from everdict.cli.process import open_client
from everdict.cli.running import Output, follow, prepare
from everdict.core.terminal import warn
from everdict.errors import BadRequest, NoBaseline
from everdict.schemas.gate_records import GateChoice
from everdict.schemas.registry import LATEST
from everdict.schemas.scorecards import ScorecardRecord

_SIGNS_OF_A_PIPELINE = ("CI", "GITHUB_ACTIONS", "GITLAB_CI", "EVERDICT_URL")


class Checkout:
    """Commits are checked out in place. In a second folder, an editable install would still run today's agent."""

    def __init__(self, setup: str) -> None:
        self._setup = setup
        self._root = Path(_git("rev-parse", "--show-toplevel")).resolve()
        # This is read before the setup runs, since a package manager may rewrite its lock file.
        self._uncommitted = _git("status", "--porcelain", "--untracked-files=no", "--ignore-submodules=untracked")
        self._untracked = set(_git("-C", str(self._root), "ls-files", "--others", "--directory", "-z").split("\0"))

    def set_up(self) -> None:
        if self._setup and (code := subprocess.run(["bash", "-eo", "pipefail", "-c", self._setup]).returncode):
            raise BadRequest(f"The setup command exited with {code} at the commit {_git('rev-parse', 'HEAD')[:12]}.")

    def path_at(self, commit: str, path: Path) -> Path | None:
        """Follows a rename, so that moving an eval does not excuse it from the gate. None means that it is new."""
        if not path.resolve().is_relative_to(self._root):
            raise BadRequest(f"{path} is outside the repository, so no earlier commit has it.")
        name = path.resolve().relative_to(self._root).as_posix()
        renames = _git("diff", "--name-status", "--find-renames", "--diff-filter=R", "-z", commit, "HEAD").split("\0")
        name = dict(zip(renames[2::3], renames[1::3], strict=True)).get(name, name)
        return self._root / name if _git("ls-tree", "--full-tree", commit, "--", name) else None

    @contextmanager
    def at(self, commit: str) -> Iterator[None]:
        if at_risk := self._uncommitted or "\n".join(self._overwritten_by(commit)):
            raise BadRequest(
                "A baseline must be recorded from the base commit, and checking it out would lose these changes. "
                f"Commit them, move them away, or make them in --setup:\n{at_risk}"
            )
        head = _git("branch", "--show-current") or _git("rev-parse", "HEAD")
        try:
            self._switch_to(commit)
            yield
        finally:
            self._switch_to(head)

    def _overwritten_by(self, commit: str) -> Iterator[str]:
        """Yields the files here that git no longer tracks, such as an ignored `.env`, and that the commit still has."""
        removed = _git("diff", "--name-only", "--no-renames", "--no-relative", "--diff-filter=D", "-z", commit, "HEAD")
        for name in filter(None, removed.split("\0")):
            places = [name, *(f"{folder.as_posix()}/" for folder in Path(name).parents)]
            if self._untracked.intersection(places) and os.path.lexists(self._root / name):
                yield name

    def _switch_to(self, commit: str) -> None:
        _git("checkout", "--quiet", "--force", commit, "--")
        _git("submodule", "update", "--quiet", "--recursive")


def gate(eval_file: Path, base: str, setup: str, output: Output) -> None:
    checkout = Checkout(setup)
    checkout.set_up()
    choice = _gate_of(eval_file)
    if choice is None:
        choice = _gate_against_base(checkout, eval_file, commit_named(base))
    elif _is_behind(eval_file, choice, base):
        promoted = _baseline_of(eval_file, choice).id
        why = "The baseline is not from the base commit."
        against_base = _gate_against_base(checkout, eval_file, commit_named(base), why)
        if against_base and _baseline_of(eval_file, choice).id == promoted:
            # The base commit was not promoted. It may still have cases that the baseline lacks, so both must pass.
            _exit_unless_it_passes(eval_file, choice, output)
            choice = against_base
    _run(eval_file, choice, output)


def _run(eval_file: Path, choice: GateChoice | None, output: Output) -> None:
    loaded = prepare(eval_file, None, None, {})
    loaded.body.gate = choice
    follow(lambda client: client.submit(loaded).id, output)


def _exit_unless_it_passes(eval_file: Path, choice: GateChoice, output: Output) -> None:
    try:
        _run(eval_file, choice, output)
    except SystemExit as ending:
        if ending.code:
            raise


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
    """Returns the eval's own gate or the default one, if the baseline that it names exists."""
    loaded = prepare(eval_file, None, None, {})
    if loaded.body.matrix:
        raise BadRequest("A branch has one baseline, so this job takes no 'matrix'. Write one variant into the eval.")
    loaded.body.gate = loaded.body.gate or GateChoice()
    with open_client() as client:
        try:
            client.plan(loaded)
        except NoBaseline:
            return None
    return loaded.body.gate


def _is_behind(eval_file: Path, choice: GateChoice, base: str) -> bool:
    """Says whether the baseline may be older than the base commit, where no pipeline is there to promote that.

    Such a baseline lacks the cases and the fixes that were merged since, so a change that breaks them would pass.
    """
    if any(map(os.environ.get, _SIGNS_OF_A_PIPELINE)) or choice.baseline != LATEST:
        return False
    base, recorded_at = commit_named(base), _baseline_of(eval_file, choice).origin.sha
    try:
        # This also fails if the baseline's commit is unknown, or is gone after a squash.
        _git("merge-base", "--is-ancestor", "--end-of-options", base, recorded_at or "")
    except BadRequest:
        return True
    return False


def _baseline_of(eval_file: Path, choice: GateChoice) -> ScorecardRecord:
    loaded = prepare(eval_file, None, None, {})
    loaded.body.gate = choice
    with open_client() as client:
        baseline = client.plan(loaded).baseline
        assert baseline
        return client.scorecard(baseline, inline=0)


def _gate_against_base(
    checkout: Checkout, eval_file: Path, base: str, why: str = "There is no baseline."
) -> GateChoice | None:
    """Names the new baseline by its id, since the change may have renamed the eval, its dataset or its harness."""
    earlier_file = checkout.path_at(base, eval_file)
    if earlier_file is None:
        warn(f"The base commit {base[:12]} has no {eval_file}, so there is nothing to compare this one with.")
        return None
    warn(f"{why} Recording one from the base commit {base[:12]}.")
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


def commit_named(name: str) -> str:
    """A CI job's clone is shallow, so a commit that it lacks is fetched."""
    try:
        return _git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except BadRequest:
        _git("fetch", "--quiet", "--no-tags", "--end-of-options", "origin", name)
        return _git("rev-parse", "FETCH_HEAD")


def _git(*arguments: str) -> str:
    try:
        done = subprocess.run(["git", *arguments], capture_output=True, text=True, errors="surrogateescape")
    except FileNotFoundError:
        raise BadRequest("This command needs git, which is not installed.") from None
    if done.returncode:
        raise BadRequest(f"`git {' '.join(arguments)}` failed: {done.stderr.strip()}")
    return done.stdout.rstrip("\n")
