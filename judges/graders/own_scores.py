"""A user's own code reports scores as JSON objects, and names its own metrics."""

import json
from typing import Any, ClassVar

from pydantic import PrivateAttr

from everdict.core.digests import canonical_json
from everdict.errors import BadRequest
from everdict.schemas.base import parse
from everdict.schemas.cases import EvalCase
from everdict.schemas.scores import Direction, GraderSpec, Score
from judges.graders.base import Grader, is_reserved


def case_as_json(case: EvalCase) -> dict[str, Any]:
    document: dict[str, Any] = json.loads(canonical_json(case.model_copy(update={"graders": []})))
    return document


class OwnScores(Grader):
    direction: ClassVar[Direction | None] = None

    _owed: list[str] = PrivateAttr(default_factory=list)
    _must_decide: bool = PrivateAttr(default=False)

    @property
    def metric_name(self) -> str:
        return self.grader_id

    @property
    def names_own_metrics(self) -> bool:
        return True

    def declare(self, spec: GraderSpec) -> None:
        deciding = ("ground_truth", "objective", "judge")
        self._owed = [metric.id for metric in spec.metrics if (metric.authority or spec.authority) in deciding]
        self._must_decide = spec.authority in deciding

    def completed(self, scores: list[Score]) -> list[Score]:
        settled = {score.metric for score in scores if score.passed is not None or score.status != "measured"}
        owed = self._owed
        if not owed and self._must_decide and not settled:
            owed = [self.metric_name]
        gap = self.not_measured("contract_violation", "It was declared to decide, but reported no pass or fail.")
        return scores + [gap.model_copy(update={"metric": metric}) for metric in owed if metric not in settled]

    def score_of(self, item: Any) -> Score:
        if not isinstance(item, dict):
            return self.not_measured("contract_violation", "A score must be a JSON object.")
        if "pass" in item and item["pass"] is None:
            return self.not_measured("grader_error", "It reported null for pass.")
        defaults = {"metric": self.metric_name} | ({"value": item["pass"]} if "pass" in item else {})
        try:
            score = parse(Score, defaults | item | {"graderId": self.grader_id})
        except BadRequest as error:
            return self.not_measured("contract_violation", error.message)
        if is_reserved(score.metric) or not 0 < len(score.metric) <= 200:
            return self.not_measured("contract_violation", f"It cannot report the metric {score.metric!r}.")
        if score.status != "measured":
            unmeasured = self.not_measured(score.reason or "grader_error", score.detail)
            return unmeasured.model_copy(update={"metric": score.metric})
        if score.value is None or abs(score.value) > 1e100:
            return self.not_measured("contract_violation", "A score needs a finite value, or pass.")
        return score
