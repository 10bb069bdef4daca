"""This module finds cases that both pass and fail for the same agent on the same runtime."""

from collections import defaultdict
from collections.abc import Iterator
from heapq import nsmallest
from typing import Any, NamedTuple

import numpy as np

from everdict.datasets.names import tasks_for_names
from everdict.models import Case
from everdict.schemas.analytics import FlakeEntry, FlakeIndex, FlakeQuery
from everdict.schemas.registry import Ref
from everdict.workspaces.access import Caller
from scorecards.analytics.history import Row
from scorecards.analytics.scope import select
from scorecards.analytics.tallies import TALLY
from scorecards.models import Synopsis


class _Flake(NamedTuple):
    order: tuple[float, int, int]
    case: int
    passes: int
    failures: int
    failed_in: Row


class _Totals:
    """These are one agent's counts on one runtime. The scorecards of a cohort list the same cases in the same order."""

    def __init__(self) -> None:
        self.cases: Any = ()
        self.passes: Any = 0
        self.failures: Any = 0
        self.failed_in: Any = 2**31 - 1

    def add(self, age: int, packed: bytes | memoryview) -> None:
        tallies = np.frombuffer(packed, TALLY)
        self.cases = tallies["case"]
        self.passes = self.passes + tallies["passes"]
        self.failures = self.failures + tallies["failures"]
        self.failed_in = np.where(tallies["failures"], np.minimum(self.failed_in, age), self.failed_in)

    @property
    def observed(self) -> int:
        return int(np.count_nonzero(self.passes + self.failures > 1))

    @property
    def flaky(self) -> int:
        return int(np.count_nonzero(np.minimum(self.passes, self.failures)))

    def worst(self, most: int, rows: list[Row]) -> Iterator[_Flake]:
        mixed = np.flatnonzero(np.minimum(self.passes, self.failures))
        passes, failures = self.passes[mixed].astype(int), self.failures[mixed].astype(int)
        scores = 2 * np.minimum(passes, failures) / (passes + failures)
        top = np.lexsort((-passes - failures, -scores))[:most]
        columns = (scores[top], self.cases[mixed][top], passes[top], failures[top], self.failed_in[mixed][top])
        for score, case, passed, failed, age in zip(*(column.tolist() for column in columns), strict=True):
            yield _Flake((-score, -passed - failed, case), case, passed, failed, rows[age])


def flake_index(caller: Caller, query: FlakeQuery) -> FlakeIndex:
    rows, scope = select(caller, query)
    rows = rows[: query.last]
    ages = {row.id: age for age, row in enumerate(rows)}
    agents: dict[object, _Totals] = defaultdict(_Totals)
    for pk, packed in Synopsis.objects.filter(pk__in=ages).order_by("-pk").values_list("pk", "tallies").iterator(50):
        row = rows[ages[pk]]
        agents[row.agent, row.runtime].add(ages[pk], packed)
    every = (flake for totals in agents.values() for flake in totals.worst(query.offset + query.limit, rows))
    worst = nsmallest(query.offset + query.limit, every, key=lambda flake: flake.order)[query.offset :]
    cases = Case.objects.filter(pk__in={flake.case for flake in worst})
    names = dict(cases.values_list("pk", "key"))
    tasks = tasks_for_names(cases, names.values())
    return FlakeIndex(
        scope=scope,
        entries=[_entry(flake, names[flake.case], tasks) for flake in worst],
        total=sum(totals.flaky for totals in agents.values()),
        observed_keys=sum(totals.observed for totals in agents.values()),
        scorecards=len(rows),
    )


def _entry(flake: _Flake, case_id: str, tasks: dict[str, str]) -> FlakeEntry:
    row = flake.failed_in
    return FlakeEntry(
        case_id=case_id,
        task=tasks.get(case_id),
        harness=Ref(id=row.harness, version=row.harness_version),
        pinned_image=row.pinned_image,
        model=row.model,
        runtime=row.runtime,
        observations=flake.passes + flake.failures,
        passes=flake.passes,
        failures=flake.failures,
        flake_score=-flake.order[0],
        scorecard_id=row.id,
    )
