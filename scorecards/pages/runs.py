"""These pages show one run with its labels, and the activity list."""

from typing import Any, Literal

from django.http import HttpResponse

from everdict.core import limits
from everdict.datasets.names import tasks_for_names
from everdict.models import Case
from everdict.pages.requests import PageRequest
from everdict.pages.table import Pages
from everdict.schemas.base import Count, PageQuery, Positive, Shape, parse
from everdict.schemas.cases import EvalCase
from everdict.schemas.results import Outcome
from everdict.schemas.scorecards import RunFilter
from everdict.schemas.scoring import RunLabel
from scorecards.api import runs as api
from scorecards.api import scoring
from scorecards.groups.reading import find_group
from scorecards.pages.choices import models_of
from scorecards.pages.results import ResultView
from scorecards.records.grid import case_row, neighbours
from scorecards.records.results import require_revision
from scorecards.records.runs import find_run, recent_activity, run_record
from scorecards.scores.lookup import find_scorecard

pages = Pages("scorecards")


class RunQuery(Shape):
    outcome: Outcome | Literal["flaky"] | None = None
    case: str = ""
    revision: Positive | None = None
    group: str | None = None
    step: Count = 0


@pages.add("GET", "runs", needs="runs:read")
def activity(page_request: PageRequest) -> HttpResponse:
    page_request.section = "activity"
    if id := page_request.query["scorecardId"]:
        page = page_request.call(api.list_runs, page_request.filters(RunFilter, limit=50))
        card = find_scorecard(page_request.caller, id)
        tasks = tasks_for_names(card.dataset_cases, [run.case_id for run in page.items])
        return page_request.render("attempts", page=page, card=card, tasks=tasks)
    singles = page_request.query["scope"] == "standalone"
    found = recent_activity(page_request.caller, page_request.filters(PageQuery, limit=12), single_runs_only=singles)
    cases = Case.objects.filter(dataset_id__in=[card.dataset_id for card, _ in found.groups])
    tasks = tasks_for_names(cases, [attempt.case_id for _, attempts in found.groups for attempt in attempts])
    models = models_of([card.id for card, _ in found.groups])
    return page_request.render("activity", page=found, tasks=tasks, models=models)


@pages.add("GET", "runs/<id>")
def run(page_request: PageRequest, id: str) -> HttpResponse:
    query, record = page_request.filters(RunQuery), page_request.call(api.get_run, id)
    stored = find_run(page_request.caller, id)
    if query.revision:
        require_revision(stored.scorecard, query.revision)
        record = run_record(stored, query.revision)
    context: dict[str, Any] = {
        "run": record,
        "card": stored.scorecard,
        "revision": query.revision,
        "tasks": tasks_for_names(stored.scorecard.dataset_cases, [record.case_id]),
        "case": record.case_spec,
        "took": (record.updated_at - record.created_at).total_seconds(),
    }
    if record.result:
        context["view"] = ResultView(record.result, query.step)
    else:
        context["logs"] = page_request.call(api.get_run_logs, id)
    if trial := stored.trial:
        context["case"] = EvalCase.model_validate_json(trial.case.document)
        context["row"] = case_row(stored.scorecard, record.case_id, query.revision)
        group = find_group(stored.scorecard, query.group) if query.group else None
        if not query.revision:
            context["before"], context["after"] = neighbours(trial, query.outcome, group, query.case)
        context["judging"] = record.canonical and trial.state == trial.JUDGING
        context |= _labels(page_request, id) if record.canonical else {}
    context["live"] = record.status in ("queued", "running") or context.get("judging")
    return page_request.render("run", **context)


def _labels(page_request: PageRequest, id: str) -> dict[str, Any]:
    """Returns the user's own label, the newest of each other person, and the one that counts."""
    labels = page_request.call(scoring.list_run_labels, id, PageQuery(limit=limits.PAGE_ITEMS)).items
    by_person = {label.created_by: label for label in labels}
    own = by_person.pop(page_request.caller.subject, None)
    return {"label": own, "other_labels": list(by_person.values()), "counted_label": labels[-1] if labels else None}


@pages.add("POST", "runs/<id>/label", labels={"note": "Note"})
def label(page_request: PageRequest, id: str) -> HttpResponse:
    if page_request.form["pass"]:
        page_request.call(scoring.label_run, id, parse(RunLabel, page_request.form.given("pass", "note")))
    else:
        page_request.call(scoring.remove_run_label, id)
    return page_request.render("label_status", **_labels(page_request, id))


@pages.add("GET", "runs/<id>/json")
def run_json(page_request: PageRequest, id: str) -> HttpResponse:
    return HttpResponse(page_request.call(api.get_run, id).to_json(), "application/json")
