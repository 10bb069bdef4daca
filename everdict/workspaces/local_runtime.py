"""Whether users may run commands as the worker's own user, who can read every workspace's data."""

from django.conf import settings

from everdict.models import Workspace


def why_local_runtime_is_off() -> str | None:
    if not settings.ALLOW_LOCAL_RUNTIME:
        return "it is off here"
    # The count is read each time, since an operator may add a workspace while the server runs.
    if settings.LOCAL_RUNTIME_NEEDS_ONE_WORKSPACE and Workspace.objects.count() > 1:
        return "it is off on a server that has several workspaces"
    return None


def local_runtime_allowed() -> bool:
    return why_local_runtime_is_off() is None
