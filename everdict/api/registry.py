"""Every kind of registered thing has these routes."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

from django.db import transaction

from everdict.api.operations import Routes
from everdict.models import Entry, Workspace
from everdict.registry import entries
from everdict.registry.diffs import diff_versions
from everdict.schemas.base import Page, PageQuery, Shape, parse
from everdict.schemas.registry import Ref, RegisteredId, VersionRecord, VersionTags
from everdict.schemas.versions import VersionDiff, VersionPair
from everdict.workspaces.access import Caller


def ref_in_path(id: str, version: str) -> Ref:
    return parse(Ref, {"id": id, "version": version})


def registry_routes(
    kind: str,
    plural: str,
    shape: type[Shape],
    register: Callable[[Caller, Any], Entry],
    *,
    verb: str = "create",
    permissions: str | None = None,
    diff_name: str | None = None,
) -> Routes:
    """`permissions` is the plural of another kind, whose permissions this one shares."""
    routes = Routes()
    read, write, remove = (f"{permissions or plural}:{action}" for action in ("read", "write", "delete"))
    one_version = f"/{plural}/{{id}}/versions/{{version}}"

    @routes.add("POST", f"/{plural}", needs=write, status=201, name=f"{verb}_{kind}", body=shape)
    def create(caller: Caller, body: Shape) -> VersionRecord:
        """Register a version of a KIND. The same content again changes nothing; other content is a conflict."""
        return entries.version_record(register(caller, body))

    @routes.add("POST", f"/{plural}/validate", needs=write, name=f"validate_{kind}", body=shape)
    def validate(caller: Caller, body: Shape) -> VersionRecord:
        """Check the registration of a KIND, and store nothing."""
        with transaction.atomic():
            record = create(caller, body)
            transaction.set_rollback(True)
        return record

    @routes.add("GET", f"/{plural}", needs=read, name=f"list_{plural.replace('-', '_')}")
    def list_ids(caller: Caller, query: PageQuery) -> Page[RegisteredId]:
        """The KIND ids that this workspace can use, each with its latest version."""
        return _id_page(caller.workspace, kind, query)

    @routes.add("GET", f"/{plural}/{{id}}", needs=read, name=f"list_{kind}_versions")
    def list_versions(caller: Caller, id: str, query: PageQuery) -> Page[VersionRecord]:
        """The versions of one KIND, latest first."""
        known = entries.versions(caller.workspace, kind, id)
        start = next((index + 1 for index, entry in enumerate(known) if entry.version == query.cursor), 0)
        shown = known[start : start + query.limit]
        whole = Entry.objects.in_bulk([entry.pk for entry in shown])
        cursor = shown[-1].version if start + query.limit < len(known) else None
        return Page(items=[entries.version_record(whole[entry.pk]) for entry in shown], next_cursor=cursor)

    @routes.add("GET", one_version, needs=read, name=f"get_{kind}")
    def get(caller: Caller, id: str, version: str) -> VersionRecord:
        """One version of a KIND, or `latest`."""
        return entries.version_record(entries.resolve(caller.workspace, kind, ref_in_path(id, version)))

    @routes.add("DELETE", one_version, needs=remove, status=204, name=f"delete_{kind}")
    def delete(caller: Caller, id: str, version: str) -> None:
        """Hide a version of a KIND. Scorecards keep it, and registering the same content brings it back."""
        entries.delete_version(caller.workspace, kind, ref_in_path(id, version))

    @routes.add("PUT", f"{one_version}/tags", needs=write, name=f"set_{kind}_version_tags")
    def set_tags(caller: Caller, id: str, version: str, body: VersionTags) -> VersionRecord:
        """Replace the tags of a KIND's version, which are no part of its content."""
        return entries.version_record(entries.set_tags(caller.workspace, kind, ref_in_path(id, version), body.tags))

    @routes.add("GET", f"/{plural}/{{id}}/diff", needs=read, name=diff_name or f"diff_{kind}_versions")
    def diff(caller: Caller, id: str, query: VersionPair) -> VersionDiff:
        """What changed from one version of a KIND to another."""
        refs = (ref_in_path(id, version) for version in (query.base, query.candidate))
        return diff_versions(*(entries.resolve(caller.workspace, kind, ref) for ref in refs))

    for operation in routes:
        operation.handler.__doc__ = operation.description.replace("KIND", kind.replace("_", " "))
    return routes


def _id_page(workspace: str, kind: str, query: PageQuery) -> Page[RegisteredId]:
    rows = entries.live_entries(workspace, kind).exclude(workspace_id=Workspace.SHARED, inline=True)
    rows = rows.exclude(name__startswith="_", inline=True).filter(name__gt=query.cursor or "").order_by("name")
    names = list(rows.values_list("name", flat=True).distinct()[: query.limit + 1])
    items = []
    for name, group in groupby(entries.as_versions(rows.filter(name__in=names[: query.limit])), lambda row: row.name):
        known = entries.visible(workspace, group)
        items.append(RegisteredId(id=name, owner=known[0].workspace_id, latest=known[0].version, versions=len(known)))
    return Page(items=items, next_cursor=items[-1].id if len(names) > query.limit else None)
