from django.http import HttpResponse

from everdict.pages.requests import PageRequest
from everdict.pages.table import Pages
from everdict.schemas.scorecards import InlineQuery
from everdict.schemas.scoring import CalibrationQuery
from scorecards.api.scorecards import get_scorecard
from scorecards.api.scoring import calibrate_judge
from scorecards.models import Label

pages = Pages("scorecards")


@pages.add("GET", "scorecards/<id>/calibration")
def calibration(page_request: PageRequest, id: str) -> HttpResponse:
    card = page_request.call(get_scorecard, id, InlineQuery(inline=0))
    judges = [judge.id for judge in card.manifest.judges or ()]
    judge, report = page_request.query["judge"] or next(iter(judges), None), None
    if judges and Label.objects.filter(trial__scorecard_id=card.id).exists():
        report = page_request.call(calibrate_judge, id, CalibrationQuery(judge=judge))
    return page_request.render("calibration", card=card, judges=judges, judge=judge, report=report)
