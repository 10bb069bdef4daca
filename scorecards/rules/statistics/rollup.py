"""This module adds up a scorecard's results in one pass, in memory that does not grow with their number."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby
from operator import itemgetter

from everdict.core import limits
from everdict.core.digests import content_digest
from everdict.core.metric_names import is_of_a_judge
from everdict.schemas.conversations import ConversationSummary
from everdict.schemas.policy import VerdictPolicy
from everdict.schemas.results import Findings
from everdict.schemas.scores import UNGRADED, UPLOADED, Direction, Score
from everdict.schemas.summaries import (
    CasePass,
    CaseTally,
    FailureTally,
    LabelCount,
    MetricSummary,
    Outcomes,
    Rollup,
    VerdictSummary,
)
from scorecards.rules.statistics.rates import Tallies, pass_rate, summarize_trials
from scorecards.rules.verdicts.ladder import Ladder

_MOST_LABELS = 50


def outcomes_of(counts: Mapping[str, int], requested: int) -> Outcomes:
    passed, failed, unmeasured, error, cancelled = (
        counts.get(outcome, 0) for outcome in ("passed", "failed", "unmeasured", "error", "cancelled")
    )
    return Outcomes(
        requested=requested,
        executed=passed + failed + unmeasured + error + cancelled,
        cancelled=cancelled,
        infra_failed=error,
        gradeable=passed + failed + unmeasured,
        unmeasured=unmeasured,
        verdicted=passed + failed,
        passed=passed,
        failed=failed,
    )


class _Metric:
    def __init__(self, direction: Direction | None, uploaded: bool) -> None:
        self._direction, self._uploaded = direction, uploaded
        self._count = self._unmeasured = 0
        self._sum = 0.0
        self._labels: Counter[str] = Counter()
        self._label_values: dict[str, float] = {}
        self._tallies = Tallies()
        self.case_results: list[bool] = []
        self.in_cut_short = 0
        self.overruled = 0
        self.graders: set[str] = set()

    def add(self, scores: list[Score]) -> None:
        """Adds the scores of one trial. Repeats of a metric count once, and pass only if all do."""
        values = [score.value for score in scores if score.value is not None]
        results = [score.passed for score in scores if score.passed is not None]
        if len(values) < len(scores) and all(results):
            self._unmeasured += 1
            return
        self._count += 1
        self._sum += sum(values) / len(values)
        if results:
            self.case_results.append(all(results))
        if (label := scores[0].label) is not None:
            self._labels[label] += 1
            self._label_values[label] = values[0]

    def end_case(self) -> None:
        if self.case_results:
            self._tallies[sum(self.case_results), len(self.case_results)] += 1
            self.case_results = []

    def summary(self, name: str, cut_short: int) -> MetricSummary:
        rate = pass_rate(self._tallies)
        commonest = self._labels.most_common(_MOST_LABELS)
        by_value = sorted(commonest, key=lambda item: self._label_values[item[0]])
        return MetricSummary(
            metric=name,
            count=self._count,
            mean=self._sum / self._count if self._count else None,
            pass_rate=rate.value,
            interval=rate.interval,
            unmeasured=self._unmeasured + cut_short - self.in_cut_short,
            overruled=self.overruled or None,
            uploaded=self._uploaded or None,
            direction=self._direction,
            distribution=[LabelCount(label=label, count=count) for label, count in by_value] or None,
            mode=commonest[0][0] if commonest else None,
        )


class _Totals:
    def __init__(self, policy: VerdictPolicy) -> None:
        self._ladder = Ladder(policy)
        self._metrics: dict[str, _Metric] = {}
        self._outcomes: Counter[str] = Counter()
        self._classes: Counter[str] = Counter()
        self._codes: Counter[str] = Counter()
        self._tallies = Tallies()
        self._flaky: list[CaseTally] = []
        self._critical: list[CaseTally] = []
        self._cut_short: Counter[tuple[bool, frozenset[str]]] = Counter()
        self._conversations = ConversationSummary()

    def add_case(self, case_id: str, results: Iterable[Findings]) -> None:
        touched: set[_Metric] = set()
        outcomes = [self._add_trial(findings, touched) for findings in results]
        for metric in touched:
            metric.end_case()
        passed = outcomes.count("passed")
        trials = passed + outcomes.count("failed")
        if trials:
            self._tallies[passed, trials] += 1
        if 0 < passed < trials and len(self._flaky) < limits.INLINE_ITEMS:
            self._flaky.append(CaseTally(case_id=case_id, passed=passed, trials=trials))
        critical = not passed and any(matcher.matches(case_id) for matcher in self._ladder.policy.critical_cases)
        if critical and len(self._critical) < limits.INLINE_ITEMS:
            self._critical.append(CaseTally(case_id=case_id, passed=0, trials=trials))

    def _add_trial(self, findings: Findings, touched: set[_Metric]) -> str:
        outcome = self._ladder.decide(findings).outcome
        self._outcomes[outcome] += 1
        if findings.conversation:
            self._conversations.add(findings.conversation)
        if findings.failure:
            self._classes[findings.failure.fault] += 1
            self._codes[findings.failure.code] += 1
        if outcome in ("error", "cancelled"):
            return outcome
        cut_short = findings.failure is not None or (outcome == "unmeasured" and bool(self._ladder.policy.rungs))
        if cut_short:
            self._cut_short[findings.failure is not None, frozenset(score.grader_id for score in findings.scores)] += 1
        by_metric: dict[str, list[Score]] = {}
        for score in findings.scores:
            by_metric.setdefault(score.metric, []).append(score)
        for name, scores in by_metric.items():
            if name not in self._metrics:
                self._metrics[name] = _Metric(self._ladder.rule(scores[0]).direction, scores[0].grader_id == UPLOADED)
            self._metrics[name].add(scores)
            self._metrics[name].in_cut_short += cut_short
            self._metrics[name].graders.add(scores[0].grader_id)
            touched.add(self._metrics[name])
        if outcome == "passed" and len(findings.scores) > 1:
            for name in self._ladder.overruled(findings):
                self._metrics[name].overruled += 1
        return outcome

    def _owing(self, metric: _Metric) -> int:
        """Counts the cut-short trials that should have had it. Others lack it as their case has other graders."""
        # No judge sees a crash.
        judged = any(is_of_a_judge(grader) for grader in metric.graders)
        return sum(
            trials
            for (failed, graders), trials in self._cut_short.items()
            if graders <= {UNGRADED} or graders & metric.graders or (failed and judged)
        )

    def rollup(self, requested: int) -> Rollup:
        rate = pass_rate(self._tallies)
        return Rollup(
            case_pass=CasePass(passed=rate.passed, total=rate.total),
            outcomes=outcomes_of(self._outcomes, requested),
            verdict_summary=VerdictSummary(
                verdicted=rate.total,
                passed=rate.passed,
                failed=rate.total - rate.passed,
                errors=requested - rate.total,
                pass_rate=rate.value,
                interval=rate.interval,
                policy_digest=content_digest(self._ladder.policy),
            ),
            trial_summary=summarize_trials(self._tallies, self._flaky),
            summary=[metric.summary(name, self._owing(metric)) for name, metric in self._metrics.items()],
            critical_failures=self._critical if self._ladder.policy.critical_cases else None,
            infra=FailureTally(failed_cases=self._classes.total(), by_class=self._classes, by_code=self._codes),
            conversations=self._conversations if self._conversations.trials else None,
        )


def roll_up(results: Iterable[tuple[str, Findings]], policy: VerdictPolicy, requested: int) -> Rollup:
    """`results` holds each trial's case id and findings, with the trials of a case next to each other."""
    totals = _Totals(policy)
    for case_id, trials in groupby(results, itemgetter(0)):
        totals.add_case(case_id, (findings for _, findings in trials))
    return totals.rollup(requested)
