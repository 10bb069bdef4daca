from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from everdict.schemas.base import Name, RelativePath, Shape, Text
from everdict.schemas.patterns import matching

LATEST = "latest"


def _concrete(version: str) -> str:
    if version == LATEST:
        raise ValueError("'latest' always means the newest version, so it cannot be registered")
    return version


NewVersion = Annotated[Name, AfterValidator(_concrete)]
BlobDigest = Annotated[
    str, matching(r"^(sha256:)?[0-9a-f]{64}$", "a SHA-256 in hexadecimal"), AfterValidator(lambda text: text[-64:])
]


class Ref(Shape):
    id: Name
    version: Name = LATEST

    def __str__(self) -> str:
        return f"{self.id}@{self.version}"


class UploadedFile(Shape):
    """A file sent beforehand with `PUT /blobs/{sha256}`. The server never opens `path`: it is only a name."""

    path: RelativePath
    blob: BlobDigest
    executable: bool = False

    @model_validator(mode="before")
    @classmethod
    def _not_a_local_path(cls, value: Any) -> Any:
        if isinstance(value, str):
            raise ValueError("a server opens no paths: upload it with PUT /blobs/{sha256}, then send {path, blob}")
        return value


class BlobList(Shape):
    blobs: list[BlobDigest] = Field(max_length=20_000)


class VersionTags(Shape):
    tags: list[Annotated[Text, Field(min_length=1, max_length=60)]] = Field(max_length=20)


class VersionRecord(Shape):
    id: str
    version: str
    owner: str = Field(description="The workspace that registered it, or `_shared`.")
    digest: str
    inline: bool = Field(description="Registered by a submit, under a version derived from its content.")
    tags: list[str]
    created_by: str
    created_at: datetime
    document: dict[str, Any]


class RegisteredId(Shape):
    id: str
    owner: str
    latest: str
    versions: int
