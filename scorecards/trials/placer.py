"""This module puts one process's trials of one scorecard on the runtimes of its pool, under the scorecard's lock."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, cast

from django.db.models import Count, Q, Sum

from everdict.schemas.runtimes import PooledRuntime
from runners.runtimes.base import Runtime
from scorecards.models import Run, Trial
from scorecards.placement.shared_limits import LimitQueue
from scorecards.queue.claims import Admitted, Claim, Finished, Place
from scorecards.queue.ledger import Ledger
from scorecards.rules.placement import capacity, second_chances
from scorecards.rules.placement.capacity import Load
from scorecards.rules.placement.shards import next_shard
from scorecards.trials.context import TrialContext
from scorecards.trials.pool import PastRun, PlacedRuntime, Pool, past_runs

# How far it looks past the trials that it was asked for: for one whose runtime has room, and to see how much is left.
_LOOK_AHEAD = 32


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
                result.second_chance = self._second_chance(result, past[result.claim.trial_id])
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
