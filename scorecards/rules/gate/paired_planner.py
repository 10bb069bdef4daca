"""This module plans a gate whose candidate reused the baseline's replies. docs/reuse.md has its argument.

Pairs test the suite, the tags and the metrics. A single case has too few pairs to be proven broken among many, so its
pairs only make it a suspect, and live trials then test it as in any other gate.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping

from everdict.schemas.diffs import SuiteTest
from everdict.schemas.gate_decisions import BASELINE_TRIALS, GateDecision, GateReason, GateStep, TrialRequest
from scorecards.rules.gate.decision import Assessment, conclude
from scorecards.rules.gate.paired_rounds import PairReading, follow_pairs, looks_likely, pair_rounds, paired_suite_test
from scorecards.rules.gate.pairs import LiveReruns, Pairs, tally_of
from scorecards.rules.gate.planner import (
    CRASHES,
    GROUPS,
    SUSPECTS,
    Planner,
    Progress,
    checks_of_replays,
    obstacles_to,
    together,
)
from scorecards.rules.gate.reruns import FIRST, Batch, Size, combined
from scorecards.rules.gate.rounds import Group, GroupStanding, follow_group, ladders
from scorecards.rules.gate.suspects import FAILURES_IN_A_ROW, TRIALS_TO_CLEAR, Standing, is_suspect

_FIRST_SEARCH = 3
_OFTEN_TOUCHED = 0.25
"""From this share of touched cases, the others' trials are likely to be paid, so they first go to only a few pairs."""
_LIVE_TRIALS_OF_A_SUSPECT = 16
_PAIRS_SHARE_OF_A_THIN_BASELINE = 0.5


class _Trials:
    """These are three views of a gate's trials: all of them, the pairs, and the live ones."""

    def __init__(self, planner: Planner, batches: list[Batch]) -> None:
        gate, unpaired = planner.gate, [batch for batch in batches if not batch.request.paired]
        self.all = gate.reruns(batches)
        self.pairs = Pairs(gate.comparison, [one for one in batches if one.request.paired], gate.anchor, gate.lenient)
        of_a_suspect = _LIVE_TRIALS_OF_A_SUSPECT if self.pairs.most >= BASELINE_TRIALS else TRIALS_TO_CLEAR
        self.first_live = Size(0, of_a_suspect)
        self.live_of_cases = LiveReruns(gate.comparison, unpaired, gate.lenient, of_a_suspect)
        self.live_of_groups = LiveReruns(gate.comparison, unpaired, gate.lenient, 1)


class _Wanted:
    """These are the pairs and the live trials that cases should be taken to."""

    def __init__(self, trials: _Trials) -> None:
        self._trials = trials
        self.pairs: dict[str, int] = {}
        self.live: dict[str, Size] = {}

    def add_pairs(self, case_id: str, pairs: int) -> None:
        self.pairs[case_id] = max(pairs, self.pairs.get(case_id, 0))

    def add_live(self, sizes: Mapping[str, Size]) -> None:
        self.live = combined([self.live, sizes])

    def add_any(self, case_id: str, trials: int) -> None:
        """Pairs come first, since they may be free."""
        paired = self._trials.pairs.most if case_id in self._trials.all.first else 0
        if paired and self._trials.pairs.lacking(case_id, trials):
            self.add_pairs(case_id, trials)
        elif (lacking := trials - len(self._trials.all.verdicts["candidate"][case_id])) > 0:
            had = len(self._trials.live_of_cases.verdicts["candidate"][case_id])
            self.live[case_id] = Size(0, had + lacking).at_least(self.live.get(case_id, FIRST))

    def requests(self, only: Collection[str] | None = None) -> list[TrialRequest]:
        pairs = {case_id: count for case_id, count in self.pairs.items() if only is None or case_id in only}
        live = {case_id: size for case_id, size in self.live.items() if only is None or case_id in only}
        return self._trials.pairs.requests(pairs) + self._trials.live_of_cases.requests(live)


class PairedPlanner(Planner):
    def step(self, batches: Iterable[Batch] = (), budget: int | None = None) -> GateDecision | GateStep:
        if self.gate.refusal:
            return self.gate.refusal
        trials = _Trials(self, list(batches))
        for_cases, for_groups = _Wanted(trials), _Wanted(trials)
        progress = self._assess(trials, for_cases, for_groups)
        found = progress.found
        for need in self._paired_needs(progress, trials, for_cases, for_groups):
            if isinstance(need, GateReason):
                found.obstacles = [need]
                break
            if need.requests:
                found.obstacles = list(self._obstacles(need, trials, budget))
                if not found.obstacles:
                    return need
                break
        return conclude(self.comparison, found)

    def _obstacles(self, step: GateStep, trials: _Trials, budget: int | None) -> Iterator[GateReason]:
        """Only paid runs count against a budget. Those that may well be free still need a budget that is not spent."""
        paid = sum(
            request.trials
            for request in step.requests
            for case_id in request.case_ids
            if not (request.paired and trials.pairs.has_cost_nothing(case_id))
        )

        def given_up(request: TrialRequest) -> list[str]:
            return (trials.pairs if request.paired else trials.live_of_cases).given_up(request)

        return obstacles_to(step, given_up, max(paid, 1), None if budget is None else budget - trials.all.runs)

    def _assess(self, trials: _Trials, for_cases: _Wanted, for_groups: _Wanted) -> Progress:
        pairs = trials.pairs
        cases = self.follow_cases(trials.live_of_cases, rivals=len(trials.all.first))
        for case_id in self.comparison.tallies:
            _screen(trials, case_id, for_cases)
        others = {case_id: case for case_id, case in cases.items() if not case.contradicted}
        for_cases.add_live({case_id: case.wanted for case_id, case in others.items() if case.wanted})
        found = self.gate.assess(
            trials.all,
            {case_id: case.proven_p for case_id, case in cases.items() if case.proven_p is not None},
            [case_id for case_id, case in others.items() if case.unconfirmed],
            self._critical_cases(trials, for_cases),
            lambda group, alpha: self._follow(trials, group, alpha, for_groups),
            lambda standing, alpha: self._suite(trials, standing, alpha),
        )
        found.extra_runs = trials.all.runs
        found.doubted = set(filter(pairs.fails_on_the_same_replies, self.comparison.tallies))
        found.untouched = {case_id for case_id in self.comparison.tallies if not pairs.touched(case_id)}
        if not self.gate.lenient:
            found.read = lambda group: PairReading(group, pairs, pairs.most)
        urgent = [key for key in [*for_cases.pairs, *for_cases.live] if self._is_urgent(key, found)]
        return Progress(
            found, dict.fromkeys(urgent, FIRST), {case_id: case for case_id, case in cases.items() if case.contradicted}
        )

    def _is_urgent(self, case_id: str, found: Assessment) -> bool:
        """A case that still passes at times is dear to prove, so it waits for the groups, which may block first."""
        if case_id in self.comparison.critical or self.comparison.policy.max_regressions:
            return True
        if any(standing.blocks for standing in found.groups) and found.tallies[case_id].baseline_rate < 1:
            return False
        return not found.tallies[case_id].candidate_passed

    def _critical_cases(self, trials: _Trials, wanted: _Wanted) -> dict[str, Standing | None]:
        standings = self.gate.critical_cases(trials.all, can_run_more=True)
        for case_id, standing in standings.items():
            is_paired = case_id in trials.all.first
            if is_paired and not trials.pairs.touched(case_id):
                # It does just what it did in the baseline, whose own failures must not send it to live trials.
                standings[case_id] = Standing()
            elif standing and standing.wanted:
                wanted.add_any(case_id, standing.wanted.candidate)
        return standings

    def _pairs_alpha(self, trials: _Trials, group: Group, alpha: float) -> float:
        """A thin baseline has too few pairs, so the rest of alpha goes to live trials."""
        if trials.pairs.most >= BASELINE_TRIALS or group.metric or group.from_anchor:
            return alpha
        return alpha * _PAIRS_SHARE_OF_A_THIN_BASELINE

    def _follow(self, trials: _Trials, group: Group, alpha: float, wanted: _Wanted) -> GroupStanding:
        pairs, live, of_pairs = trials.pairs, trials.live_of_groups, self._pairs_alpha(trials, group, alpha)
        standing = follow_pairs(pairs, group, pair_rounds(pairs, of_pairs))
        for case_id, size in standing.wanted.items():
            wanted.add_pairs(case_id, size.candidate)
        if standing.blocks or standing.wanted or of_pairs == alpha:
            return standing
        if not looks_likely(group, PairReading(group, pairs, pairs.most), bar=0.5):
            return standing
        if not all(case_id in live.first for case_id in group.cases):
            wanted.add_live(dict.fromkeys(group.cases, Size(0, 1)))
            return standing
        sets_of_rounds = ladders(group, Size(self.comparison.baseline.trials, 1), alpha - of_pairs, self.replayable)
        of_live = together([follow_group(live, group, rounds) for rounds in sets_of_rounds])
        wanted.add_live(of_live.wanted)
        return of_live if of_live.blocks else standing

    def _suite(self, trials: _Trials, standing: GroupStanding, alpha: float) -> SuiteTest | None:
        if self.gate.lenient and not standing.blocks:
            return self.gate.suite(trials.all, standing, [])
        rounds = pair_rounds(trials.pairs, self._pairs_alpha(trials, standing.group, alpha))
        return paired_suite_test(trials.pairs, standing, rounds)

    def _paired_needs(
        self, progress: Progress, trials: _Trials, for_cases: _Wanted, for_groups: _Wanted
    ) -> Iterator[GateStep | GateReason]:
        found = progress.found
        # The search comes before any decision, so that the decision can say which cases the change touched.
        yield GateStep(purpose="find the trials that the change touched", requests=_search(trials.pairs))
        if self.is_blocked(progress):
            return
        if found.crashed_everywhere:
            yield GateStep(purpose=CRASHES, requests=_crashes(trials, found))
            return
        yield GateStep(purpose=SUSPECTS, requests=for_cases.requests(only=progress.for_suspects))
        if self.cannot_pass(found):
            return
        yield GateStep(purpose=GROUPS, requests=for_groups.requests())
        yield GateStep(purpose=SUSPECTS, requests=for_cases.requests())
        for need in checks_of_replays(progress.contradicted, trials.live_of_cases):
            if isinstance(need, GateReason):
                yield need
            else:
                yield GateStep(purpose=need.purpose, requests=trials.live_of_cases.requests(need.wanted))


def _search(pairs: Pairs) -> list[TrialRequest]:
    """A change may touch only the trials that took one path, so one free pair does not clear a case."""
    free = list(filter(pairs.has_cost_nothing, pairs.cases))
    if pairs.share_touched < _OFTEN_TOUCHED:
        return pairs.requests(dict.fromkeys(free, pairs.most))
    return pairs.requests({key: _FIRST_SEARCH if pairs.lacking(key, _FIRST_SEARCH) else pairs.most for key in free})


def _crashes(trials: _Trials, found: Assessment) -> list[TrialRequest]:
    wanted = _Wanted(trials)
    for case_id in found.tallies:
        wanted.add_any(case_id, math.ceil(FAILURES_IN_A_ROW / len(found.tallies)))
    return wanted.requests()


def _screen(trials: _Trials, case_id: str, wanted: _Wanted) -> None:
    """A case whose touched trials fail gets more pairs, and then its first live trials if it still looks broken."""
    pairs = trials.pairs
    touched, (old, new) = pairs.touched(case_id), pairs.sides(case_id)
    if all(touched.values()) or case_id in trials.live_of_cases.first:
        return
    tally = tally_of(old, touched)
    if not (is_suspect(tally) or (tally.baseline_rate == 1 and tally.candidate_rate <= 0.5)):
        return
    if pairs.lacking(case_id, TRIALS_TO_CLEAR):
        wanted.add_pairs(case_id, TRIALS_TO_CLEAR)
    elif any(new.values()) and pairs.lacking(case_id, pairs.most):
        wanted.add_pairs(case_id, pairs.most)
    elif is_suspect(tally_of(old, new)):
        wanted.add_live({case_id: trials.first_live})
