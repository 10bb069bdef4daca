"""A side of a comparison is all that the diff and the gate know of a scorecard."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from everdict.core.metric_names import PASSES
from everdict.schemas.policy import MetricRule, PolicyStamp, VerdictPolicy
from everdict.schemas.results import Findings
from everdict.schemas.scorecards import Manifest
from everdict.schemas.scores import Direction, Score
from scorecards.rules.verdicts.ladder import Ladder
from scorecards.rules.verdicts.policy import UNGRADED, resolve

_MOST_RECENT = 1000

TOKENS = "tokens"

Edit = Literal["edited", "reworded", "not_regraded"]
Values = tuple[float, ...]


class Platform(NamedTuple):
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
    """These are its metrics, or None unless the agent ran to its end, since a crash explains why some are absent."""
    checks: tuple[Check, ...] = ()


_NO_RESULT = TrialEvidence()


class CaseEvidence(NamedTuple):
    content_digest: str
    grading_digest: str
    trials: list[TrialEvidence]

    @property
    def verdicts(self) -> bytes:
        """Returns a 1 for each pass and a 0 for each failure, in the order of the trials."""
        return bytes([trial.verdict for trial in self.trials if trial.verdict is not None])


@dataclass
class Series:
    """A series holds the values of one metric, by case and in the order of the trials."""

    direction: Direction | None
    rule: MetricRule | None = None
    """This is none for cost, tokens and latency that no grader asked for."""
    labelled: bool = False
    values: dict[str, Values] = field(default_factory=dict)
    shifted: dict[tuple[str, int], int] = field(default_factory=dict)
    """Where an earlier trial has no value, this gives the trial's number for a case and a place among its values."""

    def add(self, case_id: str, number: int, value: tuple[float]) -> None:
        """The value comes as a tuple, so that cases with one trial can share it."""
        earlier = self.values.get(case_id, ())
        if number != len(earlier):
            self.shifted[case_id, len(earlier)] = number
        self.values[case_id] = earlier + value

    def by_number(self, case_id: str) -> dict[int, float]:
        values = enumerate(self.values.get(case_id, ()))
        return {self.shifted.get((case_id, place), place): value for place, value in values}


class _Summary(NamedTuple):
    """This is what one trial adds to its side."""

    trial: TrialEvidence
    unmeasured: int
    values: list[tuple[Series, tuple[float]]]


@dataclass(kw_only=True)
class Side:
    """Call `add_case` for every case that was asked for, then `add_trial` for each of its results in order."""

    id: str
    harness: str
    policy: VerdictPolicy | None
    stamp: PolicyStamp
    manifest: Manifest | None
    judges: Mapping[str, str]
    """This holds the digest of all that was sealed for each judge, or "unresolved"."""
    trials: int
    replaced_verdicts: int = 0
    mixed_agents: bool = False
    matches_receipts: bool = True
    ingested: bool = False
    subset: bool = False
    skipped_by_spot_check: int = 0
    """This counts the cases of its own dataset that a spot check did not run."""
    decided_by: VerdictPolicy | None = None
    """This is the other side's policy, once this side has been given the other's measure."""
    edits: dict[str, Edit] = field(default_factory=dict)
    """A baseline records what became of each case that the candidate has in another form."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """A baseline records the id that a case goes by here, for each stored id that is another."""
    replaced_metrics: set[str] = field(default_factory=set)
    """A baseline records the metrics whose stored scores gave way to the candidate's measure."""
    platforms: set[Platform] = field(default_factory=set)
    cases: dict[str, CaseEvidence] = field(default_factory=dict)
    tags: dict[str, list[str]] = field(default_factory=dict)
    """These are the cases of each tag."""
    tasks: dict[str, str] = field(default_factory=dict)
    """This holds the start of each case's task. A baseline has these and its tags only for cases that changed."""
    commits: dict[str, set[str]] = field(default_factory=dict)
    """This is the commit of each case that has a repository. A case's digest holds only the ref, which can move."""
    free: dict[str, set[int]] = field(default_factory=dict)
    """These are the numbers of each case's trials that replayed whole, and so cost nothing."""
    metrics: dict[str, Series] = field(default_factory=dict)
    undercounted: dict[str, set[int]] = field(default_factory=dict)
    """These are the numbers of each case's trials whose cost and tokens are only a lower bound."""
    scores: int = field(default=0, init=False)
    unmeasured_scores: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.policy = self.policy and resolve(self.stamp, self.policy)
        # Most trials are alike, and sharing them keeps a large side small.
        self._alike: dict[TrialEvidence, TrialEvidence] = {}
        self._recent: dict[object, _Summary | None] = {}
        self._last: tuple[Findings | None, _Summary | None] = (None, None)

    def add_case(self, case_id: str, content: str, grading: str, trials: int | None = None) -> None:
        """Takes the digests of its content and of its graders. A trial whose result never comes has no verdict."""
        self.cases[case_id] = CaseEvidence(content, grading, [_NO_RESULT] * (trials or self.trials))

    def add_trial(
        self,
        case_id: str,
        number: int,
        findings: Findings,
        usage: Mapping[str, float | None] | None = None,
        *,
        undercounted: bool = False,
    ) -> None:
        """`usage` holds the cost, the tokens and the latency, which count where no grader measured them."""
        if (summary := self._shared_summary(findings)) is None:
            return
        self.cases[case_id].trials[number] = summary.trial
        for series, value in summary.values:
            series.add(case_id, number, value)
        if summary.trial.measured is None:
            return
        self.scores += len(findings.scores)
        self.unmeasured_scores += summary.unmeasured
        if undercounted:
            self.undercounted.setdefault(case_id, set()).add(number)
        for name, used in (usage or {}).items():
            if used is not None and name not in summary.trial.measured:
                if name not in self.metrics:
                    self.metrics[name] = Series("lower_is_better")
                self.metrics[name].add(case_id, number, (used,))

    @property
    def user(self) -> str | None:
        """The digest of its simulated user."""
        return self.manifest.user if self.manifest else None

    @cached_property
    def ladder(self) -> Ladder:
        return Ladder(self.decided_by or self.policy or UNGRADED)

    def _shared_summary(self, findings: Findings) -> _Summary | None:
        if findings is self._last[0]:
            return self._last[1]
        failure = findings.failure
        # This is all that `_summary` reads, and none of the prose that makes each trial unique.
        likeness = (
            failure and (failure.code, failure.fault, failure.stage),
            *[
                (one.grader_id, one.metric, one.status, one.value, one.passed, one.label, one.required)
                for one in findings.scores
            ],
        )
        if likeness not in self._recent:
            if len(self._recent) == _MOST_RECENT:
                self._recent.clear()
            self._recent[likeness] = self._summary(findings)
        self._last = findings, self._recent[likeness]
        return self._recent[likeness]

    def _summary(self, findings: Findings) -> _Summary | None:
        """Returns None for a trial that adds nothing."""
        decision = self.ladder.decide(findings)
        if decision.outcome in ("error", "cancelled"):
            return None
        crashed = findings.failure is not None and findings.failure.fault == "agent"
        by_metric: dict[str, list[Score]] = {}
        for score in findings.scores:
            by_metric.setdefault(score.metric, []).append(score)
        readings = {name: reading for name, repeats in by_metric.items() if (reading := _read(repeats))}
        checks = tuple(Check(name, value, passed) for name, (value, passed) in readings.items() if passed is not None)
        trial = TrialEvidence(decision.verdict, crashed, None if crashed else frozenset(readings), checks)
        values = [(self._series_of(by_metric[name][0]), (value,)) for name, (value, _) in readings.items()]
        values += [(self._passes_of(check.metric), (float(check.passed),)) for check in checks]
        unmeasured = sum(score.status != "measured" for score in findings.scores)
        return _Summary(self._alike.setdefault(trial, trial), unmeasured, values)

    def _series_of(self, score: Score) -> Series:
        rule = self.ladder.rule(score)
        series = self.metrics.setdefault(score.metric, Series(rule.direction, rule))
        series.labelled |= score.label is not None
        return series

    def _passes_of(self, metric: str) -> Series:
        return self.metrics.setdefault(metric + PASSES, Series("higher_is_better", self.metrics[metric].rule))


def _read(repeats: list[Score]) -> tuple[float, bool | None] | None:
    """As in a scorecard's summary, repeats of a metric count once, and pass only if all do."""
    values = [score.value for score in repeats if score.value is not None]
    results = [score.passed for score in repeats if score.passed is not None]
    if not values or (len(values) < len(repeats) and all(results)):
        return None
    return sum(values) / len(values), all(results) if results else None
