"""Turns what was typed into a form into the body of a route, which then validates it."""

import hashlib
from typing import Any

from django.http import HttpRequest, QueryDict

from everdict.core import limits
from everdict.core.documents import parse_yaml
from everdict.core.text import storable
from everdict.errors import BadRequest, TooLarge
from everdict.storage import blobs
from everdict.workspaces.access import Caller


class Fields:
    def __init__(self, values: QueryDict) -> None:
        self._values = values

    def __getitem__(self, name: str) -> str:
        """Browsers send every line break as CRLF, which would change a digest and break a script."""
        return storable(self._values.get(name, "")).replace("\r\n", "\n").strip()

    def every(self, name: str) -> list[str]:
        return [storable(value).strip() for value in self._values.getlist(name)]

    def given(self, *names: str) -> dict[str, Any]:
        return {name: self[name] for name in names if self[name]}

    def lines(self, name: str) -> list[str]:
        return [line.strip() for line in self[name].split("\n") if line.strip()]

    def words(self, name: str) -> list[str]:
        return [word.strip() for word in self[name].split(",") if word.strip()]

    def document(self, name: str, label: str) -> dict[str, Any]:
        """A box of YAML or JSON."""
        value = parse_yaml(self[name], label) if self[name] else {}
        if not isinstance(value, dict):
            raise BadRequest(f"{label} must be keys with values, such as `name: value`.")
        return value


def uploads(request: HttpRequest, caller: Caller, field: str) -> list[dict[str, Any]]:
    """Stores the field's files as blobs, and names them as a request would."""
    caller.require("scorecards:run")
    stored = []
    for file in request.FILES.getlist(field):
        if (file.size or 0) > limits.BLOB_BYTES:
            raise TooLarge(f"{file.name} is over the limit of {limits.in_mib(limits.BLOB_BYTES)}.")
        digest = hashlib.sha256()
        for chunk in file.chunks():
            digest.update(chunk)
        blobs.store_blob(workspace=caller.workspace, sha256=digest.hexdigest(), chunks=file.chunks())
        # Browsers do not send a file's mode.
        executable = next(file.chunks(), b"").startswith(b"#!")
        stored.append({"path": file.name, "blob": digest.hexdigest(), "executable": executable})
    return stored
