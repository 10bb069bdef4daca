"""The harness form, with the mapping that says how to read its traces."""

from typing import Any

import yaml
from django.db import transaction
from django.http import HttpResponse

from everdict.pages.forms import uploads
from everdict.pages.requests import PageRequest
from everdict.pages.table import Pages
from everdict.schemas.base import parse
from everdict.schemas.harnesses import HarnessRegistration
from everdict.schemas.mappings import SpanAttrMapping
from everdict.schemas.platforms import OWN_SOURCE, MappingOverlay
from everdict.schemas.registry import LATEST
from ingest.api import platforms
from ingest.pages import mapping
from ingest.pages.traces import source_names

pages = Pages("harnesses")
_HAVE_A_FIELD = ("command", "image", "model")


@pages.add("GET", "harnesses/new", needs="harnesses:write")
def new_harness(visit: PageRequest) -> HttpResponse:
    editor, spec = mapping.Editor(visit.query["source"] or OWN_SOURCE), {}
    if id := visit.query["from"]:
        spec = visit.call_named("get_harness", id=id, version=visit.query["version"] or LATEST).document
        editor.show(visit.call(platforms.get_harness_span_attr_mapping, id).mapping)
    editor.inspect(visit, visit.query["trace"])
    rest = {key: value for key, value in spec.items() if key not in (*_HAVE_A_FIELD, "setup")}
    return visit.render(
        "harness_form",
        id=id,
        spec=spec,
        setup="\n".join(spec.get("setup", [])) if _one_line_each(spec) else "",
        more=_as_yaml(rest if _one_line_each(spec) else rest | {"setup": spec["setup"]}),
        **_editor(visit, editor),
    )


def _one_line_each(spec: dict[str, Any]) -> bool:
    return not any("\n" in command for command in spec.get("setup", []))


def _as_yaml(document: dict[str, Any]) -> str:
    return yaml.safe_dump(document, allow_unicode=True) if document else ""


def _editor(visit: PageRequest, editor: mapping.Editor) -> dict[str, Any]:
    return {"editor": editor, "sources": source_names(visit), "samples": mapping.sample_traces(visit, editor)}


@pages.add("POST", "harnesses/mapping", needs="harnesses:read")
def edit_mapping(visit: PageRequest) -> HttpResponse:
    return visit.render("harness_mapping", **_editor(visit, mapping.edited(visit)))


@pages.add("POST", "harnesses/register", needs="harnesses:write")
def register_harness(visit: PageRequest) -> HttpResponse:
    form = visit.form
    spec = form.document("more", "More settings") | form.given("id", "version", *_HAVE_A_FIELD)
    if form["setup"]:
        spec["setup"] = form.lines("setup")
    added = uploads(visit.request, visit.caller, "files")
    harness = parse(HarnessRegistration, spec)
    kept = [file for file in harness.files if file.path not in {new["path"] for new in added}]
    harness = parse(HarnessRegistration, spec | {"files": [*kept, *added]})
    with transaction.atomic():
        visit.call_named("register_harness", body=harness)
        _store_mapping(visit)
    return visit.go("entry", "harnesses", harness.id, notice="Registered.", query={"version": harness.version})


@pages.add("POST", "harnesses/mapping/save")
def save_mapping(visit: PageRequest) -> HttpResponse:
    _store_mapping(visit)
    return visit.go("library", "harnesses", notice=f"The mapping of {visit.form['id']} is saved.")


def _store_mapping(visit: PageRequest) -> None:
    """It replaces only a mapping that the editor had been showing, and is laid over any other."""
    written, id = mapping.mapping_in(visit), visit.form["id"]
    if written and id != visit.form["from"]:
        stored = visit.call(platforms.get_harness_span_attr_mapping, id).mapping
        written = parse(SpanAttrMapping, mapping.layered(stored, written))
    if written or id == visit.form["from"]:
        visit.call(platforms.set_harness_span_attr_mapping, id, MappingOverlay(mapping=written))
