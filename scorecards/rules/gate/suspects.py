"""This module follows one case through ever more trials, until it is proven broken or no longer worth a run.

The sizes at which it is tested, and the share of alpha that each test gets, are fixed by the number of trials that
it started with. Its verdicts only say when to stop, which can lose a true alarm but never add a false one.
"""

from functools import lru_cache
from typing import NamedTuple

from scorecards.rules.gate.reruns import Reruns, Size
from scorecards.rules.gate.tallies import Tally, fisher_worse

_PAIRED_TRIALS = (4, 8, 16, 32)
_CANDIDATE_TRIALS = (*_PAIRED_TRIALS, 64)
TRIALS_TO_CLEAR = 4
_SUGGESTIVE_P = 0.01
# The last test has the most evidence, so alpha buys the most there.
_LAST_SHARE = 0.5
FAILURES_IN_A_ROW = 16
"""Where no test applies, so many show that something passes no more."""
WITHOUT_REPLAYS = 0.2
"""A replay may reach today's code, so this share of alpha tests a replayable baseline on its stored trials alone."""

_CRITICAL_TRIALS = 8
_CRITICAL_TRIALS_AFTER_A_FAILURE = 16
_CRITICAL_FAILURES = 5


class CaseRules(NamedTuple):
    alpha: float
    min_delta: float
    replayable: bool
    thin: bool
    """The baseline has few stored trials."""


class Standing(NamedTuple):
    wanted: Size | None = None
    proven_p: float | None = None
    unconfirmed: bool = False
    contradicted: bool = False
    """The baseline passed it, but has failed every replay."""


class Look(NamedTuple):
    size: Size
    alpha: float


@lru_cache(maxsize=256)
def case_looks(first: Size, alpha: float, replayable: bool) -> tuple[Look, ...]:
    """No alpha goes to a size at which even a total collapse would prove nothing."""
    # The candidate goes first alone, since that clears most suspects at half the cost.
    paired = [Size(0, TRIALS_TO_CLEAR), *(Size(count, count) for count in _PAIRED_TRIALS)]
    later = paired if replayable else [Size(0, count) for count in _CANDIDATE_TRIALS]
    *early, last = dict.fromkeys([first, *(first.at_least(size) for size in later)])
    for start, size in enumerate(early):
        share = alpha * (1 - _LAST_SHARE) / (len(early) - start)
        if _p_of_collapse(size) <= share:
            unused = [Look(size, 0) for size in early[:start]]
            return (*unused, *(Look(size, share) for size in early[start:]), Look(last, alpha * _LAST_SHARE))
    return (*(Look(size, 0) for size in early), Look(last, alpha if _p_of_collapse(last) <= alpha else 0))


def _p_of_collapse(size: Size) -> float:
    return fisher_worse(Tally(size.baseline, size.baseline, 0, size.candidate))


def follow_case(reruns: Reruns, case_id: str, rules: CaseRules) -> Standing:
    if not rules.replayable:
        return _follow(reruns, case_id, rules)
    with_replays = rules._replace(alpha=rules.alpha * (1 - WITHOUT_REPLAYS), thin=False)
    if (standing := _follow(reruns, case_id, with_replays)) != Standing():
        return standing
    replays, first = reruns.replays(case_id), reruns.first[case_id]
    if not replays or replays.count(1) / len(replays) >= first.baseline_rate / 2:
        return standing
    # The replays contradict the stored trials, so they are no reason to clear the case.
    stored_only = rules._replace(alpha=rules.alpha * WITHOUT_REPLAYS, replayable=False)
    standing = _follow(reruns, case_id, stored_only)
    if not standing.unconfirmed:
        return standing
    # One stored pass may have been luck. If so, one side or the other usually passes again.
    longest = Size(_PAIRED_TRIALS[-1], _CANDIDATE_TRIALS[-1])
    if 1 in replays or 1 in reruns.verdicts["candidate"][case_id]:
        return Standing()
    if reruns.has(case_id, longest):
        return Standing(unconfirmed=True, contradicted=True)
    return Standing(wanted=longest, contradicted=True)


def _follow(reruns: Reruns, case_id: str, rules: CaseRules) -> Standing:
    first, verdicts = reruns.first[case_id], reruns.verdicts["candidate"][case_id]
    looks = case_looks(Size(first.baseline_trials, first.candidate_trials), rules.alpha, rules.replayable)
    # Trials that were run for the suite can make a suspect of a case that passed at first.
    so_far = Tally(first.baseline_passed, first.baseline_trials, verdicts.count(1), len(verdicts))
    doubted = so_far.looks_broken or (first.baseline_rate == 1 and is_suspect(so_far))
    for index, look in enumerate(looks):
        if not reruns.has(case_id, look.size):
            return Standing(wanted=look.size)
        standing = _settled(reruns.tally(case_id, look.size), looks[index:], rules)
        if standing == Standing() and doubted and look.size.candidate < so_far.candidate_trials and look != looks[-1]:
            continue
        if standing:
            return standing
    raise AssertionError("The last look settles every case.")


@lru_cache(maxsize=2**14)
def _settled(tally: Tally, looks: tuple[Look, ...], rules: CaseRules) -> Standing | None:
    """`looks` starts with the present one."""
    if _proven(tally, looks[0], rules):
        return Standing(proven_p=fisher_worse(tally))
    if is_suspect(tally) and any(_proven(_at_worst(tally, look.size), look, rules) for look in looks[1:]):
        return None
    # Statistics cannot convict it. Still, a case that passes no more must not slip through.
    if tally.mostly_passed and tally.stopped_passing and (rules.thin or not looks[-1].alpha):
        return Standing(unconfirmed=True) if tally.candidate_trials >= FAILURES_IN_A_ROW else None
    return Standing()


def _proven(tally: Tally, look: Look, rules: CaseRules) -> bool:
    return fisher_worse(tally) <= look.alpha and tally.delta < 0 and -tally.delta >= rules.min_delta


def is_suspect(tally: Tally) -> bool:
    """One pass does not clear it: a case that now passes one time in five has one soon enough."""
    too_early = tally.mostly_passed and tally.candidate_passed < tally.candidate_trials < TRIALS_TO_CLEAR
    return too_early or tally.looks_broken or fisher_worse(tally) <= _SUGGESTIVE_P


def _at_worst(tally: Tally, size: Size) -> Tally:
    """Assumes that the baseline passes, and the candidate fails, in every trial up to that size."""
    passed = tally.baseline_passed + size.baseline - tally.baseline_trials
    return Tally(passed, size.baseline, tally.candidate_passed, size.candidate)


def follow_critical(before: bytes, now: bytes, can_run_more: bool) -> Standing | None:
    """Returns None if the case failed, which no statistics or tolerance excuse. `before` is empty for a new case."""
    failures = now[:_CRITICAL_TRIALS_AFTER_A_FAILURE].count(0)
    never_failed = 0 not in before
    if never_failed and failures >= _CRITICAL_FAILURES:
        return None
    trials = _CRITICAL_TRIALS_AFTER_A_FAILURE if failures else _CRITICAL_TRIALS
    unfinished = len(now) < trials
    if unfinished and can_run_more:
        return Standing(wanted=Size(0, trials))
    if 1 not in now and (never_failed or 1 in before):
        return None
    # With no more trials to come, a case that is on course for five failures must not pass.
    if unfinished and never_failed and failures >= 2 and failures / len(now) >= _CRITICAL_FAILURES / trials:
        return None if failures == _CRITICAL_FAILURES - 1 else Standing(unconfirmed=True)
    return Standing()
