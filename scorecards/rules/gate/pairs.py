"""This module pairs each of the candidate's trials with the baseline's trial whose recorded replies it was offered.

The two trials of a pair may depend on each other in any way, but pairs are independent of each other. Trials that are
numbered past the baseline's have no partner and are live, so they are independent of the baseline too.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from statistics import fmean

from everdict.schemas.diffs import SideName
from everdict.schemas.gate_decisions import BASELINE_TRIALS, TrialRequest
from scorecards.rules.gate.comparison import Comparison
from scorecards.rules.gate.reruns import MOST_SETBACKS, Batch, Reruns
from scorecards.rules.gate.sides import Side
from scorecards.rules.gate.tallies import Tally

Numbered = dict[int, float]
"""This maps a trial's number to its verdict, or to its value of one metric."""


class Pairs:
    """A paired trial that ends with no verdict is asked for again under its own number, so it keeps its partner."""

    def __init__(
        self, comparison: Comparison, batches: Iterable[Batch], anchor: Side | None = None, lenient: bool = False
    ) -> None:
        self._comparison, self._anchor, self.lenient = comparison, anchor, lenient
        baseline, candidate = comparison.baseline, comparison.candidate
        self.most = min(baseline.trials, max(BASELINE_TRIALS, candidate.trials))
        """A case has this many pairs once all have run."""
        self.first = min(candidate.trials, self.most)
        self.cases = comparison.shared if lenient else list(comparison.tallies)
        self._old = {case_id: self._stored(baseline, case_id, if_missing=False) for case_id in self.cases}
        self._new = {case_id: self._stored(candidate, case_id, if_missing=True) for case_id in self.cases}
        self._free = {case_id: set(candidate.free.get(case_id, ())) for case_id in self.cases}
        self._values: dict[tuple[str, str], Numbered] = defaultdict(dict)
        self._setbacks: Counter[tuple[str, int]] = Counter()
        for batch in batches:
            self._add(batch)

    def _stored(self, side: Side, case_id: str, if_missing: bool) -> Numbered:
        trials = enumerate(side.cases[case_id].trials[: self._comparison.baseline.trials])
        if self.lenient:
            return {number: if_missing if trial.verdict is None else trial.verdict for number, trial in trials}
        return {number: trial.verdict for number, trial in trials if trial.verdict is not None}

    def _add(self, batch: Batch) -> None:
        first = batch.request.first_trial
        for case_id in batch.request.case_ids:
            # A gate under another policy may have run a case that this one does not have.
            if case_id not in self._new:
                continue
            verdicts = dict(enumerate(batch.verdicts.get(case_id, ()), first))
            for number in range(first, first + batch.request.trials):
                if (verdict := verdicts.get(number)) is None:
                    self._setbacks[case_id, number] += 1
                else:
                    self._new[case_id][number] = verdict
            self._free[case_id].update(first + offset for offset in batch.free.get(case_id, ()))
        for metric, by_case in batch.values.items():
            for case_id, values in by_case.items():
                self._values[metric, case_id] |= {first + at: one for at, one in enumerate(values) if one is not None}

    def lacking(self, case_id: str, pairs: int) -> list[int]:
        """Returns the numbers of the trials that the case still needs for so many pairs."""
        return [number for number in range(self.first, min(pairs, self.most)) if number not in self._new[case_id]]

    def has_cost_nothing(self, case_id: str) -> bool:
        return bool(self._new[case_id]) and self._new[case_id].keys() <= self._free[case_id]

    def touched(self, case_id: str) -> Numbered:
        """Returns the verdicts of the trials that did not replay whole, or that did and still ended differently."""
        old, free = self._old[case_id], self._free[case_id]
        return {key: new for key, new in self._new[case_id].items() if key not in free or new != old.get(key, new)}

    @cached_property
    def share_touched(self) -> float:
        return fmean([bool(self.touched(case_id)) for case_id in self.cases])

    def fails_on_the_same_replies(self, case_id: str) -> bool:
        return any(key in self._free[case_id] and not verdict for key, verdict in self.touched(case_id).items())

    def sides(self, case_id: str, metric: str | None = None, from_anchor: bool = False) -> tuple[Numbered, Numbered]:
        """Returns the verdicts, or a metric's values, of the baseline or its anchor, and those of the candidate."""
        anchor = self._anchor if from_anchor and self._anchor and case_id in self._anchor.cases else None
        if metric is None:
            return self._stored(anchor, case_id, if_missing=False) if anchor else self._old[case_id], self._new[case_id]
        before = self._comparison.baseline.metrics[metric]
        if anchor and metric in anchor.metrics and case_id in anchor.metrics[metric].values:
            before = anchor.metrics[metric]
        first = self._comparison.candidate.metrics[metric].by_number(case_id)
        return before.by_number(case_id), first | self._values.get((metric, case_id), {})

    def assumed(self, case_id: str) -> list[int]:
        """Returns the numbers of the pairs that lack a verdict, and so count as the candidate would wish."""
        if not self.lenient:
            return []
        sides = [side.cases[case_id].trials for side in self._comparison.sides.values()]
        missing = {number for trials in sides for number, trial in enumerate(trials) if trial.verdict is None}
        return sorted(missing & self._new[case_id].keys())

    def requests(self, wanted: Mapping[str, int]) -> list[TrialRequest]:
        alike: dict[tuple[int, int], list[str]] = defaultdict(list)
        for case_id, pairs in sorted(wanted.items()):
            for span in _spans(self.lacking(case_id, pairs)):
                alike[span].append(case_id)
        return [
            TrialRequest(side="candidate", case_ids=cases, trials=trials, first_trial=first, paired=True)
            for (first, trials), cases in sorted(alike.items())
        ]

    def given_up(self, request: TrialRequest) -> list[str]:
        numbers = range(request.first_trial, request.first_trial + request.trials)
        return [key for key in request.case_ids if any(self._setbacks[key, n] >= MOST_SETBACKS for n in numbers)]


def _spans(numbers: list[int]) -> list[tuple[int, int]]:
    """Returns the first number and the length of each unbroken run of numbers."""
    spans: list[tuple[int, int]] = []
    for number in numbers:
        if spans and sum(spans[-1]) == number:
            spans[-1] = (spans[-1][0], spans[-1][1] + 1)
        else:
            spans.append((number, 1))
    return spans


def tally_of(old: Numbered, new: Numbered) -> Tally:
    return Tally(int(sum(old.values())), len(old), int(sum(new.values())), len(new))


class LiveReruns(Reruns):
    """This holds the baseline's trials, and only those of the candidate that have no partner.

    A case enters `first` once it has `first_trials` live verdicts.
    """

    def __init__(self, comparison: Comparison, batches: Iterable[Batch], lenient: bool, first_trials: int) -> None:
        super().__init__(comparison, (), None, lenient)
        stored, live = dict(self.verdicts["baseline"]), self.verdicts["candidate"]
        for case_id, case in comparison.candidate.cases.items():
            paired = comparison.baseline.trials if case_id in self.first else 0
            live[case_id] = case._replace(trials=case.trials[paired:]).verdicts
        self._paired_cases = set(self.first)
        for batch in batches:
            self._add(batch)
        self.first = {
            case_id: Tally.of(stored[case_id], live[case_id][:first_trials])
            for case_id in self.first
            if len(live[case_id]) >= first_trials
        }

    def _stored_trials(self, side: SideName, case_id: str) -> int:
        stored = super()._stored_trials(side, case_id)
        return max(stored, self._comparison.baseline.trials) if case_id in self._paired_cases else stored
