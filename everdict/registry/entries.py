"""This module registers and resolves versions. A workspace's own ids come first, then those of `_shared`."""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from everdict.core.digests import canonical_json, short, text_digest
from everdict.errors import Conflict, Forbidden, NotFound, suggest
from everdict.models import Entry, Workspace
from everdict.schemas.base import Shape
from everdict.schemas.registry import LATEST, Ref, VersionRecord
from everdict.workspaces.access import Caller

_SEMVER = re.compile(r"v?(\d{1,18})\.(\d{1,18})\.(\d{1,18})(?!\d)(-)?", re.ASCII)


def register(caller: Caller, kind: str, name: str, version: str | None, document: Shape) -> tuple[Entry, bool]:
    """Returns the entry, and whether it is new. With no version it is inline, and gets one from its content."""
    text = canonical_json(document)
    digest = text_digest(text)
    entry, created = Entry.objects.get_or_create(
        workspace_id=caller.workspace,
        kind=kind,
        name=name,
        version=version or short(digest),
        defaults={"document": text, "digest": digest, "inline": version is None, "created_by": caller.subject},
    )
    if entry.digest != digest:
        raise Conflict(f"The {kind} {entry} is already registered with other content. Use a new version.")
    # Writing the same content inline must not bring back a deleted version that would then be `latest`.
    if (entry.deleted_at and entry.inline) or (version and (entry.deleted_at or entry.inline)):
        entry.deleted_at, entry.inline = None, version is None
        entry.save(update_fields=["deleted_at", "inline"])
    return entry, created


def live_entries(workspace: str, kind: str) -> QuerySet[Entry]:
    return Entry.objects.filter(workspace_id__in=[workspace, Workspace.SHARED], kind=kind, deleted_at=None)


class Version(NamedTuple):
    """Holds enough of an entry to sort it. An id may have thousands, and a model costs ten times as much to load."""

    pk: int
    workspace_id: str
    name: str
    version: str
    inline: bool


def as_versions(entries: QuerySet[Entry]) -> Iterable[Version]:
    return map(Version._make, entries.values_list(*Version._fields))


def visible(workspace: str, entries_of_one_id: Iterable[Version]) -> list[Version]:
    """Returns the versions, newest first. An own registered version hides all shared ones; an inline one hides none."""
    entries = list(entries_of_one_id)
    hides_shared = any(entry.workspace_id == workspace and not entry.inline for entry in entries)
    return sorted(
        (entry for entry in entries if entry.workspace_id == workspace or not (hides_shared or entry.inline)),
        key=lambda entry: version_rank(entry.version, inline=entry.inline, sequence=entry.pk),
        reverse=True,
    )


def versions(workspace: str, kind: str, name: str) -> list[Version]:
    entries = live_entries(workspace, kind)
    if found := visible(workspace, as_versions(entries.filter(name=name))):
        return found
    names = entries.exclude(workspace_id=Workspace.SHARED, inline=True).values_list("name", flat=True).distinct()
    raise NotFound(f"There is no {kind} {name!r}. {suggest(name, names[:1000])}")


def resolve(workspace: str, kind: str, ref: Ref) -> Entry:
    known = versions(workspace, kind, ref.id)
    for entry in known:
        if ref.version in (LATEST, entry.version):
            return Entry.objects.get(pk=entry.pk)
    hint = suggest(ref.version, (entry.version for entry in known))
    raise NotFound(f"The {kind} {ref.id!r} has no version {ref.version!r}. {hint}")


def _own(workspace: str, kind: str, ref: Ref) -> Entry:
    entry = resolve(workspace, kind, ref)
    if entry.workspace_id != workspace:
        raise Forbidden(f"The {kind} {entry} is shared, so only the workspace {Workspace.SHARED} can change it.")
    return entry


def delete_version(workspace: str, kind: str, ref: Ref) -> None:
    Entry.objects.filter(pk=_own(workspace, kind, ref).pk).update(deleted_at=timezone.now())


def set_tags(workspace: str, kind: str, ref: Ref, tags: list[str]) -> Entry:
    entry = _own(workspace, kind, ref)
    entry.tags = list(dict.fromkeys(tags))
    entry.save(update_fields=["tags"])
    return entry


def version_record(entry: Entry) -> VersionRecord:
    return VersionRecord(
        id=entry.name,
        version=entry.version,
        owner=entry.workspace_id,
        digest=entry.digest,
        inline=entry.inline,
        tags=entry.tags,
        created_by=entry.created_by,
        created_at=entry.created_at,
        document=json.loads(entry.document),
    )


def version_rank(version: str, *, inline: bool, sequence: int) -> tuple[int, ...]:
    """Returns a key of a total order whose greatest element is `latest`. `sequence` rises with each registration.

    Inline versions come lowest, then versions that are not N.N.N (such as CI's `dev-<sha>`), then N.N.N by number, with
    a release above its own pre-releases. Ties go to the later registration.
    """
    if inline:
        return (0, sequence)
    if found := _SEMVER.match(version):
        return (2, int(found[1]), int(found[2]), int(found[3]), not found[4], sequence)
    return (1, sequence)


def next_version(workspace: str, kind: str, name: str) -> str:
    """Returns a version that would be `latest`, and that no entry has had, not even a deleted one."""
    taken = Entry.objects.filter(workspace_id=workspace, kind=kind, name=name).values_list("version", flat=True)
    numbers = [tuple(map(int, found.groups()[:3])) for version in taken if (found := _SEMVER.match(version))]
    if not numbers:
        return "1.0.0"
    major, minor, patch = max(numbers)
    return f"{major}.{minor}.{patch + 1}"
