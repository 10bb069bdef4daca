"""A callback reaches its run through the database, since any server may take one."""

import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db import connection
from django.db.models import Q
from django.utils import timezone

from everdict.core.digests import text_digest
from everdict.errors import NotFound
from everdict.models import Callback
from everdict.schemas.completions import Completion
from everdict.storage.database import DATABASE_TROUBLE
from everdict.workspaces.secrets import decrypted, encrypted
from runners.exporting import CALLBACKS, loopback_receiver
from runners.job import Mailbox

# Time that the agent may spend turning the request away.
_GRACE = timedelta(minutes=10)


def _key(run_id: str, token: str) -> str:
    return text_digest(f"{run_id} {token}")


def receive(run_id: str, token: str, text: str) -> None:
    """The first call that ends the run counts, and a repeat is no error."""
    from runners.harnesses.service.replies import reply_of

    waiting = Callback.objects.filter(pk=_key(run_id, token), expires_at__gt=timezone.now())
    if (completion := waiting.values_list("completion", flat=True).first()) is None:
        raise NotFound("No run is waiting for this callback.")
    if reply_of(text).ends(Completion.model_validate_json(completion)):
        waiting.filter(body=None).update(body=encrypted(text))


class StoredCallbacks:
    """Trials hold no database connection, so each step closes the one that it used."""

    @contextmanager
    def open(self, run_id: str, completion: Completion, seconds: float) -> Iterator[Mailbox]:
        token = secrets.token_hex(16)
        key, expires_at = _key(run_id, token), timezone.now() + timedelta(seconds=seconds) + _GRACE
        with closing(connection):
            Callback.objects.create(key=key, completion=completion.to_json(), expires_at=expires_at)
        try:
            base = settings.PUBLIC_URL or loopback_receiver()
            yield Mailbox(f"{base}{CALLBACKS}{run_id}?token={token}", partial(_look, key))
        finally:
            with suppress(*DATABASE_TROUBLE), closing(connection):
                # Those of lost workers go with it.
                Callback.objects.filter(Q(pk=key) | Q(expires_at__lt=timezone.now())).delete()


def _look(key: str) -> str | None:
    with suppress(*DATABASE_TROUBLE), closing(connection):
        body = Callback.objects.filter(pk=key).values_list("body", flat=True).first()
        return body and decrypted(body, "The callback")
    return None
