"""How often the gates stop a release, and at what cost, on simulated agents.

    python benchmarks/gate.py TRIALS.csv COSTS.csv [--gates 1000] [--seed 0] [--only daily|promotions|gates|sizes]

TRIALS.csv has the columns system, case, trial and pass. Each system is an agent whose true pass rate on a case is the
one in the file. COSTS.csv has the columns system, case and cost_usd. Every gate draws its own baseline, and every cell
of a table has its own random stream.
"""

import argparse
import csv
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from everdict.schemas.gate_decisions import GateDecision, GatePolicy, GateStep, TrialRequest
from everdict.schemas.scores import Direction
from scorecards.rules.gate.planner import Planner, stored_gate
from scorecards.rules.gate.reruns import Batch
from scorecards.rules.gate.sides import CaseEvidence, Series, Side, TrialEvidence
from scorecards.rules.gate.suite import anchors_to_raise
from scorecards.rules.gate.tallies import Tally
from scorecards.rules.verdicts.policy import LADDER, stamp

Rates = dict[str, float]

_STAMP = stamp(LADDER)
_FAILED, _PASSED = TrialEvidence(False), TrialEvidence(True)
_TAGS = 5
_SCORE_DEVIATION = 0.15
_LOST_CASES = 6


@dataclass(frozen=True)
class Agent:
    """The truth about an agent. Without tags, scores and costs, a gate sees its verdicts alone."""

    rates: Rates
    tags: dict[str, list[str]] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    costs: dict[str, list[float]] = field(default_factory=dict)
    """The costs that a trial of each case can have, all as likely."""

    def verdicts(self, cases: Iterable[str], trials: int, rng: random.Random) -> dict[str, list[bool]]:
        return {case_id: [rng.random() < self.rates[case_id] for _ in range(trials)] for case_id in cases}

    def values(self, cases: Iterable[str], trials: int, rng: random.Random) -> dict[str, dict[str, list[float]]]:
        if not self.scores:
            return {}
        scores = {
            case_id: [min(1.0, max(0.0, rng.gauss(self.scores[case_id], _SCORE_DEVIATION))) for _ in range(trials)]
            for case_id in cases
        }
        return {"judge:quality": scores, "usd": {key: rng.choices(self.costs[key], k=trials) for key in cases}}

    def side(self, trials: int, rng: random.Random) -> Side:
        cases = {
            case_id: CaseEvidence(case_id, "graders", [_PASSED if passed else _FAILED for passed in verdicts])
            for case_id, verdicts in self.verdicts(self.rates, trials, rng).items()
        }
        metrics = {
            name: series_of("lower_is_better" if name == "usd" else "higher_is_better", values)
            for name, values in self.values(self.rates, trials, rng).items()
        }
        return _side(trials, cases=cases, metrics=metrics, tags=self.tags)

    def batch(self, request: TrialRequest, rng: random.Random) -> Batch:
        cases, trials = request.case_ids, request.trials
        return Batch(request, self.verdicts(cases, trials, rng), self.values(cases, trials, rng))


def series_of(direction: Direction | None, values: dict[str, list[float]]) -> Series:
    return Series(direction, values={case_id: tuple(trials) for case_id, trials in values.items()})


def _side(trials: int, **evidence) -> Side:
    seal = {"policy": LADDER, "stamp": _STAMP, "manifest": None, "judges": {}, "ingested": True}
    return Side(id="simulated", harness="simulated", trials=trials, **seal, **evidence)


Draw = Callable[[random.Random], Agent]
Change = Callable[[Agent, random.Random], tuple[Agent, Agent]]
"""Gives the agent of the baseline and that of the candidate."""


class Outcome(NamedTuple):
    decision: GateDecision
    extra_runs: int
    steps: int


def confirm(planner: Planner, old: Agent, new: Agent, rng: random.Random) -> Outcome:
    batches: list[Batch] = []
    steps = 0
    while isinstance(answer := planner.step(batches), GateStep):
        batches += [(old if request.side == "baseline" else new).batch(request, rng) for request in answer.requests]
        steps += 1
    return Outcome(answer, sum(batch.request.runs for batch in batches), steps)


class Gate(NamedTuple):
    label: str
    stored_trials: int
    replayable: bool = False
    confirms: bool = True

    @property
    def first_trials(self) -> int:
        return 1 if self.confirms else self.stored_trials

    def run(self, old: Agent, new: Agent, rng: random.Random) -> Outcome:
        baseline, candidate = old.side(self.stored_trials, rng), new.side(self.first_trials, rng)
        if not self.confirms:
            return Outcome(stored_gate(baseline, candidate, GatePolicy()), 0, 0)
        return confirm(Planner(baseline, candidate, GatePolicy(), replayable=self.replayable), old, new, rng)


def unchanged(agent: Agent, rng: random.Random) -> tuple[Agent, Agent]:
    return agent, agent


def one_case_falls_to(rate: float) -> Change:
    def change(agent: Agent, rng: random.Random) -> tuple[Agent, Agent]:
        best = max(agent.rates.values())
        chosen = rng.choice([case_id for case_id, old in agent.rates.items() if old == best])
        return agent, replace(agent, rates=agent.rates | {chosen: rate})

    return change


def drops_by(points: float) -> Change:
    def change(agent: Agent, rng: random.Random) -> tuple[Agent, Agent]:
        kept = max(0.0, 1 - points / 100 / fmean(agent.rates.values()))
        return agent, replace(agent, rates={case_id: rate * kept for case_id, rate in agent.rates.items()})

    return change


def six_cases_are_lost(whole_tag: bool) -> Change:
    """They are all the cases of their tag, or else some of its twenty."""

    def change(agent: Agent, rng: random.Random) -> tuple[Agent, Agent]:
        tag = rng.choice(list(agent.tags))
        lost = rng.sample(agent.tags[tag], _LOST_CASES)
        tags = agent.tags | {tag: lost} if whole_tag else agent.tags
        old, new = (replace(agent, tags=tags, rates=agent.rates | dict.fromkeys(lost, rate)) for rate in (0.5, 0.0))
        return old, new

    return change


def cost_doubles(agent: Agent, rng: random.Random) -> tuple[Agent, Agent]:
    return agent, replace(agent, costs={key: [2 * cost for cost in costs] for key, costs in agent.costs.items()})


def score_drops(agent: Agent, rng: random.Random) -> tuple[Agent, Agent]:
    return agent, replace(agent, scores={case_id: score - 0.1 for case_id, score in agent.scores.items()})


OF_VERDICTS: dict[str, Change] = {
    "Unchanged": unchanged,
    "1 case broken": one_case_falls_to(0),
    "1 case to 20%": one_case_falls_to(0.2),
    "-5 points": drops_by(5),
    "-10 points": drops_by(10),
}
OF_TAGS_AND_METRICS: dict[str, Change] = {
    "A tag of six cases, from 50% to 0": six_cases_are_lost(whole_tag=True),
    "Six of a tag's twenty cases, from 50% to 0": six_cases_are_lost(whole_tag=False),
    "Cost doubled": cost_doubles,
    "A score down 0.1": score_drops,
}
SUPPORTED = [
    Gate("confirming, 8 stored", 8),
    Gate("confirming, 1 stored, replayable", 1, replayable=True),
    Gate("confirming, 3 stored, replayable", 3, replayable=True),
]
OTHERS = [
    Gate("confirming, 1 stored, not replayable", 1),
    *(Gate(f"stored, {trials} a side", trials, confirms=False) for trials in (1, 3, 8)),
]
PROFILES: dict[str, Callable[[random.Random], float]] = {
    "steady": lambda rng: 0.99 if rng.random() < 0.9 else 0.01,
    "typical": lambda rng: rng.betavariate(0.45, 0.3),
    "coin-flip": lambda rng: 0.5,
}


def read_agents(path: Path) -> list[Rates]:
    verdicts: dict[str, dict[str, list[int]]] = {}
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["pass"]:
                verdicts.setdefault(row["system"], {}).setdefault(row["case"], []).append(int(row["pass"]))
    return [{case_id: fmean(trials) for case_id, trials in cases.items()} for cases in verdicts.values()]


def read_costs(path: Path) -> list[list[float]]:
    """For each case, what every system spent on it, in units of that system's median.

    The file has one trial of each, so the spread between systems stands in for the spread between trials.
    """
    by_system: dict[str, dict[str, float]] = {}
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["cost_usd"] and float(row["cost_usd"]):
                by_system.setdefault(row["system"], {})[row["case"]] = float(row["cost_usd"])
    by_case: dict[str, list[float]] = {}
    for costs in by_system.values():
        usual = median(costs.values())
        for case_id, cost in costs.items():
            by_case.setdefault(case_id, []).append(cost / usual)
    return list(by_case.values())


def with_tags_and_metrics(rates: Rates, costs: list[list[float]], rng: random.Random) -> Agent:
    shuffled = rng.sample(list(rates), len(rates))
    tags = {f"tag-{number}": shuffled[number::_TAGS] for number in range(_TAGS)}
    scores = {case_id: rng.uniform(0.5, 0.9) for case_id in rates}
    return Agent(rates, tags, scores, dict(zip(rates, rng.choices(costs, k=len(rates)), strict=True)))


def made_up_agent(profile: str, cases: int) -> Draw:
    return lambda rng: Agent({f"case-{number}": PROFILES[profile](rng) for number in range(cases)})


class Cell(NamedTuple):
    stopped: float
    runs: float
    steps: float
    most_steps: int


def simulate(gate: Gate, draw: Draw, change: Change, gates: int, seed: str) -> Cell:
    rng = random.Random(f"{seed}/{gate.label}")
    results = []
    for _ in range(gates):
        old, new = change(draw(rng), rng)
        decision, extra_runs, steps = gate.run(old, new, rng)
        results.append((decision.decision != "pass", len(new.rates) * gate.first_trials + extra_runs, steps))
    stops, all_runs, all_steps = zip(*results, strict=True)
    return Cell(fmean(stops), fmean(all_runs), fmean(all_steps), max(all_steps))


def refusals(agent: Agent, points: float, promotions: int, rng: random.Random) -> list[bool]:
    """Records one baseline after another, each so many points under the last, and says which were refused."""
    baseline = agent.side(8, rng)
    anchors = dict.fromkeys(agent.rates, baseline)
    refused = []
    for _ in range(promotions):
        _, agent = drops_by(points)(agent, rng)
        candidate = agent.side(8, rng)
        anchor = _anchor_side({case_id: side for case_id, side in anchors.items() if side is not baseline})
        planner = Planner(baseline, candidate, GatePolicy(), replayable=False, anchor=anchor)
        refused.append(confirm(planner, agent, agent, rng).decision.decision != "pass")
        if not refused[-1]:
            now = candidate.cases
            tallies = {key: Tally.of(side.cases[key].verdicts, now[key].verdicts) for key, side in anchors.items()}
            anchors |= dict.fromkeys(anchors_to_raise(tallies), candidate)
            baseline = candidate
    return refused


def _anchor_side(anchors: dict[str, Side]) -> Side:
    anchor = _side(8)
    for case_id, side in anchors.items():
        anchor.cases[case_id] = side.cases[case_id]
        for name, series in side.metrics.items():
            anchor.metrics.setdefault(name, Series(series.direction)).values[case_id] = series.values[case_id]
    return anchor


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_heading(*titles: str) -> None:
    print()
    print_row(titles)
    print_row("---" for _ in titles)


def print_daily_use(draw: Draw, gates: int, seed: int) -> None:
    print_heading("Change", "Stopped", "Runs", "Steps", "Most steps")
    for name, change in (OF_VERDICTS | OF_TAGS_AND_METRICS).items():
        cell = simulate(SUPPORTED[0], draw, change, gates, f"{seed}/{name}")
        print_row([name, f"{cell.stopped:.1%}", f"{cell.runs:.0f}", f"{cell.steps:.1f}", str(cell.most_steps)])


def print_promotions(draw: Draw, gates: int, seed: int) -> None:
    print_heading("Promotions", "Histories", "Result")
    rng = random.Random(f"{seed}/promotions")
    sinking = [any(refusals(draw(rng), 3, 5, rng)) for _ in range(max(1, gates // 5))]
    print_row(["Five, each 3 points down", str(len(sinking)), f"{fmean(sinking):.1%} stopped by the last"])
    steady = [fmean(refusals(draw(rng), 0, 50, rng)) for _ in range(max(1, gates // 10))]
    print_row(
        ["Fifty of an unchanged agent", str(len(steady)), f"{fmean(steady):.1%} refused, {max(steady):.0%} at worst"]
    )


def print_other_gates(draw: Draw, gates: int, seed: int) -> None:
    print_heading("Gate, on verdicts alone", *OF_VERDICTS, "Runs, unchanged")
    for gate in SUPPORTED + OTHERS:
        cells = [simulate(gate, draw, change, gates, f"{seed}/{name}") for name, change in OF_VERDICTS.items()]
        print_row([gate.label, *(f"{cell.stopped:.1%}" for cell in cells), f"{cells[0].runs:.0f}"])


def print_false_alarms(gates: int, seed: int) -> None:
    print_heading("Unchanged agent", "Cases", *(gate.label for gate in SUPPORTED))
    for cases in (10, 200, 2000):
        for profile in PROFILES:
            agent = made_up_agent(profile, cases)
            cells = [simulate(gate, agent, unchanged, gates, f"{seed}/{profile}/{cases}") for gate in SUPPORTED]
            print_row([profile, f"{cases:,}", *(f"{cell.stopped:.1%} ({cell.runs / cases:.1f})" for cell in cells)])


def tables(of_verdicts: Draw, in_daily_use: Draw) -> dict[str, Callable[[int, int], None]]:
    return {
        "daily": partial(print_daily_use, in_daily_use),
        "promotions": partial(print_promotions, in_daily_use),
        "gates": partial(print_other_gates, of_verdicts),
        "sizes": print_false_alarms,
    }


def main(description: str, tables_of: Callable[[Draw, Draw], dict[str, Callable[[int, int], None]]]) -> None:
    def of_verdicts(rng: random.Random) -> Agent:
        return Agent(rng.choice(agents))

    def in_daily_use(rng: random.Random) -> Agent:
        return with_tags_and_metrics(rng.choice(agents), costs, rng)

    printers = tables_of(of_verdicts, in_daily_use)
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trials", type=Path, help="CSV with the columns system, case, trial and pass")
    parser.add_argument("costs", type=Path, help="CSV with the columns system, case and cost_usd")
    parser.add_argument("--gates", type=int, default=1000, help="gates a cell")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=list(printers), help="print one table")
    options = parser.parse_args()
    agents, costs = read_agents(options.trials), read_costs(options.costs)
    print(f"The share of {options.gates:,} gates that did not pass. In brackets, the mean runs a case.")
    for name, print_table in printers.items():
        if options.only in (None, name):
            print_table(options.gates, options.seed)


if __name__ == "__main__":
    main(__doc__, tables)
