"""A gate's decision in the gate's own words, less the lists of cases, which pages show as links."""

from collections import defaultdict
from typing import NamedTuple

from everdict.schemas.gate_decisions import GateDecision, GateReason
from everdict.wording.decisions import FIGURES_SHOWN, HEADLINES, with_advice
from everdict.wording.figures import Figure, case_groups, dataset_changes, figures, figures_title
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
            said.append(Statement(movement(suite) + f" {sensitivity(suite)}" * (self.decision.decision == "pass")))
        return said
