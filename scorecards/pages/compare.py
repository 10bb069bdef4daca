"""Two scorecards: the decision, the cases that changed, and the two transcripts of one of them."""

from typing import Any, NamedTuple

from django.http import HttpResponse

from everdict.cli import decisions
from everdict.errors import BadRequest, Conflict, NoBaseline
from everdict.pages.table import Pages
from everdict.pages.transcript import PAGE, Extent
from everdict.pages.visit import Visit
from everdict.schemas.base import parse
from everdict.schemas.diffs import CaseRates, ScorecardDiff
from everdict.schemas.gates import GateDecision
from everdict.schemas.gating import GateRecord, GateRequest
from everdict.schemas.scorecards import ScorecardFilter, ScorecardSummary
from scorecards.api import gates, runs
from scorecards.api.scorecards import list_scorecards
from scorecards.gate.wording import why_they_differ
from scorecards.gating.baselines import find_baseline
from scorecards.gating.previews import preview_pair
from scorecards.gating.records import decisions_of
from scorecards.models import Scorecard
from scorecards.pages.choices import with_synopses
from scorecards.pages.results import ResultView
from scorecards.pages.rulings import Ruling
from scorecards.reading.grid import case_row
from scorecards.reading.scorecards import find_scorecard, summary_of

pages = Pages("compare")
_HALF_A_PAGE = Extent(60, PAGE.text_chars, PAGE.chars // 2)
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


@pages.add("GET", "scorecards/compare", needs="scorecards:read")
def compare(visit: Visit) -> HttpResponse:
    context: dict[str, Any] = {}
    if visit.query["candidate"]:
        candidate = find_scorecard(visit.caller, visit.query["candidate"])
        context["candidate"] = summary_of(candidate)
        try:
            if visit.query["baseline"]:
                baseline = find_baseline(visit.caller, visit.query["baseline"], candidate)
                context["baseline"] = summary_of(baseline)
                context |= _comparison(visit, baseline, candidate)
        except (BadRequest, Conflict, NoBaseline) as error:
            context["refusal"] = error.message
    choices = with_synopses(_choices(visit, context.get("baseline"), context.get("candidate")))
    ungraded = {card.id for card, synopsis in choices if synopsis.get("decides") is False}
    return visit.render("compare", choices=choices, ungraded=ungraded, **context)


def _choices(visit: Visit, baseline: ScorecardSummary | None, candidate: ScorecardSummary | None) -> list[Any]:
    """The newest, those of the candidate's dataset first."""
    datasets = [candidate.dataset.id, None] if candidate else [None]
    newest = [
        card
        for dataset in datasets
        for card in visit.call(list_scorecards, ScorecardFilter(status="succeeded", dataset=dataset, limit=40)).items
    ]
    return list({card.id: card for card in (*newest, baseline, candidate) if card}.values())


def _comparison(visit: Visit, baseline: Scorecard, candidate: Scorecard) -> dict[str, Any]:
    preview = preview_pair(baseline, candidate)
    recorded = [gate for gate in decisions_of(candidate) if _is_of(gate, baseline, candidate)]
    decision = recorded[-1] if recorded else preview.decision
    groups = _groups(preview.diff, decision)
    changed = [case for group in groups for case, *_ in group.cases]
    case_id = visit.query["case"] or next((case.case_id for case in changed), None)
    gained = any(case.case_id == case_id and case.delta > 0 for case in changed)
    return {
        "diff": preview.diff,
        "ruling": decision and Ruling(decision),
        "confirming": candidate.gating,
        "recorded": bool(recorded),
        "differing": [Ruling(gate) for gate in recorded if gate.decision != recorded[-1].decision],
        "cautions": list(decisions.cautions(preview.diff)),
        "suite": preview.diff.suite and decisions.suite_in_words(preview.diff.suite),
        "caveat": preview.diff.suite and why_they_differ(preview.diff.suite),
        "groups": groups,
        "case_id": case_id,
        "sides": case_id
        and [
            _side(visit, "baseline", baseline, case_id, "failed" if gained else "passed"),
            _side(visit, "candidate", candidate, case_id, "passed" if gained else "failed"),
        ],
    }


def _is_of(gate: GateRecord, baseline: Scorecard, candidate: Scorecard) -> bool:
    read = (gate.baseline, gate.baseline_scoring.revision, gate.candidate_scoring and gate.candidate_scoring.revision)
    return read == (baseline.id, baseline.revision, candidate.revision)


def _groups(diff: ScorecardDiff, decision: GateDecision | None) -> list[CaseGroup]:
    """The gate's own groups, which know of its extra trials, and then whatever else changed. Flaky ones go last."""
    found = list(decisions.case_groups(decision.evidence)) if decision else []
    placed = {case.case_id for _, cases, _ in found for case in cases}
    further = decisions.changed_cases(diff)
    if diff.trials:
        higher: list[CaseRates] = [case for case in diff.trials.cases if case.delta > 0 and not case.significant]
        further["Higher, but it may only be flaky"] = (higher, len(higher))
    for title, (cases, total) in further.items():
        if rest := [case for case in cases if case.case_id not in placed]:
            found.append((title, rest, total - len(cases) + len(rest)))
    groups = [
        CaseGroup(title, [(case, *decisions.passes(case)) for case in cases], total) for title, cases, total in found
    ]
    return sorted(groups, key=lambda group: group.flaky)


def _side(visit: Visit, name: str, card: Scorecard, case_id: str, telling: str) -> dict[str, Any]:
    """`telling` is the outcome that shows the change, unless the address names a trial."""
    side: dict[str, Any] = {"name": name, "row": (row := case_row(card, case_id))}
    if row:
        named = (cell for cell in row.cells if str(cell.number) == visit.query[f"{name}Trial"])
        side["cell"] = cell = next(named, row.first(telling))
        if cell.run_id and (result := visit.call(runs.get_run, cell.run_id).result):
            side["view"] = ResultView(result, extent=_HALF_A_PAGE)
    return side


@pages.add("POST", "scorecards/gate")
def record_decision(visit: Visit) -> HttpResponse:
    pair = visit.form.given("baseline", "candidate")
    visit.call(gates.gate_scorecards, parse(GateRequest, pair))
    return visit.go("compare", notice="The decision is recorded.", query=pair)
