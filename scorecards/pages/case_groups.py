"""This module lays out Compare's lists of cases."""

from collections.abc import Sequence
from typing import NamedTuple

from everdict.schemas.diffs import CaseRates, NamedCase
from everdict.schemas.gate_decisions import GateEvidence
from everdict.wording.figures import FLAKY, case_groups, passes
from scorecards.rules.gate import changes
from scorecards.rules.gate.changes import EveryChange

_AT_ONCE = 200
_OTHER_DROPS = "Also lower"
_TONES = dict.fromkeys((changes.BROKEN, changes.FAIL_NOW), "bad")
_TONES |= dict.fromkeys((changes.FIXED, changes.PASS_NOW, changes.RECOVERED), "good")


class CaseGroup(NamedTuple):
    title: str
    cases: Sequence[NamedCase]
    total: int
    effect: str = ""
    """A group of cases that changed in the dataset says whether they are still compared."""
    start: int = 0

    @property
    def ids(self) -> list[str]:
        return [case.case_id for case in self.cases]

    @property
    def flaky(self) -> bool:
        return "flaky" in self.title

    @property
    def tone(self) -> str:
        return "" if self.flaky or self.effect else _TONES.get(self.title, "warn")

    @property
    def folded(self) -> bool:
        return bool(self.effect) or self.title in (changes.HIGHER, changes.UNCHANGED)

    @property
    def rows(self) -> list[tuple[NamedCase, tuple[str, str] | None]]:
        shown = self.cases[self.start : self.start + _AT_ONCE]
        return [(case, passes(case) if isinstance(case, CaseRates) else None) for case in shown]

    @property
    def before(self) -> NamedCase | None:
        return self.cases[self.start - _AT_ONCE] if self.start else None

    @property
    def after(self) -> NamedCase | None:
        return self.cases[self.start + _AT_ONCE] if self.start + _AT_ONCE < len(self.cases) else None

    def opened_at(self, case_id: str | None) -> "CaseGroup":
        """A long list shows the page that has the chosen case, so a link to a case is also a link to its page."""
        place = self.ids.index(case_id) if case_id in self.ids else 0
        return self._replace(start=place - place % _AT_ONCE)


def groups_of(every: EveryChange, evidence: GateEvidence | None) -> list[CaseGroup]:
    """The gate's own groups know of its extra trials, so they come first. The others go by how each case moved."""
    titled = {case.case_id: (title, case) for title, cases in every.by_title.items() for case in cases}
    named = []
    for title, cases, total in case_groups(evidence) if evidence else ():
        if title == FLAKY:
            titled |= {case.case_id: _as_the_gate_saw(case, titled.get(case.case_id)) for case in cases}
        else:
            named.append(CaseGroup(title, cases, total))
    placed = {case_id for group in named for case_id in group.ids}
    rest = [(title, case) for title, case in titled.values() if case.case_id not in placed]
    if any(len(group.cases) < group.total for group in named):
        named = _continued(named, [case for _, case in rest if case.delta < 0])
        rest = [(title, case) for title, case in rest if case.delta >= 0]
    by_title = {title: [case for its_title, case in rest if its_title == title] for title in changes.TITLES}
    return named + [CaseGroup(title, cases, len(cases)) for title, cases in by_title.items() if cases]


def _as_the_gate_saw(case: CaseRates, first: tuple[str, CaseRates] | None) -> tuple[str, CaseRates]:
    if first and first[1].delta == case.delta and case.delta > 0:
        return first[0], case
    return changes.title_of(case, significant=False), case


def _continued(named: list[CaseGroup], drops: list[CaseRates]) -> list[CaseGroup]:
    """A decision stores only the start of a long list. The drops that it left out follow, where they surely belong."""
    short = [group for group in named if len(group.cases) < group.total]
    if len(short) == 1 and len(short[0].cases) + len(drops) == short[0].total:
        return [group._replace(cases=[*group.cases, *drops]) if group is short[0] else group for group in named]
    return [*named, CaseGroup(_OTHER_DROPS, drops, len(drops))] if drops else named
