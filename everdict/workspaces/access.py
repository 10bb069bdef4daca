"""This module defines the roles, and the caller that every service acts for."""

from dataclasses import dataclass

from django.conf import settings

from everdict.errors import Forbidden
from everdict.models import Workspace
from everdict.schemas.workspaces import Role

_REGISTERED = ("datasets", "harnesses", "judges", "models", "runtimes")
_READ = {f"{subject}:read" for subject in ("scorecards", "runs", "schedules", *_REGISTERED)}
_CI = _READ | {"scorecards:run", "harnesses:write", "traces:write"}
_MEMBER = _CI | {"members:read", "runs:submit", "labels:write", "gates:override"}
_MEMBER |= {"datasets:write", "judges:write", "models:write", "schedules:write", "scorecards:delete"}
_ADMIN = _MEMBER | {f"{subject}:delete" for subject in _REGISTERED}
_ADMIN |= {
    "settings:write",
    "members:write",
    "keys:manage",
    "secrets:manage",
    "runtimes:write",
    "graders:declare-ground-truth",
}

ACTIONS: dict[str, set[str]] = {"viewer": _READ | {"members:read"}, "ci": _CI, "member": _MEMBER, "admin": _ADMIN}


@dataclass(frozen=True)
class Caller:
    workspace: str
    role: Role
    subject: str
    source: str = "api"

    only: str | None = None
    """This is the one action that a token is good for."""

    schedule_id: str | None = None
    """This is the schedule that acts for the subject."""

    def require(self, action: str | None) -> None:
        if self.only and action != self.only:
            raise Forbidden(f"This token is good only for {self.only}.")
        if action and not self.only and action not in ACTIONS[self.role]:
            allowed = " or ".join(role for role, actions in ACTIONS.items() if action in actions)
            allowed = allowed or "only a runner's token"
            raise Forbidden(f"This needs the permission {action}, which the role {self.role} lacks ({allowed} has it).")


def why_local_runtime_is_off() -> str | None:
    """The local runtime runs users' commands as the worker's own user, who can read every workspace's data."""
    if not settings.ALLOW_LOCAL_RUNTIME:
        return "it is off here"
    # The count is read each time, since an operator may add a workspace while the server runs.
    if settings.LOCAL_RUNTIME_NEEDS_ONE_WORKSPACE and Workspace.objects.count() > 1:
        return "it is off on a server that has several workspaces"
    return None


def local_runtime_allowed() -> bool:
    return why_local_runtime_is_off() is None
