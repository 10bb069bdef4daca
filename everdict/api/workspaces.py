from typing import Any

from django.db.models import QuerySet

from everdict.api.operations import Routes
from everdict.errors import NotFound
from everdict.models import ApiKey, Membership, Secret
from everdict.schemas.base import Page, PageQuery, parse
from everdict.schemas.workspaces import (
    Identity,
    KeyRecord,
    KeyRequest,
    MemberRecord,
    MemberRole,
    SecretName,
    SecretRecord,
    SecretValue,
)
from everdict.storage.paging import page_of
from everdict.workspaces import keys, members, secrets
from everdict.workspaces.access import ACTIONS, Caller

routes = Routes()


def _delete(rows: QuerySet[Any], what: str) -> None:
    if not rows.delete()[0]:
        raise NotFound(f"There is no {what} in this workspace.")


@routes.add("GET", "/me", needs=None)
def get_identity(caller: Caller) -> Identity:
    """Who the caller is and what they may do."""
    actions = sorted(ACTIONS[caller.role])
    return Identity(workspace=caller.workspace, subject=caller.subject, role=caller.role, actions=actions)


@routes.add("GET", "/members", needs="members:read")
def list_members(caller: Caller, query: PageQuery) -> Page[MemberRecord]:
    """The workspace's users and their roles."""
    rows = Membership.objects.filter(workspace_id=caller.workspace).select_related("user")
    return page_of(rows, query, lambda row: MemberRecord(username=row.user.username, role=row.role))


@routes.add("PUT", "/members/{username}", needs="members:write")
def set_member(caller: Caller, username: str, body: MemberRole) -> MemberRecord:
    """Add an existing user, or change their role."""
    members.set_role(workspace=caller.workspace, username=username, role=body.role)
    return MemberRecord(username=username, role=body.role)


@routes.add("DELETE", "/members/{username}", needs="members:write", status=204)
def remove_member(caller: Caller, username: str) -> None:
    """Take a user out of the workspace."""
    _delete(Membership.objects.filter(workspace_id=caller.workspace, user__username=username), f"member {username!r}")


@routes.add("POST", "/keys", needs="keys:manage", status=201)
def create_api_key(caller: Caller, body: KeyRequest) -> KeyRecord:
    """Make a key. Only its hash is stored, so this is the one time that it is shown."""
    key, text = keys.create_key(workspace=caller.workspace, request=body, created_by=caller.subject)
    return KeyRecord.model_validate(key, from_attributes=True).model_copy(update={"api_key": text})


@routes.add("GET", "/keys", needs="keys:manage")
def list_api_keys(caller: Caller, query: PageQuery) -> Page[KeyRecord]:
    """The workspace's keys, without their values."""
    rows = ApiKey.objects.filter(workspace_id=caller.workspace)
    return page_of(rows, query, lambda row: KeyRecord.model_validate(row, from_attributes=True))


@routes.add("DELETE", "/keys/{id}", needs="keys:manage", status=204)
def revoke_api_key(caller: Caller, id: str) -> None:
    """Revoke a key at once."""
    _delete(ApiKey.objects.filter(workspace_id=caller.workspace, pk=id[:20] if id.isdecimal() else 0), f"key {id!r}")


@routes.add("GET", "/secrets", needs="secrets:manage")
def list_secrets(caller: Caller, query: PageQuery) -> Page[SecretRecord]:
    """The workspace's secrets, without their values."""
    rows = Secret.objects.filter(workspace_id=caller.workspace)
    return page_of(rows, query, lambda row: SecretRecord.model_validate(row, from_attributes=True))


@routes.add("PUT", "/secrets/{name}", needs="secrets:manage", status=204)
def set_secret(caller: Caller, name: str, body: SecretValue) -> None:
    """Store a secret, encrypted, and say where it may go. A new value alone goes where the old one could."""
    parse(SecretName, {"name": name})
    secrets.set_secret(workspace=caller.workspace, name=name, secret=body)


@routes.add("DELETE", "/secrets/{name}", needs="secrets:manage", status=204)
def delete_secret(caller: Caller, name: str) -> None:
    """Delete a secret."""
    _delete(Secret.objects.filter(workspace_id=caller.workspace, name=name), f"secret {name!r}")
