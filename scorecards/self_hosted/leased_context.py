"""This module puts a leased job, in the form that a worker's case code takes."""

from collections.abc import Callable

from everdict.errors import EverdictError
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
        usual = self.needs(EvalCase.model_validate_json(job.case_document)).usual_runtime
        self.runtime = runtime_named(HTTP) if usual == HTTP else runtime_of(usual)
        self.case_files = LeasedCaseFiles(job, download)
        self.files = self.case_files.files(job.harness.files)
