"""What changed between trials of the same case and number, each judged under its own side's policy."""

from typing import NamedTuple, get_args

from everdict.schemas.diffs import CaseTransition, Change, MetricFlip
from scorecards.gate.caps import Sample
from scorecards.gate.comparison import Comparison
from scorecards.gate.sides import Check, TrialEvidence

_CHANGES: dict[tuple[bool | None, bool | None], Change] = {
    (True, False): "broke",
    (False, True): "fixed",
    (True, True): "same",
    (False, False): "same",
}

# Plain tuples, since most of them are counted but never served.
_Transition = tuple[str, int | None, bool | None, bool | None]
_Flip = tuple[str, int | None, Check, Check]


class Transitions(NamedTuple):
    by_change: dict[Change, Sample[_Transition]]
    broke: Sample[_Flip]
    fixed: Sample[_Flip]


def find_transitions(comparison: Comparison) -> Transitions:
    found = Transitions({change: Sample() for change in get_args(Change)}, Sample(), Sample())
    numbered, judged = comparison.has_trials, not comparison.unresolvable
    for case_id in comparison.shared:
        pairs = zip(comparison.baseline.cases[case_id].trials, comparison.candidate.cases[case_id].trials, strict=False)
        for number, (old, new) in enumerate(pairs):
            trial = number if numbered else None
            if judged:
                change = _CHANGES.get((old.verdict, new.verdict), "unmeasured")
                found.by_change[change].add((case_id, trial, old.verdict, new.verdict))
            if old.checks != new.checks:
                _add_flips(found, case_id, trial, old, new)
    return found


def _add_flips(found: Transitions, case_id: str, trial: int | None, old: TrialEvidence, new: TrialEvidence) -> None:
    before = {check.metric: check for check in old.checks}
    for check in new.checks:
        if check.metric in before and before[check.metric].passed != check.passed:
            (found.fixed if check.passed else found.broke).add((case_id, trial, before[check.metric], check))


def transition_shape(transition: _Transition) -> CaseTransition:
    case_id, trial, old, new = transition
    change = _CHANGES.get((old, new), "unmeasured")
    return CaseTransition(case_id=case_id, trial=trial, baseline=old, candidate=new, change=change)


def flip_shape(flip: _Flip) -> MetricFlip:
    case_id, trial, old, new = flip
    return MetricFlip(
        case_id=case_id,
        trial=trial,
        metric=new.metric,
        baseline=old.value,
        candidate=new.value,
        delta=new.value - old.value,
        pass_change="fixed" if new.passed else "broke",
    )
