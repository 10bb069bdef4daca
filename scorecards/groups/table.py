"""This module reads what grouping needs of a scorecard's trials, in one pass and without their traces."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from pydantic_core import from_json

from everdict.core.digests import content_digest
from everdict.core.text import as_text
from everdict.models import Case
from everdict.schemas.groups import COLUMN_PREFIX, EXPECTED, NO_VALUE, TAG, Group
from everdict.schemas.results import Evidence
from everdict.storage.paging import heavy_batches, scan
from scorecards.models import Trial
from scorecards.rules.causes.grouping import CauseFinder
from scorecards.rules.causes.signs import Signs, signs_of
from scorecards.rules.statistics.rates import Tallies, pass_rate
from scorecards.scores.revisions import RevisionScores, with_scores

_AT_ONCE = 500
_VALUE_CHARS = 200
_MOST_VALUES = 1000
_RUN_COLUMNS = tuple(f"receipt__run__{name}" for name in ("findings", "signs", "usd", "trace_ms"))

Values = dict[str, list[int]]
"""It maps each value of a column, or each tag, to the keys of the cases that have it."""


class TrialRow(NamedTuple):
    case: int
    verdict: bool | None
    usd: float | None
    ms: float | None
    tools: tuple[str, ...]


class TrialTable:
    """The scorecard's verdict policy must be resolvable. Trials and cases go by their rows' keys."""

    def __init__(self, scoring: RevisionScores) -> None:
        self.scoring = scoring
        self.finder = CauseFinder()
        self.trials: dict[int, TrialRow] = {}
        self.by_case: dict[int, list[int]] = defaultdict(list)
        rows = scan(scoring.card.trials.all(), "case_id", "state", *_RUN_COLUMNS)
        while batch := list(islice(rows, _AT_ONCE)):
            self._add(batch)

    def _add(self, batch: list[tuple[Any, ...]]) -> None:
        scoring, card = self.scoring, self.scoring.card
        assert scoring.ladder
        judged = scoring.judge_scores([row[0] for row in batch])
        old_signs = _signs_from_evidence([row[0] for row in batch if row[3] and row[4] is None])
        # A judge or a later revision may have changed a verdict since the trial's state was written.
        states_hold = not scoring.judges and scoring.row.revision == 1
        for pk, case, state, stored, stored_signs, usd, ms in batch:
            signs = old_signs.get(pk) or Signs.read(stored_signs)
            verdict = None
            if states_hold and state == "passed":
                verdict = True
            elif stored:
                findings = with_scores(stored, judged.get(pk))
                decision = scoring.ladder.decide(findings)
                verdict = decision.verdict
                # Where nothing grades, a trial that merely has no verdict is as it should be.
                should_pass = findings.failure or card.orchestration.decides or scoring.judges
                awaits_judges = state == Trial.JUDGING and verdict is None and not card.settled
                if should_pass and not verdict and not awaits_judges:
                    self.finder.add(pk, case, findings, decision, signs)
            if verdict:
                self.finder.add_pass(signs)
            # A trace with no times is stored as having taken no time.
            self.trials[pk] = TrialRow(case, verdict, usd, ms or None, signs.tools)
            self.by_case[case].append(pk)

    def summary(self, by: str, name: str, trial_ids: list[int]) -> Group:
        rows = [self.trials[pk] for pk in trial_ids]
        verdicts = Counter([row.case for row in rows if row.verdict is not None])
        passes = Counter([row.case for row in rows if row.verdict])
        rate = pass_rate(Tallies([(passes.get(case, 0), count) for case, count in verdicts.items()]))
        costs = [row.usd for row in rows if row.usd is not None]
        times = [row.ms for row in rows if row.ms is not None]
        return Group(
            name=name,
            key=group_key(by, name),
            passed=rate.passed,
            total=rate.total,
            cases=len({row.case for row in rows}),
            errors=len(rows) - rate.total,
            pass_rate=rate.value,
            interval=rate.interval,
            usd_per_trial=sum(costs) / len(costs) if costs else None,
            priced_trials=len(costs),
            latency_ms=sum(times) / len(times) if times else None,
            timed_trials=len(times),
        )

    def slices(self, by: str, values: Values) -> list[tuple[Group, list[int]]]:
        """Returns each slice with its trials, the lowest pass rate first. Cases with no value come last."""
        covered = {case for cases in values.values() for case in cases}
        rest = [case for case in self.by_case if case not in covered]
        if rest:
            values = values | {NO_VALUE: sorted([*values.get(NO_VALUE, ()), *rest])}
        members = {name: [pk for case in cases for pk in self.by_case[case]] for name, cases in values.items()}
        found = [(self.summary(by, name, trial_ids), trial_ids) for name, trial_ids in members.items()]
        return sorted(found, key=lambda pair: (pair[0].name == NO_VALUE, pair[0].pass_rate or 0, -pair[0].total))

    def columns(self, whole: str | None = None) -> dict[str, Values]:
        """Includes the tags. One with very many values, such as a column of ids, is left empty unless it is `whole`."""
        found: dict[str, Values] = defaultdict(dict)
        too_varied = set()
        for case, document in self._documents():
            for by, value in _values_of(from_json(document)):
                if by not in too_varied:
                    values = found[by]
                    values.setdefault(value[:_VALUE_CHARS], []).append(case)
                    if len(values) > _MOST_VALUES and by not in (whole, TAG):
                        too_varied.add(by)
                        values.clear()
        return dict(found)

    def _documents(self) -> Iterator[tuple[int, str]]:
        cases = list(self.by_case)
        for start in range(0, len(cases), _AT_ONCE):
            batch = Case.objects.filter(pk__in=cases[start : start + _AT_ONCE])
            yield from batch.order_by("pk").values_list("pk", "document")


def group_key(*parts: str) -> str:
    return content_digest(parts)[-16:]


def _values_of(case: dict[str, Any]) -> list[tuple[str, str]]:
    """Takes a case as it is stored, which is several times faster to read than its model."""
    values = [(TAG, tag) for tag in dict.fromkeys(case.get("tags", ()))]
    values += [(COLUMN_PREFIX + name[:_VALUE_CHARS], value) for name, value in case.get("vars", {}).items() if value]
    if "expected" in case:
        values.append((EXPECTED, as_text(case["expected"])))
    return values


def _signs_from_evidence(trial_ids: list[int]) -> dict[int, Signs]:
    """Runs that 0.1.0 stored have no signs of their own."""
    if not trial_ids:
        return {}
    trials = Trial.objects.filter(pk__in=trial_ids)
    batches = heavy_batches(trials, "receipt__run__evidence", size=Trial.SIZE, at_once=_AT_ONCE)
    return {pk: signs_of(Evidence.model_validate_json(stored)) for batch in batches for pk, stored in batch}
