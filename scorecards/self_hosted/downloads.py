"""A runner keeps copies of uploaded files, so that a harness crosses the network once and not for each trial."""

import hashlib
import threading
from collections import OrderedDict

import httpx2 as httpx

from everdict.core import limits
from everdict.errors import Unavailable

_KEPT_BYTES = 2 * limits.HARNESS_BYTES


class Downloads:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http
        self._kept: OrderedDict[str, bytes] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, job_id: str, sha256: str) -> bytes:
        with self._lock:
            if sha256 not in self._kept:
                self._kept[sha256] = self._fetch(job_id, sha256)
                self._size += len(self._kept[sha256])
            self._kept.move_to_end(sha256)
            content = self._kept[sha256]
            while self._size > _KEPT_BYTES:
                self._size -= len(self._kept.popitem(last=False)[1])
            return content

    def _fetch(self, job_id: str, sha256: str) -> bytes:
        try:
            content = self._http.get(f"/runner/jobs/{job_id}/files/{sha256}").raise_for_status().content
        except httpx.HTTPError as error:
            raise Unavailable(f"The server did not send the file {sha256}: {type(error).__name__}.") from error
        if hashlib.sha256(content).hexdigest() != sha256:
            raise Unavailable(f"The file {sha256} arrived damaged.")
        return content
