from contextlib import suppress

from django.conf import settings

from everdict.errors import BadRequest
from everdict.outbound.addresses import AddressPolicy, origin_of
from everdict.workspaces.access import local_runtime_allowed


def configured_policy() -> AddressPolicy:
    """Returns the policy for URLs that a user wrote. Those found in a trace take `policy_inside_traces`."""
    # Outside a fleet, whoever may run commands on this machine can reach its network anyway.
    own_machine = settings.SECRETS_FROM_ENVIRONMENT or (not settings.FLEET and local_runtime_allowed())
    return AddressPolicy(
        private=own_machine,
        allowed=tuple(filter(None, map(str.strip, settings.OUTBOUND_ALLOW))),
        hint="An operator can allow it with EVERDICT_OUTBOUND_ALLOW, for the server and the workers.",
        proxy=settings.OUTBOUND_PROXY,
    )


def policy_inside_traces(url: str, source_url: str | None) -> AddressPolicy:
    """An agent may have written this URL, so nothing private is in reach but the trace's own source."""
    with suppress(BadRequest):
        if source_url and origin_of(url) == origin_of(source_url):
            return configured_policy()
    return AddressPolicy(hint="A URL inside a trace must be public.", proxy=settings.OUTBOUND_PROXY)
