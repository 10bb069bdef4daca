"""What a scorecard's page and its report both show."""

from collections.abc import Sequence
from typing import Any

from everdict.core.metric_names import metric_label
from everdict.schemas.gate_decisions import GateDecision
from everdict.schemas.scorecards import ScorecardRecord, ScorecardSummary
from everdict.schemas.summaries import MetricSummary
from everdict.wording.explanations import in_one_line
from everdict.wording.facts import facts
from everdict.wording.outcomes import final_outcome
from scorecards.pages.rulings import Ruling
from scorecards.pages.standings import Standing
from scorecards.records.grid import CaseRow, Cell

_HAVE_THEIR_OWN_CARD = ("Errors", "Flaky")


def overview_of(card: ScorecardRecord, standing: Standing) -> dict[str, Any]:
    current = [
        gate for gate in card.gates if not gate.candidate_scoring or gate.candidate_scoring.revision == card.revision
    ]
    decision = next((gate for gate in current if standing.gate and gate.id == standing.gate.id), None)
    return {
        "card": card,
        "ruling": decision and Ruling(decision),
        "standing": standing,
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
    """The newest of each baseline and result, less the passes that only agree with the one that is shown."""
    newest = {(gate.baseline, gate.decision): gate for gate in gates}
    if shown:
        newest.pop((shown.baseline, shown.decision), None)
    others = [Ruling(gate) for gate in reversed(newest.values())]
    if shown and shown.decision == "pass":
        return [other for other in others if other.decision.decision != "pass"]
    return others


def _minimum(card: ScorecardRecord) -> tuple[str, str] | None:
    """The tone and the words for a `minPassRate` that was not reached, whatever a gate said."""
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
    """Each case with the trial that is most worth opening, and what went wrong in it."""
    chosen = [row.first(outcome, "failed", "error", "unmeasured") for row in rows]
    return [
        (row, cell, in_one_line(cell.findings) if cell.findings and cell.outcome != "passed" else "")
        for row, cell in zip(rows, chosen, strict=True)
    ]
