"""The judge wizard shows a draft, a real sample, and exactly what the judge would be shown of it."""

from typing import Any

from django.db import transaction
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse

from everdict.errors import BadRequest, EverdictError
from everdict.pages.library import registered
from everdict.pages.requests import Fields, PageRequest, as_yaml
from everdict.pages.table import Pages
from everdict.registry.entries import next_version
from everdict.schemas.base import parse
from everdict.schemas.judge_evidence import TraceEvidence
from everdict.schemas.judges import DraftJudge, JudgeRegistration
from everdict.schemas.platforms import MappingOverlay, Trace
from everdict.schemas.registry import LATEST
from everdict.schemas.scoring import JudgeTrial
from everdict.wording.forms import for_a_form
from ingest import api
from ingest.evidence import snapshot_of
from ingest.files import read_trace
from ingest.pages import mapping
from ingest.pages.pasting import PASTED, in_own_format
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
_KINDS = {"model": "A model", "code": "Code"}
_PROVIDERS = {"anthropic": "Anthropic", "openai": "OpenAI-compatible"}
_INPUTS = {"trace": "the trace", "dom": "the page's DOM", "screenshot": "the screenshot"}
_TEXT_FIELDS = {"model": ("rubric", "promptTemplate"), "code": ("code", "language", "image", "runtime")}
_MODEL_FIELDS = ("provider", "model", "baseUrl", "apiKeySecret")
_LABELS = {
    "id": "Id",
    "version": "Version",
    "rubric": "Rubric",
    "promptTemplate": "Prompt template",
    "model.model": "Model",
    "model.baseUrl": "Base URL",
    "model.apiKeySecret": "Key's secret",
    "model": "Model",
    "code": "Code",
    "image": "Image",
    "runtime": "Runtime",
    "requires": "Required evidence",
    "evidence.trace": "Paste a trace instead",
}


@pages.add("GET", "judges/new", needs="judges:write")
def new_judge(page_request: PageRequest) -> HttpResponse:
    editor = mapping.Editor(page_request.query["source"])
    editor.inspect(page_request, page_request.query["trace"])
    return page_request.render(
        "wizard",
        judge=_earlier_version(page_request),
        kinds=_KINDS,
        providers=_PROVIDERS,
        languages=("python", "node"),
        inputs=_INPUTS,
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
    fields = form.given("id", "version", "passThreshold") | form.changed(kind="model")
    if needs:
        fields["requires"] = needs
    if form["kind"] == "code":
        fields |= form.given("code", "image", "runtime") | form.changed(language="python")
    else:
        fields |= _model_fields(form)
    return {"kind": "model"} | form.with_more_settings(fields)


def _model_fields(form: Fields) -> dict[str, Any]:
    fields = form.given("rubric", "promptTemplate")
    if form.every("inputs") != ["trace"]:
        fields["inputs"] = form.every("inputs")
    if form["registered_model"]:
        fields["model"] = {"ref": form["registered_model"]}
    elif model := form.given("model", "baseUrl", "apiKeySecret"):
        fields["model"] = model | form.changed(provider="anthropic")
    return fields


def _earlier_version(page_request: PageRequest) -> dict[str, Any]:
    """Returns what the form starts with: the judge that the address names, in its fields and under More settings."""
    id, rest = page_request.query["from"], {}
    if id:
        rest = page_request.call_named("get_judge", id=id, version=page_request.query["version"] or LATEST).document
    kind = rest.pop("kind") if rest.get("kind") in _TEXT_FIELDS else "model"
    fields = {name: rest.pop(name) for name in _TEXT_FIELDS[kind] if isinstance(rest.get(name), str)}
    if kind == "model" and isinstance(rest.get("model"), dict) and "ref" not in rest["model"]:
        fields |= {name: rest["model"].pop(name) for name in _MODEL_FIELDS if name in rest["model"]}
        if not rest["model"]:
            del rest["model"]
    if rest.get("builtin"):
        # A built-in judge is required unless it says otherwise, and the registry leaves out a `false`.
        rest.setdefault("required", False)
    version = next_version(page_request.caller.workspace, "judge", id)
    inputs = rest.pop("inputs", ["trace"])
    return fields | {"id": id, "version": version, "kind": kind, "inputs": inputs, "more": as_yaml(rest)}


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
        if own := in_own_format(form["pasted"]):
            return {"source": "trace", "trace": own[0].get("trace")}
        return _evidence_of(read_trace(form["pasted"].encode(), PASTED))
    if not form["source"]:
        return {"source": "run", "runId": form["run"]} if form["run"] else None
    return _evidence_of(editor.trace) if editor.trace else None


def _trial(draft: dict[str, Any], evidence: dict[str, Any]) -> JudgeTrial:
    """The draft is checked by itself first, so that an error names its keys as registering it would."""
    return parse(JudgeTrial, {"spec": parse(DraftJudge, draft), "evidence": evidence})


def _evidence_of(trace: Trace) -> dict[str, Any]:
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
            model = draft.setdefault("model", {})
            if isinstance(model, dict) and not model.keys() & {"ref", "id"}:
                model.setdefault("model", "unchosen")
        if not draft.keys() & {"builtin", "rubric", "promptTemplate", "criteria", "code", "entrypoint"}:
            context["next"] = "Write the code." if draft.get("kind") == "code" else "Write a rubric."
        elif evidence is None:
            context["next"] = "Choose a sample."
        else:
            preview = page_request.call(scoring.preview_judge, _trial(draft, evidence))
            context |= {"preview": preview, "image": preview.screenshot and image_url(preview.screenshot.data)}
    except EverdictError as error:
        context["refusal"] = for_a_form(error.message, _LABELS)
    return page_request.render("wizard_reply", **context, mapped=page_request.form["mapped"])


@pages.add("POST", "judges/try", needs="scorecards:run", labels=_LABELS)
def try_draft(page_request: PageRequest) -> HttpResponse:
    editor = _editor(page_request)
    if (evidence := _evidence(page_request, editor)) is None or editor.problem:
        raise BadRequest(editor.problem or "Choose a sample to run the judge on.")
    result = page_request.call(scoring.try_judge, _trial(_draft(page_request), evidence))
    scores = [ScoreView(score, False, details_of(score)) for score in result.scores]
    return page_request.render("wizard_result", result=result, scores=scores)


@pages.add("POST", "judges/register", needs="judges:write", labels=_LABELS)
def register_judge(page_request: PageRequest) -> HttpResponse:
    judge = parse(JudgeRegistration, _draft(page_request))
    harness, editor = page_request.form["mapped"], _editor(page_request)
    mapping.mapping_in(page_request)
    if editor.text and not harness:
        raise BadRequest("Name the harness that the mapping is for, or this judge's slots would stay empty.")
    with transaction.atomic():
        page_request.call_named("create_judge", body=judge)
        if editor.text:
            page_request.call(api.set_harness_span_attr_mapping, harness, MappingOverlay(mapping=editor.mapping))
    return page_request.go("entry", "judges", judge.id, notice="Registered.", query={"version": judge.version})
