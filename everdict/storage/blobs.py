"""A blob is an uploaded file. It is named by its content, and kept for one workspace."""

import hashlib
import secrets
import tempfile
from collections.abc import Iterable
from datetime import timedelta
from typing import IO

from django.core.files import File
from django.core.files.storage import default_storage
from django.utils import timezone

from everdict.errors import BadRequest
from everdict.models import Blob
from everdict.schemas.registry import UploadedFile

_NOTED_FOR = timedelta(hours=1)


def _in_use(workspace: str, digests: Iterable[str]) -> list[Blob]:
    """Finds blobs, and keeps retention away from them while the request that names them is on its way."""
    rows, now = Blob.objects.filter(workspace_id=workspace, sha256__in=set(digests)), timezone.now()
    if (stale := rows.filter(used_at__lt=now - _NOTED_FOR)).exists():
        stale.update(used_at=now)
    return list(rows)


def store_blob(*, workspace: str, sha256: str, chunks: Iterable[bytes]) -> None:
    with tempfile.TemporaryFile() as spool:
        actual = hashlib.sha256()
        for chunk in chunks:
            actual.update(chunk)
            spool.write(chunk)
        if actual.hexdigest() != sha256:
            raise BadRequest(f"The uploaded content has the SHA-256 {actual.hexdigest()}, not {sha256}.")
        size = spool.tell()
        # Two uploads of one file must not write into the same object while a worker reads it.
        key = default_storage.save(f"blobs/{workspace}/{sha256}-{secrets.token_hex(4)}", File(spool))
    _in_use(workspace, [sha256])
    blob, created = Blob.objects.get_or_create(
        workspace_id=workspace, sha256=sha256, defaults={"size": size, "object_key": key}
    )
    if created:
        return
    if default_storage.exists(blob.object_key):
        default_storage.delete(key)
    else:
        Blob.objects.filter(pk=blob.pk).update(object_key=key)


def missing_blobs(workspace: str, digests: list[str]) -> list[str]:
    stored = _in_use(workspace, digests)
    return sorted(set(digests) - {blob.sha256 for blob in stored if default_storage.exists(blob.object_key)})


def find_blobs(workspace: str, files: list[UploadedFile]) -> list[Blob]:
    """Returns the blob of each file, in order."""
    by_digest = {blob.sha256: blob for blob in _in_use(workspace, (file.blob for file in files))}
    for file in files:
        if file.blob not in by_digest:
            raise BadRequest(f"{file.path} has not been uploaded. Send it with PUT /blobs/{file.blob}.")
    return [by_digest[file.blob] for file in files]


def open_blob(blob: Blob) -> IO[bytes]:
    try:
        return default_storage.open(blob.object_key)
    except FileNotFoundError:
        raise BadRequest(
            f"The uploaded file {blob.sha256} is not in this process's storage. "
            "The server and every worker must share one EVERDICT_HOME, or one EVERDICT_STORAGE_URL."
        ) from None
