from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from everdict.errors import NotFound, Unauthenticated
from everdict.workspaces.access import Caller
from everdict.workspaces.keys import caller_for_key
from everdict.workspaces.members import ensure_workspace


class CallerAuthentication(BaseAuthentication):
    """Puts the Caller in `request.auth`."""

    def authenticate(self, request: Request) -> tuple[None, Caller]:
        # Only an embedded everdict can set this WSGI key: whatever comes from the network starts with HTTP_.
        if subject := request.META.get("everdict.embedded_user"):
            return None, Caller(ensure_workspace("default").slug, "admin", subject, source="local")
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not key.strip():
            raise Unauthenticated("Send an API key, as `Authorization: Bearer KEY` (EVERDICT_API_KEY for the CLI).")
        caller = caller_for_key(key.strip())
        if request.headers.get("X-Everdict-Workspace", caller.workspace) != caller.workspace:
            raise NotFound("This key belongs to another workspace.")
        return None, caller
