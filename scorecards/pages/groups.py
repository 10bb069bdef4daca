"""This module shows a scorecard's causes and slices, on their own page and on others."""

from typing import Any

from django.http import HttpResponse

from everdict.pages.requests import PageRequest
from everdict.pages.table import Pages
from everdict.schemas.groups import CAUSE, Groups, GroupsQuery
from everdict.wording.groups import CAUSES_SHOWN
from scorecards.api.groups import get_scorecard_groups
from scorecards.groups.reading import groups_of
from scorecards.models import Scorecard
from scorecards.scores.lookup import find_scorecard

pages = Pages("scorecards")
_SLICES_ON_A_SCORECARD, _SLICES_ON_THEIR_PAGE = 5, 300
_IN_A_REPORT = 20


def causes_context(card: Scorecard, baseline: Scorecard | None = None, shown: int = CAUSES_SHOWN) -> dict[str, Any]:
    """A live page is drawn every second, so a scorecard shows its groups only once they are stored."""
    if card.totals is None:
        return {}
    return _about_causes(groups_of(card, CAUSE, baseline=baseline), shown)


def _about_causes(causes: Groups, shown: int) -> dict[str, Any]:
    return {"causes": causes, "causes_shown": shown, "not_passed": sum(group.total for group in causes.groups)}


def scorecard_context(card: Scorecard, baseline: Scorecard | None, by: str) -> dict[str, Any]:
    context = causes_context(card, baseline)
    if context and (choices := context["causes"].slices):
        slices = groups_of(card, by if by in choices else choices[0])
        context |= {"slices": slices, "slices_shown": _SLICES_ON_A_SCORECARD}
    return context


def report_context(card: Scorecard, baseline: Scorecard | None) -> dict[str, Any]:
    context = causes_context(card, baseline, _IN_A_REPORT)
    choices = context["causes"].slices if context else []
    return context | {"every_slicing": [groups_of(card, by) for by in choices], "slices_shown": _IN_A_REPORT}


def gate_baseline(card: Scorecard) -> Scorecard | None:
    gate = card.gates.filter(submitted=True).select_related("baseline").first()
    return gate.baseline if gate else None


@pages.add("GET", "scorecards/<id>/groups")
def groups(page_request: PageRequest, id: str) -> HttpResponse:
    found = page_request.call(get_scorecard_groups, id, page_request.filters(GroupsQuery, caseIds=False))
    if found.by == CAUSE:
        context = _about_causes(found, len(found.groups))
    else:
        context = {"slices": found, "slices_shown": _SLICES_ON_THEIR_PAGE}
    card = find_scorecard(page_request.caller, id)
    return page_request.render("groups", card=card, choices=found.slices, every_example=True, **context)
