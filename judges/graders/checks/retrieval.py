"""How well an agent's search did: which of the relevant documents it found, among how many others, and how early."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from everdict.core.text import one_line
from everdict.datasets.cells import spelled_structure
from everdict.errors import listed
from everdict.schemas.base import Positive, Text
from everdict.schemas.judges import DocumentSource, Share
from everdict.schemas.scores import Score
from judges.graders.base import CannotMeasure, GradeContext
from judges.graders.checks.base import Check
from judges.graders.checks.documents import NOT_FOUND, Document, from_answer, retrieved
from judges.graders.traces import require_all_steps


def _as_list(value: Any) -> Any:
    """A column's cell holds a list, or ids with commas between them."""
    value = spelled_structure(value)
    if isinstance(value, str):
        return [name.strip() for name in re.split(r"[,;|\n]", value) if name.strip()]
    return [value] if isinstance(value, int) else value


class Retrieval(Check):
    kind = "retrieval"
    default_metric = "recall"

    relevant: Annotated[list[Text], Field(min_length=1), BeforeValidator(_as_list)]
    documents: DocumentSource | None = Field(default=None, description="Default: the answer's, or a retriever's.")
    k: Positive | None = Field(default=None, description="Only the first k documents count.")
    min_recall: Share | None = Field(default=None, description="Default: 1, unless another limit is given.")
    min_precision: Share | None = None
    max_rank: Positive | None = Field(default=None, description="The latest place of the first relevant document.")

    @property
    def metric_name(self) -> str:
        return self._named("recall")

    @property
    def names_own_metrics(self) -> bool:
        return True

    def _named(self, measure: str) -> str:
        name = f"{self.id}_{measure}" if self.id else measure
        return f"{name}@{self.k}" if self.k else name

    def grade(self, context: GradeContext) -> list[Score]:
        documents = self._documents(context)[: self.k]
        relevant = set(map(_comparable, self.relevant))
        hits = [relevant.intersection(map(_comparable, (*one.names, one.text))) for one in documents]
        rank = next((place for place, hit in enumerate(hits, 1) if hit), None)
        recall = len(set().union(*hits)) / len(relevant)
        # A document that is listed again adds nothing, so repeating a good one cannot raise the precision.
        distinct = dict(zip(documents, hits, strict=True))
        precision = sum(map(bool, distinct.values())) / len(distinct) if distinct else 0.0

        labels = [one_line(document.label, 60) for document in documents]
        detail = {"expected": listed(self.relevant, 10), "extracted": listed(labels, 10) if labels else "nothing"}
        if problem := " ".join(self._shortfalls(recall, precision, rank)):
            detail["problem"] = problem
        return [
            *self.measured(recall, not problem, detail),
            Score(grader_id=self.grader_id, metric=self._named("precision"), value=precision),
            Score(grader_id=self.grader_id, metric=self._named("mrr"), value=1 / rank if rank else 0),
        ]

    def _documents(self, context: GradeContext) -> list[Document]:
        source, run = self.documents, context.run
        if not (source and source.tool):
            in_answer = from_answer(source.field if source else None, run.answer)
            if in_answer is not None:
                return in_answer
        documents = retrieved(source, run.answer, run.trace)
        if documents is None:
            raise CannotMeasure("missing_evidence", NOT_FOUND)
        require_all_steps(context)
        return documents

    def _shortfalls(self, recall: float, precision: float, rank: int | None) -> Iterator[str]:
        has_no_limit = self.min_recall is None and self.min_precision is None and self.max_rank is None
        least_recall = 1.0 if has_no_limit else self.min_recall
        if least_recall and recall < least_recall:
            yield f"Recall is {recall:.3g}, under {least_recall:g}."
        if self.min_precision and precision < self.min_precision:
            yield f"Precision is {precision:.3g}, under {self.min_precision:g}."
        if self.max_rank and (rank is None or rank > self.max_rank):
            yield f"No relevant document is among the first {self.max_rank}."


def _comparable(text: str) -> str:
    return " ".join(text.split())
