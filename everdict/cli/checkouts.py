"""Going back to an earlier commit in a CI job's own checkout."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from everdict.cli.terminal import warn
from everdict.errors import BadRequest


class Checkout:
    """Commits are checked out in place. In a second folder, an editable install would still run today's agent."""

    def __init__(self, setup: str) -> None:
        self._setup = setup
        self._root = Path(_git("rev-parse", "--show-toplevel")).resolve()
        # This is read before the setup runs, since a package manager may rewrite its lock file.
        self._uncommitted = _git("status", "--porcelain", "--untracked-files=no", "--ignore-submodules=untracked")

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
        if self._uncommitted:
            raise BadRequest(
                "A baseline must be recorded from the base commit, and checking it out would lose these changes. "
                f"Commit them, or make them in --setup:\n{self._uncommitted}"
            )
        head = _git("branch", "--show-current") or _git("rev-parse", "HEAD")
        warn(f"There is no baseline. Recording one from the base commit {commit[:12]}.")
        try:
            self._switch_to(commit)
            yield
        finally:
            self._switch_to(head)

    def _switch_to(self, commit: str) -> None:
        _git("checkout", "--quiet", "--force", commit, "--")
        _git("submodule", "update", "--quiet", "--recursive")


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
