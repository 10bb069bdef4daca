"""Similarity in meaning: the cosine of the embeddings of the answer and of a reference."""

import json
import math
import threading

from everdict.schemas.judges import SealedJudge
from everdict.schemas.judgments import Judgment, Preview
from everdict.schemas.scores import Score
from judges.evidence import JudgeEvidence
from judges.graders.base import CannotMeasure
from judges.hosting import Permit
from judges.kinds.base import Judge
from judges.prompts.built_in import SIMILAR_ENOUGH
from judges.providers.apis import Embeddings, Question
from judges.providers.client import ModelClient


class EmbeddingJudge(Judge):
    def __init__(self, sealed: SealedJudge, secrets: dict[str, str], permit: Permit) -> None:
        assert sealed.model
        self.sealed = sealed
        model = sealed.model.spec
        self._client = ModelClient(model, secrets.get(model.key_name), permit, Embeddings(model))

    def judge(self, evidence: JudgeEvidence, view: Preview, record: Judgment, stop: threading.Event) -> list[Score]:
        if evidence.answer is None or evidence.answer_cut:
            raise CannotMeasure("missing_evidence", "This needs the agent's whole answer.")
        texts = json.loads(view.prompt)
        # An endpoint refuses empty text, which is like nothing.
        value, nearest = 0.0, texts[1]
        if texts[0]:
            answer, *others = self._embed(view.prompt, len(texts), record, stop)
            value, nearest = max((_cosine(answer, one), text) for one, text in zip(others, texts[1:], strict=True))
        given = self.sealed.spec.pass_threshold
        threshold = SIMILAR_ENOUGH if given is None else given
        why = f"Its similarity to {nearest!r} is {value:.3g}, and the threshold is {threshold:g}."
        metric = self.sealed.metric
        return [Score(grader_id=metric, metric=metric, value=value, passed=value >= threshold, detail=why)]

    def _embed(self, texts: str, count: int, record: Judgment, stop: threading.Event) -> list[list[float]]:
        vectors = self._client.ask(Question(texts, max_tokens=0), record.calls, stop).vectors
        lengths = [math.hypot(*vector) for vector in vectors]
        if len(vectors) != count or len(set(map(len, vectors))) > 1 or not all(0 < one < 1e100 for one in lengths):
            raise CannotMeasure("grader_error", "The endpoint did not return one usable embedding for each text.")
        return list(vectors)

    def close(self) -> None:
        self._client.close()


def _cosine(left: list[float], right: list[float]) -> float:
    """A judge's score lies from 0 to 1, so opposite directions give 0."""
    product = math.fsum(a * b for a, b in zip(left, right, strict=True))
    return max(0.0, round(product / math.hypot(*left) / math.hypot(*right), 10))
