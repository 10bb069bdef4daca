"""This module finds what forms and filters offer."""

from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet

from everdict.core import limits
from everdict.models import Entry
from everdict.pages.requests import PageRequest
from everdict.schemas.registry import Ref
from everdict.schemas.scorecards import ScorecardSummary
from everdict.templatetags.dashboard import plain_name
from scorecards.models import Scorecard, Synopsis
from scorecards.pages.standings import Standing, standings_of
from scorecards.scores.lookup import visible_scorecards


def names_in_use(page_request: PageRequest) -> dict[str, list[str]]:
    """Names the datasets and harnesses that have scorecards. The address's own filter is always among them."""
    page_request.caller.require("scorecards:read")

    def names(side: str) -> list[str]:
        used: QuerySet[Entry] = Entry.objects.filter(
            pk__in=visible_scorecards(page_request.caller).values(f"{side}_id")
        )
        found = used.order_by("name").values_list("name", flat=True).distinct()[: limits.PAGE_ITEMS]
        return sorted({*found, page_request.query[side]} - {""})

    return {"datasets": names("dataset"), "harnesses": names("harness")}


def with_synopses(cards: list[ScorecardSummary]) -> list[tuple[ScorecardSummary, dict[str, Any]]]:
    """Pairs each settled card with the model that it used, and whether anything in it can give a verdict."""
    rows = Synopsis.objects.filter(pk__in=[card.id for card in cards]).values("pk", "model", "decides")
    by_id = {row["pk"]: dict(row) for row in rows}
    return [(card, by_id.get(card.id, {})) for card in cards]


def models_of(card_ids: Iterable[str]) -> dict[str, str | None]:
    return dict(Synopsis.objects.filter(pk__in=card_ids).values_list("pk", "model"))


def names_of(card_ids: Iterable[str]) -> dict[str, str]:
    """Names each scorecard for a reader who cannot follow a link to it."""
    cards = Scorecard.objects.filter(pk__in=card_ids)
    names = {}
    for pk, harness, version, model, created_at in cards.values_list(
        "pk", "harness__name", "harness__version", "synopsis__model", "created_at"
    ):
        agent = plain_name(Ref(id=harness, version=version)) + (f" with {model}" if model else "")
        names[pk] = f"{agent}, run on {created_at.day} {created_at:%b %Y at %H:%M} UTC"
    return names


def with_standings(
    page_request: PageRequest, cards: list[ScorecardSummary]
) -> list[tuple[ScorecardSummary, dict[str, Any], Standing]]:
    """Returns each one with its synopsis and its standing. One that was deleted meanwhile is left out."""
    standings = standings_of(page_request.caller.workspace, [card.id for card in cards])
    return [(card, synopsis, standings[card.id]) for card, synopsis in with_synopses(cards) if card.id in standings]


def chosen_judges(page_request: PageRequest) -> list[dict[str, str]]:
    form = page_request.form
    return [{"id": id} | form.renamed(version=f"version_of:{id}") for id in form.every("judge") if id]
