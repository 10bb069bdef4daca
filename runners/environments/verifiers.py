"""This module starts a Harbor task's separate verifier, a fresh container that gets only the agent's artifacts."""

import io
import posixpath
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from everdict.core import limits
from everdict.schemas.environments import HarborArtifact, HarborVerifier
from everdict.schemas.harnesses import with_secrets
from runners.environments.base import verifier_requirements
from runners.failures import TrialError
from runners.job import Job
from runners.sandboxes.base import File, Sandbox

_SCRATCH = ".everdict"
_ALWAYS_COLLECTED = "/logs/artifacts"
_PACK = """source=$1 archive=$2
if [ -d "$source" ]; then
    echo folder
    if [ -n "$(ls -A "$source")" ]; then tar -cf "$archive" -C "$source" .; fi
elif [ -f "$source" ]; then
    if [ -x "$source" ]; then echo program; else echo file; fi
    cat "$source" >"$archive"
fi"""
_UNPACK = f"""set -e; mkdir -p "$1"; cd "$1"
for name in * .[!.]* ..?*; do [ "$name" = {_SCRATCH} ] || rm -rf "./$name"; done
if [ -s "$2" ]; then tar -xof "$2"; fi"""


@contextmanager
def in_verifier(job: Job, verifier: HarborVerifier, folders: list[str]) -> Iterator[Job]:
    """Yields the job in the verifier's container, where `folders` can be written. Raises TrialError."""
    for collector in verifier.collectors:
        # As in Harbor, one that fails only leaves its artifact missing.
        variables = with_secrets(job.case.variables, job.secrets)
        job.sandbox.run(["sh", "-c", collector.command], variables, collector.timeout_sec)
    job.sandbox.kill_processes()
    files, archives = _collect(job.sandbox, verifier.artifacts)
    requirements = verifier_requirements(verifier, job.load)
    writable = {*requirements.folders, *folders}
    with job.elsewhere(requirements._replace(folders=tuple(sorted(writable)))) as fresh:
        fresh.sandbox.put(job.load(verifier.files))
        for folder, archive in archives.items():
            path = f"{fresh.sandbox.scratch}/artifact.tar"
            fresh.sandbox.put([File(path, archive)])
            _run(fresh.sandbox, f"put the artifact {folder} in the verifier", _UNPACK, folder, path)
        fresh.sandbox.put(files)
        assert job.case.env
        # The grader brings the verifier's own variables.
        yield replace(
            fresh, case=job.case.model_copy(update={"env": job.case.env.model_copy(update={"variables": {}})})
        )


def _run(sandbox: Sandbox, purpose: str, script: str, *arguments: str) -> str:
    ended = sandbox.run(["sh", "-c", script, "sh", *arguments], {}, limits.GIT_SEC)
    if ended.code:
        raise TrialError("DRIVER_PROVISION_FAILED", f"Cannot {purpose}: {ended.stderr[-300:].strip()}")
    return ended.stdout.strip()


def _collect(sandbox: Sandbox, artifacts: list[HarborArtifact]) -> tuple[list[File], dict[str, bytes]]:
    """Returns the single files, and an archive of each folder. An artifact that was never made is left out."""
    files, archives, room = [], {}, limits.TASK_BYTES
    excluded = {posixpath.normpath(artifact.source): artifact.exclude for artifact in artifacts}
    excluded.setdefault(_ALWAYS_COLLECTED, [])
    path = f"{sandbox.scratch}/artifact"
    for source, patterns in sorted(excluded.items()):
        sandbox.put([File(path, b"")])
        kind = _run(sandbox, f"collect the artifact {source}", _PACK, source, path)
        content = sandbox.get(path, room + 1) or b""
        if len(content) > room:
            raise _too_large()
        if kind == "folder":
            content = archives[source] = confined(content, room, patterns) if content else b""
        elif kind:
            files.append(File(source, content, executable=kind == "program"))
        room -= len(content)
    return files, archives


def _too_large() -> TrialError:
    return TrialError(
        "DRIVER_PROVISION_FAILED", f"The artifacts are over the limit of {limits.in_mib(limits.TASK_BYTES)}."
    )


def confined(archive: bytes, most: int, excluded: Sequence[str] = ()) -> bytes:
    """Returns an archive with only the members that stay inside it. The agent may have replaced `tar` itself."""
    result = io.BytesIO()
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as given:
            members = [member for member in given if _stays_inside(member) and not _matches(member, excluded)]
            links = {PurePosixPath(member.name) for member in members if member.issym()}
            with tarfile.open(fileobj=result, mode="w", format=tarfile.GNU_FORMAT) as kept:
                # Links come last, and nothing lies below one, so nothing is written through one.
                for member in sorted(members, key=tarfile.TarInfo.issym):
                    if links.isdisjoint(PurePosixPath(member.name).parents):
                        _copy(given, member, kept, most - result.tell())
    except (tarfile.TarError, KeyError, RecursionError) as error:
        raise TrialError("DRIVER_PROVISION_FAILED", f"An artifact cannot be read: {error}.") from error
    # Not every tar unpacks an archive that has no member.
    return result.getvalue() if members else b""


def _matches(member: tarfile.TarInfo, patterns: Sequence[str]) -> bool:
    """As for `tar --exclude`, which not every image has, a pattern may match any run of whole names in a path."""
    return any(fnmatchcase(f"/{member.name}/", f"*/{pattern}/*") for pattern in patterns)


def _stays_inside(member: tarfile.TarInfo) -> bool:
    path = PurePosixPath(member.name)
    if path.is_absolute() or not path.parts or ".." in path.parts or path.parts[0] == _SCRATCH:
        return False
    if not member.issym():
        return member.isfile() or member.isdir() or member.islnk()
    target = PurePosixPath(member.linkname)
    climbs = target.parts.count("..")
    # After another name, `..` could climb out through a link.
    return not target.is_absolute() and climbs < len(path.parts) and ".." not in target.parts[climbs:]


def _copy(given: tarfile.TarFile, member: tarfile.TarInfo, kept: tarfile.TarFile, room: int) -> None:
    copy, content = tarfile.TarInfo(member.name), None
    copy.mode, copy.mtime = member.mode & 0o777, member.mtime
    if member.isdir() or member.issym():
        copy.type, copy.linkname = member.type, member.linkname
    elif content := given.extractfile(member):
        copy.size = content.seek(0, io.SEEK_END)
        content.seek(0)
    if copy.size > room:
        raise _too_large()
    kept.addfile(copy, content)
