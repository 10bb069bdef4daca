"""The trials that are under way in a workspace, by which its scorecards' shares are evened out."""

from django.db.models import Count, QuerySet

from scorecards.models import Scorecard, Trial


def leased_in(workspace: str) -> QuerySet[Trial]:
    running = Scorecard.objects.filter(Scorecard.UNFINISHED, workspace_id=workspace)
    return Trial.objects.filter(scorecard__in=running, state=Trial.LEASED)


def count_by_scorecard(trials: QuerySet[Trial]) -> dict[str, int]:
    return dict(trials.values_list("scorecard_id").annotate(Count("pk")).order_by())
