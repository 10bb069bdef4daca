"""This module signs and sends webhooks by the Standard Webhooks specification, so its libraries can verify them."""

import base64
import hmac
import time
from contextlib import closing, suppress

from everdict.core.digests import canonical_json
from everdict.core.limits import MIB
from everdict.errors import BadRequest
from everdict.outbound.addresses import OutboundError
from everdict.outbound.http import Outbound
from everdict.workspaces.outbound_policy import configured_policy
from everdict.workspaces.secrets import secret_for_url
from ingest import limits
from ingest.connection import UpstreamError
from ingest.sinks.base import hex_of
from ingest.values import Json


def event_id(event: str, *subject: str | int) -> str:
    """Returns an id that is the same for every delivery of one event, so that a receiver can drop repeats."""
    return f"evt_{hex_of(event, *map(str, subject))}"


def signature(secret: str, id: str, timestamp: int, body: bytes) -> str:
    digest = hmac.digest(_key_of(secret), f"{id}.{timestamp}.".encode() + body, "sha256")
    return "v1," + base64.b64encode(digest).decode()


def _key_of(secret: str) -> bytes:
    if not secret.startswith("whsec_"):
        return secret.encode()
    # The official library takes any amount of padding, and a line break that was pasted with the secret.
    unpadded = secret.removeprefix("whsec_").strip().rstrip("=")
    with suppress(ValueError):
        if key := base64.b64decode(unpadded + "=" * (-len(unpadded) % 4), validate=True):
            return key
    raise BadRequest("A webhook secret that starts with whsec_ must go on in base64.")


def send_webhook(workspace: str, *, url: str, secret_name: str, id: str, event: str, data: Json) -> None:
    """Makes one attempt, and raises an EverdictError unless the answer is a 2xx. Retrying is the caller's part."""
    policy = configured_policy()
    if not url.startswith("https://") and not (policy.private or policy.allowed):
        raise BadRequest("A webhook's URL must start with https://.")
    body, now = canonical_json({"id": id, "type": event, "data": data}).encode(), int(time.time())
    headers = {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": str(now),
        "webhook-signature": signature(secret_for_url(workspace, secret_name, url), id, now, body),
    }
    try:
        with closing(Outbound(policy)) as outbound:
            reply = outbound.request(
                "POST", url, headers=headers, body=body, most_bytes=MIB, timeout_sec=limits.WEBHOOK_SEC
            )
    except OutboundError as error:
        raise UpstreamError(error.message, retryable=error.retryable) from None
    if not 200 <= reply.status < 300:
        raise UpstreamError.from_response("The webhook", reply)
