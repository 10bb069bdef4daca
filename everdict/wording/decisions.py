"""This module words a gate's decision for the terminal, the reports and the pages."""

from everdict.schemas.gate_decisions import GateDecision, GateReason
from everdict.wording.figures import case_groups

HEADLINES = {
    "pass": ("Passed", "green"),
    "block": ("Blocked", "red"),
    "blocked_missing": ("Could not tell", "yellow"),
    "not_comparable": ("Not comparable", "yellow"),
}


FIGURES_SHOWN = 40


_REASONS_SHOWN = 10


_IN_THE_FIGURES = ("suite_regression", "tag_regression", "metric_regression")


def with_advice(reason: GateReason) -> str:
    return f"{reason.detail} {reason.advice}" if reason.advice else reason.detail


def main_reason(decision: GateDecision) -> str:
    # A decision that 0.1.0 stored has no figures, so only its summary says how far the pass rate moved.
    if decision.reason and decision.evidence.pass_rate:
        return with_advice(decision.reason)
    return decision.summary.removeprefix(f"{HEADLINES[decision.decision][0]}. ")


def other_reasons(decision: GateDecision) -> list[str]:
    """Returns the reasons that the main one, the figures and the lists of cases leave unsaid."""
    said = main_reason(decision)
    in_figures = _IN_THE_FIGURES if decision.evidence.pass_rate else ()
    unsaid = [reason for reason in decision.reasons if reason.detail not in said and reason.kind not in in_figures]
    listed = {case.case_id for _, cases, _ in case_groups(decision.evidence) for case in cases}
    return [
        f"{reason.detail} (Tolerated.)" if reason.waived else with_advice(reason)
        for reason in unsaid
        if reason.case_id not in listed
    ][:_REASONS_SHOWN]
