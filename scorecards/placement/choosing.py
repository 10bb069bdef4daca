"""This module resolves what a submission's `runtime` stands for."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from everdict.errors import BadRequest, Forbidden
from everdict.registry import entries
from everdict.schemas.runners import is_self_hosted
from everdict.schemas.runtimes import PooledRuntime, RuntimeSpec
from everdict.schemas.submissions import RunOptions
from everdict.workspaces.access import Caller
from runners.runtimes import store
from runners.runtimes.base import HTTP, Runtime
from runners.runtimes.catalog import runtime_named
from scorecards.budgets.forecasts import median_seconds_by_runtime
from scorecards.placement.needs import Needs, able_runtimes
from scorecards.rules.placement import capacity
from scorecards.rules.placement.capacity import shard_weights

_USUAL = ("docker", "local", HTTP)


def seal_placement(
    caller: Caller, request: RunOptions, harness: str, cases: Sequence[tuple[Needs, str]]
) -> dict[str, Any]:
    """Returns the Orchestration's fields that say where it runs. `cases` has one case's id for each kind of need."""
    choices = _listed(request.runtime or min((needs.usual_runtime for needs, _ in cases), key=_USUAL.index))
    if choices == [HTTP] and not request.oom_auto_boost:
        for needs, case_id in cases:
            able_runtimes(needs, case_id, {HTTP: runtime_named(HTTP)}, {HTTP: []})
        return {"runtime": HTTP}
    if HTTP in choices:
        raise BadRequest("An eval that only calls a URL has no sandboxes to share out or to give more memory.")
    if any(isinstance(choice, str) and is_self_hosted(choice) for choice in choices):
        from scorecards.placement.runners import require_runners

        if len(choices) > 1 or request.oom_auto_boost:
            raise BadRequest("runtime: `self` goes with neither other runtimes nor oomAutoBoost.")
        return {"runtime": require_runners(caller.workspace, str(choices[0]), cases)}
    pool = _registered(caller) if choices == ["auto"] else [store.pooled(caller, choice) for choice in choices]
    runtimes = {member.key: runtime_named(member.name, member.spec) for member in pool}
    for needs, case_id in cases:
        _require_room(needs, case_id, pool, runtimes)
    if request.oom_auto_boost and all(member.spec.kind == "local" for member in pool):
        raise BadRequest("oomAutoBoost needs containers, since the local runtime sets no memory limit.")
    if len(pool) > 1:
        weights = shard_weights([member.name for member in pool], median_seconds_by_runtime(caller.workspace, harness))
        for member in pool:
            member.weight = round(weights[member.name], 3) or 0.001
    placed = len(pool) > 1 or pool[0].spec.limited or request.oom_auto_boost
    # Judges that need a sandbox follow the first, and one with containers suits them whatever their image.
    pool.sort(key=lambda member: member.spec.kind == "local")
    return {
        "runtime": "local" if pool[0].spec.kind == "local" else pool[0].name,
        "runtime_spec": runtimes[pool[0].key].spec,
        "pool": pool if placed else None,
        "oom_auto_boost": request.oom_auto_boost,
    }


def _require_room(needs: Needs, case_id: str, pool: list[PooledRuntime], runtimes: dict[str, Runtime]) -> None:
    able = able_runtimes(needs, case_id, runtimes, {member.key: member.spec.capabilities for member in pool})
    specs = [member.spec for member in pool if member.key in able]
    if not any(capacity.within_limits(capacity.load_of(needs.sandboxes[0].resources, spec), spec) for spec in specs):
        raise BadRequest(f"The case {case_id!r} alone is over its runtime's cpuBudget or memoryBudgetMb.")


def _listed(choice: str | RuntimeSpec | list[str]) -> list[str | RuntimeSpec]:
    if isinstance(choice, RuntimeSpec):
        return [choice]
    names = [name.strip() for name in (choice.split(",") if isinstance(choice, str) else choice)]
    if not all(names):
        raise BadRequest("runtime: the list has an empty name in it.")
    return list(dict.fromkeys(names))


def _registered(caller: Caller) -> list[PooledRuntime]:
    pool = []
    for name in sorted(set(entries.live_entries(caller.workspace, store.KIND).values_list("name", flat=True))):
        with suppress(Forbidden):
            pool.append(store.pooled(caller, name))
    if not pool:
        raise BadRequest("runtime: `auto` uses every registered runtime, and there is none. See POST /runtimes.")
    return pool
