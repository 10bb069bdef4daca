"""One side of a comparison: all that the diff and the gate know of a scorecard."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from everdict.schemas.policy import PolicyStamp, VerdictPolicy
from everdict.schemas.results import Findings
from everdict.schemas.scorecards import Manifest
from everdict.schemas.scores import Direction, Score
from scorecards.verdicts.ladder import Ladder
from scorecards.verdicts.policy import UNGRADED, resolve

_MOST_RECENT = 1000


class World(NamedTuple):
    """The image is left out: it is part of the agent, and a new agent is what a gate is there to test."""

    os: str
    driver: str


class Check(NamedTuple):
    metric: str
    value: float
    passed: bool


class TrialEvidence(NamedTuple):
    verdict: bool | None = None
    crashed: bool = False
    measured: frozenset[str] | None = None
    """Its metrics. None unless the agent ran to its end, since a crash explains why some are absent."""
    checks: tuple[Check, ...] = ()


_NO_RESULT = TrialEvidence()


class CaseEvidence(NamedTuple):
    content_digest: str | None
    grading_digest: str | None
    trials: list[TrialEvidence]

    @property
    def verdicts(self) -> bytes:
        """A 1 for each pass and a 0 for each failure, in the order of the trials."""
        return bytes([trial.verdict for trial in self.trials if trial.verdict is not None])


@dataclass
class MetricTotal:
    direction: Direction | None
    total: float = 0
    count: int = 0
    labelled: bool = False


class _Summary(NamedTuple):
    """What one trial adds to its side."""

    trial: TrialEvidence
    unmeasured: int
    values: list[tuple[MetricTotal, float]]


@dataclass(kw_only=True)
class Side:
    """Call `add_case` for every case that was asked for, then `add_trial` for each result, in any order."""

    id: str
    harness: str
    policy: VerdictPolicy | None
    stamp: PolicyStamp
    manifest: Manifest | None
    plan_digest: str | None
    """Of the run-time grading plan, if one replaced the cases' own graders."""
    judges: Mapping[str, str]
    """The digest of each one's sealed closure, or "unresolved"."""
    trials: int
    replaced_verdicts: int
    matches_receipts: bool | None
    """None if it has no receipts."""
    ingested: bool = False
    judgments_recorded: bool = True
    worlds: set[World] = field(default_factory=set)
    cases: dict[str, CaseEvidence] = field(default_factory=dict)
    commits: dict[str, set[str]] = field(default_factory=dict)
    """What was checked out for each case that has a repository. Its digest holds only the ref, which can move."""
    metrics: dict[str, MetricTotal] = field(default_factory=dict, init=False)
    scores: int = field(default=0, init=False)
    unmeasured_scores: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.policy = self.policy and resolve(self.stamp, self.policy)
        # Most trials are alike, and sharing them keeps a large side small.
        self._alike: dict[TrialEvidence, TrialEvidence] = {}
        self._recent: dict[object, _Summary | None] = {}

    def add_case(self, case_id: str, content: str | None, grading: str | None, trials: int | None = None) -> None:
        """Takes the case's two digests. A trial whose result never comes is one with no verdict."""
        # The other side has the same strings, and they are most of a case's memory.
        digests = content and sys.intern(content), grading and sys.intern(grading)
        self.cases[sys.intern(case_id)] = CaseEvidence(*digests, [_NO_RESULT] * (trials or self.trials))

    def seals(self, case_id: str) -> tuple[str | None, str | None]:
        """The digests of a case's content, and of what graded it."""
        case = self.cases[case_id]
        return case.content_digest, self.plan_digest or case.grading_digest

    def ran_on_another_commit(self, other: "Side", case_id: str) -> bool:
        return case_id in self.commits and self.commits[case_id] != other.commits.get(case_id, self.commits[case_id])

    def add_trial(self, case_id: str, number: int, findings: Findings) -> None:
        failure, scores = findings.failure, findings.scores
        # All that `_summary` reads, and none of the prose that makes each trial unique.
        likeness = (
            failure and (failure.code, failure.fault, failure.stage),
            *[
                (score.grader_id, score.metric, score.status, score.value, score.passed, score.label)
                for score in scores
            ],
        )
        if likeness not in self._recent:
            if len(self._recent) == _MOST_RECENT:
                self._recent.clear()
            self._recent[likeness] = self._summary(findings)
        if (summary := self._recent[likeness]) is None:
            return
        if not summary.trial.crashed:
            self.scores += len(scores)
            self.unmeasured_scores += summary.unmeasured
        for metric, value in summary.values:
            metric.total += value
            metric.count += 1
        self.cases[case_id].trials[number] = summary.trial

    @cached_property
    def _ladder(self) -> Ladder:
        return Ladder(self.policy or UNGRADED)

    def _summary(self, findings: Findings) -> _Summary | None:
        """None for a trial that adds nothing."""
        decision = self._ladder.decide(findings)
        if decision.outcome in ("error", "cancelled"):
            return None
        crashed = findings.failure is not None and findings.failure.fault == "agent"
        by_metric: dict[str, list[Score]] = {}
        for score in findings.scores:
            by_metric.setdefault(score.metric, []).append(score)
        readings = {name: reading for name, repeats in by_metric.items() if (reading := _read(repeats))}
        checks = tuple(Check(name, value, passed) for name, (value, passed) in readings.items() if passed is not None)
        trial = TrialEvidence(decision.verdict, crashed, None if crashed else frozenset(readings), checks)
        return _Summary(
            self._alike.setdefault(trial, trial),
            sum(score.status != "measured" for score in findings.scores),
            [(self._total_of(by_metric[name][0]), value) for name, (value, _) in readings.items()],
        )

    def _total_of(self, score: Score) -> MetricTotal:
        if score.metric not in self.metrics:
            self.metrics[score.metric] = MetricTotal(self._ladder.rule(score).direction)
        total = self.metrics[score.metric]
        total.labelled |= score.label is not None
        return total


def _read(repeats: list[Score]) -> tuple[float, bool | None] | None:
    """As in a scorecard's summary, repeats of a metric count once, and pass only if all do."""
    values = [score.value for score in repeats if score.value is not None]
    results = [score.passed for score in repeats if score.passed is not None]
    if not values or (len(values) < len(repeats) and all(results)):
        return None
    return sum(values) / len(values), all(results) if results else None
