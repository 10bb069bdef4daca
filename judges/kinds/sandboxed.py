"""Judges that run in a sandbox of their own."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from everdict.schemas.cases import EvalCase
from everdict.schemas.harnesses import HarnessSpec
from everdict.schemas.judges import SealedJudge
from judges.hosting import OpenSandbox, Permit
from judges.kinds.base import Judge
from runners.job import Job
from runners.sandboxes.base import Sandbox

_STOP_POLL_SEC = 0.1


class SandboxedJudge(Judge):
    def __init__(self, sealed: SealedJudge, secrets: dict[str, str], open_sandbox: OpenSandbox, permit: Permit) -> None:
        self.sealed = sealed
        self._secrets = secrets
        self._open_sandbox = open_sandbox
        self._permit = permit

    @contextmanager
    def job(self, task: str, harness: HarnessSpec, timeout_sec: float, stop: threading.Event) -> Iterator[Job]:
        """Its calls to a model cannot be seen from here, so all of it counts as one against the model's cap."""
        with (
            self._permit(stop),
            self._open_sandbox(self.sealed.image, self.sealed.spec.runtime) as sandbox,
            _interrupted_by(stop, sandbox),
        ):
            yield Job(
                run_id=uuid.uuid4().hex,
                trial=0,
                case=EvalCase(id="judgment", task=task),
                harness=harness,
                sandbox=sandbox,
                timeout_sec=timeout_sec,
                root=None,
                secrets=self._secrets,
            )


@contextmanager
def _interrupted_by(stop: threading.Event, sandbox: Sandbox) -> Iterator[None]:
    done = threading.Event()

    def watch() -> None:
        while not done.wait(_STOP_POLL_SEC):
            if stop.is_set():
                return sandbox.interrupt()
        return None

    watcher = threading.Thread(target=watch, name="judge-stop", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
