"""How often a gate that reuses the baseline's replies stops a release, and how many runs it pays for.

    python -m benchmarks.gate_reuse TRIALS.csv COSTS.csv [--gates 1000] [--seed 0] [--only touched|all|thin|sizes]

The files are those of benchmarks/gate.py. A paired trial that the change does not touch ends as the baseline's did, and
is free. A gate's paid runs include one for its live check.
"""

import random
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import NamedTuple

from benchmarks import gate
from benchmarks.gate import Agent, Draw, print_heading, print_row
from everdict.schemas.gate_decisions import GatePolicy, GateStep, TrialRequest
from scorecards.rules.gate.paired_planner import PairedPlanner
from scorecards.rules.gate.reruns import Batch
from scorecards.rules.gate.sides import CaseEvidence, Side, TrialEvidence

_TOUCHED_CASES = 10

Coupling = Callable[[float, float, bool, random.Random], tuple[bool, bool]]
"""This takes a case's rates on both sides and the baseline's verdict. It says if a trial is paid and passes."""


def every_trial(old: float, new: float, passed: bool, rng: random.Random) -> tuple[bool, bool]:
    return True, rng.random() < new


def some_trials(old: float, new: float, passed: bool, rng: random.Random) -> tuple[bool, bool]:
    """One trial in four takes the path that changed, and whatever the case loses, it loses there first."""
    share = max(0.25, 1 - new / old) if old else 0.25
    if rng.random() >= share:
        return False, passed
    return True, rng.random() < (new - (1 - share) * old) / share


def after_a_pass(old: float, new: float, passed: bool, rng: random.Random) -> tuple[bool, bool]:
    """The path that changed is one that mostly passed, so the touched trials are no fair sample of the baseline's."""
    of_passes, of_failures = 0.8, 0.1
    if rng.random() >= (of_passes if passed else of_failures):
        return False, passed
    touched = of_passes * old + of_failures * (1 - old)
    return True, rng.random() < (new - (1 - of_passes) * old) / touched


def opposite(old: float, new: float, passed: bool, rng: random.Random) -> tuple[bool, bool]:
    """The two trials disagree as often as their rates allow, which is the worst case for a test."""
    luck = rng.uniform(0, old) if passed else rng.uniform(old, 1)
    return True, 1 - luck < new


COUPLINGS: dict[str, Coupling] = {
    "Every trial": every_trial,
    "A quarter of the trials": some_trials,
    "Mostly those that passed": after_a_pass,
    "Every trial, and the pairs disagree all they can": opposite,
}


class Edit(NamedTuple):
    old: Agent
    new: Agent
    touched: set[str]


class Candidate:
    def __init__(self, edit: Edit, coupling: Coupling, baseline: Side, rng: random.Random) -> None:
        self._edit, self._coupling, self._baseline, self._rng = edit, coupling, baseline, rng
        self.paid = 1

    def batch(self, request: TrialRequest) -> Batch:
        old, new, touched = self._edit
        if not request.paired:
            self.paid += request.runs
            return (old if request.side == "baseline" else new).batch(request, self._rng)
        verdicts: dict[str, list[bool]] = {case_id: [] for case_id in request.case_ids}
        values = new.values(request.case_ids, request.trials, self._rng)
        free: dict[str, set[int]] = {case_id: set() for case_id in request.case_ids}
        for case_id in request.case_ids:
            for place in range(request.trials):
                number = request.first_trial + place
                is_paid, passed = False, bool(self._baseline.cases[case_id].trials[number].verdict)
                if case_id in touched:
                    is_paid, passed = self._coupling(old.rates[case_id], new.rates[case_id], passed, self._rng)
                verdicts[case_id].append(passed)
                if is_paid:
                    self.paid += 1
                    continue
                free[case_id].add(place)
                for metric, by_case in values.items():
                    by_case[case_id][place] = self._baseline.metrics[metric].values[case_id][number]
        return Batch(request, verdicts, values, free)

    def first_trials(self) -> Side:
        cases = list(self._edit.new.rates)
        batch = self.batch(TrialRequest(side="candidate", case_ids=cases, trials=1, first_trial=0, paired=True))
        return replace(
            self._baseline,
            trials=1,
            cases={key: CaseEvidence(key, "graders", [TrialEvidence(batch.verdicts[key][0])]) for key in cases},
            metrics={
                name: gate.series_of(series.direction, batch.values[name])
                for name, series in self._baseline.metrics.items()
            },
            free=batch.free,
        )


def run_gate(edit: Edit, coupling: Coupling, rng: random.Random, stored: int = 8, replayable: bool = False):
    """Says whether the gate stopped the change, and how many runs it paid for."""
    baseline = edit.old.side(stored, rng)
    candidate = Candidate(edit, coupling, baseline, rng)
    planner = PairedPlanner(baseline, candidate.first_trials(), GatePolicy(), replayable=replayable)
    batches: list[Batch] = []
    while isinstance(answer := planner.step(batches), GateStep):
        batches += map(candidate.batch, answer.requests)
    return answer.decision != "pass", candidate.paid


def cell(edit: Callable[[random.Random], Edit], coupling: Coupling, gates: int, seed: str, **baseline) -> str:
    rng = random.Random(seed)
    stops, paid = zip(*(run_gate(edit(rng), coupling, rng, **baseline) for _ in range(gates)), strict=True)
    return f"{fmean(stops):.1%} in {fmean(paid):.0f}"


def touching_some(draw: Draw, change: str, rng: random.Random) -> Edit:
    agent = draw(rng)
    touched = rng.sample(list(agent.rates), 0 if change == "Nothing touched" else _TOUCHED_CASES)
    rates = {}
    if change == "1 case broken":
        touched[0] = rng.choice([key for key, rate in agent.rates.items() if rate == max(agent.rates.values())])
        rates = {touched[0]: 0.0}
    elif change == "The 10 halved":
        rates = {case_id: agent.rates[case_id] / 2 for case_id in touched}
    return Edit(agent, replace(agent, rates=agent.rates | rates), set(touched))


def touching_all(draw: Draw, change: gate.Change, rng: random.Random) -> Edit:
    old, new = change(draw(rng), rng)
    return Edit(old, new, set(old.rates))


def print_some_touched(draw: Draw, gates: int, seed: int) -> None:
    changes = ["Nothing touched", "No worse", "1 case broken", "The 10 halved"]
    print_heading("Touched, in 10 cases", *changes)
    for name, coupling in COUPLINGS.items():
        edits = {change: partial(touching_some, draw, change) for change in changes}
        if coupling is after_a_pass:
            # A fifth of the passes are not touched, so no case can break for good.
            del edits["1 case broken"]
        cells = {change: cell(edit, coupling, gates, f"{seed}/{name}/{change}") for change, edit in edits.items()}
        print_row([name, *(cells.get(change, "") for change in changes)])


def print_all_touched(draw: Draw, gates: int, seed: int) -> None:
    print_heading("Every case touched after its first reply", "Stopped, and paid runs")
    for name, change in (gate.OF_VERDICTS | gate.OF_TAGS_AND_METRICS).items():
        print_row([name, cell(partial(touching_all, draw, change), every_trial, gates, f"{seed}/{name}")])


def print_false_alarms(gates: int, seed: int) -> None:
    print_heading("No worse, every case touched", "Cases", "Gates", *COUPLINGS)
    # A gate of 2,000 cases takes a hundred times as long to simulate.
    for cases, times in ((10, gates), (2000, max(gates // 20, 1))):
        for profile in gate.PROFILES:
            edit = partial(touching_all, gate.made_up_agent(profile, cases), gate.unchanged)
            cells = [cell(edit, one, times, f"{seed}/{profile}/{cases}/{name}") for name, one in COUPLINGS.items()]
            print_row([profile, f"{cases:,}", f"{times:,}", *cells])


def print_thin_baselines(draw: Draw, gates: int, seed: int) -> None:
    print_heading("Every case touched, with a thin baseline", *gate.OF_VERDICTS)
    for stored, replayable in ((3, False), (3, True), (1, True)):
        cells = [
            cell(partial(touching_all, draw, one), every_trial, gates, f"{seed}", stored=stored, replayable=replayable)
            for one in gate.OF_VERDICTS.values()
        ]
        print_row([f"{stored} stored, replayable" if replayable else f"{stored} stored", *cells])


def tables(of_verdicts: Draw, in_daily_use: Draw) -> dict[str, Callable[[int, int], None]]:
    return {
        "touched": partial(print_some_touched, of_verdicts),
        "all": partial(print_all_touched, in_daily_use),
        "thin": partial(print_thin_baselines, of_verdicts),
        "sizes": print_false_alarms,
    }


if __name__ == "__main__":
    gate.main(__doc__, tables)
