"""The forms that start a scorecard: by running a harness, or from traces that exist."""

from typing import Any

from django.http import HttpResponse

from everdict.core.documents import parse_json, with_numbers
from everdict.core.ids import new_id
from everdict.errors import BadRequest
from everdict.pages.library import registered
from everdict.pages.requests import PageRequest, uploads
from everdict.pages.table import Pages
from everdict.schemas.base import parse
from everdict.schemas.ingests import Pull, Push
from everdict.schemas.submissions import Submission
from ingest.pages.traces import WINDOWS, browse, source_kinds, source_names, window_named
from scorecards.api import ingests
from scorecards.api.scorecards import run_scorecard
from scorecards.pages.choices import chosen_judges

pages = Pages("scorecards")
_MATCHES = {
    "final": "The final answer equals the expected one",
    "contains": "The answer contains the expected one",
    "number": "The last number equals the expected one",
    "exact": "The whole answer equals the expected one",
    "regex": "The answer matches the expected pattern",
}


def _choices(visit: PageRequest) -> dict[str, Any]:
    # A form that is sent twice starts one scorecard.
    return {"once": new_id(32), "judges": registered(visit, "judges"), "matches": _MATCHES} | {
        plural: [item.id for item in registered(visit, plural)] for plural in ("datasets", "harnesses", "runtimes")
    }


@pages.add("GET", "scorecards/new", needs="scorecards:run")
def new_scorecard(visit: PageRequest) -> HttpResponse:
    if visit.query["mode"] == "traces":
        return visit.render("new_from_traces", **_choices(visit), **browse(visit))
    return visit.render("new_scorecard", **_choices(visit))


@pages.add("GET", "scorecards/ingest", needs="scorecards:run")
def ingest(visit: PageRequest) -> HttpResponse:
    return visit.render("ingest", **_choices(visit), sources=source_names(visit), kinds=source_kinds(), windows=WINDOWS)


def _common(visit: PageRequest) -> dict[str, Any]:
    """The fields of the form win over the same keys under More settings, except that lists are joined."""
    form = visit.form
    body = form.document("more", "More settings")
    lists: dict[str, list[Any]] = {
        "graders": [{"id": "answer-match", "config": {"mode": form["match"]}}] if form["match"] else [],
        "judges": chosen_judges(visit),
    }
    for name, chosen in lists.items():
        written = body.get(name) or []
        if chosen and isinstance(written, list):
            body[name] = [*chosen, *written]
    if form["dataset"]:
        body["dataset"] = {"id": form["dataset"], "version": form["dataset_version"] or "latest"}
    return body


@pages.add("POST", "scorecards/submit", needs="scorecards:run")
def submit(visit: PageRequest) -> HttpResponse:
    form = visit.form
    body = _common(visit) | form.given("trials", "concurrency", "runtime")
    for file in uploads(visit.request, visit.caller, "file"):
        columns = {part: form[f"column_{part}"] for part in ("task", "expected") if form[f"column_{part}"]}
        body["dataset"] = {"id": form["name"] or None, "file": file, "fields": columns}
    if form["harness"]:
        body["harness"] = {"id": form["harness"], "version": form["harness_version"] or "latest"}
    else:
        files = uploads(visit.request, visit.caller, "files")
        body["harness"] = {"id": form["agent"] or "agent", "command": form["command"], "files": files}
        body["harness"] |= form.given("image")
    if selection := form.given("limit") | ({"tags": form.words("tags")} if form["tags"] else {}):
        body["cases"] = selection
    return visit.go("scorecard", visit.call(run_scorecard, parse(Submission, body), form["once"] or None).id)


def _labelled(visit: PageRequest) -> dict[str, Any]:
    label = {part: visit.form[f"label_{part}"] for part in ("id", "version") if visit.form[f"label_{part}"]}
    return _common(visit) | ({"harness": label} if label else {})


@pages.add("POST", "scorecards/push", needs="scorecards:run")
def push(visit: PageRequest) -> HttpResponse:
    body = _labelled(visit) | {"files": uploads(visit.request, visit.caller, "files")}
    if visit.form["pasted"]:
        pasted = with_numbers(parse_json(visit.form["pasted"], "The pasted traces"))
        events = isinstance(pasted, list) and any(isinstance(item, dict) and "kind" in item for item in pasted)
        body["traces"] = [{"trace": pasted}] if events else pasted
    elif not body["files"]:
        raise BadRequest("Choose trace files, or paste a trace.")
    return visit.go("scorecard", visit.call(ingests.ingest_scorecard, parse(Push, body), visit.form["once"] or None).id)


@pages.add("POST", "scorecards/pull", needs="scorecards:run")
def pull(visit: PageRequest) -> HttpResponse:
    form = visit.form
    written = form.given("kind", "endpoint", "authSecret", "project", "service")
    body = _labelled(visit) | {"source": {"name": form["source"]} if form["source"] else written}
    if picked := form.every("trace"):
        # These are the platform's own ids, whatever the source usually finds its traces by.
        body["source"] |= {"correlate": "id"} | form.given("scope")
        body["runs"] = [{"runId": id} for id in picked]
    elif form["runs"]:
        pairs = (line.rsplit(maxsplit=1) for line in form.lines("runs"))
        body["runs"] = [{"caseId": next(iter(case), None), "runId": run_id} for *case, run_id in pairs]
    elif form["window"]:
        body["window"] = window_named(form["window"])
    else:
        raise BadRequest("Choose at least one trace.")
    return visit.go("scorecard", visit.call(ingests.pull_scorecard, parse(Pull, body), form["once"] or None).id)
