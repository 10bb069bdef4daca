"""A scorecard's runtimes, and what one process knows about them."""

import time
from collections import defaultdict, deque
from typing import NamedTuple

from everdict.schemas.cases import EvalCase
from everdict.schemas.results import Failure, Findings
from everdict.schemas.runtimes import PooledRuntime, Resources
from runners.placement import capacity, second_chances
from runners.placement.breaker import FAILURES_TO_OPEN, OPEN_SEC, Breaker, blames_runtime
from runners.placement.capacity import Load
from scorecards.execution.closure import Closure
from scorecards.execution.records import Claim, Place
from scorecards.models import Run
from scorecards.placement.needs import able_runtimes

# Each process keeps its own, since `docker` may be a different engine for each worker.
_breakers: dict[tuple[str, str], Breaker] = defaultdict(Breaker)

PastRun = tuple[Place, Failure | None]


class Options(NamedTuple):
    asks: dict[str, Load]
    """For each runtime that could take the trial, what it would count for there."""
    failed_on: set[str]


class Pool:
    def __init__(self, closure: Closure, members: list[PooledRuntime]) -> None:
        self.closure = closure
        self.members = {member.key: member for member in members}
        self.start_times: deque[float] = deque(maxlen=100)
        self.trials_waiting = True
        self.notes: deque[str] = deque()
        """For the steps."""

    def broken(self) -> set[str]:
        return {key for key in self.members if _breakers[self.closure.workspace, key].is_open(time.monotonic())}

    def learn(self, key: str, failure: Failure | None) -> None:
        before, now, name = _breakers[self.closure.workspace, key], time.monotonic(), self.members[key].name
        after = _breakers[self.closure.workspace, key] = before.after(failure, now)
        if after.is_open(now) and not before.is_open(now):
            self.notes.append(f"{name} failed {FAILURES_TO_OPEN} times in a row, so trials avoid it for {OPEN_SEC} s.")
        elif before.open_until and not after.failures:
            self.notes.append(f"{name} is working again.")

    def more_memory(self, place: Place, failure: Failure | None) -> int | None:
        """In MB, for the run after one that ran out of it."""
        boosts = self.closure.plan.oom_auto_boost
        return second_chances.boosted_memory(failure, place.memory_mb or 0) if boosts else None

    def options(self, claim: Claim, past: list[PastRun]) -> Options:
        case = EvalCase.model_validate_json(claim.case_document)
        needs, specs = self.closure.needs(case), {key: member.spec for key, member in self.members.items()}
        able = able_runtimes(needs, case.id, self.closure.runtimes, {key: specs[key].capabilities for key in specs})
        resources = needs.sandboxes[0].resources
        for place, failure in past:
            if more := self.more_memory(place, failure):
                resources = (resources or Resources()).model_copy(update={"memory_mb": more})
        asks = {key: capacity.load_of(resources, specs[key]) for key in able}
        return Options(
            {key: load for key, load in asks.items() if capacity.within_limits(load, specs[key])},
            {place.runtime or "" for place, failure in past if blames_runtime(failure)},
        )


def past_runs(claims: list[Claim]) -> dict[int, list[PastRun]]:
    past = defaultdict(list)
    runs = Run.objects.filter(trial_id__in=[claim.trial_id for claim in claims], findings__isnull=False).order_by("pk")
    for trial_id, findings, *place in runs.values_list("trial_id", "findings", *Place._fields):
        past[trial_id].append((Place(*place), Findings.model_validate_json(findings).failure))
    return past
