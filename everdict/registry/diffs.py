"""This module finds what changed between two versions of one id."""

import json
from collections.abc import Iterator
from typing import Any

from everdict.core import limits
from everdict.models import Entry
from everdict.schemas.versions import CaseChanges, CaseIds, FieldChange, VersionDiff
from everdict.storage.paging import scan


def diff_versions(base: Entry, candidate: Entry) -> VersionDiff:
    return VersionDiff(
        id=base.name,
        base=base.version,
        candidate=candidate.version,
        identical=base.digest == candidate.digest,
        changes=list(_changes(json.loads(base.document), json.loads(candidate.document), "")),
        cases=_case_changes(base, candidate) if base.kind == "dataset" else None,
    )


def _changes(before: Any, after: Any, path: str) -> Iterator[FieldChange]:
    sides = [side for side in (before, after) if side is not None]
    if sides and all(isinstance(side, dict) and side for side in sides):
        before, after = before or {}, after or {}
        for key in sorted(before.keys() | after.keys()):
            yield from _changes(before.get(key), after.get(key), f"{path}.{key}" if path else key)
    elif before != after:
        yield FieldChange(path=path, before=before, after=after)


def _case_changes(base: Entry, candidate: Entry) -> CaseChanges:
    columns = ("key", "digest", "grading_digest")
    before = {key: digests for _, key, *digests in scan(base.cases.all(), *columns)}
    found: dict[str, list[str]] = {"added": [], "changed": [], "regraded": []}
    unchanged = 0
    for _, key, *digests in scan(candidate.cases.all(), *columns):
        old = before.pop(key, None)
        if old == digests:
            unchanged += 1
        elif old is None:
            found["added"].append(key)
        else:
            found["changed" if old[0] != digests[0] else "regraded"].append(key)
    found["removed"] = list(before)
    listed = {name: CaseIds(count=len(ids), ids=ids[: limits.INLINE_ITEMS]) for name, ids in found.items()}
    return CaseChanges(**listed, unchanged=unchanged)
