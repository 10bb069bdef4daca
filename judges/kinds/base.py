"""What every kind of judge shares."""

import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from everdict.schemas.cases import EvalCase
from everdict.schemas.harnesses import HarnessSpec
from everdict.schemas.judges import SealedJudge
from everdict.schemas.judgments import Judgment, Preview
from everdict.schemas.scores import Score
from judges.evidence import JudgeEvidence
from judges.graders.base import CannotMeasure
from judges.hosting import OpenSandbox, Permit
from judges.prompts.template import Instructions
from judges.prompts.verdicts import read_scores
from judges.prompts.wording import inside_fences
from runners.job import Job
from runners.sandboxes.base import Sandbox


class Judge(ABC):
    sealed: SealedJudge

    @abstractmethod
    def judge(self, evidence: JudgeEvidence, view: Preview, record: Judgment, stop: threading.Event) -> list[Score]:
        """Notes its reply and its calls in `record`. May raise CannotMeasure."""

    def close(self) -> None:  # noqa: B027
        """Lets go of its connections, if it has any."""

    def read(self, reply: str, evidence: JudgeEvidence, view: Preview) -> list[Score]:
        """Raises Unreadable."""
        return read_scores(
            reply,
            metric=self.sealed.metric,
            criteria=Instructions.of(self.sealed, evidence.case).criteria,
            threshold=self.sealed.spec.pass_threshold,
            shown=inside_fences(view.prompt),
        )


def unmeasured(sealed: SealedJudge, cause: CannotMeasure, reply: str | None = None) -> Score:
    """Filed under the judge's overall metric, so that no other judge can pass the run in its place."""
    detail = cause.detail if isinstance(cause.detail, dict) else {"problem": cause.detail}
    return Score(
        grader_id=sealed.metric,
        metric=sealed.metric,
        status="invalid" if cause.reason == "contract_violation" else "unmeasured",
        reason=cause.reason,
        retryable=cause.reason not in ("contract_violation", "unsupported", "policy_skip"),
        detail=detail if reply is None or "output" in detail else detail | {"reply": reply},
    )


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
