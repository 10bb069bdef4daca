"""This page shows one scoring revision of a scorecard, and the verdicts that it changed."""

from itertools import islice

from django.http import HttpResponse

from everdict.datasets.names import tasks_for_names
from everdict.pages.requests import PageRequest
from everdict.pages.table import Pages
from everdict.schemas.base import Count, Shape, parse
from everdict.schemas.scorecards import InlineQuery
from everdict.schemas.scoring import Restoration
from everdict.wording.explanations import in_one_line
from scorecards.api.scorecards import get_scorecard
from scorecards.api.scoring import restore_scoring_revision
from scorecards.models import Trial
from scorecards.pages.filters import TABLE_ROWS
from scorecards.scores.lookup import find_scorecard
from scorecards.scores.moves import Move, rescored_trials

pages = Pages("scorecards")


class MoveQuery(Shape):
    moved: Move | None = None
    cursor: Count = 0


@pages.add("GET", "scorecards/<id>/revisions/<int:number>")
def revision(page_request: PageRequest, id: str, number: int) -> HttpResponse:
    card, query = find_scorecard(page_request.caller, id), page_request.filters(MoveQuery)
    record = page_request.call(get_scorecard, id, parse(InlineQuery, {"inline": 0, "revision": number}))
    trials = rescored_trials(card, number, query.cursor)
    found = list(islice((trial for trial in trials if query.moved in (None, trial.move)), TABLE_ROWS + 1))
    shown = found[:TABLE_ROWS]
    runs = dict(Trial.objects.filter(pk__in=[trial.pk for trial in shown]).values_list("pk", "receipt__run_id"))
    return page_request.render(
        "revision",
        card=record,
        number=number,
        current=card.revision,
        scoring=next((row for row in record.scoring if row.revision == number), None),
        rows=[(trial, runs[trial.pk], in_one_line(trial.findings)) for trial in shown],
        tasks=tasks_for_names(card.dataset_cases, [trial.case_id for trial in shown]),
        page={"next_cursor": str(shown[-1].pk) if len(found) > TABLE_ROWS else None},
    )


@pages.add("POST", "scorecards/<id>/revisions/<int:number>/restore")
def restore(page_request: PageRequest, id: str, number: int) -> HttpResponse:
    page_request.call(restore_scoring_revision, id, parse(Restoration, {"revision": number}))
    return page_request.go("scorecard", id)
