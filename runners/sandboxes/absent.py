"""This sandbox is for a trial that runs no command, such as one that only calls an agent's URL."""

from collections.abc import Iterable
from typing import Any, NoReturn

from everdict.schemas.results import ExecutionManifest
from runners.failures import TrialError
from runners.sandboxes.base import File, Output, Sandbox


class AbsentSandbox(Sandbox):
    workdir = scratch = ""

    def start(self) -> ExecutionManifest:
        return ExecutionManifest(os="linux", os_resolved="defaulted", driver="http")

    def put(self, files: Iterable[File]) -> None:
        """Drops the files, since nothing could read them."""

    def output(self) -> Output:
        return Output()

    def stop(self) -> None:
        """There is nothing to stop."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TrialError("SANDBOX_REFUSED", "This trial has no sandbox.")

    kill_processes = interrupt = stop
    get = spawn = spawn_agent = wait = dial = _refuse
