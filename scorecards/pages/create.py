"""These forms start a scorecard: by running a harness, or from traces that exist."""

from typing import Any

from django.core.files.base import ContentFile
from django.http import HttpResponse

from everdict.core.ids import new_id
from everdict.datasets import store
from everdict.errors import BadRequest
from everdict.pages.library import DATASET_LABELS, registered, uploaded_dataset
from everdict.pages.requests import Fields, PageRequest, stored_file, uploads
from everdict.pages.table import Pages
from everdict.registry import entries
from everdict.schemas.base import parse
from everdict.schemas.harnesses import is_reference
from everdict.schemas.ingests import Pull, Push
from everdict.schemas.registry import LATEST, Ref
from everdict.schemas.scores import GraderSpec
from everdict.schemas.submissions import Submission
from ingest.pages.pasting import PASTED, in_own_format
from ingest.pages.traces import SOURCE_LABELS, WINDOWS, browse, source_kinds, source_names, window_named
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
_UNGRADED = "none"
_NO_AGENT = "Type a Command, or choose a Harness."
_RUN_LABELS = DATASET_LABELS | {
    "dataset": "Dataset",
    "cases.limit": "Only the first",
    "cases.tags": "Only these tags",
    "harness.id": "Agent name",
    "harness.command": "Command",
    "command": "Command",
    "harness.image": "Image",
    "trials": "Trials of each case",
    "concurrency": "At once",
    "runtime": "Runtime",
}
_TRACE_LABELS = {f"source.{key}": label for key, label in SOURCE_LABELS.items()} | {
    "harness.id": "Harness label",
    "harness.version": "Its version",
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


def _grading(page_request: PageRequest) -> dict[str, Any]:
    """Returns what the fields that every one of these forms has say."""
    form = page_request.form
    body: dict[str, Any] = {}
    if form["match"] not in ("", _UNGRADED):
        body["graders"] = [{"id": "answer-match", "config": {"mode": form["match"]}}]
    if judges := chosen_judges(page_request):
        body["judges"] = judges
    if form["dataset"]:
        body["dataset"] = {"id": form["dataset"]} | _version(form, "dataset")
    return body


def _version(form: Fields, kind: str) -> dict[str, Any]:
    return {} if form[f"{kind}_version"] == LATEST else form.renamed(version=f"{kind}_version")


@pages.add("POST", "scorecards/submit", needs="scorecards:run", labels=_RUN_LABELS)
def submit(page_request: PageRequest) -> HttpResponse:
    form = page_request.form
    fields = _grading(page_request) | form.given("trials", "concurrency", "runtime")
    if dataset := uploaded_dataset(page_request):
        fields["dataset"] = dataset
    if selection := form.given("limit") | ({"tags": form.words("tags")} if form["tags"] else {}):
        fields["cases"] = selection
    if harness := _harness_fields(page_request):
        fields["harness"] = harness
    body = form.with_more_settings(fields)
    if form["dataset"] and not is_reference(body["dataset"]):
        raise BadRequest("A registered dataset is read as it was stored. To use other settings, upload its file.")
    if isinstance(body.get("harness"), dict):
        body["harness"] = _whole_harness(page_request, body["harness"])
    elif "matrix" not in body:
        raise BadRequest(_NO_AGENT)
    request = parse(Submission, body)
    if form["match"] == _UNGRADED:
        _grade_nothing(request)
    elif request.graders is None and not request.judges and not _has_own_graders(page_request, request):
        request.graders = [GraderSpec(id="answer-match")]
    started = page_request.call(run_scorecard, request, form["once"] or None)
    return page_request.go("matrix" if request.matrix else "scorecard", started.id)


def _harness_fields(page_request: PageRequest) -> dict[str, Any]:
    form = page_request.form
    if form["harness"]:
        return {"id": form["harness"]} | _version(form, "harness")
    files = uploads(page_request.request, page_request.caller, "files")
    return form.renamed(id="agent", command="command", image="image") | ({"files": files} if files else {})


def _whole_harness(page_request: PageRequest, harness: dict[str, Any]) -> dict[str, Any]:
    """Settings for a registered harness change a copy of it, whose version then comes from its content."""
    if not page_request.form["harness"]:
        if is_reference(harness) and page_request.form["agent"]:
            raise BadRequest(_NO_AGENT)
        return {"id": "agent"} | harness
    if is_reference(harness):
        return harness
    stored = page_request.call_named("get_harness", id=harness["id"], version=harness.pop("version", LATEST)).document
    return _overlaid(stored, harness)


def _overlaid(stored: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    nested = [key for key in changes if isinstance(changes[key], dict) and isinstance(stored.get(key), dict)]
    return stored | changes | {key: _overlaid(stored[key], changes[key]) for key in nested}


def _grade_nothing(request: Submission) -> None:
    if request.graders or request.judges:
        raise BadRequest("You chose that nothing grades the cases, but also a judge or a grader. Keep one of the two.")
    request.graders, request.case_graders = [], "replace"


def _has_own_graders(page_request: PageRequest, request: Submission) -> bool:
    workspace = page_request.caller.workspace
    if isinstance(request.dataset, Ref):
        return entries.resolve(workspace, store.KIND, request.dataset).cases.exclude(grading_digest="").exists()
    with store.staged(workspace, request.dataset) as dataset:
        return any(grading_digest for _, _, grading_digest, _ in dataset.rows())


def _labelled(page_request: PageRequest) -> dict[str, Any]:
    label = page_request.form.renamed(id="label_id", version="label_version")
    return _grading(page_request) | ({"harness": label} if label else {})


@pages.add("POST", "scorecards/push", needs="scorecards:run", labels=_TRACE_LABELS)
def push(page_request: PageRequest) -> HttpResponse:
    form = page_request.form
    fields = _labelled(page_request) | {"files": uploads(page_request.request, page_request.caller, "files")}
    if traces := in_own_format(form["pasted"]):
        fields["traces"] = traces
    elif form["pasted"]:
        fields["files"].append(stored_file(page_request.caller, ContentFile(form["pasted"].encode(), PASTED)))
    elif not fields["files"]:
        raise BadRequest("Choose trace files, or paste a trace.")
    request = parse(Push, form.with_more_settings(fields))
    return page_request.go(
        "scorecard", page_request.call(scorecards.ingest_scorecard, request, form["once"] or None).id
    )


@pages.add("POST", "scorecards/pull", needs="scorecards:run", labels=_TRACE_LABELS)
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
    request = parse(Pull, form.with_more_settings(body))
    return page_request.go("scorecard", page_request.call(scorecards.pull_scorecard, request, form["once"] or None).id)
