"""An agent as the judge. The prompt is its task, and its final answer is the reply."""

import threading

from everdict.schemas.judges import SealedJudge
from everdict.schemas.judgments import JudgeCall, Judgment, Preview
from everdict.schemas.scores import Score
from everdict.schemas.trace import Cost, LlmCall
from judges import limits
from judges.evidence import JudgeEvidence
from judges.graders.base import CannotMeasure
from judges.hosting import OpenSandbox, Permit
from judges.kinds.base import SandboxedJudge
from judges.prompts.verdicts import Unreadable
from judges.sealing import sandbox_environment
from runners.harnesses.catalog import harness_for
from runners.harnesses.store import load_files


class HarnessJudge(SandboxedJudge):
    def __init__(self, sealed: SealedJudge, secrets: dict[str, str], open_sandbox: OpenSandbox, permit: Permit) -> None:
        super().__init__(sealed, secrets, open_sandbox, permit)
        assert sealed.harness
        resolved = {"env": sandbox_environment(sealed), "model": sealed.model.spec.model if sealed.model else None}
        self._harness = harness_for(sealed.harness.spec.model_copy(update=resolved))
        self._files = load_files(sealed.harness.owner, sealed.harness.spec.files)

    def judge(self, evidence: JudgeEvidence, view: Preview, record: Judgment, stop: threading.Event) -> list[Score]:
        timeout_sec = self.sealed.spec.timeout_sec or limits.HARNESS_TIMEOUT_SEC
        with self.job(view.prompt, self._harness.spec, timeout_sec, stop) as job:
            self._harness.install(job, self._files)
            run = self._harness.run(job)
        record.reply = run.answer
        record.calls += [_call(event) for event in run.trace if event.kind == "llm_call"]
        if run.failure:
            detail = {"problem": f"The judge's harness failed. {run.failure.message}", "stderr": run.failure.log_tail}
            raise CannotMeasure("grader_timeout" if run.failure.code == "TIMEOUT" else "grader_error", detail)
        if run.answer_cut:
            raise CannotMeasure("grader_error", "The reply is so long that only its end was kept.")
        try:
            return self.read(run.answer or "", evidence, view)
        except Unreadable as error:
            raise CannotMeasure("grader_error", str(error)) from None


def _call(event: LlmCall) -> JudgeCall:
    cost = event.cost or Cost()
    return JudgeCall(
        model=event.model,
        latency_ms=event.latency_ms,
        input_tokens=cost.input_tokens,
        output_tokens=cost.output_tokens,
        cached_input_tokens=cost.cached_input_tokens,
        usd=cost.usd,
    )
