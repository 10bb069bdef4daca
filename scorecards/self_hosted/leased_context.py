"""This module gives a leased job, and its files, the form that a worker's trial code takes."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable

import httpx2 as httpx

from everdict.core import limits
from everdict.errors import EverdictError, Unavailable
from everdict.schemas.cases import EvalCase
from everdict.schemas.environments import RepoSource
from everdict.schemas.leases import LeasedJob
from everdict.schemas.registry import UploadedFile
from runners.case_files import StoredCaseFiles
from runners.failures import TrialError
from runners.runtimes.base import HTTP, Runtime
from runners.runtimes.catalog import runtime_named
from runners.sandboxes.base import File
from scorecards.trials.context import TrialContext

_KEPT_BYTES = 2 * limits.HARNESS_BYTES


class Downloads:
    """A runner keeps copies of uploaded files, so that a harness crosses the network once and not for each trial."""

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


class LeasedCaseFiles(StoredCaseFiles):
    def __init__(self, job: LeasedJob, download: Callable[[str, str], bytes]) -> None:
        super().__init__("", "")
        self._job, self._download = job, download

    def files(self, uploaded: list[UploadedFile]) -> list[File]:
        try:
            return [File(file.path, self._download(self._job.job_id, file.blob), file.executable) for file in uploaded]
        except EverdictError as error:
            raise TrialError(
                "DRIVER_PROVISION_FAILED", f"The runner cannot fetch its files. {error.message}"
            ) from error

    def _token(self, source: RepoSource) -> str | None:
        return self._job.repo_token


class LeasedContext(TrialContext):
    def __init__(
        self, job: LeasedJob, runtime_of: Callable[[str], Runtime], download: Callable[[str, str], bytes]
    ) -> None:
        self._load_grading("", job.orchestration, job.policy, job.secrets)
        self._load_harness(job.scorecard_id, job.harness)
        if self.gateway and self.gateway.allowance:
            self.gateway.allowance.settle(job.spent_usd or 0)
        usual = self.needs(EvalCase.model_validate_json(job.case_document)).usual_runtime
        self.runtime = runtime_named(HTTP) if usual == HTTP else runtime_of(usual)
        self.case_files = LeasedCaseFiles(job, download)
        self.files = self.case_files.files(job.harness.files)
