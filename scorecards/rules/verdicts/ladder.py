"""This module decides the verdict of one trial."""

from typing import Any, NamedTuple

from everdict.schemas.policy import MetricRule, VerdictPolicy
from everdict.schemas.results import Decider, Findings, Outcome, VerdictBasis
from everdict.schemas.scores import Score
from scorecards.rules.verdicts.policy import rule_for


class Decision(NamedTuple):
    outcome: Outcome
    authority: Any = None
    scores: tuple[Score, ...] = ()
    """These are the scores that decided, or that could not."""

    @property
    def verdict(self) -> bool | None:
        return verdict_of(self.outcome)

    @property
    def basis(self) -> VerdictBasis | None:
        if self.verdict is None:
            return None
        deciders = [
            Decider(metric=score.metric, grader_id=score.grader_id, passed=score.passed)
            for score in self.scores
            if score.passed is not None
        ]
        return VerdictBasis(authority=self.authority, deciders=deciders)


def verdict_of(outcome: str) -> bool | None:
    return outcome == "passed" if outcome in ("passed", "failed") else None


class Ladder:
    def __init__(self, policy: VerdictPolicy) -> None:
        self.policy = policy
        self._rules: dict[tuple[str, str], MetricRule] = {}

    def rule(self, score: Score) -> MetricRule:
        key = (score.grader_id, score.metric)
        if key not in self._rules:
            self._rules[key] = rule_for(self.policy, *key)
        return self._rules[key]

    def decide(self, findings: Findings) -> Decision:
        failure = findings.failure
        if failure and failure.code == "CANCELLED":
            return Decision("cancelled")
        crashed = failure is not None and failure.fault == "agent"
        if failure and not crashed and failure.stage not in ("collect", "grade"):
            return Decision("error")
        if not self.policy.rungs:
            return Decision("unmeasured")

        # A score that could not be measured keeps its place, so no lower rung decides in its stead.
        by_rung: dict[str, list[Score]] = {}
        required = [score for score in findings.scores if score.required]
        for score in findings.scores:
            if score.status != "measured" or score.passed is not None:
                rule = self.rule(score)
                by_rung.setdefault("trace_check" if rule.veto else rule.authority, []).append(score)
        rung = next((rung for rung in self.policy.rungs if rung in by_rung), "trace_check")
        if crashed and rung != "ground_truth":
            return Decision("failed", "agent_failure")

        deciding = _all_must_pass(rung, by_rung.get(rung, []))
        # Trace checks and required judges can take a pass away, but never give one in a grader's place.
        for authority, scores in (("trace_check", by_rung.get("trace_check")), ("judge", required)):
            if scores and deciding.outcome != "failed":
                veto = _all_must_pass(authority, scores)
                if veto.outcome != "passed":
                    deciding = veto
        return deciding

    def overruled(self, findings: Findings) -> set[str]:
        """Returns the metrics that failed in a trial which passed, because a higher authority decided."""
        failed = [score for score in findings.scores if score.passed is False]
        return {score.metric for score in failed if self.rule(score).authority != "observational"}


def _all_must_pass(authority: str, scores: list[Score]) -> Decision:
    results = {score.passed if score.status == "measured" else None for score in scores}
    if False in results:
        return Decision("failed", authority, tuple(scores))
    return Decision("passed" if results == {True} else "unmeasured", authority, tuple(scores))
