"""This module seeds a repository, and finds what the agent changed in it.

The snapshot compares files, not commits, so it holds whatever the agent does to .git. Nothing of the agent's is
unpacked or run on the worker.
"""

import hashlib
import io
import os
import posixpath
import tarfile
import tempfile
from typing import IO, NamedTuple

from everdict.core import limits
from everdict.core.text import decode_output
from everdict.schemas.environments import RepoEnvironment
from everdict.schemas.results import RepoSnapshot
from runners.commands.strict import strict
from runners.environments.base import Fixture
from runners.environments.git import GitError, Repository, scratch_repository
from runners.exits import how_it_ended
from runners.failures import TrialError
from runners.job import Job
from runners.sandboxes.base import File

_UNPACK = 'tar -xof "$0" && rm "$0"'
# Not every tar has --exclude, and none packs an empty list.
_PACK = """for name in ./* ./.[!.]* ./..?*; do
    if [ "$name" != ./.git ] && { [ -e "$name" ] || [ -L "$name" ]; }; then set -- "$@" "$name"; fi
done
if [ $# = 0 ]; then head -c 10240 /dev/zero >"$0"; else COPYFILE_DISABLE=1 tar -cf "$0" "$@"; fi"""
# An image's own repository often holds the fix among its later commits.
_FORGET_HISTORY = """[ -n "$(ls -A)" ] || { echo "$PWD is missing or empty in the image" >&2; exit 1; }
rm -rf .git && { command -v git >/dev/null || exit 0; } && git init -q && git config user.name agent &&
git config user.email agent@localhost && git add -A && git commit -q --allow-empty -m Start"""
_ALWAYS_IGNORED = b"__pycache__/\n.pytest_cache/\n"


class _NoSnapshot(Exception):
    pass


class RepoFixture(Fixture):
    def __init__(self, env: RepoEnvironment) -> None:
        self._env = env
        self._head = ""
        self._before: IO[bytes] | None = None

    def seed(self, job: Job) -> None:
        if self._env.source.path:
            _set_up(job, "Preparing the repository", _FORGET_HISTORY)
        else:
            assert job.case_files
            self._head, archive = job.case_files.checkout(self._env.source, job.check)
            path = f"{job.sandbox.scratch}/repo.tar"
            job.sandbox.put([File(path, _content(archive))])
            _set_up(job, "Unpacking the repository with tar", _UNPACK, path)
        for command in self._env.setup:
            _set_up(job, f"The environment's setup command `{command}`", strict(command, "program"), "sh")

    def mark(self, job: Job) -> dict[str, str]:
        try:
            packed = _pack(job, "before.tar")
        except _NoSnapshot as error:
            return {"head": self._head, "problem": str(error)}
        # On disk, since the agent may run for hours. The copy in the sandbox is for a worker that adopts the run.
        self._before = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._before.write(packed)
        return {"head": self._head, "digest": hashlib.sha256(packed).hexdigest()}

    def snapshot(self, job: Job, mark: dict[str, str]) -> RepoSnapshot:
        try:
            snapshot = compare(self._seeded(job, mark), _pack(job, "after.tar"))
        except (_NoSnapshot, tarfile.TarError, TrialError) as error:
            cause = error.problem if isinstance(error, GitError) else error
            snapshot = RepoSnapshot(kind="repo", problem=f"There is no diff: {cause}")
        snapshot.head_sha = mark["head"] or None
        return snapshot

    def _seeded(self, job: Job, mark: dict[str, str]) -> bytes:
        if "problem" in mark:
            raise _NoSnapshot(mark["problem"])
        if self._before:
            with self._before:
                return _content(self._before)
        packed = job.sandbox.get(f"{job.sandbox.scratch}/before.tar", limits.REPO_BYTES) or b""
        if hashlib.sha256(packed).hexdigest() != mark["digest"]:
            raise _NoSnapshot("the sandbox's record of the seeded files was changed.")
        return packed


def _content(file: IO[bytes]) -> bytes:
    """Reads the whole file without moving its position, since trials share it."""
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)


def _set_up(job: Job, what: str, script: str, *arguments: str) -> None:
    ended = job.sandbox.run(["sh", "-c", script, *arguments], {}, job.timeout_sec)
    if ended.code:
        message = f"{what} {how_it_ended(ended, job.timeout_sec)}."
        raise TrialError("ENVIRONMENT_SETUP_FAILED", message, ended.stderr or ended.stdout)


def _pack(job: Job, name: str) -> bytes:
    path = f"{job.sandbox.scratch}/{name}"
    job.sandbox.put([File(path, b"")])
    ended = job.sandbox.run(["sh", "-c", _PACK, path], {}, limits.GIT_SEC)
    packed = None if ended.code else job.sandbox.get(path, limits.REPO_BYTES + 1)
    if packed is None:
        raise _NoSnapshot(f"tar {how_it_ended(ended, limits.GIT_SEC)}. {ended.stderr[-300:]}".strip())
    if len(packed) > limits.REPO_BYTES:
        raise _NoSnapshot(f"the working directory is over the limit of {limits.in_mib(limits.REPO_BYTES)}.")
    return packed


class _Entry(NamedTuple):
    mode: bytes
    content: bytes


Tree = dict[bytes, _Entry]


def compare(before: bytes, after: bytes) -> RepoSnapshot:
    """Raises tarfile.TarError for an archive that is damaged or too large."""
    old, new = _tree(before), _tree(after)
    changed = {path for path in old.keys() | new.keys() if old.get(path) != new.get(path)}
    if not changed:
        return RepoSnapshot(kind="repo")
    with scratch_repository() as repository:
        changed -= _ignored(repository, old, changed - old.keys())
        stream = b"".join(_commit(name, tree, changed) for name, tree in ((b"old", old), (b"new", new)))
        repository.git("fast-import", "--quiet", stdin=stream)
        diff = repository.git("diff", "--no-renames", "old", "new", "--", config={"core.quotePath": "false"})
    cut = len(diff) > limits.DIFF_BYTES
    return RepoSnapshot(
        kind="repo",
        # At the end of a line, so that the cut leaves no half of a secret.
        diff=decode_output(diff[: diff.rfind(b"\n", 0, limits.DIFF_BYTES) + 1]),
        changed_files=[decode_output(path) for path in sorted(changed)],
        problem=f"Only the first {limits.in_mib(limits.DIFF_BYTES)} of the diff were kept." if cut else None,
    )


def _tree(packed: bytes) -> Tree:
    tree: Tree = {}
    size = 0
    with tarfile.open(fileobj=io.BytesIO(packed), mode="r:") as archive:
        for count, member in enumerate(archive, 1):
            size += member.size
            if count > limits.REPO_FILES or size > limits.REPO_BYTES:
                raise tarfile.TarError(f"it holds over {limits.REPO_FILES:,} files, or they are too large")
            path = _plain(member.name)
            if {b"", b".", b"..", b".git"}.intersection(path.lower().split(b"/")):
                continue
            if member.issym():
                tree[path] = _Entry(b"120000", os.fsencode(member.linkname))
            elif member.islnk() and _plain(member.linkname) in tree:
                tree[path] = tree[_plain(member.linkname)]
            elif member.isfile() and (file := archive.extractfile(member)):
                tree[path] = _Entry(b"100755" if member.mode & 0o100 else b"100644", file.read())
    return tree


def _plain(name: str) -> bytes:
    return os.fsencode(posixpath.normpath(name))


def _ignored(repository: Repository, old: Tree, added: set[bytes]) -> set[bytes]:
    """Returns the added paths that the seeded rules ignore. So an agent cannot hide a file by adding a rule."""
    rules = {os.fsdecode(path): entry.content for path, entry in old.items() if path.split(b"/")[-1] == b".gitignore"}
    repository.write(rules | {".git/info/exclude": _ALWAYS_IGNORED})
    asked = b"".join(b"./%s\0" % path for path in added)
    found = repository.git("check-ignore", "--no-index", "--stdin", "-z", stdin=asked, ok=1)
    return {path.removeprefix(b"./") for path in found.split(b"\0")}


def _commit(branch: bytes, tree: Tree, paths: set[bytes]) -> bytes:
    pieces = [b"commit refs/heads/%s\ncommitter everdict <> 0 +0000\ndata 0\n" % branch]
    for path in paths & tree.keys():
        mode, content = tree[path]
        quoted = path.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
        pieces.append(b'M %s inline "%s"\ndata %d\n%s\n' % (mode, quoted, len(content), content))
    return b"".join(pieces)
