"""API keys are long and random, so a plain hash protects them and costs a request nothing."""

import secrets
import time
from contextlib import suppress
from typing import cast

from django.core import signing

from everdict.core.digests import text_digest
from everdict.errors import Unauthenticated
from everdict.models import ApiKey, Runner
from everdict.schemas.workspaces import KeyRequest, Role
from everdict.workspaces.access import Caller

_EXPORT = "xt_"
RUNNER_TOKEN = "rnr_"


def create_key(*, workspace: str, request: KeyRequest, created_by: str) -> tuple[ApiKey, str]:
    text = "ak_" + secrets.token_urlsafe(24)
    key = ApiKey.objects.create(
        workspace_id=workspace,
        role=request.role,
        label=request.label,
        prefix=text[:9],
        digest=text_digest(text),
        created_by=created_by,
    )
    return key, text


def export_token(workspace: str, seconds: float) -> str:
    """Returns a token for an agent's span exporter. A real key would let the agent read the expected answers."""
    return _EXPORT + signing.dumps([workspace, int(time.time() + seconds)], salt=_EXPORT).replace(":", ".")


def _exporter(token: str) -> Caller:
    with suppress(signing.BadSignature):
        workspace, expires = signing.loads(token.replace(".", ":"), salt=_EXPORT)
        if time.time() < expires:
            return Caller(workspace, "ci", "agent", only="traces:write")
    raise Unauthenticated("The export token is not valid, or its run is over.")


def caller_for_key(text: str) -> Caller:
    if text.startswith(_EXPORT):
        return _exporter(text.removeprefix(_EXPORT))
    if text.startswith(RUNNER_TOKEN):
        if runner := Runner.objects.filter(digest=text_digest(text)).first():
            return Caller(runner.workspace_id, "ci", runner.id, only="runner:work")
        raise Unauthenticated("The runner's token is unknown or was revoked.")
    key = ApiKey.objects.filter(digest=text_digest(text)).first()
    if key is None:
        raise Unauthenticated("The API key is unknown or was revoked.")
    return Caller(workspace=key.workspace_id, role=cast(Role, key.role), subject=str(key))
