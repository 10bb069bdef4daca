"""What has run lately: scorecards and single runs, each with its newest attempts."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from django.db.models import OuterRef, Subquery

from everdict.schemas.base import PageQuery
from everdict.storage.paging import page_rows
from everdict.workspaces.access import Caller
from scorecards.models import Run, Scorecard

_NEWEST = 4
_COLUMNS = ("pk", "trial__case__key", "trial__number", "created_at", "finished_at")


class Attempt(NamedTuple):
    run_id: str
    case_id: str
    trial: int
    created_at: datetime
    finished_at: datetime | None
    outcome: str

    @property
    def seconds(self) -> float | None:
        return (self.finished_at - self.created_at).total_seconds() if self.finished_at else None


class Activity(NamedTuple):
    groups: list[tuple[Scorecard, list[Attempt]]]
    next_cursor: str | None


def recent_activity(caller: Caller, query: PageQuery, *, single_runs_only: bool) -> Activity:
    cards = Scorecard.objects.filter(workspace_id=caller.workspace)
    if single_runs_only:
        cards = cards.filter(kind=Scorecard.Kind.RUN)
    # One look-up in the index for each, where a window function would read all of a large scorecard's runs.
    runs = Run.objects.filter(scorecard=OuterRef("pk"), trial__isnull=False).order_by("-pk").values("pk")
    newest = {f"run_{place}": Subquery(runs[place : place + 1]) for place in range(_NEWEST)}
    public = Run.objects.filter(scorecard=OuterRef("pk"), scorecard__kind=Scorecard.Kind.RUN, trial=None).values("pk")
    found, cursor = page_rows(cards.annotate(**newest), query, newest_first=True)
    singles = Scorecard.objects.filter(pk__in=[card.pk for card in found if card.kind == Scorecard.Kind.RUN])
    public_ids = dict(singles.values_list("pk", Subquery(public[:1])))
    resolved = {card.pk for card in found if card.policy}
    rows = Run.objects.filter(pk__in=[getattr(card, name) for card in found for name in newest]).order_by("-pk")
    attempts = defaultdict(list)
    for card_id, state, counted, pk, *facts in rows.values_list(
        "scorecard_id", "trial__state", "trial__receipt__run_id", *_COLUMNS
    ):
        outcome = (state if card_id in resolved else "withheld") if counted == pk else "superseded"
        if counted is None:
            outcome = "retrying" if facts[-1] else "leased"
        attempts[card_id].append(Attempt._make([public_ids.get(card_id, pk), *facts, outcome]))
    return Activity([(card, attempts[card.pk]) for card in found], cursor)
