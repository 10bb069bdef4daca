import re
from collections.abc import Iterator

from everdict.api.operations import Routes
from everdict.errors import BadRequest
from everdict.schemas.registry import BlobList
from everdict.storage import blobs
from everdict.workspaces.access import Caller

routes = Routes()
_AS_TEXT = "Tools take a file as {path, text} and upload it themselves."


@routes.add("PUT", "/blobs/{sha256}", needs="scorecards:run", status=204, no_tool=_AS_TEXT)
def upload_blob(caller: Caller, sha256: str, upload: Iterator[bytes]) -> None:
    """Upload a dataset file or a harness file, named by the SHA-256 of its content."""
    if not re.fullmatch(r"(sha256:)?[0-9a-f]{64}", sha256):
        raise BadRequest("A blob's name is its SHA-256, as 64 lower-case hex digits.")
    blobs.store_blob(workspace=caller.workspace, sha256=sha256[-64:], chunks=upload)


@routes.add("POST", "/blobs/missing", needs="scorecards:run", no_tool=_AS_TEXT)
def find_missing_blobs(caller: Caller, body: BlobList) -> BlobList:
    """Which of these still need uploading."""
    return BlobList(blobs=blobs.missing_blobs(caller.workspace, body.blobs))
