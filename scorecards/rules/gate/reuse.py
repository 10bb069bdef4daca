"""This module says what a change touched, what the gate paid, and what first differed from the baseline."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from everdict.core import limits
from everdict.core.text import counted
from everdict.schemas.reuse import Difference, ReuseReport, SharedDifference, TrialReuse

_MOST_NOTES = 5
_WORD = re.compile(r"\b[^\W\d]+\b")
_ENDING = Difference(place="the verdict, after the same replies and the same answer", diff="")


class MarkedTrial(NamedTuple):
    case_id: str
    number: int
    passed: bool
    agent: TrialReuse | None
    """This is None if the agent's calls are not known to have been offered the baseline's replies."""
    others: dict[str, TrialReuse | None]
    """These are its simulated user and the judges that called a model, by name."""

    @property
    def marks(self) -> list[TrialReuse]:
        return [marks for marks in (self.agent, *self.others.values()) if marks]

    @property
    def is_free(self) -> bool:
        return all(marks and marks.whole for marks in (self.agent, *self.others.values()))

    @property
    def reused_calls(self) -> int:
        return sum(marks.reused_calls for marks in self.marks)

    @property
    def difference(self) -> Difference | None:
        """What a user or a judge is shown differs by chance once anything before it was live."""
        if self.agent is None or self.agent.difference or not self.agent.whole:
            return self.agent.difference if self.agent else None
        for name, marks in self.others.items():
            if marks and marks.difference:
                return marks.difference.model_copy(update={"place": f"what {name} is asked"})
        return None


class Paid(NamedTuple):
    runs: int
    usd: float


def free_trials(trials: Iterable[MarkedTrial], first_trial: int = 0) -> dict[str, set[int]]:
    free: dict[str, set[int]] = defaultdict(set)
    for trial in trials:
        if trial.is_free:
            free[trial.case_id].add(trial.number - first_trial)
    return dict(free)


def reuse_report(
    trials: list[MarkedTrial], flipped: Collection[tuple[str, int]], broken: list[str], paid: Paid, has_unpaired: bool
) -> ReuseReport | None:
    """`flipped` names the trials whose verdict is not their partner's. `broken` has the worst case first."""
    marks = [one for trial in trials for one in trial.marks]
    if not marks:
        return None
    differing = [
        (trial, difference)
        for trial in trials
        if (difference := trial.difference or (_ENDING if trial.is_free and trial[:2] in flipped else None))
    ]
    notes = Counter(one.live_because for one in marks if one.live_because)
    report = ReuseReport(
        summary="",
        cases=len({trial.case_id for trial in trials}),
        touched_cases=len({trial.case_id for trial, _ in differing}),
        paid_runs=paid.runs,
        paid_usd=round(paid.usd, 9),
        free_runs=sum(trial.is_free for trial in trials),
        reused_usd=round(sum(one.reused_usd for one in marks), 9),
        reused_calls=sum(one.reused_calls for one in marks),
        live_calls=sum(one.live_calls for one in marks),
        checks=sum(one.checks for one in marks),
        notes=[note for note, _ in notes.most_common(_MOST_NOTES)],
        differences=_shared(differing, broken)[: limits.INLINE_ITEMS],
    )
    unknown = {trial.case_id for trial in trials if not (trial.agent and trial.agent.whole)}
    unknown -= {trial.case_id for trial, _ in differing}
    report.summary = _summary(report, len(unknown), has_unpaired)
    return report


def _shared(differing: list[tuple[MarkedTrial, Difference]], broken: list[str]) -> list[SharedDifference]:
    """Each case counts once, by a trial that failed if it has one."""
    ranks = {case_id: rank for rank, case_id in enumerate(broken)}
    ordered = sorted(differing, key=lambda one: (ranks.get(one[0].case_id, len(ranks)), one[0].passed, one[0].number))
    by_case: dict[str, Difference] = {}
    for trial, difference in ordered:
        by_case.setdefault(trial.case_id, difference)
    alike: dict[tuple[str, frozenset[str] | None], list[str]] = defaultdict(list)
    for case_id, difference in by_case.items():
        way = (difference.place, _changed_words(difference.diff))
        # The broken cases come first, and only they are told apart by what changed at a place.
        alike[way if case_id in ranks or way in alike else (difference.place, None)].append(case_id)
    shared = [
        SharedDifference(
            **dict(by_case[cases[0]]),
            case_id=cases[0],
            cases=len(cases),
            case_ids=cases[: limits.INLINE_ITEMS],
            broken=sum(case_id in ranks for case_id in cases),
        )
        for cases in alike.values()
    ]
    return sorted(shared, key=lambda one: (-one.broken, -one.cases))


def _changed_words(diff: str) -> frozenset[str]:
    """Returns the words that came, or else those that went. A word with a digit is likely to be a case's own."""
    old, new = (
        {word for line in diff.split("\n") if line.startswith(sign) for word in _WORD.findall(line)} for sign in "-+"
    )
    return frozenset(new - old or old - new)


def _summary(report: ReuseReport, unknown: int, has_unpaired: bool) -> str:
    """`unknown` counts the cases that were live for another reason than a difference."""
    paid = counted(report.paid_runs, "paid run")
    if report.checks:
        paid += f" and {counted(report.checks, 'live check')}"
    paid += f", {_dollars(report.paid_usd)}" if report.paid_usd else ""
    if not report.reused_calls:
        places: Counter[str] = Counter()
        for difference in report.differences:
            places[difference.place] += difference.cases
        if not places:
            return f"Nothing could be reused. {paid}."
        [(place, cases)] = places.most_common(1)
        where = "every case" if cases == report.cases else f"{cases:,} of {counted(report.cases, 'case')}"
        return f"Nothing could be reused. The first difference in {where} is {place}. {paid}."
    calls = f"{report.reused_calls:,} of {counted(report.reused_calls + report.live_calls, 'model call')}"
    if has_unpaired:
        # Nothing counts the calls of trials that have no partner, so a share would be too high.
        calls = counted(report.reused_calls, "model call")
    reused = f"{_dollars(report.reused_usd)} reused ({calls})" if report.reused_usd else f"{calls} reused"
    touched = f"This change touched {report.touched_cases:,} of {counted(report.cases, 'case')}"
    if unknown == report.cases:
        touched = "The agent ran live in every case"
    elif unknown:
        touched += f", and {unknown:,} more could not be replayed"
    return f"{touched}. {paid}; {reused}."


def _dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 0.1 else f"${usd:.4f}"
