"""The difference between two archives of a working directory. Nothing in them is unpacked or run on the worker."""

import io
import os
import posixpath
import tarfile
from typing import NamedTuple

from everdict.core import limits
from everdict.core.text import decode_output
from everdict.schemas.results import RepoSnapshot
from runners.environments.git import Repository, scratch_repository

_ALWAYS_IGNORED = b"__pycache__/\n.pytest_cache/\n"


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
        for count, member in enumerate(archive):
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
    """By the rules as they were seeded, so that the agent cannot hide a file by adding one."""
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
