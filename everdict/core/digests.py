"""A content digest is `sha256:` and the hash of key-sorted, compact JSON."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel


def _plain(value: object) -> Any:
    if not isinstance(value, BaseModel):
        raise TypeError(f"{type(value).__name__} has no canonical form")
    # Without defaults, a field added by a later release leaves every stored digest as it was.
    return value.model_dump(mode="json", exclude_defaults=True)


canonical_json = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=_plain).encode


def text_digest(text: str) -> str:
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def content_digest(document: object) -> str:
    return text_digest(canonical_json(document))


def short(digest: str) -> str:
    return digest.removeprefix("sha256:")[:12]


class SequenceDigest:
    """Digests a sequence that is too long to hold, by hashing its items, one on each line."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def add(self, line: str) -> None:
        self._hash.update(f"{line}\n".encode())

    def __str__(self) -> str:
        return "sha256:" + self._hash.hexdigest()
