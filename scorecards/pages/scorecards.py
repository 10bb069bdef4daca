"""The list of scorecards, one scorecard, and what can be done to it."""

from collections.abc import Iterator
from typing import Any, get_args

from django.http import HttpResponse, HttpResponseBase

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
from everdict.schemas.scoring import ScoreRequest
from scorecards.api import analytics, gates, reports, scoring
from scorecards.api import scorecards as api
from scorecards.models import Scorecard
from scorecards.pages.choices import chosen_judges, names_in_use, with_standings, with_synopses
from scorecards.pages.overview import explained, measured, overview_of
from scorecards.pages.standings import Standing, standing_of
from scorecards.records.grid import case_grid
from scorecards.scores.lookup import find_scorecard, visible_scorecards

pages = Pages("scorecards")
_STEPS = 40


@pages.add("GET", "")
def home(visit: PageRequest) -> HttpResponse:
    return visit.go("scorecards")


@pages.add("GET", "scorecards")
def scorecards(visit: PageRequest) -> HttpResponse:
    page = visit.call(api.list_scorecards, visit.filters(ScorecardFilter, limit=40))
    names = names_in_use(visit)
    return visit.render(
        "scorecards",
        page=page,
        rows=[(*row, measured(row[0])) for row in with_standings(visit, page.items)],
        live=any((card.status in UNSETTLED or card.scoring_pass) and not card.interrupted for card in page.items),
        filtered=bool(visit.query.given("dataset", "harness", "status", "judge", "parentId")),
        statuses=get_args(ScorecardStatus),
        hints=[] if page.items else list(_misspellings(visit, names)),
        **names,
    )


def _misspellings(visit: PageRequest, names: dict[str, list[str]]) -> Iterator[str]:
    for side, known in (("dataset", names["datasets"]), ("harness", names["harnesses"])):
        if (name := visit.query[side]) and not visible_scorecards(visit.caller).filter(
            **{f"{side}__name": name}
        ).exists():
            yield f"None has the {side} {name[:100]!r}. {suggest(name, (other for other in known if other != name))}"


@pages.add("GET", "scorecards/<id>")
def scorecard(visit: PageRequest, id: str) -> HttpResponse:
    # Read before the totals, so that the last redraw of a live page has the final ones.
    progress = visit.call(api.get_scorecard_progress, id, ProgressQuery())
    record = visit.call(api.get_scorecard, id, InlineQuery(inline=0))
    card = find_scorecard(visit.caller, id)
    standing = standing_of(card)
    grid = case_grid(card, search=visit.query["case"], cursor=visit.query["cursor"], **_selection(visit, record))
    return visit.render(
        "scorecard",
        **overview_of(record, standing),
        progress=progress,
        synopsis=with_synopses([record])[0][1],
        live=progress.status in UNSETTLED and not progress.interrupted,
        page=grid,
        rows=explained(grid.rows, visit.query["outcome"]),
        steps=card.steps.order_by("-pk")[:_STEPS],
        judges=registered(visit, "judges") if record.status == "succeeded" else [],
        compared_with=_compared_with(card, standing),
    )


def _selection(visit: PageRequest, record: ScorecardRecord) -> dict[str, Any]:
    wanted = visit.query["outcome"]
    if wanted == "flaky":
        return {"only": [case.case_id for case in record.trial_summary.flaky] if record.trial_summary else []}
    if wanted and wanted not in get_args(Outcome):
        raise BadRequest(f"The outcome must be flaky, {', '.join(get_args(Outcome))}.")
    if wanted and record.outcomes is None:
        raise BadRequest("This scorecard's verdicts are withheld, so it cannot be filtered by them.")
    return {"outcome": wanted}


def _compared_with(card: Scorecard, standing: Standing) -> str | None:
    """The promoted baseline. An earlier run stands in only where there is none to compare with."""
    if standing.reference:
        return standing.reference.scorecard
    if standing.gate:
        return standing.gate.baseline_id
    if standing.earlier_baseline:
        return standing.earlier_baseline
    alike = Scorecard.objects.filter(workspace_id=card.workspace_id, dataset_id=card.dataset_id, pk__lt=card.pk)
    alike = alike.filter(status="succeeded", kind=card.kind, harness__name=card.manifest.harness.id)
    return alike.order_by("-pk").values_list("pk", flat=True).first()


@pages.add("POST", "scorecards/<id>/cancel")
def cancel(visit: PageRequest, id: str) -> HttpResponse:
    visit.call(api.cancel_scorecard, id)
    return visit.go("scorecard", id, notice="Cancelled. Finished trials are kept.")


@pages.add("POST", "scorecards/<id>/resume")
def resume(visit: PageRequest, id: str) -> HttpResponse:
    visit.call(api.resume_scorecard, id)
    return visit.go("scorecard", id)


@pages.add("POST", "scorecards/<id>/retry")
def retry(visit: PageRequest, id: str) -> HttpResponse:
    return visit.go("scorecard", visit.call(api.retry_scorecard, id, RetryQuery()).id)


@pages.add("POST", "scorecards/<id>/score")
def rescore(visit: PageRequest, id: str) -> HttpResponse:
    if not (judges := chosen_judges(visit)):
        raise BadRequest("Choose at least one judge.")
    visit.call(scoring.score_scorecard, id, parse(ScoreRequest, {"judges": judges}))
    return visit.go("scorecard", id)


@pages.add("POST", "scorecards/<id>/baseline")
def promote(visit: PageRequest, id: str) -> HttpResponse:
    baseline = visit.call(gates.set_baseline, parse(Promotion, {"scorecard": id}))
    return visit.go("scorecard", id, notice=f"This is now the baseline of {baseline.harness.id}.")


@pages.add("POST", "scorecards/<id>/override")
def override(visit: PageRequest, id: str) -> HttpResponse:
    visit.call(gates.override_scorecard_gate, id, parse(OverrideRequest, visit.form.given("decisionId", "reason")))
    return visit.go("scorecard", id, notice="The override is recorded. The decision itself stays as it was.")


@pages.add("POST", "scorecards/<id>/verify")
def verify(visit: PageRequest, id: str) -> HttpResponse:
    report = visit.call(gates.verify_scorecard_manifest, id)
    return visit.render("manifest_checks", report=report)


@pages.add("GET", "scorecards/<id>/analysis")
def analysis(visit: PageRequest, id: str) -> HttpResponseBase:
    return visit.call(api.get_scorecard_analysis, id, visit.filters(RevisionQuery))


@pages.add("GET", "scorecards/<id>/export")
def export(visit: PageRequest, id: str) -> HttpResponseBase:
    return visit.call(analytics.export_scorecard_results, id, visit.filters(ExportQuery))


@pages.add("GET", "scorecards/<id>/report")
def report(visit: PageRequest, id: str) -> HttpResponseBase:
    return visit.call(reports.get_scorecard_report, id)
