"""A workspace's secrets are encrypted at rest, under a key derived from EVERDICT_SECRET_KEY."""

import base64
import os
from collections.abc import Iterable
from contextlib import suppress

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac

from everdict.errors import BadRequest, Forbidden
from everdict.models import Secret
from everdict.outbound.addresses import origin_of
from everdict.schemas.workspaces import SecretValue


def _cipher(*, with_fallback: bool = True) -> MultiFernet:
    keys = [settings.SECRET_KEY, *(settings.SECRET_KEY_FALLBACKS if with_fallback else ())]
    derived = (salted_hmac("everdict.secrets", "", key, algorithm="sha256").digest() for key in keys)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in derived])


def encrypted(text: str) -> str:
    """Encrypts text that may hold a secret, and must wait in the database before it can be masked."""
    return _cipher().encrypt(text.encode()).decode()


def decrypted(ciphertext: str, what: str) -> str:
    try:
        return _cipher().decrypt(ciphertext).decode()
    except InvalidToken:
        raise BadRequest(f"{what} was stored under another EVERDICT_SECRET_KEY.") from None


def secrets_under_other_keys(*, with_fallback: bool) -> list[Secret]:
    cipher, closed = _cipher(with_fallback=with_fallback), []
    for secret in Secret.objects.order_by("workspace", "name"):
        try:
            cipher.decrypt(secret.ciphertext)
        except InvalidToken:
            closed.append(secret)
    return closed


def encrypt_again() -> int:
    """Moves secrets from the fallback key to the present one, and says how many."""
    moved = 0
    for secret in secrets_under_other_keys(with_fallback=False):
        with suppress(InvalidToken):
            rotated = _cipher().rotate(secret.ciphertext).decode()
            # A value that was stored meanwhile must not be replaced by the one before it.
            moved += Secret.objects.filter(pk=secret.pk, ciphertext=secret.ciphertext).update(ciphertext=rotated)
    return moved


def set_secret(*, workspace: str, name: str, secret: SecretValue) -> None:
    """A new value that says nothing of where it may go takes the place of the old one, and goes where that went."""
    value = {"ciphertext": encrypted(secret.value)}
    use = {
        "sandbox": not secret.origins if secret.sandbox is None else secret.sandbox,
        "origins": [origin_of(origin) for origin in secret.origins],
    }
    says_where = secret.sandbox is not None or "origins" in secret.model_fields_set
    Secret.objects.update_or_create(
        workspace_id=workspace, name=name, defaults=value | use if says_where else value, create_defaults=value | use
    )


def sandbox_secrets(workspace: str, names: Iterable[str]) -> dict[str, str]:
    """Returns the values of secrets that are to enter a sandbox."""
    return {name: _from_environment(name) or _reveal(_for_sandbox(workspace, name)) for name in names}


def secret_for_url(workspace: str, name: str, url: str) -> str:
    """Returns the value of a secret that everdict itself is to send to `url`."""
    if value := _from_environment(name):
        return value
    secret, origin = _stored(workspace, name), origin_of(url)
    if origin not in map(origin_of, secret.origins):
        raise Forbidden(
            f'The secret {name} may not be sent to {origin}. An admin can store it again with origins: ["{origin}"].'
        )
    return _reveal(secret)


def stored_values(workspace: str) -> list[str]:
    """Returns the values of all the workspace's secrets that the present keys open, so that they can be masked."""
    cipher, values = _cipher(), []
    for ciphertext in Secret.objects.filter(workspace_id=workspace).values_list("ciphertext", flat=True):
        with suppress(InvalidToken):
            values.append(cipher.decrypt(ciphertext).decode())
    return values


def _from_environment(name: str) -> str | None:
    return os.environ.get(name) if settings.SECRETS_FROM_ENVIRONMENT else None


def _stored(workspace: str, name: str) -> Secret:
    secret = Secret.objects.filter(workspace_id=workspace, name=name).first()
    if secret is None:
        how = f"Set the variable {name}" if settings.SECRETS_FROM_ENVIRONMENT else f"Store it with PUT /secrets/{name}"
        raise BadRequest(f"The secret {name} is not set. {how}.")
    return secret


def _for_sandbox(workspace: str, name: str) -> Secret:
    secret = _stored(workspace, name)
    if not secret.sandbox:
        raise Forbidden(f"The secret {name} may not enter a sandbox. An admin can store it again with sandbox: true.")
    return secret


def _reveal(secret: Secret) -> str:
    return decrypted(secret.ciphertext, f"The secret {secret.name}")
