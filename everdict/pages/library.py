"""These pages show the registered datasets, harnesses and judges."""

from django.http import HttpResponse

from everdict.api.datasets import list_dataset_cases
from everdict.core import limits
from everdict.errors import NotFound
from everdict.pages.requests import PageRequest
from everdict.pages.table import Pages
from everdict.schemas.base import PageQuery
from everdict.schemas.registry import LATEST, RegisteredId

pages = Pages("library")
_KINDS = {"datasets": "dataset", "harnesses": "harness", "judges": "judge"}


def registered(page_request: PageRequest, plural: str) -> list[RegisteredId]:
    """Returns the ids that a form offers to choose from."""
    return list(page_request.call_named(f"list_{plural}", query=PageQuery(limit=limits.PAGE_ITEMS)).items)


def _kind(page_request: PageRequest, plural: str) -> str:
    if plural not in _KINDS:
        raise NotFound("There is no such page.")
    page_request.section = plural
    return _KINDS[plural]


@pages.add("GET", "library/<plural>")
def library(page_request: PageRequest, plural: str) -> HttpResponse:
    kind = _kind(page_request, plural)
    page = page_request.call_named(f"list_{plural}", query=page_request.filters(PageQuery))
    return page_request.render("library", plural=plural, kind=kind, page=page)


@pages.add("GET", "library/<plural>/<id>")
def entry(page_request: PageRequest, plural: str, id: str) -> HttpResponse:
    kind = _kind(page_request, plural)
    shown = page_request.call_named(f"get_{kind}", id=id, version=page_request.query["version"] or LATEST)
    versions = page_request.call_named(f"list_{kind}_versions", id=id, query=PageQuery(limit=50)).items
    cases = None
    if kind == "dataset":
        cases = page_request.call(list_dataset_cases, id, shown.version, page_request.filters(PageQuery, limit=50))
    return page_request.render("entry", plural=plural, kind=kind, entry=shown, versions=versions, page=cases)


@pages.add("GET", "versions/<plural>")
def version_choices(page_request: PageRequest, plural: str) -> HttpResponse:
    kind = _kind(page_request, plural)
    id = page_request.query[kind]
    versions = page_request.call_named(f"list_{kind}_versions", id=id, query=PageQuery()).items if id else []
    return page_request.render("version_choices", versions=versions)
