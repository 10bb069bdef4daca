"""These pages show the list of scorecards, one scorecard, and what can be done to it."""

from collections.abc import Iterator
from typing import get_args

from django.http import HttpResponse, HttpResponseBase

from everdict.datasets.names import tasks_for_names
from everdict.errors import BadRequest, suggest
from everdict.pages.library import registered
from everdict.pages.requests import PageRequest
from everdict.pages.table import Pages
from everdict.schemas.analytics import ExportQuery
from everdict.schemas.base import parse
from everdict.schemas.gate_records import OverrideRequest, Promotion
from everdict.schemas.results import Outcome
from everdict.schemas.scorecards import (
    UNSETTLED,
    InlineQuery,
    ProgressQuery,
    RetryQuery,
    RevisionQuery,
    ScorecardFilter,
    ScorecardRecord,
    ScorecardStatus,
)
from everdict.schemas.scoring import CalibrationQuery, ScoreRequest
from scorecards.api import analytics, gates, scoring
from scorecards.api import scorecards as api
from scorecards.api.scorecards import get_scorecard
from scorecards.api.scoring import calibrate_judge
from scorecards.groups.reading import find_group
from scorecards.models import Label, Scorecard
from scorecards.pages import report as reports
from scorecards.pages.choices import chosen_judges, names_in_use, with_standings
from scorecards.pages.groups import gate_baseline, scorecard_context
from scorecards.pages.overview import explained, measured, overview_of
from scorecards.pages.standings import Standing, standing_of
from scorecards.records.grid import FLAKY, case_grid
from scorecards.scores.lookup import find_scorecard, visible_scorecards

pages = Pages("scorecards")
_STEPS = 40


@pages.add("GET", "")
def home(page_request: PageRequest) -> HttpResponse:
    return page_request.go("scorecards")


@pages.add("GET", "scorecards")
def scorecards(page_request: PageRequest) -> HttpResponse:
    page = page_request.call(api.list_scorecards, page_request.filters(ScorecardFilter, limit=40))
    names = names_in_use(page_request)
    return page_request.render(
        "scorecards",
        page=page,
        rows=[(*row, measured(row[0])) for row in with_standings(page_request, page.items)],
        live=any((card.status in UNSETTLED or card.scoring_pass) and not card.interrupted for card in page.items),
        filtered=bool(page_request.query.given("dataset", "harness", "status", "judge", "parentId")),
        statuses=get_args(ScorecardStatus),
        hints=[] if page.items else list(_misspellings(page_request, names)),
        **names,
    )


def _misspellings(page_request: PageRequest, names: dict[str, list[str]]) -> Iterator[str]:
    for side, known in (("dataset", names["datasets"]), ("harness", names["harnesses"])):
        if (name := page_request.query[side]) and not visible_scorecards(page_request.caller).filter(
            **{f"{side}__name": name}
        ).exists():
            yield f"None has the {side} {name[:100]!r}. {suggest(name, (other for other in known if other != name))}"


@pages.add("GET", "scorecards/<id>")
def scorecard(page_request: PageRequest, id: str) -> HttpResponse:
    # Progress is read before the totals, so that the last redraw of a live page has the final ones.
    progress = page_request.call(api.get_scorecard_progress, id, ProgressQuery())
    record = page_request.call(api.get_scorecard, id, InlineQuery(inline=0))
    card = find_scorecard(page_request.caller, id)
    standing = standing_of(card)
    query = page_request.query
    group = find_group(card, query["group"]) if query["group"] else None
    grid = case_grid(
        card, search=query["case"], group=group, cursor=query["cursor"], outcome=_outcome(page_request, record)
    )
    steps = list(card.steps.order_by("-pk")[:_STEPS])
    return page_request.render(
        "scorecard",
        **overview_of(record, standing),
        **scorecard_context(card, gate_baseline(card), query["by"]),
        progress=progress,
        live=progress.status in UNSETTLED and not progress.interrupted,
        page=grid,
        rows=explained(grid.rows, page_request.query["outcome"]),
        group=group,
        keep=f"?{page_request.request.GET.urlencode()}".rstrip("?"),
        steps=steps,
        tasks=tasks_for_names(card.dataset_cases, [step.case_id for step in steps]),
        judges=registered(page_request, "judges") if record.status == "succeeded" else [],
        compared_with=_compared_with(card, standing),
    )


def _outcome(page_request: PageRequest, record: ScorecardRecord) -> str:
    wanted = page_request.query["outcome"]
    if wanted and wanted not in (FLAKY, *get_args(Outcome)):
        raise BadRequest(f"The outcome must be flaky, {', '.join(get_args(Outcome))}.")
    if wanted and record.outcomes is None:
        raise BadRequest("This scorecard's verdicts are withheld, so it cannot be filtered by them.")
    return wanted


def _compared_with(card: Scorecard, standing: Standing) -> str | None:
    """Returns the promoted baseline. An earlier run stands in only where there is none to compare with."""
    if card.subset and card.subset.failed_in:
        return card.subset.failed_in
    if standing.reference:
        return standing.reference.scorecard
    if standing.gate:
        return standing.gate.baseline_id
    if standing.earlier_baseline:
        return standing.earlier_baseline
    alike = Scorecard.objects.filter(workspace_id=card.workspace_id, dataset_id=card.dataset_id, pk__lt=card.pk)
    alike = alike.filter(status="succeeded", kind=card.kind, harness__name=card.manifest.harness.id)
    alike = alike if card.subset else alike.filter(subset=None)
    return alike.order_by("-pk").values_list("pk", flat=True).first()


@pages.add("POST", "scorecards/<id>/cancel")
def cancel(page_request: PageRequest, id: str) -> HttpResponse:
    page_request.call(api.cancel_scorecard, id)
    return page_request.go("scorecard", id, notice="Cancelled. Finished trials are kept.")


@pages.add("POST", "scorecards/<id>/resume")
def resume(page_request: PageRequest, id: str) -> HttpResponse:
    page_request.call(api.resume_scorecard, id)
    return page_request.go("scorecard", id)


@pages.add("POST", "scorecards/<id>/retry")
def retry(page_request: PageRequest, id: str) -> HttpResponse:
    return page_request.go("scorecard", page_request.call(api.retry_scorecard, id, RetryQuery()).id)


@pages.add("POST", "scorecards/<id>/score")
def rescore(page_request: PageRequest, id: str) -> HttpResponse:
    if not (judges := chosen_judges(page_request)):
        raise BadRequest("Choose at least one judge.")
    page_request.call(scoring.score_scorecard, id, parse(ScoreRequest, {"judges": judges}))
    return page_request.go("scorecard", id)


@pages.add("POST", "scorecards/<id>/baseline")
def promote(page_request: PageRequest, id: str) -> HttpResponse:
    baseline = page_request.call(gates.set_baseline, parse(Promotion, {"scorecard": id}))
    return page_request.go("scorecard", id, notice=f"This is now the baseline of {baseline.harness.id}.")


@pages.add("POST", "scorecards/<id>/override")
def override(page_request: PageRequest, id: str) -> HttpResponse:
    page_request.call(
        gates.override_scorecard_gate, id, parse(OverrideRequest, page_request.form.given("decisionId", "reason"))
    )
    return page_request.go("scorecard", id, notice="The override is recorded. The decision itself stays as it was.")


@pages.add("POST", "scorecards/<id>/verify")
def verify(page_request: PageRequest, id: str) -> HttpResponse:
    report = page_request.call(gates.verify_scorecard_manifest, id)
    return page_request.render("manifest_checks", report=report)


@pages.add("GET", "scorecards/<id>/analysis")
def analysis(page_request: PageRequest, id: str) -> HttpResponseBase:
    return page_request.call(api.get_scorecard_analysis, id, page_request.filters(RevisionQuery))


@pages.add("GET", "scorecards/<id>/export")
def export(page_request: PageRequest, id: str) -> HttpResponseBase:
    return page_request.call(analytics.export_scorecard_results, id, page_request.filters(ExportQuery))


@pages.add("GET", "scorecards/<id>/report")
def report(page_request: PageRequest, id: str) -> HttpResponseBase:
    return page_request.call(reports.get_scorecard_report, id)


@pages.add("GET", "scorecards/<id>/calibration")
def calibration(page_request: PageRequest, id: str) -> HttpResponse:
    card = page_request.call(get_scorecard, id, InlineQuery(inline=0))
    judges = [judge.id for judge in card.manifest.judges or ()]
    judge, report = page_request.query["judge"] or next(iter(judges), None), None
    if judges and Label.objects.filter(trial__scorecard_id=card.id).exists():
        report = page_request.call(calibrate_judge, id, CalibrationQuery(judge=judge))
    return page_request.render("calibration", card=card, judges=judges, judge=judge, report=report)
