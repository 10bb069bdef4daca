"""These pages show the registered datasets, harnesses and judges."""

from pathlib import PurePosixPath
from typing import Any

from django.http import HttpResponse

from everdict.api.datasets import list_dataset_cases
from everdict.core import limits
from everdict.errors import BadRequest, NotFound
from everdict.pages.requests import PageRequest, uploads
from everdict.pages.table import Pages
from everdict.registry.entries import next_version
from everdict.schemas.base import PageQuery, parse
from everdict.schemas.cases import DatasetRegistration
from everdict.schemas.registry import LATEST, RegisteredId
from everdict.workspaces.access import ACTIONS

pages = Pages("library")
_KINDS = {"datasets": "dataset", "harnesses": "harness", "judges": "judge"}
DATASET_LABELS = {
    "dataset.id": "Name",
    "dataset.sheet": "Sheet",
    "dataset.fields.task": "Task column",
    "dataset.fields.expected": "Expected column",
}
_REGISTRATION_LABELS = DATASET_LABELS | {"id": "Name", "version": "Version"}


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
    older = parse(PageQuery, {"limit": 50} | page_request.query.renamed(cursor="olderThan"))
    versions = page_request.call_named(f"list_{kind}_versions", id=id, query=older)
    cases = None
    if kind == "dataset":
        cases = page_request.call(list_dataset_cases, id, shown.version, page_request.filters(PageQuery, limit=50))
    may_delete = (
        f"{plural}:delete" in ACTIONS[page_request.caller.role] and shown.owner == page_request.caller.workspace
    )
    return page_request.render(
        "entry", plural=plural, kind=kind, entry=shown, versions=versions, page=cases, may_delete=may_delete
    )


@pages.add("POST", "library/<plural>/<id>/delete")
def delete_entry(page_request: PageRequest, plural: str, id: str) -> HttpResponse:
    version = page_request.form["version"]
    page_request.call_named(f"delete_{_kind(page_request, plural)}", id=id, version=version)
    return page_request.go("library", plural, notice=f"{id}@{version} is deleted. Scorecards that used it keep it.")


@pages.add("GET", "datasets/new", needs="datasets:write")
def new_dataset(page_request: PageRequest) -> HttpResponse:
    page_request.section = "datasets"
    return page_request.render("dataset_form")


@pages.add("POST", "datasets/register", needs="datasets:write", labels=_REGISTRATION_LABELS)
def register_dataset(page_request: PageRequest) -> HttpResponse:
    content = uploaded_dataset(page_request)
    if not content:
        raise BadRequest("Choose a dataset file.")
    id = content.get("id") or PurePosixPath(content["file"]["path"]).stem
    version = page_request.form["version"] or next_version(page_request.caller.workspace, "dataset", id)
    body = parse(DatasetRegistration, content | {"id": id, "version": version})
    page_request.call_named("create_dataset", body=body)
    return page_request.go("entry", "datasets", body.id, notice="Registered.", query={"version": body.version})


def uploaded_dataset(page_request: PageRequest) -> dict[str, Any]:
    """Reads the fields of `dataset_fields.html`. It returns nothing if no file was sent."""
    files = uploads(page_request.request, page_request.caller, "file")
    if not files:
        return {}
    columns = page_request.form.renamed(task="column_task", expected="column_expected")
    return {"file": files[0], "fields": columns} | page_request.form.renamed(id="name", sheet="sheet")


@pages.add("GET", "versions/<plural>")
def version_choices(page_request: PageRequest, plural: str) -> HttpResponse:
    kind = _kind(page_request, plural)
    id = page_request.query[kind]
    versions = page_request.call_named(f"list_{kind}_versions", id=id, query=PageQuery()).items if id else []
    return page_request.render(
        "version_choices", versions=[one.version for one in versions], version=page_request.query[f"{kind}_version"]
    )
