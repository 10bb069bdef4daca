"""This module holds a scorecard's runtimes, and what one process knows about them."""

import time
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple, cast

from everdict.schemas.cases import EvalCase
from everdict.schemas.results import Failure, Findings
from everdict.schemas.runtimes import PooledRuntime, Resources
from runners.runtimes.base import Runtime
from runners.runtimes.hedging import HedgedSandbox
from runners.sandboxes.base import Requirements, Sandbox
from scorecards.models import Run
from scorecards.placement.needs import able_runtimes
from scorecards.queue.claims import Claim, Place
from scorecards.rules.placement import capacity, second_chances
from scorecards.rules.placement.breaker import FAILURES_TO_OPEN, OPEN_SEC, Breaker, blames_runtime
from scorecards.rules.placement.capacity import Load
from scorecards.rules.placement.speculation import is_straggler
from scorecards.trials.context import TrialContext

# Each process keeps its own, since `docker` may be a different engine for each worker.
_breakers: dict[tuple[str, str], Breaker] = defaultdict(Breaker)

PastRun = tuple[Place, Failure | None]


class Options(NamedTuple):
    asks: dict[str, Load]
    """This gives, for each runtime that could take the trial, what it would count for there."""
    failed_on: set[str]


class Pool:
    def __init__(self, context: TrialContext, members: list[PooledRuntime]) -> None:
        self.context = context
        self.members = {member.key: member for member in members}
        self.start_times: deque[float] = deque(maxlen=100)
        self.trials_waiting = True
        self.notes: deque[str] = deque()
        """These become the steps."""

    def broken(self) -> set[str]:
        return {key for key in self.members if _breakers[self.context.workspace, key].is_open(time.monotonic())}

    def learn(self, key: str, failure: Failure | None) -> None:
        before, now, name = _breakers[self.context.workspace, key], time.monotonic(), self.members[key].name
        after = _breakers[self.context.workspace, key] = before.after(failure, now)
        if after.is_open(now) and not before.is_open(now):
            self.notes.append(f"{name} failed {FAILURES_TO_OPEN} times in a row, so trials avoid it for {OPEN_SEC} s.")
        elif before.open_until and not after.failures:
            self.notes.append(f"{name} is working again.")

    def more_memory(self, place: Place, failure: Failure | None) -> int | None:
        """Returns the memory in MB, for the run after one that ran out of it."""
        boosts = self.context.plan.oom_auto_boost
        return second_chances.boosted_memory(failure, place.memory_mb or 0) if boosts else None

    def options(self, claim: Claim, past: list[PastRun]) -> Options:
        case = EvalCase.model_validate_json(claim.case_document)
        needs, specs = self.context.needs(case), {key: member.spec for key, member in self.members.items()}
        able = able_runtimes(needs, case.id, self.context.runtimes, {key: specs[key].capabilities for key in specs})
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


class PlacedRuntime(Runtime):
    """This is where one trial's sandboxes come from: the runtime that it was put on, or the one that won its start."""

    def __init__(self, pool: Pool, claim: Claim) -> None:
        self._pool, self._claim, self._standby = pool, claim, ""
        self.name, self.spec = self._runtime.name, self._runtime.spec

    @property
    def _runtime(self) -> Runtime:
        return self._pool.context.runtimes[self._claim.place.runtime or ""]

    def lacks(self, requirements: Requirements) -> Iterator[str]:
        return self._runtime.lacks(requirements)

    def probe(self) -> str:
        return self._runtime.probe()

    def sandbox(self, run_id: str, requirements: Requirements) -> Sandbox:
        if self.spec is None or run_id != self._claim.run_id:
            return self._runtime.sandbox(run_id, requirements)
        if self._pool.context.plan.oom_auto_boost:
            memory = {"memory_mb": self._claim.place.memory_mb}
            requirements = requirements._replace(
                resources=(requirements.resources or Resources()).model_copy(update=memory)
            )
        if len(self._pool.members) == 1:
            return self._runtime.sandbox(run_id, requirements)
        first = self._entrant(self._claim.place.runtime or "", requirements)
        return cast(Sandbox, HedgedSandbox(first, lambda waited: self._duplicate(waited, requirements), self._started))

    def _entrant(self, key: str, requirements: Requirements) -> Sandbox:
        """Two runtimes may share an engine, and a worker that adopts the winner must be able to name it."""
        name = f"{self._claim.run_id}-{list(self._pool.members).index(key)}"
        return self._pool.context.runtimes[key].sandbox(name, requirements)

    def _duplicate(self, waited_sec: float, requirements: Requirements) -> Sandbox | None:
        pool, claim = self._pool, self._claim
        if not is_straggler(waited_sec, list(pool.start_times), trials_waiting=pool.trials_waiting):
            return None
        for key in sorted(pool.options(claim, []).asks.keys() - {claim.place.runtime, *pool.broken()}):
            member = pool.members[key]
            # It is made outside any claim, so it must not go where it could break a limit.
            if member.spec.kind != "local" and not member.spec.limited:
                self._standby = key
                pool.notes.append(
                    f"The sandbox of {claim.case_id} has not started in {waited_sec:.0f} s, so a second starts on "
                    f"{member.name}. The agent runs in the first that is ready."
                )
                return self._entrant(key, requirements)
        return None

    def _started(self, on_standby: bool, seconds: float) -> None:
        self._pool.start_times.append(seconds)
        if on_standby:
            self._claim.place = self._claim.place._replace(runtime=self._standby)
