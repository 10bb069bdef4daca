"""The runtime of one trial in a pool."""

from collections.abc import Iterator
from typing import cast

from everdict.schemas.runtimes import Resources
from runners.hedging import HedgedSandbox
from runners.placement.speculation import is_straggler
from runners.runtimes import Runtime
from runners.sandboxes.base import Requirements, Sandbox
from scorecards.execution.records import Claim
from scorecards.placement.pool import Pool


class PlacedRuntime(Runtime):
    """Where one trial's sandboxes come from: the runtime that it was put on, or the one that won its start."""

    def __init__(self, pool: Pool, claim: Claim) -> None:
        self._pool, self._claim, self._standby = pool, claim, ""
        self.name, self.spec = self._runtime.name, self._runtime.spec

    @property
    def _runtime(self) -> Runtime:
        return self._pool.closure.runtimes[self._claim.place.runtime or ""]

    def lacks(self, requirements: Requirements) -> Iterator[str]:
        return self._runtime.lacks(requirements)

    def probe(self) -> str:
        return self._runtime.probe()

    def sandbox(self, run_id: str, requirements: Requirements) -> Sandbox:
        if self.spec is None or run_id != self._claim.run_id:
            return self._runtime.sandbox(run_id, requirements)
        if self._pool.closure.plan.oom_auto_boost:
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
        return self._pool.closure.runtimes[key].sandbox(name, requirements)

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
