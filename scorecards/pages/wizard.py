"""The judge wizard shows a draft, a real sample, and exactly what the judge would be shown of it."""

from typing import Any

from django.db import transaction
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse

from everdict.core.documents import parse_json, with_numbers
from everdict.errors import BadRequest, EverdictError
from everdict.pages.library import registered
from everdict.pages.requests import PageRequest
from everdict.pages.table import Pages
from everdict.schemas.base import parse
from everdict.schemas.judge_evidence import TraceEvidence
from everdict.schemas.judges import JudgeRegistration
from everdict.schemas.platforms import MappingOverlay
from everdict.schemas.scoring import JudgeTrial
from ingest import api
from ingest.evidence import snapshot_of
from ingest.pages import mapping
from ingest.pages.traces import source_names
from judges.prompts.template import BUILT_IN, placeholders
from scorecards.api import scoring
from scorecards.models import Run, Scorecard
from scorecards.pages.results import ScoreView, details_of, image_url
from scorecards.records.runs import find_run

pages = Pages("judges")
_REQUIREMENTS = {
    "final_answer": "A final answer",
    "tool_call": "A tool call",
    "span": "A span",
    "artifact": "An artifact",
    "dom": "The page's DOM",
    "screenshot": "A screenshot",
}


@pages.add("GET", "judges/new", needs="judges:write")
def new_judge(page_request: PageRequest) -> HttpResponse:
    editor = mapping.Editor(page_request.query["source"])
    editor.inspect(page_request, page_request.query["trace"])
    return page_request.render(
        "wizard",
        models=[model.id for model in registered(page_request, "models")],
        harnesses=[harness.id for harness in registered(page_request, "harnesses")],
        requirements=_REQUIREMENTS,
        placeholders=BUILT_IN,
        runs=_sample_runs(page_request),
        sources=source_names(page_request),
        editor=editor,
        samples=mapping.sample_traces(page_request, editor),
    )


def _sample_runs(page_request: PageRequest) -> dict[str, str]:
    """Returns the run that the address names, then the first of each of the newest scorecards."""
    page_request.caller.require("runs:read")
    named = [find_run(page_request.caller, page_request.query["run"]).pk] if page_request.query["run"] else []
    cards = Scorecard.objects.filter(workspace_id=page_request.caller.workspace, kind__in=("scorecard", "experiment"))
    first = Run.objects.filter(scorecard=OuterRef("pk"), status="succeeded").order_by("pk").values("pk")[:1]
    ids = [*named, *cards.order_by("-pk").values_list(Subquery(first), flat=True)[:20]]
    rows = Run.objects.filter(pk__in=ids).values_list("pk", "trial__case__key", "scorecard__harness__name")
    labels = {pk: f"{case_id or 'A single run'} · {harness}" for pk, case_id, harness in rows}
    return {id: labels[id] for id in ids if id}


def _draft(page_request: PageRequest) -> dict[str, Any]:
    form = page_request.form
    needs = [
        {"kind": kind} | ({"role" if kind == "artifact" else "name": name} if name else {})
        for kind, name in zip(form.every("requires"), form.every("required_name"), strict=False)
    ]
    spec = form.document("more", "More settings") | form.given("id", "kind", "passThreshold")
    spec |= {"requires": needs} if needs else {}
    if form["kind"] == "code":
        return spec | form.given("language", "code", "image", "runtime")
    if form["registered_model"]:
        spec["model"] = {"ref": form["registered_model"]}
    elif form["model"]:
        spec["model"] = form.given("provider", "model", "baseUrl", "apiKeySecret")
    return spec | form.given("rubric", "promptTemplate") | {"inputs": form.every("inputs")}


def _editor(page_request: PageRequest) -> mapping.Editor:
    form = page_request.form
    wanted = [name for name in placeholders(form["promptTemplate"]) if name not in BUILT_IN]
    stored = None
    # Saving replaces the harness's mapping, so the editor first takes in what that holds.
    if form["mapped"] and form["mapped"] != form["loaded"]:
        stored = page_request.call(api.get_harness_span_attr_mapping, form["mapped"]).mapping
    return mapping.edited(page_request, wanted if form["kind"] == "model" else [], stored)


def _evidence(page_request: PageRequest, editor: mapping.Editor) -> dict[str, Any] | None:
    form = page_request.form
    if form["pasted"]:
        return {"source": "trace", "trace": with_numbers(parse_json(form["pasted"], "The pasted trace"))}
    if not form["source"]:
        return {"source": "run", "runId": form["run"]} if form["run"] else None
    if (trace := editor.trace) is None:
        return None
    browser = snapshot_of(trace.evidence)
    return {
        "source": "trace",
        "trace": trace.events,
        "task": trace.task,
        "expected": trace.expected,
        "snapshot": browser and {"kind": "browser", **browser._asdict()},
        "traceEvidence": trace.evidence and trace.evidence.model_dump(include=set(TraceEvidence.model_fields)),
    }


@pages.add("POST", "judges/preview", needs="judges:read")
def preview_draft(page_request: PageRequest) -> HttpResponse:
    editor = _editor(page_request)
    context: dict[str, Any] = {"editor": editor, "samples": mapping.sample_traces(page_request, editor)}
    try:
        draft, evidence = _draft(page_request), _evidence(page_request, editor)
        if draft.get("kind") == "model":
            # The prompt is the same for every model, so it can be shown before one is chosen.
            draft.setdefault("model", {"model": "unchosen"})
        if not draft.keys() & {"rubric", "promptTemplate", "criteria", "code", "entrypoint"}:
            context["next"] = "Write the code." if draft.get("kind") == "code" else "Write a rubric."
        elif evidence is None:
            context["next"] = "Choose a sample."
        else:
            preview = page_request.call(scoring.preview_judge, parse(JudgeTrial, {"spec": draft, "evidence": evidence}))
            context |= {"preview": preview, "image": preview.screenshot and image_url(preview.screenshot.data)}
    except EverdictError as error:
        context["refusal"] = error.message
    return page_request.render("wizard_reply", **context, mapped=page_request.form["mapped"])


@pages.add("POST", "judges/try", needs="scorecards:run")
def try_draft(page_request: PageRequest) -> HttpResponse:
    editor = _editor(page_request)
    if (evidence := _evidence(page_request, editor)) is None or editor.problem:
        raise BadRequest(editor.problem or "Choose a sample to run the judge on.")
    result = page_request.call(
        scoring.try_judge, parse(JudgeTrial, {"spec": _draft(page_request), "evidence": evidence})
    )
    scores = [ScoreView(score, False, details_of(score)) for score in result.scores]
    return page_request.render("wizard_result", result=result, scores=scores)


@pages.add("POST", "judges/register", needs="judges:write")
def register_judge(page_request: PageRequest) -> HttpResponse:
    judge = parse(JudgeRegistration, _draft(page_request) | page_request.form.given("version"))
    harness, editor = page_request.form["mapped"], _editor(page_request)
    mapping.mapping_in(page_request)
    if editor.text and not harness:
        raise BadRequest("Name the harness that the mapping is for, or this judge's slots would stay empty.")
    with transaction.atomic():
        page_request.call_named("create_judge", body=judge)
        if editor.text:
            page_request.call(api.set_harness_span_attr_mapping, harness, MappingOverlay(mapping=editor.mapping))
    return page_request.go("entry", "judges", judge.id, notice="Registered.", query={"version": judge.version})
