from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from everdict.core import limits
from everdict.schemas.base import Shape, Text, VariableName
from everdict.schemas.patterns import matching

Role = Literal["viewer", "ci", "member", "admin"]
Origin = Annotated[
    str,
    matching(r"^https?://[^/?#@\s]+/?$", "a scheme and a host with no path, such as https://api.example.com"),
]


class Identity(Shape):
    workspace: str
    subject: str
    role: Role
    actions: list[str]


class MemberRole(Shape):
    role: Role


class MemberRecord(MemberRole):
    username: str


class KeyRequest(Shape):
    label: Text = Field(default="", max_length=80)
    role: Role = "member"


class KeyRecord(KeyRequest):
    id: int
    prefix: str
    created_by: str
    created_at: datetime
    api_key: str | None = Field(default=None, description="Shown once, when the key is made.")


class SecretName(Shape):
    name: VariableName


class SecretUse(Shape):
    sandbox: bool | None = Field(default=None, description="May enter sandboxes. Default: only if it has no origins.")
    origins: list[Origin] = Field(
        default=[], max_length=50, description="Where everdict itself may send it, such as https://api.example.com."
    )


class SecretValue(SecretUse):
    value: Text = Field(min_length=1, max_length=limits.SECRET_CHARS)


class SecretRecord(SecretUse):
    name: str
    updated_at: datetime
