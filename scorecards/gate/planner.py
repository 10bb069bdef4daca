"""The confirming gate: from the evidence so far to a decision, or to the trials that could change it.

docs/gating.md has the argument for its error rate.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from everdict.schemas.gates import BASELINE_TRIALS, GateDecision, GatePolicy, GateReason, GateStep
from scorecards.gate.assessment import (
    Assessment,
    absent_critical,
    excused_cases,
    failed_critical,
    is_tolerated,
    unconfirmed_reasons,
)
from scorecards.gate.comparison import Comparison
from scorecards.gate.decision import conclude, refuse, stands
from scorecards.gate.gaps import gaps
from scorecards.gate.obstacles import control_replays, not_reproduced, obstacles_to
from scorecards.gate.p_values import normal_two_sided
from scorecards.gate.reruns import Batch, Reruns, Size
from scorecards.gate.rounds import follow_suite, suite_rounds
from scorecards.gate.sides import Side
from scorecards.gate.suspects import FAILURES_IN_A_ROW, CaseRules, follow_case


class _Need(NamedTuple):
    purpose: str
    wanted: dict[str, Size]


class _Progress(NamedTuple):
    found: Assessment
    for_suspects: dict[str, Size]
    for_suite: dict[str, Size]


class Planner:
    """Holds nothing but what follows from its arguments: a new one, given the same batches, answers the same."""

    def __init__(self, baseline: Side, candidate: Side, policy: GatePolicy, *, replayable: bool) -> None:
        self._comparison = comparison = Comparison(baseline, candidate)
        self._policy, self._replayable = policy, replayable
        self._refusal = refuse(comparison, policy)
        self._has_gaps = stands(gaps(comparison, policy)) or bool(absent_critical(comparison))
        self._rounds = suite_rounds(Size(baseline.trials, candidate.trials), policy.suite_alpha, replayable)
        # A critical case shares its alpha only with the other critical ones.
        ordinary, critical = self._case_rules(len(comparison.tallies)), self._case_rules(len(comparison.critical))
        self._followed = {
            case_id: critical if case_id in comparison.critical else ordinary
            for case_id, tally in comparison.tallies.items()
            if tally.baseline_passed and tally.candidate_rate < 1
        }

    def step(self, batches: Iterable[Batch] = (), budget: int | None = None) -> GateDecision | GateStep:
        """`batches` are in the order in which they were asked for. `budget` is for extra runs, theirs included."""
        if self._refusal:
            return self._refusal
        reruns = Reruns(self._comparison, batches)
        progress = self._progress(reruns)
        for need in self._needs(progress, reruns):
            if isinstance(need, GateReason):
                progress.found.obstacles = [need]
            elif requests := reruns.requests(need.wanted):
                step = GateStep(purpose=need.purpose, requests=requests)
                progress.found.obstacles = list(obstacles_to(step, reruns, budget))
                if not progress.found.obstacles:
                    return step
                break
        return conclude(self._comparison, self._policy, progress.found)

    def _case_rules(self, rivals: int) -> CaseRules:
        policy = self._policy
        alpha = normal_two_sided(policy.z_threshold) if policy.fdr_alpha is None else policy.fdr_alpha / max(1, rivals)
        thin = not self._replayable and self._comparison.baseline.trials < BASELINE_TRIALS
        return CaseRules(alpha, policy.min_delta, self._replayable, thin)

    def _progress(self, reruns: Reruns) -> _Progress:
        cases = {case_id: follow_case(reruns, case_id, rules) for case_id, rules in self._followed.items()}
        proven = {case_id: case.proven_p for case_id, case in cases.items() if case.proven_p is not None}
        excused = excused_cases(proven, self._policy)
        compared = {case_id: tally for case_id, tally in self._comparison.tallies.items() if case_id not in excused}
        suite, for_suite = follow_suite(reruns, compared, self._rounds) if compared else (None, {})
        found = Assessment(
            tallies=reruns.all_tallies(),
            regressions=dict(proven),
            unconfirmed=[case_id for case_id, case in cases.items() if case.unconfirmed],
            suite=suite,
            crashed_everywhere=self._comparison.crashed_everywhere and True not in reruns.outcomes["candidate"],
            extra_runs=reruns.runs,
        )
        return _Progress(found, {case_id: case.wanted for case_id, case in cases.items() if case.wanted}, for_suite)

    def _needs(self, progress: _Progress, reruns: Reruns) -> Iterator[_Need | GateReason]:
        """What could still change the decision, the cheapest first. Each is reached once those before it are met."""
        found = progress.found
        if self._has_gaps or self._is_blocked(progress):
            return
        if found.crashed_everywhere:
            each = Size(0, math.ceil(FAILURES_IN_A_ROW / len(found.tallies)))
            yield _Need("see whether the agent always crashes", dict.fromkeys(found.tallies, each))
            return
        critical = dict.fromkeys(failed_critical(self._comparison, found), Size(0, FAILURES_IN_A_ROW))
        yield _Need("tell broken cases from flaky ones", critical | progress.for_suspects)
        # With an unconfirmed case it cannot pass. Rounds could make that a block, but not for a few cases' sake.
        if stands(unconfirmed_reasons(self._comparison, found, self._policy)) and not _is_widespread(found):
            return
        yield _Need("see whether the whole suite got worse", progress.for_suite)
        if reruns.outcomes["baseline"] == {False}:
            for wanted in control_replays(self._comparison.tallies):
                yield _Need("check that the baseline still works", wanted)
            yield not_reproduced()

    def _is_blocked(self, progress: _Progress) -> bool:
        found = progress.found
        critical = any(
            case_id in found.regressions or found.tallies[case_id].candidate_trials >= FAILURES_IN_A_ROW
            for case_id in failed_critical(self._comparison, found)
        )
        # The drop may yet turn out to be all in regressions that the policy tolerates.
        may_be_excused = self._policy.max_regressions and progress.for_suspects
        suite = bool(found.suite and found.suite.significant and not may_be_excused)
        return critical or suite or not is_tolerated(len(found.regressions), self._policy)


def _is_widespread(found: Assessment) -> bool:
    return len(found.unconfirmed) >= len(found.tallies) / 4
