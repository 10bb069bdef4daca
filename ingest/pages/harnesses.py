"""This module serves the harness form, with the mapping that says how to read its traces."""

from typing import Any

import yaml
from django.db import transaction
from django.http import HttpResponse

from everdict.pages.requests import PageRequest, uploads
from everdict.pages.table import Pages
from everdict.schemas.base import parse
from everdict.schemas.harnesses import HarnessRegistration
from everdict.schemas.mappings import SpanAttrMapping
from everdict.schemas.platforms import OWN_SOURCE, MappingOverlay
from everdict.schemas.registry import LATEST
from ingest import api
from ingest.pages import mapping
from ingest.pages.traces import source_names

pages = Pages("harnesses")
_HAVE_A_FIELD = ("command", "image", "model")


@pages.add("GET", "harnesses/new", needs="harnesses:write")
def new_harness(page_request: PageRequest) -> HttpResponse:
    editor, spec = mapping.Editor(page_request.query["source"] or OWN_SOURCE), {}
    if id := page_request.query["from"]:
        spec = page_request.call_named("get_harness", id=id, version=page_request.query["version"] or LATEST).document
        editor.show(page_request.call(api.get_harness_span_attr_mapping, id).mapping)
    editor.inspect(page_request, page_request.query["trace"])
    rest = {key: value for key, value in spec.items() if key not in (*_HAVE_A_FIELD, "setup")}
    return page_request.render(
        "harness_form",
        id=id,
        spec=spec,
        setup="\n".join(spec.get("setup", [])) if _one_line_each(spec) else "",
        more=_as_yaml(rest if _one_line_each(spec) else rest | {"setup": spec["setup"]}),
        **_editor(page_request, editor),
    )


def _one_line_each(spec: dict[str, Any]) -> bool:
    return not any("\n" in command for command in spec.get("setup", []))


def _as_yaml(document: dict[str, Any]) -> str:
    return yaml.safe_dump(document, allow_unicode=True) if document else ""


def _editor(page_request: PageRequest, editor: mapping.Editor) -> dict[str, Any]:
    return {
        "editor": editor,
        "sources": source_names(page_request),
        "samples": mapping.sample_traces(page_request, editor),
    }


@pages.add("POST", "harnesses/mapping", needs="harnesses:read")
def edit_mapping(page_request: PageRequest) -> HttpResponse:
    return page_request.render("harness_mapping", **_editor(page_request, mapping.edited(page_request)))


@pages.add("POST", "harnesses/register", needs="harnesses:write")
def register_harness(page_request: PageRequest) -> HttpResponse:
    form = page_request.form
    spec = form.document("more", "More settings") | form.given("id", "version", *_HAVE_A_FIELD)
    if form["setup"]:
        spec["setup"] = form.lines("setup")
    added = uploads(page_request.request, page_request.caller, "files")
    harness = parse(HarnessRegistration, spec)
    kept = [file for file in harness.files if file.path not in {new["path"] for new in added}]
    harness = parse(HarnessRegistration, spec | {"files": [*kept, *added]})
    with transaction.atomic():
        page_request.call_named("register_harness", body=harness)
        _store_mapping(page_request)
    return page_request.go("entry", "harnesses", harness.id, notice="Registered.", query={"version": harness.version})


@pages.add("POST", "harnesses/mapping/save")
def save_mapping(page_request: PageRequest) -> HttpResponse:
    _store_mapping(page_request)
    return page_request.go("library", "harnesses", notice=f"The mapping of {page_request.form['id']} is saved.")


def _store_mapping(page_request: PageRequest) -> None:
    """Stores the form's mapping. It replaces one that the editor had been showing, and is laid over any other."""
    written, id = mapping.mapping_in(page_request), page_request.form["id"]
    if written and id != page_request.form["from"]:
        stored = page_request.call(api.get_harness_span_attr_mapping, id).mapping
        written = parse(SpanAttrMapping, mapping.layered(stored, written))
    if written or id == page_request.form["from"]:
        page_request.call(api.set_harness_span_attr_mapping, id, MappingOverlay(mapping=written))
