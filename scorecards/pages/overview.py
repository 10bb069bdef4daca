"""This module gathers what a scorecard's page and its report both show."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from everdict.core.metric_names import metric_label
from everdict.schemas.gate_decisions import GateDecision, GateReason
from everdict.schemas.scorecards import ScorecardRecord, ScorecardSummary
from everdict.schemas.summaries import MetricSummary
from everdict.wording.decisions import FIGURES_SHOWN, HEADLINES, with_advice
from everdict.wording.explanations import in_one_line
from everdict.wording.facts import facts
from everdict.wording.figures import Figure, case_groups, dataset_changes, figures, figures_title
from everdict.wording.fixes import fix_lists, fixes_caveat
from everdict.wording.outcomes import final_outcome
from everdict.wording.reuse import ShownDifference, shown_differences
from scorecards.pages.choices import models_of, names_of
from scorecards.pages.standings import Standing
from scorecards.records.grid import CaseRow, Cell
from scorecards.rules.gate.wording import got_worse, movement, sensitivity


class Statement(NamedTuple):
    text: str
    tolerated: bool = False


class Ruling(NamedTuple):
    decision: GateDecision

    @property
    def headline(self) -> str:
        return HEADLINES[self.decision.decision][0]

    @property
    def counts(self) -> list[tuple[str, int]]:
        evidence = self.decision.evidence
        changes = [(changed.title, changed.total) for changed in dataset_changes(evidence)]
        return [(title, total) for title, _, total in case_groups(evidence)] + changes

    @property
    def figures(self) -> list[Figure]:
        return list(figures(self.decision.evidence))[:FIGURES_SHOWN]

    @property
    def figures_title(self) -> str:
        return figures_title(self.decision.evidence)

    @property
    def differences(self) -> list[ShownDifference]:
        report = self.decision.evidence.reuse
        return shown_differences(report) if report else []

    @property
    def statements(self) -> list[Statement]:
        """Of the reasons that each name a case, the first of a kind stands for the rest."""
        suite, said = self.decision.evidence.suite, []
        alike: dict[object, list[GateReason]] = defaultdict(list)
        of_cases = {reason.kind for reason in self.decision.reasons if reason.case_id}
        for reason in self.decision.reasons:
            alike[reason.kind, reason.waived, reason.kind in of_cases or reason.detail].append(reason)
        for first, *rest in alike.values():
            more = sum(1 if reason.case_id else reason.count or 1 for reason in rest)
            text = f"{with_advice(first)} (And {more:,} more like it.)" if more else with_advice(first)
            if first.kind == "suite_regression" and suite:
                text = got_worse(suite)
            said.append(Statement(text, bool(first.waived)))
        if suite and not suite.significant:
            passed = self.decision.decision == "pass"
            said.append(Statement(f"{movement(suite)} {sensitivity(suite)}" if passed else movement(suite)))
        return said


_FIXES_SHOWN = 20
_HAVE_THEIR_OWN_CARD = ("Errors", "Flaky")


def overview_of(card: ScorecardRecord, standing: Standing) -> dict[str, Any]:
    current = [
        gate for gate in card.gates if not gate.candidate_scoring or gate.candidate_scoring.revision == card.revision
    ]
    decision = next((gate for gate in current if standing.gate and gate.id == standing.gate.id), None)
    promoted = [standing.baseline.scorecard] if standing.baseline else []
    return {
        "card": card,
        "model": models_of([card.id]).get(card.id),
        "names": names_of([*(gate.baseline for gate in card.gates), *promoted]),
        "ruling": decision and Ruling(decision),
        "standing": standing,
        "fix_lists": list(fix_lists(card.fixes, _FIXES_SHOWN)) if card.fixes else [],
        "fixes_caveat": card.fixes and fixes_caveat(card.fixes),
        "other_rulings": _others(current, decision),
        "overridden": [Ruling(gate) for gate in card.gates if gate.override],
        "scored_since": bool(card.gates) and not current,
        "minimum": _minimum(card),
        "rulings": [Ruling(gate) for gate in reversed(card.gates)],
        "cautions": [
            (label, *text)
            for label, text in (facts(card) if card.outcomes else ())
            if isinstance(text, tuple) and label not in _HAVE_THEIR_OWN_CARD
        ],
        "metrics": measured(card),
        "never_measured": [metric_label(metric.metric) for metric in card.summary or () if not metric.count],
        "without_verdict": _without_verdict(card),
        "took": card.settled_at and (card.settled_at - card.created_at).total_seconds(),
    }


def _others(gates: Sequence[GateDecision], shown: GateDecision | None) -> list[Ruling]:
    """Returns the newest of each baseline and result, less the passes that only agree with the one that is shown."""
    newest = {(gate.baseline, gate.decision): gate for gate in gates}
    if shown:
        newest.pop((shown.baseline, shown.decision), None)
    others = [Ruling(gate) for gate in reversed(newest.values())]
    if shown and shown.decision == "pass":
        return [other for other in others if other.decision.decision != "pass"]
    return others


def _minimum(card: ScorecardRecord) -> tuple[str, str] | None:
    """Returns the tone and the words for a `minPassRate` that was not reached, whatever a gate said."""
    bar, totals = card.orchestration.min_pass_rate, card.verdict_summary
    if not bar or not totals or card.status != "succeeded" or totals.passed / card.requested >= bar:
        return None
    outcome = final_outcome(card.model_copy(update={"gate": None, "decision": None}))
    return "bad" if outcome.result == "below_the_bar" else "warn", outcome.reason or ""


def measured(card: ScorecardSummary) -> list[MetricSummary]:
    """Those that can pass or fail come first."""
    return sorted((metric for metric in card.summary or () if metric.count), key=lambda metric: not metric.interval)


def _without_verdict(card: ScorecardRecord) -> dict[str, int]:
    if (outcomes := card.outcomes) is None:
        return {}
    counts = {
        "error": outcomes.infra_failed,
        "unmeasured": outcomes.unmeasured if card.orchestration.decides else 0,
        "cancelled": outcomes.cancelled,
        "not_run": outcomes.requested - outcomes.executed if card.settled_at or card.interrupted else 0,
    }
    return counts | {"total": sum(counts.values())}


def explained(rows: list[CaseRow], outcome: str = "") -> list[tuple[CaseRow, Cell, str]]:
    """Returns each case with the trial that is most worth opening, and what went wrong in it."""
    chosen = [row.first(outcome, "failed", "error", "unmeasured") for row in rows]
    return [
        (row, cell, in_one_line(cell.findings) if cell.findings and cell.outcome != "passed" else "")
        for row, cell in zip(rows, chosen, strict=True)
    ]
