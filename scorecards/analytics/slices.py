"""This module splits scorecards by a tag or a column, so that a query can pool each slice over many of them."""

from collections import defaultdict
from collections.abc import Iterator

from everdict.errors import BadRequest, suggest
from everdict.schemas.groups import NO_VALUE, TAG, Group
from scorecards.analytics.history import Row
from scorecards.groups.store import stored_groups, table_of
from scorecards.models import Scorecard, TrialGroup
from scorecards.scores.revisions import RevisionScores

_AT_ONCE = 500


def sliced(rows: list[Row], by: str | None) -> list[Row]:
    """Returns a row for each slice of each scorecard, with its latency. Without `by`, a scorecard stays whole."""
    wanted = [TrialGroup.WHOLE, by or TrialGroup.WHOLE]
    stored: dict[str, dict[str, list[Group]]] = defaultdict(lambda: defaultdict(list))
    for start in range(0, len(rows), _AT_ONCE):
        groups = TrialGroup.objects.filter(scorecard__in=[row.id for row in rows[start : start + _AT_ONCE]])
        for pk, name, summary in groups.filter(by__in=wanted).values_list("scorecard_id", "by", "summary"):
            stored[pk][name].append(summary)
    lookup = _Slices(by or TrialGroup.WHOLE)
    found = [_part(row, group) for row in rows for group in lookup.of(row, stored[row.id])]
    if by and by != TAG and rows and all(row.slice == NO_VALUE for row in found):
        raise BadRequest(f"No case of these scorecards has {by!r}. {suggest(by, {TAG, *lookup.columns})}")
    return found


class _Slices:
    def __init__(self, by: str) -> None:
        self._by = by
        self.columns: set[str] = set()
        self._without: set[str] = set()
        """These are the seals of the cases that have no such column, so that each set of cases is read only once."""

    def of(self, row: Row, stored: dict[str, list[Group]]) -> Iterator[Group]:
        if stored[self._by]:
            yield from stored[self._by]
        elif row.cases_seal in self._without and stored[TrialGroup.WHOLE]:
            yield stored[TrialGroup.WHOLE][0].model_copy(update={"name": NO_VALUE})
        else:
            yield from self._read(row)

    def _read(self, row: Row) -> list[Group]:
        card = Scorecard.objects.get(pk=row.id)
        # This stores the groups of a scorecard from an earlier release, so only its first query is slow.
        if card.rollup and (found := [group.summary for group in stored_groups(card).filter(by=self._by)]):
            return found
        table = table_of(RevisionScores(card))
        columns = table.columns(whole=self._by)
        self.columns.update(columns)
        if self._by not in columns:
            self._without.add(row.cases_seal)
        return [group for group, _ in table.slices(self._by, columns.get(self._by, {}))]


def _part(row: Row, group: Group) -> Row:
    return row._replace(
        slice=group.name,
        cases=group.cases,
        requested=group.total + group.errors,
        passed=group.passed,
        failed=group.total - group.passed,
        infra_failed=min(row.infra_failed, group.errors),
        low=group.interval.low if group.interval else None,
        high=group.interval.high if group.interval else None,
        usd=(group.usd_per_trial or 0) * group.priced_trials,
        priced=group.priced_trials,
        latency_ms=group.latency_ms,
        timed=group.timed_trials,
    )
