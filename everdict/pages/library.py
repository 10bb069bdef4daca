"""The registered datasets, harnesses and judges."""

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


def registered(visit: PageRequest, plural: str) -> list[RegisteredId]:
    """What a form offers to choose from."""
    return list(visit.call_named(f"list_{plural}", query=PageQuery(limit=limits.PAGE_ITEMS)).items)


def _kind(visit: PageRequest, plural: str) -> str:
    if plural not in _KINDS:
        raise NotFound("There is no such page.")
    visit.section = plural
    return _KINDS[plural]


@pages.add("GET", "library/<plural>")
def library(visit: PageRequest, plural: str) -> HttpResponse:
    kind = _kind(visit, plural)
    page = visit.call_named(f"list_{plural}", query=visit.filters(PageQuery))
    return visit.render("library", plural=plural, kind=kind, page=page)


@pages.add("GET", "library/<plural>/<id>")
def entry(visit: PageRequest, plural: str, id: str) -> HttpResponse:
    kind = _kind(visit, plural)
    shown = visit.call_named(f"get_{kind}", id=id, version=visit.query["version"] or LATEST)
    versions = visit.call_named(f"list_{kind}_versions", id=id, query=PageQuery(limit=50)).items
    cases = None
    if kind == "dataset":
        cases = visit.call(list_dataset_cases, id, shown.version, visit.filters(PageQuery, limit=50))
    return visit.render("entry", plural=plural, kind=kind, entry=shown, versions=versions, page=cases)


@pages.add("GET", "versions/<plural>")
def version_choices(visit: PageRequest, plural: str) -> HttpResponse:
    kind = _kind(visit, plural)
    id = visit.query[kind]
    versions = visit.call_named(f"list_{kind}_versions", id=id, query=PageQuery()).items if id else []
    return visit.render("version_choices", versions=versions)
