"""A model as the judge."""

import threading

from everdict.schemas.judges import SealedJudge
from everdict.schemas.judgments import Judgment, Preview
from everdict.schemas.scores import Score
from judges import limits
from judges.evidence import JudgeEvidence
from judges.graders.base import CannotMeasure
from judges.hosting import Permit
from judges.kinds.base import Judge
from judges.prompts.verdicts import Unreadable
from judges.providers.apis import Question
from judges.providers.client import ModelClient


class ModelJudge(Judge):
    def __init__(self, sealed: SealedJudge, secrets: dict[str, str], permit: Permit) -> None:
        assert sealed.model
        self.sealed = sealed
        self._chosen_limit = sealed.model.spec.params.max_tokens
        self._client = ModelClient(sealed.model.spec, secrets.get(sealed.model.spec.key_name), permit)

    def judge(self, evidence: JudgeEvidence, view: Preview, record: Judgment, stop: threading.Event) -> list[Score]:
        question = Question(
            view.prompt, self._chosen_limit or limits.REPLY_TOKENS, view.screenshot, view.verdict_schema
        )
        problem = ""
        for _ in range(limits.ASKS):
            try:
                answer = self._client.ask(question, record.calls, stop)
            except CannotMeasure as error:
                raise CannotMeasure(error.reason, f"{problem} {error.detail}".strip()) from None
            record.reply = answer.text
            if answer.cut_off:
                # Even if it holds a whole verdict: the rest might have taken it back.
                problem = f"The reply was cut off at the limit of {question.max_tokens:,} tokens (params.maxTokens)."
                question = question._replace(max_tokens=self._chosen_limit or limits.REPLY_TOKENS_AFTER_A_CUT)
            elif answer.refused:
                problem = "The model or its provider refused to answer."
            elif not answer.text.strip():
                problem = f"The reply is empty. Its limit was {question.max_tokens:,} tokens (params.maxTokens)."
            else:
                try:
                    return self.read(answer.text, evidence, view)
                except Unreadable as error:
                    problem = str(error)
            record.calls[-1].error = problem
        raise CannotMeasure("grader_error", problem)

    def close(self) -> None:
        self._client.close()
