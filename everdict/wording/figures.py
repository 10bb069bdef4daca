"""This module words what moved between two scorecards, for the terminal, Markdown, JUnit and the dashboard."""

from collections.abc import Iterator
from typing import NamedTuple

from everdict.core.ids import is_derived
from everdict.core.metric_names import LATENCY, LEAST_MS, metric_label, metric_value
from everdict.core.text import counted, one_line
from everdict.schemas.diffs import CaseRates, Delta, MetricDelta, NamedCase, ScorecardDiff, Unit
from everdict.schemas.gate_decisions import GateEvidence
from everdict.wording.explanations import case_label, percent

FLAKY = "Only flaky"
_METRIC_OF_UNIT = {"ms": LATENCY, "usd": "usd"}
_COLOURS = {"worse": "yellow", "better": "green", "blocks": "red"}


class Figure(NamedTuple):
    name: str
    baseline: str
    now: str
    change: str
    reading: str
    """It is empty for a change that chance could have made."""

    @property
    def colour(self) -> str:
        return _COLOURS.get(self.reading, "")


class ChangedCases(NamedTuple):
    title: str
    effect: str
    cases: list[NamedCase]
    total: int


def figures(compared: GateEvidence | ScorecardDiff) -> Iterator[Figure]:
    """Yields the pass rate, each metric, and each tag that moved."""
    rate = compared.pass_rate
    if rate:
        yield _figure("Pass rate", rate, "rate")
    for metric in compared.metrics:
        if not _repeats(metric, rate) and not _is_nothing(metric):
            yield _figure(one_line(metric_label(metric.metric), 40), metric, metric.unit)
    for tag in compared.tags:
        if tag.moved or tag.blocks:
            yield _figure(f"Tag {one_line(tag.tag, 40)}", tag, "rate")


def figures_title(compared: GateEvidence | ScorecardDiff) -> str:
    """The figures cover only the cases that both sides have, so they can differ from a scorecard's own."""
    cases = compared.pass_rate.cases if compared.pass_rate else None
    return f"On {counted(cases, 'shared case')}" if cases else ""


def dataset_changes(compared: GateEvidence | ScorecardDiff) -> Iterator[ChangedCases]:
    changes = compared.changes
    for title, effect, name, cases in (
        ("Added", "not compared", "added", changes.added),
        ("Edited", "still compared", "edited", changes.edited),
        ("Reworded", "not compared", "reworded", changes.reworded),
        ("Graded differently", "not compared", "notRegraded", changes.not_regraded),
        ("Removed", "not compared", "removed", changes.removed),
    ):
        if cases:
            yield ChangedCases(title, effect, cases, compared.totals.get(f"changes.{name}", len(cases)))


def case_groups(evidence: GateEvidence) -> Iterator[tuple[str, list[CaseRates], int]]:
    for title, name in (("Broken", "broken"), ("May be broken", "suspects"), (FLAKY, "flaky")):
        if cases := getattr(evidence, name):
            yield title, cases, evidence.totals.get(name, len(cases))


def passes(case: CaseRates) -> tuple[str, str]:
    before = f"{round(case.baseline_rate * case.baseline_trials)}/{case.baseline_trials}"
    return before, f"{round(case.candidate_rate * case.candidate_trials)}/{case.candidate_trials}"


def task_and_id(case: NamedCase) -> str:
    label = case_label(case.case_id, case.task, 70)
    return f"{one_line(case.task, 70)} ({label})" if case.task and not is_derived(case.case_id) else label


def _repeats(metric: MetricDelta, rate: Delta | None) -> bool:
    """The one grader that decides every verdict would only say the pass rate again."""
    if rate is None or metric.unit != "rate":
        return False
    return percent(metric.baseline_mean) == percent(rate.baseline_mean) and metric.delta == rate.delta


def _is_nothing(metric: MetricDelta) -> bool:
    """An agent with no tools needs no row for its calls. A check that no trial passes is worth seeing."""
    return metric.unit != "rate" and metric.baseline_mean == metric.candidate_mean == 0 and not metric.blocks


def _figure(name: str, delta: Delta, unit: Unit) -> Figure:
    return Figure(
        name,
        _value(delta.baseline_mean, unit),
        _value(delta.candidate_mean, unit),
        _change(delta, unit),
        _reading(delta),
    )


def _value(value: float, unit: Unit) -> str:
    return percent(value) if unit == "rate" else metric_value(_METRIC_OF_UNIT.get(unit, ""), value)


def _change(delta: Delta, unit: Unit) -> str:
    if unit == "rate":
        return f"{delta.delta * 100:+z.1f} points"
    if unit == "ms" and abs(delta.delta) < LEAST_MS:
        return "+0%"
    if unit in ("usd", "tokens", "ms") and delta.baseline_mean > 0:
        return f"{delta.delta / delta.baseline_mean:+z,.0%}"
    # Rounding takes away what is left of a float's error when nothing changed.
    change = round(delta.delta, 9)
    return f"{'-' if change < 0 else '+'}{_value(abs(change), unit)}"


def _reading(delta: Delta) -> str:
    if delta.blocks:
        return "blocks"
    if not delta.moved:
        return ""
    return {"regressed": "worse", "improved": "better"}.get(delta.reading, "moved")
