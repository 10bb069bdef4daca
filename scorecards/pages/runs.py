"""One run with its labels, and the activity list."""

from typing import Any

from django.http import HttpResponse

from everdict.core import limits
from everdict.pages.requests import PageRequest
from everdict.pages.table import Pages
from everdict.schemas.base import Count, PageQuery, Shape, parse
from everdict.schemas.cases import EvalCase
from everdict.schemas.results import Outcome
from everdict.schemas.scorecards import RunFilter
from everdict.schemas.scoring import RunLabel
from scorecards.api import runs as api
from scorecards.api import scoring
from scorecards.pages.results import ResultView
from scorecards.records.activity import recent_activity
from scorecards.records.grid import case_row, neighbours
from scorecards.records.runs import find_run
from scorecards.scores.lookup import find_scorecard

pages = Pages("scorecards")


class RunQuery(Shape):
    outcome: Outcome | None = None
    step: Count = 0


@pages.add("GET", "runs", needs="runs:read")
def activity(visit: PageRequest) -> HttpResponse:
    visit.section = "activity"
    if id := visit.query["scorecardId"]:
        page = visit.call(api.list_runs, visit.filters(RunFilter, limit=50))
        return visit.render("attempts", page=page, card=find_scorecard(visit.caller, id))
    singles = visit.query["scope"] == "standalone"
    found = recent_activity(visit.caller, visit.filters(PageQuery, limit=12), single_runs_only=singles)
    return visit.render("activity", page=found)


@pages.add("GET", "runs/<id>")
def run(visit: PageRequest, id: str) -> HttpResponse:
    query, record = visit.filters(RunQuery), visit.call(api.get_run, id)
    stored = find_run(visit.caller, id)
    context: dict[str, Any] = {
        "run": record,
        "card": stored.scorecard,
        "case": record.case_spec,
        "took": (record.updated_at - record.created_at).total_seconds(),
    }
    if record.result:
        context["view"] = ResultView(record.result, query.step)
    else:
        context["logs"] = visit.call(api.get_run_logs, id)
    if trial := stored.trial:
        context["case"] = EvalCase.model_validate_json(trial.case.document)
        context["row"] = case_row(stored.scorecard, record.case_id)
        context["before"], context["after"] = neighbours(trial, query.outcome)
        context["judging"] = record.canonical and trial.state == trial.JUDGING
        context["label"] = _label(visit, id) if record.canonical else None
    context["live"] = record.status in ("queued", "running") or context.get("judging")
    return visit.render("run", **context)


def _label(visit: PageRequest, id: str) -> Any:
    labels = visit.call(scoring.list_run_labels, id, PageQuery(limit=limits.PAGE_ITEMS)).items
    return labels[-1] if labels else None


@pages.add("POST", "runs/<id>/label")
def label(visit: PageRequest, id: str) -> HttpResponse:
    visit.call(scoring.label_run, id, parse(RunLabel, visit.form.given("pass", "note")))
    return visit.render("label", run={"id": id}, label=_label(visit, id))


@pages.add("GET", "runs/<id>/json")
def run_json(visit: PageRequest, id: str) -> HttpResponse:
    return HttpResponse(visit.call(api.get_run, id).to_json(), "application/json")
