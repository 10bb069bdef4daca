"""This module puts one process's trials of one scorecard on the runtimes of its pool, under the scorecard's lock."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, cast

from django.db.models import Count, Q, Sum

from everdict.schemas.cases import EvalCase
from everdict.schemas.results import Failure, Findings
from everdict.schemas.runtimes import PooledRuntime, Resources
from runners.runtimes.base import Runtime
from runners.runtimes.hedging import HedgedSandbox
from runners.sandboxes.base import Requirements, Sandbox
from scorecards.models import Run, Trial
from scorecards.placement.needs import able_runtimes
from scorecards.placement.shared_limits import LimitQueue
from scorecards.queue.claims import Admitted, Claim, Finished, Place
from scorecards.queue.ledger import Ledger
from scorecards.rules.placement import capacity, second_chances
from scorecards.rules.placement.capacity import Load, is_straggler, next_shard
from scorecards.rules.placement.second_chances import FAILURES_TO_OPEN, OPEN_SEC, Breaker, blames_runtime
from scorecards.trials.context import TrialContext

# Each process keeps its own, since `docker` may be a different engine for each worker.
_breakers: dict[tuple[str, str], Breaker] = defaultdict(Breaker)

PastRun = tuple[Place, Failure | None]
# How far it looks past the trials that it was asked for: for one whose runtime has room, and to see how much is left.
_LOOK_AHEAD = 32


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


class Occupancy(NamedTuple):
    loads: dict[str, Load]
    holding: dict[str, Counter[str]]
    """This gives, for each runtime, the trials of each scorecard."""
    starting: int


class Placer:
    def __init__(self, context: TrialContext, members: list[PooledRuntime]) -> None:
        self._pool = Pool(context, members)
        self._members, self._plan = self._pool.members, context.plan
        self._credit: dict[str, float] = {}
        self._at_once = self._plan.concurrency
        self.notes = self._pool.notes
        self.full: list[str] = []
        """These are the runtimes whose limits cut the last claim short."""

    def runtime_for(self, claim: Claim) -> Runtime:
        return PlacedRuntime(self._pool, claim)

    def place(self, ledger: Ledger, count: int, in_hand: set[str]) -> Admitted:
        limited = sorted(key for key, member in self._members.items() if member.spec.limited)
        lines = {key: LimitQueue(ledger, f"runtime:{key}") for key in limited}
        occupancy = self._occupancy()
        closed = {key for key, line in lines.items() if not line.is_my_turn(occupancy.holding[key])}
        room = self._room(ledger, occupancy.starting)
        if room is not None:
            count = min(count, room)
        full: set[str] = set()
        waiting = ledger.in_sight(count + _LOOK_AHEAD, in_hand) if lines else ledger.claimable(count, in_hand)
        placing = self._placing(waiting, occupancy, closed, full)
        placed = list(islice(placing, count))
        wanted = set(full) if len(placed) < count else set()
        # The rest are placed only to count how many more would fit, which must not move the round-robin on.
        credit = self._credit
        spare = sum(1 for _ in placing)
        self._credit = credit
        self.full = sorted(self._members[key].name for key in wanted)
        for key, line in lines.items():
            line.leave(served=any(claim.place.runtime == key for claim in placed), wants_more=key in wanted)
        headrooms = [spare] if full else []
        if room is not None:
            headrooms.append(room - len(placed))
        return placed, min(headrooms, default=None)

    def _placing(self, waiting: list[Claim], occupancy: Occupancy, closed: set[str], full: set[str]) -> Iterator[Claim]:
        """Yields each trial that finds a place, and adds to `full` the runtimes that turn one away."""
        past, broken, loads = past_runs(waiting), self._pool.broken(), occupancy.loads
        for claim in waiting:
            if not claim.adopted:
                asks, failed_on = self._pool.options(claim, past[claim.trial_id])
                wanted = second_chances.preferred(list(asks), failed_on, broken)
                weights = {
                    key: self._members[key].weight
                    for key in wanted
                    if key not in closed and capacity.within_limits(loads[key].plus(asks[key]), self._members[key].spec)
                }
                if not weights:
                    full.update(wanted)
                    continue
                key, self._credit = next_shard(weights, self._credit)
                claim.place, loads[key] = Place(key, asks[key].cpu, asks[key].memory_mb), loads[key].plus(asks[key])
            yield claim

    def _occupancy(self) -> Occupancy:
        running = Run.objects.filter(runtime__in=self._members, runtime__isnull=False, finished_at=None)
        rows = running.values_list("runtime", "scorecard_id").annotate(
            Count("pk"), Sum("cpu"), Sum("memory_mb"), starting=Count("pk", filter=Q(checkpoint=None))
        )
        loads, holding, starting = defaultdict[str, Load](Load), defaultdict[str, Counter[str]](Counter), 0
        for key, scorecard_id, *load, unstarted in cast("list[tuple[str, str, int, int, int, int]]", rows.order_by()):
            loads[key], holding[key][scorecard_id] = loads[key].plus(Load(*load)), load[0]
            # Only a run that can be adopted records that its sandbox is up.
            if self._members[key].spec.kind != "local" and self._pool.context.harness.adoptable:
                starting += unstarted
        return Occupancy(loads, holding, starting)

    def _room(self, ledger: Ledger, starting: int) -> int | None:
        """Returns None at full pace, which the slots keep by themselves."""
        base, broken = self._plan.concurrency, len(self._pool.broken())
        pace = capacity.adaptive_concurrency(base, runtimes=len(self._members), open_breakers=broken, starting=starting)
        if pace != self._at_once:
            why = "a runtime is failing" if broken else f"{starting} sandboxes are still starting"
            since = f", since {why}" if pace < base else ""
            self.notes.append(f"Concurrency is now {pace}{since}.")
            self._at_once = pace
        return max(0, pace - ledger.leased.count()) if pace < base else None

    def review(self, ledger: Ledger, results: list[Finished]) -> None:
        """Learns from results before they are committed, and marks those that get a second chance."""
        past = past_runs([result.claim for result in results if result.failure])
        for result in results:
            self._pool.learn(result.claim.place.runtime or "", result.failure)
            if result.failure:
                result.second_chance = result.second_chance or self._second_chance(result, past[result.claim.trial_id])
        self.count_waiting(ledger)

    def count_waiting(self, ledger: Ledger) -> None:
        self._pool.trials_waiting = ledger.trials.filter(state=Trial.PENDING).exists()

    def _second_chance(self, result: Finished, past: list[PastRun]) -> str:
        place = result.claim.place
        asks, failed_on = self._pool.options(result.claim, [*past, (place, result.failure)])
        more = self._pool.more_memory(place, result.failure)
        if more and asks:
            return f"runs again with {more:,} MB"
        spills = second_chances.spills_over(result.failure, list(asks), failed_on)
        return f"spills over from {self._members[place.runtime or ''].name}" if spills else ""
