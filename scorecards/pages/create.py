"""These forms start a scorecard: by running a harness, or from traces that exist."""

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
from scorecards.api import scorecards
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


def _choices(page_request: PageRequest) -> dict[str, Any]:
    # A form that is sent twice starts one scorecard.
    return {"once": new_id(32), "judges": registered(page_request, "judges"), "matches": _MATCHES} | {
        plural: [item.id for item in registered(page_request, plural)]
        for plural in ("datasets", "harnesses", "runtimes")
    }


@pages.add("GET", "scorecards/new", needs="scorecards:run")
def new_scorecard(page_request: PageRequest) -> HttpResponse:
    if page_request.query["mode"] == "traces":
        return page_request.render("new_from_traces", **_choices(page_request), **browse(page_request))
    return page_request.render("new_scorecard", **_choices(page_request))


@pages.add("GET", "scorecards/ingest", needs="scorecards:run")
def ingest(page_request: PageRequest) -> HttpResponse:
    return page_request.render(
        "ingest", **_choices(page_request), sources=source_names(page_request), kinds=source_kinds(), windows=WINDOWS
    )


def _common(page_request: PageRequest) -> dict[str, Any]:
    """The fields of the form win over the same keys under More settings, except that lists are joined."""
    form = page_request.form
    body = form.document("more", "More settings")
    lists: dict[str, list[Any]] = {
        "graders": [{"id": "answer-match", "config": {"mode": form["match"]}}] if form["match"] else [],
        "judges": chosen_judges(page_request),
    }
    for name, chosen in lists.items():
        written = body.get(name) or []
        if chosen and isinstance(written, list):
            body[name] = [*chosen, *written]
    if form["dataset"]:
        body["dataset"] = {"id": form["dataset"], "version": form["dataset_version"] or "latest"}
    return body


@pages.add("POST", "scorecards/submit", needs="scorecards:run")
def submit(page_request: PageRequest) -> HttpResponse:
    form = page_request.form
    body = _common(page_request) | form.given("trials", "concurrency", "runtime")
    for file in uploads(page_request.request, page_request.caller, "file"):
        columns = {part: form[f"column_{part}"] for part in ("task", "expected") if form[f"column_{part}"]}
        body["dataset"] = {"id": form["name"] or None, "file": file, "fields": columns}
    if form["harness"]:
        body["harness"] = {"id": form["harness"], "version": form["harness_version"] or "latest"}
    else:
        files = uploads(page_request.request, page_request.caller, "files")
        body["harness"] = {"id": form["agent"] or "agent", "command": form["command"], "files": files}
        body["harness"] |= form.given("image")
    if selection := form.given("limit") | ({"tags": form.words("tags")} if form["tags"] else {}):
        body["cases"] = selection
    request = parse(Submission, body)
    started = page_request.call(run_scorecard, request, form["once"] or None)
    return page_request.go("matrix" if request.matrix else "scorecard", started.id)


def _labelled(page_request: PageRequest) -> dict[str, Any]:
    label = {
        part: page_request.form[f"label_{part}"] for part in ("id", "version") if page_request.form[f"label_{part}"]
    }
    return _common(page_request) | ({"harness": label} if label else {})


@pages.add("POST", "scorecards/push", needs="scorecards:run")
def push(page_request: PageRequest) -> HttpResponse:
    body = _labelled(page_request) | {"files": uploads(page_request.request, page_request.caller, "files")}
    if page_request.form["pasted"]:
        pasted = with_numbers(parse_json(page_request.form["pasted"], "The pasted traces"))
        events = isinstance(pasted, list) and any(isinstance(item, dict) and "kind" in item for item in pasted)
        body["traces"] = [{"trace": pasted}] if events else pasted
    elif not body["files"]:
        raise BadRequest("Choose trace files, or paste a trace.")
    return page_request.go(
        "scorecard",
        page_request.call(scorecards.ingest_scorecard, parse(Push, body), page_request.form["once"] or None).id,
    )


@pages.add("POST", "scorecards/pull", needs="scorecards:run")
def pull(page_request: PageRequest) -> HttpResponse:
    form = page_request.form
    written = form.given("kind", "endpoint", "authSecret", "project", "service")
    body = _labelled(page_request) | {"source": {"name": form["source"]} if form["source"] else written}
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
    return page_request.go(
        "scorecard", page_request.call(scorecards.pull_scorecard, parse(Pull, body), form["once"] or None).id
    )
