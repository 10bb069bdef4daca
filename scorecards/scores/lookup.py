from django.db.models import QuerySet

from everdict.errors import NotFound
from everdict.schemas.matrix_axes import is_matrix_id
from everdict.workspaces.access import Caller
from scorecards.models import Scorecard


def visible_scorecards(caller: Caller) -> QuerySet[Scorecard]:
    return Scorecard.objects.filter(workspace_id=caller.workspace).exclude(kind=Scorecard.Kind.RUN)


def find_scorecard(caller: Caller, scorecard_id: str) -> Scorecard:
    if card := visible_scorecards(caller).filter(pk=scorecard_id).first():
        return card
    if is_matrix_id(scorecard_id):
        raise NotFound(f"{scorecard_id[:100]} is the id of a matrix. Give the id of one of its variants' scorecards.")
    raise NotFound(f"There is no scorecard {scorecard_id[:100]!r}.")
