"""This module serves the harness form, with the mapping that says how to read its traces."""

from typing import Any

from django.db import transaction
from django.http import HttpResponse

from everdict.errors import BadRequest
from everdict.pages.requests import PageRequest, as_yaml, uploads
from everdict.pages.table import Pages
from everdict.registry.entries import next_version
from everdict.schemas.base import parse
from everdict.schemas.harnesses import HarnessRegistration
from everdict.schemas.mappings import SpanAttrMapping
from everdict.schemas.platforms import OWN_SOURCE, MappingOverlay
from everdict.schemas.registry import LATEST
from ingest import api
from ingest.pages import mapping
from ingest.pages.traces import source_names

pages = Pages("harnesses")
_HAVE_A_FIELD = ("command", "url", "apiKeySecret", "image", "model")
_LABELS = {
    "id": "Id",
    "version": "Version",
    "command": "Command",
    "url": "URL",
    "apiKeySecret": "Key's secret",
    "image": "Image",
    "model": "Model",
    "setup": "Setup",
}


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
        version=next_version(page_request.caller.workspace, "harness", id),
        spec=spec,
        setup="\n".join(spec.get("setup", [])) if _one_line_each(spec) else "",
        more=as_yaml(rest if _one_line_each(spec) else rest | {"setup": spec["setup"]}),
        **_editor(page_request, editor),
    )


def _one_line_each(spec: dict[str, Any]) -> bool:
    return not any("\n" in command for command in spec.get("setup", []))


def _editor(page_request: PageRequest, editor: mapping.Editor) -> dict[str, Any]:
    return {
        "editor": editor,
        "sources": source_names(page_request),
        "samples": mapping.sample_traces(page_request, editor),
    }


@pages.add("POST", "harnesses/mapping", needs="harnesses:read")
def edit_mapping(page_request: PageRequest) -> HttpResponse:
    return page_request.render("harness_mapping", **_editor(page_request, mapping.edited(page_request)))


@pages.add("POST", "harnesses/register", needs="harnesses:write", labels=_LABELS)
def register_harness(page_request: PageRequest) -> HttpResponse:
    form = page_request.form
    fields = form.given("id", "version", *_HAVE_A_FIELD)
    if form["setup"]:
        fields["setup"] = form.lines("setup")
    spec = form.with_more_settings(fields)
    if not spec.keys() & {"command", "url", "python", "kind"} or spec.keys() >= {"command", "url"}:
        raise BadRequest("Give either a Command or a URL.")
    if "url" in spec:
        spec.setdefault("kind", "service")
    added = uploads(page_request.request, page_request.caller, "files")
    harness = parse(HarnessRegistration, spec)
    kept = [file for file in harness.files if file.path not in {new["path"] for new in added}]
    harness = parse(HarnessRegistration, spec | {"files": [*kept, *added]})
    with transaction.atomic():
        page_request.call_named("register_harness", body=harness)
        _store_mapping(page_request)
    return page_request.go("entry", "harnesses", harness.id, notice="Registered.", query={"version": harness.version})


@pages.add("POST", "harnesses/mapping/save", labels=_LABELS)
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
