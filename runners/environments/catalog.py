"""This module picks the fixture for a case. The repo and browser fixtures are imported on first use."""

from everdict.schemas.cases import EvalCase
from everdict.schemas.registry import UploadedFile
from runners.environments.base import Fixture
from runners.job import Job


class _HarborFixture(Fixture):
    def __init__(self, files: list[UploadedFile]) -> None:
        self._files = files

    def seed(self, job: Job) -> None:
        job.sandbox.put(job.load(self._files))


_EMPTY = Fixture()


def fixture_for(case: EvalCase) -> Fixture:
    if case.env is None or case.env.kind == "prompt":
        return _EMPTY
    if case.env.kind == "harbor":
        return _HarborFixture(case.env.files)
    if case.env.kind == "browser":
        from runners.environments.browser import BrowserFixture

        return BrowserFixture(case.env)
    from runners.environments.repo import RepoFixture

    return RepoFixture(case.env)
