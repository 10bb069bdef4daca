"""This module shows a scorecard's causes and slices, on their own page and on others."""

from typing import Any

from django.http import HttpResponse

from everdict.errors import BadRequest, Conflict
from everdict.pages.requests import Fields, PageRequest
from everdict.pages.table import Pages
from everdict.schemas.base import parse
from everdict.schemas.groups import CAUSE, Groups, GroupsQuery, ReasonGrouping
from everdict.wording.groups import CAUSES_SHOWN, reasons_in_words
from scorecards.api.groups import get_scorecard_groups, group_scorecard_reasons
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
    by_a_judge = any(group.kind == "judge" and not group.by_model for group in causes.groups)
    return {
        "causes": causes,
        "can_group_reasons": by_a_judge,
        "causes_shown": shown,
        "not_passed": sum(group.total for group in causes.groups),
    }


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


def _grouping(fields: Fields, *, dry_run: bool) -> ReasonGrouping:
    return parse(ReasonGrouping, fields.given("model") | {"dryRun": dry_run})


@pages.add("GET", "scorecards/<id>/reasons")
def reasons(page_request: PageRequest, id: str) -> HttpResponse:
    context: dict[str, Any] = {"card": find_scorecard(page_request.caller, id)}
    try:
        estimate = page_request.call(group_scorecard_reasons, id, _grouping(page_request.query, dry_run=True))
        context["estimate"] = reasons_in_words(estimate)
    except (BadRequest, Conflict) as error:
        context["refusal"] = error.message
    return page_request.render("reasons", **context)


@pages.add("POST", "scorecards/<id>/group-reasons")
def group_reasons(page_request: PageRequest, id: str) -> HttpResponse:
    done = page_request.call(group_scorecard_reasons, id, _grouping(page_request.form, dry_run=False))
    return page_request.go("groups", id, notice=reasons_in_words(done))
