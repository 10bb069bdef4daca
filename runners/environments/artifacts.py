"""Archives that leave an agent's container for another."""

import io
import tarfile
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from everdict.core import limits
from runners.failures import TrialError

SCRATCH = ".everdict"


def too_large() -> TrialError:
    return TrialError(
        "DRIVER_PROVISION_FAILED", f"The artifacts are over the limit of {limits.in_mib(limits.TASK_BYTES)}."
    )


def confined(archive: bytes, most: int, excluded: Sequence[str] = ()) -> bytes:
    """The folders, files and links of an archive that stay inside it. The agent may have replaced `tar` itself."""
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
    if path.is_absolute() or not path.parts or ".." in path.parts or path.parts[0] == SCRATCH:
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
        raise too_large()
    kept.addfile(copy, content)
