"""This module answers the question of how a scorecard's trials divide: by cause, by tag or by a column."""

from collections.abc import Iterator

from django.db.models import QuerySet

from everdict.errors import BadRequest, NotFound, suggest
from everdict.schemas.groups import CAUSE, TAG, Group, Groups
from everdict.storage.paging import scan
from scorecards.groups.store import make_groups, stored_groups, table_of
from scorecards.models import Scorecard, Trial, TrialGroup
from scorecards.rules.causes.messages import are_alike
from scorecards.scores.revisions import RevisionScores


def groups_of(card: Scorecard, by: str, *, case_ids: bool = False, baseline: Scorecard | None = None) -> Groups:
    if baseline and by != CAUSE:
        raise BadRequest("A baseline goes only with `by: cause`. A diff compares the tags of two scorecards.")
    if card.rollup is None:
        every = make_groups(RevisionScores(card))
        rows, known = [row for row in every if row.by == by], [row.by for row in every]
    else:
        stored = stored_groups(card)
        rows = list(stored.filter(by=by) if case_ids else stored.filter(by=by).defer("members"))
        known = list(stored.values_list("by", flat=True))
    if by == TrialGroup.WHOLE or not (rows or by == CAUSE):
        rows = _fresh_slices(card, by)
    if case_ids and rows:
        case_of = dict(scan(card.trials.all(), "case__key"))
        for row in rows:
            row.summary.case_ids = list(dict.fromkeys(case_of[pk] for pk in row.trial_ids))
    slices = [name for name in dict.fromkeys(known) if name not in (CAUSE, TrialGroup.WHOLE)]
    found = Groups(by=by, groups=[row.summary for row in rows], slices=slices)
    if baseline and baseline.policy:
        _compare(found, groups_of(baseline, CAUSE).groups)
        if card.subset or card.status != "succeeded":
            # A cause may be absent only because its cases did not run.
            found.gone = None
        # A new cause must not be hidden behind larger ones that the baseline had too.
        found.groups.sort(key=lambda group: group.in_baseline != 0)
    return found


def _fresh_slices(card: Scorecard, by: str) -> list[TrialGroup]:
    """These are of a column that has too many values, or too few, to have been stored."""
    table = table_of(RevisionScores(card))
    columns = table.columns(whole=by)
    if by != TAG and by not in columns:
        raise BadRequest(f"These cases cannot be grouped by {by!r}. {suggest(by, {CAUSE, TAG, *columns})}")
    return [TrialGroup.of(by, *found) for found in table.slices(by, columns.get(by, {}))]


def _compare(found: Groups, before: list[Group]) -> None:
    for group in found.groups:
        group.in_baseline = sum(old.total for old in before if _is_same_cause(group, old))
    found.gone = [old for old in before if not any(_is_same_cause(group, old) for group in found.groups)]


def _is_same_cause(one: Group, other: Group) -> bool:
    if (one.kind, one.subject) != (other.kind, other.subject):
        return False
    # A model words its groups anew for each scorecard, so a new name does not show a new cause.
    return bool(one.by_model or other.by_model) or are_alike(one.pattern or "", other.pattern or "")


def find_group(card: Scorecard, key: str) -> TrialGroup:
    group = stored_groups(card).exclude(by=TrialGroup.WHOLE).filter(key=key).first() if card.rollup else None
    if group is None:
        raise NotFound(
            f"The scorecard has no stored group {key[:100]!r}. Scoring it again may have changed its groups."
        )
    return group


def members_among(group: TrialGroup, trials: QuerySet[Trial]) -> Iterator[int]:
    """Yields the keys of those of the trials that are in the group, in order."""
    members = set(group.trial_ids)
    within = trials.filter(pk__range=(min(members), max(members))).order_by("pk")
    return (pk for pk in within.values_list("pk", flat=True) if pk in members)
