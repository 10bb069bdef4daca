"""The page that makes a case of a run or of a trace."""

from django.http import HttpResponse

from everdict.pages.library import registered
from everdict.pages.requests import PageRequest
from everdict.pages.table import Pages
from everdict.schemas.base import parse
from everdict.schemas.new_cases import CaseOrigin, NewCase
from scorecards.api.cases import add_dataset_case, draft_of

pages = Pages("datasets")


@pages.add("GET", "cases/new", needs="datasets:write")
def new_case(page_request: PageRequest) -> HttpResponse:
    origin = page_request.filters(CaseOrigin)
    draft = draft_of(page_request.caller, origin)
    datasets = [one for one in registered(page_request, "datasets") if not one.id.startswith("_")]
    return page_request.render("new_case", origin=origin, case=draft.case, answer=draft.answer, datasets=datasets)


@pages.add("POST", "cases/add")
def add_case(page_request: PageRequest) -> HttpResponse:
    form = page_request.form
    request = parse(NewCase, form.given("runId", "traceId", "source"))
    # A form trims text and changes line breaks and commas, so what the user left alone is not taken from it.
    case = draft_of(page_request.caller, request).case
    if form["task"] != _as_in_a_form(case.task):
        request.task = form["task"]
    if form["expected"] != _as_in_a_form(case.expected_text or ""):
        request.expected = form["expected"]
    if form["tags"] != _as_in_a_form(", ".join(case.tags)):
        request.tags = form.words("tags")
    added = page_request.call(add_dataset_case, form["dataset"], request)
    return page_request.go("entry", "datasets", added.dataset.id, notice=added.notice)


def _as_in_a_form(text: str) -> str:
    return text.replace("\r\n", "\n").strip()
