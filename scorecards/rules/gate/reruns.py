"""This module holds every verdict and value that a gate has so far, and the trials that it still lacks."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from everdict.schemas.diffs import SideName
from everdict.schemas.gate_decisions import TrialRequest
from scorecards.rules.gate.comparison import Comparison
from scorecards.rules.gate.sides import Side, Values
from scorecards.rules.gate.tallies import Strata, Tally

MOST_SETBACKS = 3


class Batch(NamedTuple):
    """A batch is a request that has ended, however it ended."""

    request: TrialRequest
    verdicts: Mapping[str, Sequence[bool | None]]
    """A case's verdicts are in the order of its trials' numbers. A trial that is None or left out has no verdict."""
    values: Mapping[str, Mapping[str, Sequence[float | None]]] = {}
    """These are the values of each metric, by case."""
    free: Mapping[str, Collection[int]] = {}
    """These are the places, among each case's verdicts, of the trials that replayed whole."""


class Size(NamedTuple):
    """A size is a number of verdicts on each side. A case that started with more is read at its starting size."""

    baseline: int
    candidate: int

    def at_least(self, other: "Size") -> "Size":
        return Size(max(self.baseline, other.baseline), max(self.candidate, other.candidate))


FIRST = Size(0, 0)


class Reruns:
    """Tests read the first so many verdicts of a case, never all that there are.

    So it does not matter why a trial was run: one that a suspect needed can serve the suite without bias.

    With `lenient`, a first trial that has no verdict counts as the candidate would wish: as its own pass, or as the
    baseline's failure. A regression that is still found holds whichever way those trials would have gone.
    """

    def __init__(
        self, comparison: Comparison, batches: Iterable[Batch] = (), anchor: Side | None = None, lenient: bool = False
    ) -> None:
        self._comparison, self._anchor = comparison, anchor
        self.verdicts = {name: dict(verdicts) for name, verdicts in comparison.verdicts.items()}
        self.first = comparison.tallies
        self.lenient = lenient
        self._assumed: Counter[tuple[SideName, str]] = Counter()
        if lenient:
            self._assume_missing_verdicts()
        self._values: dict[tuple[str, str], list[float]] = {}
        self._attempts: Counter[tuple[SideName, str]] = Counter()
        self._setbacks: Counter[tuple[SideName, str]] = Counter()
        self.outcomes: dict[SideName, set[bool]] = {"baseline": set(), "candidate": set()}
        """This says which verdicts the extra trials of each side have had."""
        for batch in batches:
            self._add(batch)

    def _assume_missing_verdicts(self) -> None:
        for name, side in self._comparison.sides.items():
            for case_id, case in side.cases.items():
                if missing := len(case.trials) - len(self.verdicts[name][case_id]):
                    self.verdicts[name][case_id] += bytes([name == "candidate"] * missing)
                    self._assumed[name, case_id] = missing
        old, new = self.verdicts.values()
        self.first = {case_id: Tally.of(old[case_id], new[case_id]) for case_id in self._comparison.shared}

    def _add(self, batch: Batch) -> None:
        side, trials = batch.request.side, batch.request.trials
        for case_id in batch.request.case_ids:
            # A gate under another policy may have run a case that this one does not have.
            if case_id not in self.verdicts[side]:
                continue
            verdicts = bytes([verdict for verdict in batch.verdicts.get(case_id, ())[:trials] if verdict is not None])
            self.verdicts[side][case_id] += verdicts
            self._attempts[side, case_id] += trials
            self.outcomes[side].update(map(bool, verdicts))
            if 2 * len(verdicts) <= trials:
                self._setbacks[side, case_id] += 1
        if side == "candidate":
            for metric, by_case in batch.values.items():
                for case_id, values in by_case.items():
                    self._values.setdefault((metric, case_id), []).extend(one for one in values if one is not None)

    @property
    def runs(self) -> int:
        return self._attempts.total()

    def has(self, case_id: str, size: Size) -> bool:
        old, new = self.verdicts["baseline"], self.verdicts["candidate"]
        return len(new[case_id]) >= size.candidate and len(old.get(case_id, b"")) >= size.baseline

    def tallies(self, cases: list[str], sizes: Mapping[str, Size], from_anchor: bool) -> Strata:
        if not sizes and not from_anchor:
            return Strata([self.first[case_id] for case_id in cases])
        return Strata([self.tally(case_id, sizes.get(case_id, FIRST), from_anchor) for case_id in cases])

    def tally(self, case_id: str, size: Size, from_anchor: bool = False) -> Tally:
        """The verdicts must be in."""
        tally = first = self.first[case_id]
        if size != FIRST:
            old = self.verdicts["baseline"][case_id][: max(size.baseline, first.baseline_trials)]
            tally = Tally.of(old, self.verdicts["candidate"][case_id][: max(size.candidate, first.candidate_trials)])
        if from_anchor and self._anchor and (case := self._anchor.cases.get(case_id)) and (old := case.verdicts):
            return Tally(old.count(1), len(old), tally.candidate_passed, tally.candidate_trials)
        return tally

    def values(
        self, metric: str, cases: list[str], sizes: Mapping[str, Size], from_anchor: bool
    ) -> tuple[list[Values], list[Values]]:
        """Returns each case's values in the baseline or its anchor, and the candidate's up to the case's size."""
        old, new = (side.metrics[metric].values for side in self._comparison.sides.values())
        if from_anchor and self._anchor and metric in self._anchor.metrics:
            old = old | self._anchor.metrics[metric].values
        longer = {
            case_id: (*new[case_id], *self._values.get((metric, case_id), ()))[: size.candidate]
            for case_id, size in sizes.items()
            if size.candidate > len(new[case_id])
        }
        return [old[case_id] for case_id in cases], [longer.get(case_id) or new[case_id] for case_id in cases]

    def assumed(self, side: SideName, case_id: str) -> int:
        """Returns how many of a case's first trials have no verdict, and count as the candidate would wish."""
        return self._assumed[side, case_id]

    def replays(self, case_id: str) -> bytes:
        return self.verdicts["baseline"][case_id][self.first[case_id].baseline_trials :]

    def observed(self, side: SideName, case_id: str) -> bytes:
        """Returns every verdict that a trial really had."""
        first = self._comparison.verdicts[side][case_id]
        return first + self.verdicts[side][case_id][len(first) + self._assumed[side, case_id] :]

    def all_tallies(self) -> dict[str, Tally]:
        """These tallies are for people to read, not for tests."""
        rerun = {case_id for _, case_id in self._attempts if case_id in self._comparison.tallies}
        later = {key: Tally.of(self.observed("baseline", key), self.observed("candidate", key)) for key in rerun}
        return self._comparison.tallies | later

    def requests(self, wanted: Mapping[str, Size]) -> list[TrialRequest]:
        alike: dict[tuple[SideName, int, int], list[str]] = {}
        for case_id, size in sorted(wanted.items()):
            for (side, verdicts), count in zip(self.verdicts.items(), size, strict=True):
                if (lacking := count - len(verdicts.get(case_id, b""))) > 0:
                    used = self._stored_trials(side, case_id) + self._attempts[side, case_id]
                    alike.setdefault((side, used, lacking), []).append(case_id)
        return [
            TrialRequest(side=side, case_ids=cases, trials=trials, first_trial=used)
            for (side, used, trials), cases in sorted(alike.items())
        ]

    def _stored_trials(self, side: SideName, case_id: str) -> int:
        return len(self._comparison.sides[side].cases[case_id].trials)

    def given_up(self, request: TrialRequest) -> list[str]:
        """Returns its cases that have too often come back with no verdict for half of their trials or more."""
        return [case_id for case_id in request.case_ids if self._setbacks[request.side, case_id] >= MOST_SETBACKS]


def combined(wishes: Iterable[Mapping[str, Size]]) -> dict[str, Size]:
    """Returns the largest size that is wanted for each case."""
    wanted: dict[str, Size] = {}
    for wish in wishes:
        for case_id, size in wish.items():
            wanted[case_id] = size.at_least(wanted.get(case_id, FIRST))
    return wanted
