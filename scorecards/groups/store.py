"""This module keeps a settled scorecard's groups, so that a page reads a few rows however many trials there are."""

import logging
from contextlib import suppress

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from everdict.errors import Conflict
from everdict.schemas.groups import TAG
from scorecards.groups.causes import described
from scorecards.groups.table import TrialTable, Values
from scorecards.models import Scorecard, TrialGroup
from scorecards.scores.revisions import RevisionScores

logger = logging.getLogger(__name__)

_MOST_SLICES, _MOST_TAGS = 100, 1000
_MOST_COLUMNS = 20


def make_groups(scoring: RevisionScores) -> list[TrialGroup]:
    """Returns the causes, and the slices of the tags and of each column that has few values. They are not saved."""
    table = table_of(scoring)
    columns = table.columns()
    everything = list(table.trials)
    groups = [TrialGroup.of(TrialGroup.WHOLE, table.summary(TrialGroup.WHOLE, "All", everything), [])]
    groups += described(table, table.finder.causes(), columns)
    dividing = [by for by, values in columns.items() if _divides(by, values, len(table.by_case))]
    for by in sorted(dividing, key=lambda by: by != TAG)[:_MOST_COLUMNS]:
        groups += [TrialGroup.of(by, *found) for found in table.slices(by, columns[by])]
    return groups


def table_of(scoring: RevisionScores) -> TrialTable:
    if scoring.ladder is None:
        raise Conflict("This scorecard's verdicts are withheld, so its trials cannot be grouped.")
    return TrialTable(scoring)


def _divides(by: str, values: Values, cases: int) -> bool:
    """A column says nothing if every case has the same value, or if most have their own."""
    if by == TAG:
        return len(values) <= _MOST_TAGS
    covered = sum(map(len, values.values()))
    return 0 < len(values) <= min(_MOST_SLICES, covered / 2) and (len(values) > 1 or covered < cases)


def groups_for_settling(scoring: RevisionScores) -> list[TrialGroup]:
    """A fault in grouping must not keep a scorecard from settling. Its first reader then tries again."""
    if scoring.ladder is None or scoring.card.kind in (Scorecard.Kind.RUN, Scorecard.Kind.CONFIRMATION):
        return []
    try:
        return make_groups(scoring)
    except Exception:
        logger.exception("The trials of %s could not be grouped.", scoring.card.id)
        return []


def save_groups(scoring: RevisionScores, groups: list[TrialGroup]) -> None:
    """Call it in a transaction. They take the place of those of earlier revisions."""
    scoring.card.groups.filter(revision__lt=scoring.row.revision).delete()
    for group in groups:
        group.scorecard, group.revision = scoring.card, scoring.row.revision
    TrialGroup.objects.bulk_create(groups, batch_size=100)


def stored_groups(card: Scorecard) -> QuerySet[TrialGroup]:
    """The scorecard must have its totals. One that an earlier release stored is grouped on its first read."""
    groups = card.groups.filter(revision=card.revision or 1).order_by("pk")
    if not groups.exists():
        scoring = RevisionScores(card)
        made = make_groups(scoring)
        # Another reader may have been faster.
        with suppress(IntegrityError), transaction.atomic():
            save_groups(scoring, made)
    return groups
