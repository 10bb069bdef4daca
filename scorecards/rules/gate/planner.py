"""One gate decides from stored trials, and the other may first ask for trials that could change its decision.

docs/gating.md has the argument for their error rate.
"""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from everdict.core.text import counted
from everdict.schemas.diffs import SuiteTest
from everdict.schemas.gate_decisions import (
    BASELINE_TRIALS,
    GateDecision,
    GatePolicy,
    GateReason,
    GateStep,
    TrialRequest,
)
from scorecards.rules.gate.comparison import Comparison
from scorecards.rules.gate.decision import Assessment, conclude, refuse, unconfirmed_reasons
from scorecards.rules.gate.gaps import missing_verdicts, stands
from scorecards.rules.gate.reruns import Batch, Reruns, Size, combined
from scorecards.rules.gate.rounds import (
    Group,
    GroupStanding,
    Round,
    detectable_in_rounds,
    follow_group,
    groups_of,
    ladders,
    one_round,
    tested_groups,
    with_alphas,
)
from scorecards.rules.gate.sides import Side
from scorecards.rules.gate.suite import suite_test
from scorecards.rules.gate.suspects import FAILURES_IN_A_ROW, CaseRules, Standing, follow_case, follow_critical
from scorecards.rules.gate.tallies import Strata, Tally, case_tests, normal_two_sided
from scorecards.rules.gate.wording import RECORD_BASELINE, listed

CRASHES = "see whether the agent always crashes"
SUSPECTS = "tell broken cases from flaky ones"
GROUPS = "see whether the suite, a tag or a metric got worse"

_FEW_SUSPECTS = 3
_CONTROL_CASES = 4
_CONTROL_TRIALS = (1, 32)
_IF_BOTH_FAIL = (
    "Look for something that both sides use, such as an installed package, a key or a model. "
    f"If only the baseline is affected, record a new one: {RECORD_BASELINE}."
)


class _Gate:
    """This is what both gates share."""

    def __init__(self, baseline: Side, candidate: Side, policy: GatePolicy, anchor: Side | None) -> None:
        self.comparison = Comparison(baseline, candidate, policy)
        self.policy, self.anchor = policy, anchor
        self.refusal = refuse(self.comparison)
        self.lenient = stands(missing_verdicts(self.comparison))

    def reruns(self, batches: Iterable[Batch] = ()) -> Reruns:
        return Reruns(self.comparison, batches, self.anchor, self.lenient)

    def critical_cases(self, reruns: Reruns, can_run_more: bool) -> dict[str, Standing | None]:
        comparison = self.comparison
        standings = {}
        for case_id in sorted(comparison.critical - set(comparison.absent_critical)):
            before = b""
            if first := reruns.first.get(case_id):
                before = reruns.verdicts["baseline"][case_id][: first.baseline_trials]
            standings[case_id] = follow_critical(before, reruns.verdicts["candidate"][case_id], can_run_more)
        return standings

    def assess(
        self,
        reruns: Reruns,
        regressions: dict[str, float | None],
        unconfirmed: list[str],
        critical: dict[str, Standing | None],
        follow: Callable[[Group, float], GroupStanding],
        suite_of: Callable[[GroupStanding, float], SuiteTest | None],
    ) -> Assessment:
        """Adds the tests of groups to those of single cases."""
        excused = set(regressions) if len(regressions) <= self.policy.max_regressions else set()
        groups = tested_groups(groups_of(self.comparison, reruns.first), excused, self.anchor)
        groups = list(self._without_earlier_regressions(groups, self.policy.max_regressions - len(excused)))
        standings, suite = [], None
        for group, alpha in with_alphas(groups, self.policy.suite_alpha):
            standings.append(follow(group, alpha))
            if group.kind == "suite" and not group.from_anchor:
                suite = suite_of(standings[-1], alpha)
        failed = [case_id for case_id, standing in critical.items() if standing is None or case_id in regressions]
        doubted = [case_id for case_id, standing in critical.items() if standing and standing.unconfirmed]
        crashed = self.comparison.crashed_everywhere and True not in reruns.outcomes["candidate"]
        return Assessment(
            tallies=reruns.all_tallies(),
            regressions=regressions,
            failed_critical={case_id: reruns.observed("candidate", case_id) for case_id in failed},
            unconfirmed=list(dict.fromkeys([*unconfirmed, *doubted])),
            groups=standings,
            suite=suite,
            crashed_everywhere=crashed and not self.lenient,
            as_tested=not (excused or self.lenient),
        )

    def _without_earlier_regressions(self, groups: list[Group], tolerated: int) -> Iterator[Group]:
        """Cases that broke in an earlier promotion use up what is left of `maxRegressions`, so it never adds up."""
        broken = []
        if self.anchor and tolerated:
            for case_id in self.comparison.tallies:
                first, present = self.anchor.cases.get(case_id), self.comparison.verdicts["baseline"][case_id]
                if first and Tally.of(first.verdicts, present).looks_broken:
                    broken.append((Tally.of(first.verdicts, present).delta, case_id))
        excused = {case_id for _, case_id in heapq.nsmallest(tolerated, broken)}
        for group in groups:
            if not group.from_anchor:
                yield group
            elif cases := [case_id for case_id in group.cases if case_id not in excused]:
                yield group._replace(cases=cases)

    def suite(self, reruns: Reruns, standing: GroupStanding, rounds: list[Round]) -> SuiteTest | None:
        # Assumed verdicts may prove a drop, but they would make any other figure too good.
        if self.lenient and not standing.blocks:
            observed = Strata(self.comparison.tallies.values())
            return suite_test(observed, standing.alpha) if observed else None
        first = Strata(reruns.first[case_id] for case_id in standing.group.cases)
        test = suite_test(standing.reading.strata[0], standing.alpha)
        return test.model_copy(update={"detectable_drop": detectable_in_rounds(first, rounds)})


def together(standings: list[GroupStanding]) -> GroupStanding:
    for standing in standings:
        if standing.blocks:
            return standing
    return standings[0]._replace(wanted=combined(standing.wanted for standing in standings))


def stored_gate(baseline: Side, candidate: Side, policy: GatePolicy, anchor: Side | None = None) -> GateDecision:
    """This gate runs nothing. With one trial a side, any case that flips to a failure is a regression."""
    gate = _Gate(baseline, candidate, policy, anchor)
    if gate.refusal:
        return gate.refusal
    reruns = gate.reruns()
    strata = Strata(reruns.first.values())
    tests = case_tests(strata, policy)
    drops = {case_id: tally for case_id, tally in reruns.first.items() if tally.delta < 0}
    regressions: dict[str, float | None] = dict.fromkeys(drops)
    if gate.comparison.has_trials:
        regressions = {case_id: tests[tally].p for case_id, tally in drops.items() if tests[tally].significant}
    unconfirmed = [case_id for case_id, tally in drops.items() if tally.collapsed and case_id not in regressions]
    critical = gate.critical_cases(reruns, can_run_more=False)
    found = gate.assess(
        reruns,
        regressions,
        unconfirmed,
        critical,
        lambda group, alpha: follow_group(reruns, group, one_round(alpha)),
        lambda standing, alpha: gate.suite(reruns, standing, one_round(alpha)),
    )
    gains = [tally for tally in gate.comparison.tallies.values() if tally.delta > 0]
    if gate.comparison.has_trials:
        gains = [tally for tally in gains if tally in tests and tests[tally].significant]
        found.suppressed = {case_id for case_id, tally in drops.items() if tests[tally].fdr_suppressed}
    found.improvements = len(gains)
    return conclude(gate.comparison, found)


class Need(NamedTuple):
    purpose: str
    wanted: dict[str, Size]


class Progress(NamedTuple):
    found: Assessment
    for_suspects: dict[str, Size]
    contradicted: dict[str, Standing]


class Planner:
    """A planner holds only what follows from its arguments: a new one, given the same batches, answers the same."""

    def __init__(
        self, baseline: Side, candidate: Side, policy: GatePolicy, *, replayable: bool, anchor: Side | None = None
    ) -> None:
        self.gate = _Gate(baseline, candidate, policy, anchor)
        self.comparison, self._policy, self.replayable = self.gate.comparison, policy, replayable
        self._first = Size(baseline.trials, candidate.trials)

    def step(self, batches: Iterable[Batch] = (), budget: int | None = None) -> GateDecision | GateStep:
        """`batches` are in the order in which they were asked for. `budget` is for extra runs, theirs included."""
        if self.gate.refusal:
            return self.gate.refusal
        reruns = self.gate.reruns(batches)
        progress, left = self._progress(reruns), None if budget is None else budget - reruns.runs
        for need in self._needs(progress, reruns):
            if isinstance(need, GateReason):
                progress.found.obstacles = [need]
                break
            if requests := reruns.requests(need.wanted):
                step = GateStep(purpose=need.purpose, requests=requests)
                progress.found.obstacles = list(obstacles_to(step, reruns.given_up, step.runs, left))
                if not progress.found.obstacles:
                    return step
                break
        return conclude(self.comparison, progress.found)

    def _case_rules(self, rivals: int) -> CaseRules:
        policy = self._policy
        alpha = normal_two_sided(policy.z_threshold) if policy.fdr_alpha is None else policy.fdr_alpha / max(1, rivals)
        return CaseRules(alpha, policy.min_delta, self.replayable, thin=self._first.baseline < BASELINE_TRIALS)

    def follow_cases(self, reruns: Reruns, rivals: int) -> dict[str, Standing]:
        # A critical case shares its alpha only with the other critical ones.
        critical_ids, now = self.comparison.critical, reruns.verdicts["candidate"]
        ordinary, stricter = self._case_rules(rivals), self._case_rules(len(critical_ids))
        return {
            case_id: follow_case(reruns, case_id, stricter if case_id in critical_ids else ordinary)
            for case_id, tally in reruns.first.items()
            if tally.baseline_passed and 0 in now[case_id] and case_id in self.comparison.tallies
        }

    def _progress(self, reruns: Reruns) -> Progress:
        def ladders_of(group: Group, alpha: float) -> list[list[Round]]:
            return ladders(group, self._first, alpha, self.replayable)

        cases = self.follow_cases(reruns, rivals=len(reruns.first))
        critical = self.gate.critical_cases(reruns, can_run_more=True)
        contradicted = {case_id: case for case_id, case in cases.items() if case.contradicted}
        others = {case_id: case for case_id, case in cases.items() if not case.contradicted}
        found = self.gate.assess(
            reruns,
            {case_id: case.proven_p for case_id, case in cases.items() if case.proven_p is not None},
            [case_id for case_id, case in others.items() if case.unconfirmed],
            critical,
            lambda group, alpha: together([follow_group(reruns, group, one) for one in ladders_of(group, alpha)]),
            lambda standing, alpha: self.gate.suite(reruns, standing, ladders_of(standing.group, alpha)[0]),
        )
        found.extra_runs = reruns.runs
        wishes = ({key: one.wanted for key, one in some.items() if one and one.wanted} for some in (others, critical))
        return Progress(found, combined(wishes), contradicted)

    def _needs(self, progress: Progress, reruns: Reruns) -> Iterator[Need | GateReason]:
        """Finds what could still change the decision, cheapest first. Each is reached once those before it are met."""
        found = progress.found
        if self.is_blocked(progress):
            return
        if found.crashed_everywhere:
            each = Size(0, math.ceil(FAILURES_IN_A_ROW / len(found.tallies)))
            yield Need(CRASHES, dict.fromkeys(found.tallies, each))
            return
        yield Need(SUSPECTS, progress.for_suspects)
        if self.cannot_pass(found):
            return
        yield Need(GROUPS, combined(one.wanted for one in found.groups))
        yield from checks_of_replays(progress.contradicted, reruns)

    def cannot_pass(self, found: Assessment) -> bool:
        """An unconfirmed case rules out a pass. Rounds could make that a block, but not for a few cases' sake."""
        return stands(unconfirmed_reasons(self.comparison, found)) and len(found.unconfirmed) < len(found.tallies) / 4

    def is_blocked(self, progress: Progress) -> bool:
        found, tolerated = progress.found, self._policy.max_regressions
        if found.failed_critical or self.comparison.absent_critical or len(found.regressions) > tolerated:
            return True
        # A group's drop may yet turn out to be all in a few broken cases, which are worth naming, or in tolerated ones.
        suspects = len(progress.for_suspects)
        if suspects and (tolerated or suspects <= _FEW_SUSPECTS):
            return False
        return any(standing.blocks for standing in found.groups)


def checks_of_replays(contradicted: dict[str, Standing], reruns: Reruns) -> Iterator[Need | GateReason]:
    """A baseline that no longer does what it did makes every broken case look flaky."""
    purpose = "check that the baseline still works"
    if confirmed := [case_id for case_id, standing in contradicted.items() if standing.unconfirmed]:
        detail = (
            f"The baseline passed {listed(confirmed)}, but now both sides fail every trial, so replays are no evidence."
        )
        yield GateReason(kind="baseline_not_reproduced", detail=detail, advice=_IF_BOTH_FAIL, count=len(confirmed))
    # One confirmed case is enough to stop the gate, so a few go at a time.
    waiting = [(case_id, standing.wanted) for case_id, standing in contradicted.items() if standing.wanted]
    yield Need(purpose, dict(waiting[:_CONTROL_CASES]))
    if reruns.outcomes["baseline"] != {False}:
        return
    first = reruns.first
    passed = [case_id for case_id, tally in first.items() if tally.baseline_passed]
    surest = heapq.nlargest(_CONTROL_CASES, passed, key=lambda key: first[key].passed / first[key].trials)
    for count in _CONTROL_TRIALS:
        yield Need(purpose, {case_id: Size(first[case_id].baseline_trials + count, 0) for case_id in surest})
    detail = "Run again, the baseline fails every trial, even of cases that it used to pass."
    yield GateReason(kind="baseline_not_reproduced", detail=detail, advice=_IF_BOTH_FAIL)


def obstacles_to(
    step: GateStep, given_up: Callable[[TrialRequest], list[str]], runs: int, runs_left: int | None
) -> Iterator[GateReason]:
    """Finds what keeps a confirming gate from finishing. None of it may end in a pass."""
    for request in step.requests:
        if cases := given_up(request):
            detail = f"Further trials of the {request.side} keep ending with no verdict, on {listed(cases)}."
            advice = "Its provider or its sandbox may be down. Run the gate again once it is back."
            yield GateReason(kind="reruns_failed", detail=detail, advice=advice, count=len(cases))
    if runs_left is not None and runs > runs_left:
        detail = (
            f"The budget ran out before the gate could decide. It needed {counted(runs, 'more run')} "
            f"to {step.purpose}, and perhaps others after that."
        )
        advice = "Raise the budget and run it again."
        yield GateReason(kind="budget_exhausted", detail=detail, advice=advice, count=runs)
