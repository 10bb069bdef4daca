"""These pages show two scorecards: the decision, the cases that changed, and the two transcripts of one of them."""

from typing import Any, NamedTuple

from django.db.models import Q
from django.http import HttpResponse

from everdict.datasets.names import tasks_for_names
from everdict.errors import BadRequest, Conflict, NoBaseline
from everdict.pages.requests import PageRequest
from everdict.pages.table import Pages
from everdict.pages.transcript import PAGE, Extent, StepQuery
from everdict.schemas.base import Page, PageQuery, parse
from everdict.schemas.diffs import CaseRates, ScorecardDiff
from everdict.schemas.gate_records import GateRecord, GateRequest
from everdict.schemas.registry import LATEST
from everdict.schemas.scorecards import ScorecardSummary
from everdict.storage.paging import page_of
from everdict.wording import diffs
from everdict.wording.figures import dataset_changes, figures
from scorecards.api import gates, runs
from scorecards.gate.baselines import find_baseline
from scorecards.gate.renames import stored_id
from scorecards.gate.sides import why_no_gate
from scorecards.gate.stored import preview_pair
from scorecards.models import Scorecard
from scorecards.pages.case_groups import CaseGroup, groups_of
from scorecards.pages.choices import names_of, with_standings
from scorecards.pages.groups import causes_context
from scorecards.pages.overview import Ruling
from scorecards.pages.results import ResultView
from scorecards.pages.standings import Standing, standing_of
from scorecards.records.gates import decisions_of
from scorecards.records.grid import case_row
from scorecards.records.scorecards import summary_of
from scorecards.rules.gate.changes import EveryChange
from scorecards.rules.gate.wording import why_they_differ
from scorecards.scores.lookup import find_scorecard, visible_scorecards


class Pair(NamedTuple):
    diff: ScorecardDiff
    changes: EveryChange
    ruling: Ruling | None
    recorded: bool
    differing: list[Ruling]
    """These are the pair's other recorded decisions, where they came out otherwise."""


def pair_of(baseline: Scorecard, candidate: Scorecard, gates: list[GateRecord]) -> Pair:
    """The `gates` are the candidate's decisions, oldest first."""
    preview = preview_pair(baseline, candidate)
    recorded = [gate for gate in gates if _is_of(gate, baseline, candidate)]
    if not recorded:
        return Pair(preview.diff, preview.changes, Ruling(preview.decision) if preview.decision else None, False, [])
    submitted = candidate.gates.filter(submitted=True).values_list("pk", flat=True).first()
    shown = next((gate for gate in recorded if gate.id == submitted), recorded[-1])
    differing = [Ruling(gate) for gate in recorded if gate.decision != shown.decision]
    return Pair(preview.diff, preview.changes, Ruling(shown), True, differing)


def _is_of(gate: GateRecord, baseline: Scorecard, candidate: Scorecard) -> bool:
    read = (gate.baseline, gate.baseline_scoring.revision, gate.candidate_scoring and gate.candidate_scoring.revision)
    return read == (baseline.id, baseline.revision, candidate.revision)


pages = Pages("compare")
_CHOICES = 40
_SEARCHED = ("id", "harness__name", "harness__version", "dataset__name", "synopsis__model")
_HALF_A_PAGE = Extent(60, PAGE.text_chars, PAGE.chars // 2)


@pages.add("GET", "scorecards/compare", needs="scorecards:read")
def compare(page_request: PageRequest) -> HttpResponse:
    context: dict[str, Any] = {}
    if page_request.query["candidate"]:
        candidate = find_scorecard(page_request.caller, page_request.query["candidate"])
        standing = standing_of(candidate)
        context |= {"candidate": summary_of(candidate), "standing": standing}
        try:
            if baseline := _chosen_baseline(page_request, candidate, standing):
                context["baseline"] = summary_of(baseline)
                context |= _comparison(page_request, baseline, candidate, standing)
        except (BadRequest, Conflict, NoBaseline) as error:
            context["refusal"] = error.message
    offered = _offered(page_request, context.get("candidate"))
    cards = [*offered.items, *(context[side] for side in ("baseline", "candidate") if side in context)]
    choices = with_standings(page_request, list({card.id: card for card in cards}.values()))
    ungraded = {card.id for card, synopsis, _ in choices if synopsis.get("decides") is False}
    return page_request.render("compare", choices=choices, older=offered.next_cursor, ungraded=ungraded, **context)


def _chosen_baseline(page_request: PageRequest, candidate: Scorecard, standing: Standing) -> Scorecard | None:
    """The promoted baseline is the default, and it is read with the scores that were promoted."""
    name = page_request.query["baseline"]
    if standing.reference and name in ("", standing.reference.scorecard):
        name = LATEST
    return find_baseline(page_request.caller, name, candidate) if name else None


def _offered(page_request: PageRequest, candidate: ScorecardSummary | None) -> Page[ScorecardSummary]:
    """Returns a page of the scorecards that have every word of the search. The candidate's dataset's come first."""
    cards = visible_scorecards(page_request.caller).filter(status="succeeded", parent=None)
    for word in page_request.query["find"].split()[:10]:
        cards = cards.filter(Q(*((f"{column}__icontains", word) for column in _SEARCHED), _connector=Q.OR))
    query = page_request.filters(PageQuery, limit=_CHOICES)
    page = page_of(cards, query, summary_of, newest_first=True)
    if candidate:
        alike = page_of(cards.filter(dataset__name=candidate.dataset.id), query, summary_of, newest_first=True)
        page.items = [*alike.items, *page.items]
    return page


def _comparison(
    page_request: PageRequest, baseline: Scorecard, candidate: Scorecard, standing: Standing
) -> dict[str, Any]:
    decisions = decisions_of(candidate)
    headline = pair = pair_of(baseline, candidate, decisions)
    # A pass against a scorecard that nobody promoted says nothing of whether the candidate may ship.
    if standing.reference and standing.reference.scorecard != baseline.id:
        headline = pair_of(find_baseline(page_request.caller, LATEST, candidate), candidate, decisions)
    diff, groups = pair.diff, groups_of(pair.changes, pair.ruling.decision.evidence if pair.ruling else None)
    changed = [case for group in groups for case in group.cases if isinstance(case, CaseRates)]
    case_id = page_request.query["case"] or next((case.case_id for case in changed), None)
    gained = any(case.case_id == case_id and case.delta > 0 for case in changed)
    edits = dataset_changes(diff.model_copy(update={"changes": pair.changes.in_the_dataset}))
    shown_above = headline is pair and pair.ruling and pair.ruling.figures
    return {
        **causes_context(candidate, baseline),
        "tasks": tasks_for_names(candidate.dataset_cases, [case_id]),
        "no_gate": why_no_gate(baseline, candidate),
        "diff": diff,
        "headline": headline,
        "ruling": headline.ruling,
        "other_pair": None if headline is pair else pair,
        "overridden": [Ruling(gate) for gate in decisions if gate.override],
        "confirming": candidate.gating,
        "cautions": list(diffs.cautions(diff)),
        "suite": diff.suite and diffs.suite_in_words(diff.suite),
        "caveat": diff.suite and why_they_differ(diff.suite),
        "pair_figures": [] if shown_above or diff.comparability == "none" else list(figures(diff)),
        "changes": [CaseGroup(one.title, one.cases, one.total, one.effect).opened_at(case_id) for one in edits],
        "groups": [group.opened_at(case_id) for group in groups],
        "names": names_of([baseline.id, candidate.id]),
        "case_id": case_id,
        "sides": case_id
        and [
            _side(
                page_request,
                "baseline",
                baseline,
                stored_id(baseline, candidate, case_id),
                "failed" if gained else "passed",
            ),
            _side(page_request, "candidate", candidate, case_id, "passed" if gained else "failed"),
        ],
    }


def _side(page_request: PageRequest, name: str, card: Scorecard, case_id: str, telling: str) -> dict[str, Any]:
    """`telling` is the outcome that shows the change, unless the address names a trial."""
    side: dict[str, Any] = {"name": name, "row": (row := case_row(card, case_id))}
    if row:
        named = (cell for cell in row.cells if str(cell.number) == page_request.query[f"{name}Trial"])
        side["cell"] = cell = next(named, row.first(telling))
        if cell.run_id and (result := page_request.call(runs.get_run, cell.run_id).result):
            side["view"] = ResultView(
                result, parse(StepQuery, page_request.query.renamed(step=f"{name}Step")).step, _HALF_A_PAGE
            )
    return side


@pages.add("POST", "scorecards/gate")
def record_decision(page_request: PageRequest) -> HttpResponse:
    pair = page_request.form.given("baseline", "candidate")
    page_request.call(gates.gate_scorecards, parse(GateRequest, pair))
    return page_request.go("compare", notice="The decision is recorded.", query=pair)
