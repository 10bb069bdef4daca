"""The analytics pages share these: a form that survives a wrong choice, the chosen dataset, and paging."""

from collections import Counter
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from django.http import HttpResponse

from everdict.errors import BadRequest, NotFound
from everdict.pages.requests import PageRequest
from everdict.wording.forms import Labels, for_a_form
from scorecards.models import Scorecard
from scorecards.scores.lookup import visible_scorecards

TABLE_ROWS = 50
_RECENT_CARDS = 200

Handler = Callable[[PageRequest], HttpResponse]


def keeping_the_form(
    choices: Callable[[PageRequest], dict[str, Any]], labels: Labels | None = None
) -> Callable[[Handler], Handler]:
    """Answers a wrong choice with the page's own template, which then has only its form and the reason."""

    def decorate(handler: Handler) -> Handler:
        @wraps(handler)
        def show(page_request: PageRequest) -> HttpResponse:
            try:
                return handler(page_request)
            except (BadRequest, NotFound) as error:
                page_request.section = handler.__name__
                refusal = for_a_form(error.message, labels)
                return page_request.render(handler.__name__, error.status, refusal=refusal, **choices(page_request))

        return show

    return decorate


def recall_dataset(page_request: PageRequest) -> None:
    """The dataset that was last chosen on one of these pages is the one that the others open on."""
    session, key = page_request.request.session, f"dataset:{page_request.caller.workspace}"
    if "dataset" in page_request.request.GET:
        if session.get(key) != page_request.query["dataset"]:
            session[key] = page_request.query["dataset"]
        return
    if not session.get(key) or page_request.query.given("like", "harness"):
        return
    if visible_scorecards(page_request.caller).filter(dataset__name=session[key]).exists():
        page_request.assume("dataset", session[key])


def choose_dataset(page_request: PageRequest) -> None:
    """With none chosen, takes the dataset on which most of the recent work was done, and not merely the last tried."""
    recall_dataset(page_request)
    if page_request.query.given("dataset", "like", "harness", "from", "to"):
        return
    cards = visible_scorecards(page_request.caller).filter(kind=Scorecard.Kind.SCORECARD, status="succeeded")
    recent = cards.exclude(dataset__name__startswith="_").order_by("-pk")[:_RECENT_CARDS]
    trials: Counter[str] = Counter()
    for dataset, requested in recent.values_list("dataset__name", "requested"):
        trials[dataset] += requested
    if trials:
        page_request.assume("dataset", trials.most_common(1)[0][0])


class Rows(NamedTuple):
    """These are the rows that a page shows of a ranked list, counted from 1."""

    first: int
    last: int
    next_cursor: str | None


def offset_of(page_request: PageRequest) -> str:
    """A ranked list has no key to continue from, so its cursor is the number of rows before the page."""
    return page_request.query["cursor"] or "0"


def page_after(offset: int, shown: int, total: int) -> Rows:
    last = offset + shown
    return Rows(offset + 1, last, str(last) if shown and last < total else None)
