"""What the gate says of two scorecards: its recorded decision, or else the one that it would make."""

from collections.abc import Iterator
from typing import NamedTuple

from everdict.schemas.diffs import CaseRates, ScorecardDiff
from everdict.schemas.gate_records import GateRecord
from everdict.wording.diffs import changed_cases
from everdict.wording.figures import case_groups, passes
from scorecards.gate.previews import preview_pair
from scorecards.models import Scorecard
from scorecards.pages.rulings import Ruling

_TONES = {"Broken": "bad", "Fail now": "bad", "Fixed": "good", "Pass now": "good"}


class CaseGroup(NamedTuple):
    title: str
    cases: list[tuple[CaseRates, str, str]]
    total: int

    @property
    def ids(self) -> list[str]:
        return [case.case_id for case, *_ in self.cases]

    @property
    def flaky(self) -> bool:
        return "flaky" in self.title

    @property
    def tone(self) -> str:
        return "" if self.flaky else _TONES.get(self.title, "warn")


class Pair(NamedTuple):
    diff: ScorecardDiff
    ruling: Ruling | None
    recorded: bool
    differing: list[Ruling]
    """These are the pair's other recorded decisions, where they came out otherwise."""

    def groups(self) -> list[CaseGroup]:
        """The gate's own groups know of its extra trials, so they come first. Flaky ones go last."""
        found = list(case_groups(self.ruling.decision.evidence)) if self.ruling else []
        placed = {case.case_id for _, cases, _ in found for case in cases}
        for title, (cases, total) in _other_changes(self.diff):
            if rest := [case for case in cases if case.case_id not in placed]:
                found.append((title, rest, total - len(cases) + len(rest)))
        groups = [CaseGroup(title, [(case, *passes(case)) for case in cases], total) for title, cases, total in found]
        return sorted(groups, key=lambda group: group.flaky)


def pair_of(baseline: Scorecard, candidate: Scorecard, gates: list[GateRecord]) -> Pair:
    """The `gates` are the candidate's decisions, oldest first."""
    preview = preview_pair(baseline, candidate)
    recorded = [gate for gate in gates if _is_of(gate, baseline, candidate)]
    if not recorded:
        return Pair(preview.diff, Ruling(preview.decision) if preview.decision else None, False, [])
    submitted = candidate.gates.filter(submitted=True).values_list("pk", flat=True).first()
    shown = next((gate for gate in recorded if gate.id == submitted), recorded[-1])
    differing = [Ruling(gate) for gate in recorded if gate.decision != shown.decision]
    return Pair(preview.diff, Ruling(shown), True, differing)


def _is_of(gate: GateRecord, baseline: Scorecard, candidate: Scorecard) -> bool:
    read = (gate.baseline, gate.baseline_scoring.revision, gate.candidate_scoring and gate.candidate_scoring.revision)
    return read == (baseline.id, baseline.revision, candidate.revision)


def _other_changes(diff: ScorecardDiff) -> Iterator[tuple[str, tuple[list[CaseRates], int]]]:
    yield from changed_cases(diff).items()
    if diff.trials:
        higher: list[CaseRates] = [case for case in diff.trials.cases if case.delta > 0 and not case.significant]
        yield "Higher, but it may only be flaky", (higher, len(higher))
