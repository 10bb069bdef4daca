"""The user's own program as the judge, under the contract of the `script` grader."""

import threading
from typing import Any

from everdict.schemas.harnesses import HarnessSpec
from everdict.schemas.judgments import Judgment, Preview
from everdict.schemas.scores import Score
from judges import limits
from judges.evidence import JudgeEvidence
from judges.graders.base import CannotMeasure, GradeContext
from judges.graders.script import Script
from judges.kinds.base import SandboxedJudge, unmeasured
from judges.sealing import sandbox_environment
from runners.job import AgentRun
from runners.sandboxes.base import Exit, File

_NO_AGENT = HarnessSpec(command="true")


class _JudgeScript(Script):
    """Gets a judge's evidence, and reports in a judge's family of metrics."""

    family: str
    given: str
    record: Judgment

    @property
    def grader_id(self) -> str:
        return self.family

    def execute(self, context: GradeContext, argv: list[str]) -> Exit:
        ended = super().execute(context, [*argv[:-1], context.job.hand_over("context.json", self.given)])
        self.record.reply = ended.stdout
        return ended

    def score_of(self, item: Any) -> Score:
        if not isinstance(item, dict):
            return super().score_of(item)
        named = item.get("metric", "judge")
        if not isinstance(named, str) or named.partition(":")[0] != "judge" or named.endswith(":") or len(named) > 200:
            return self.not_measured("contract_violation", f"A judge reports 'judge' or 'judge:NAME', not {named!r}.")
        in_full = f"{named}:".startswith(f"{self.family}:")
        # The script grader refuses judges' metrics, so the score is checked under a name that it accepts.
        score = super().score_of(item | {"metric": "checked"})
        if score.status != "invalid":
            score.metric = named if in_full else self.family + named.removeprefix("judge")
        return score


class CodeJudge(SandboxedJudge):
    def judge(self, evidence: JudgeEvidence, view: Preview, record: Judgment, stop: threading.Event) -> list[Score]:
        spec = self.sealed.spec
        script = _JudgeScript(
            family=self.sealed.metric,
            given=view.context,
            record=record,
            language=spec.language,
            code=spec.code,
            entrypoint=spec.entrypoint,
            env=sandbox_environment(self.sealed),
            timeout_sec=spec.timeout_sec or limits.CODE_TIMEOUT_SEC,
        )
        with self.job("", _NO_AGENT, script.timeout_sec, stop) as job:
            job.sandbox.put(File(path, text.encode()) for path, text in spec.files.items())
            scores = script.grade(GradeContext(job, AgentRun(trace=[], answer="")))
        if broken := [score for score in scores if score.status == "invalid"]:
            raise CannotMeasure("contract_violation", broken[0].detail)
        if len({score.metric for score in scores}) < len(scores):
            raise CannotMeasure("contract_violation", "It reported one metric twice.")
        parts = [score for score in scores if score.metric != self.sealed.metric]
        return [self._overall(scores), *parts]

    def _overall(self, scores: list[Score]) -> Score:
        """It must decide. Otherwise another judge could pass a run to which this one gave 0."""
        overall = next((score for score in scores if score.metric == self.sealed.metric), None)
        if overall is None:
            raise CannotMeasure("contract_violation", "It reported no overall score, whose metric is 'judge'.")
        if overall.value is None:
            return unmeasured(self.sealed, CannotMeasure(overall.reason or "grader_error", overall.detail))
        threshold = self.sealed.spec.pass_threshold
        if threshold is not None or overall.passed is None:
            if not 0 <= overall.value <= 1:
                problem = "An overall value that decides must be from 0 to 1. Report pass, with no passThreshold."
                raise CannotMeasure("contract_violation", problem)
            overall.passed = overall.value >= (0.5 if threshold is None else threshold)
        return overall
