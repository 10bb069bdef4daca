"""This page lists the cases of a dataset that may themselves be at fault."""

from django.http import HttpResponse

from everdict.pages.requests import PageRequest
from everdict.pages.table import Pages
from everdict.schemas.health import HealthQuery
from everdict.wording.health import ADVICE, TITLES, health_cautions, repeat_in_words
from scorecards.api import analytics as api
from scorecards.pages.choices import names_in_use
from scorecards.pages.filters import choose_dataset, keeping_the_form

pages = Pages("health")


@pages.add("GET", "health")
@keeping_the_form(names_in_use)
def health(page_request: PageRequest) -> HttpResponse:
    choose_dataset(page_request)
    query = page_request.filters(HealthQuery)
    found = page_request.call(api.get_dataset_health, query)
    counts = dict(found.counts)
    shown = page_request.query["show"]
    if shown not in counts:
        shown = next((name for name, count in counts.items() if count), "disputed")
    names = names_in_use(page_request)
    if found.scope.dataset and found.scope.dataset not in names["datasets"]:
        names["datasets"] = [found.scope.dataset, *names["datasets"]]
    end = query.offset + query.limit
    return page_request.render(
        "health",
        health=found,
        scope=found.scope,
        cautions=list(health_cautions(found)),
        lists=[(name, TITLES[name], count) for name, count in counts.items()],
        shown=shown,
        title=TITLES[shown],
        advice=ADVICE[shown],
        total=counts[shown],
        repeats=[(repeat, repeat_in_words(repeat)) for repeat in found.repeats],
        previous=max(0, query.offset - query.limit) if query.offset else None,
        next=end if end < counts[shown] else None,
        **names,
    )
