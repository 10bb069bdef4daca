"""Runtimes in the registry."""

from everdict.errors import BadRequest, EverdictError, NotFound, suggest
from everdict.models import Entry
from everdict.plugins import SANDBOXES
from everdict.registry import entries
from everdict.schemas.registry import Ref
from everdict.schemas.runners import is_self_hosted
from everdict.schemas.runtimes import PooledRuntime, Probe, RuntimeRegistration, RuntimeSpec
from everdict.workspaces.access import Caller
from runners.failures import TrialError
from runners.runtimes.base import HTTP, Runtime
from runners.runtimes.catalog import runtime_named

KIND = "runtime"
_PROBE_SEC = 60


def register_runtime(caller: Caller, given: RuntimeRegistration) -> Entry:
    if given.id in ("local", "auto", HTTP) or is_self_hosted(given.id) or "," in given.id:
        raise BadRequest(f"{given.id!r} already has a meaning as a runtime. Choose another id, with no comma in it.")
    SANDBOXES.find(given.kind).read_config(given)
    return entries.register(caller, KIND, given.id, given.version, given.spec())[0]


def choose_runtime(caller: Caller, choice: str | RuntimeSpec) -> Runtime:
    chosen = pooled(caller, choice)
    return runtime_named("local" if chosen.spec.kind == "local" else chosen.name, chosen.spec)


def pooled(caller: Caller, choice: str | RuntimeSpec) -> PooledRuntime:
    """A kind also names a runtime with default settings, unless one is registered under that name."""
    owner = caller.workspace
    if isinstance(choice, RuntimeSpec):
        # It spends the workers' own credentials, so writing one inline is no easier than registering it.
        caller.require("runtimes:write")
        name, spec = str(choice.kind), choice
    elif choice == "local":
        name, spec = choice, RuntimeSpec(kind="local")
    elif entry := _registered(caller, choice):
        owner, name, spec = entry.workspace_id, choice, RuntimeSpec.model_validate_json(entry.document)
    elif choice == "docker":
        name, spec = choice, RuntimeSpec(kind="docker")
    else:
        return pooled(caller, RuntimeSpec(kind=choice))
    runtime_named(name, spec)
    return PooledRuntime(name=name, key=f"{owner}/{name}", spec=spec)


def _registered(caller: Caller, name: str) -> Entry | None:
    try:
        return entries.resolve(caller.workspace, KIND, Ref(id=name))
    except NotFound:
        if name in SANDBOXES.built_in or name in SANDBOXES.names():
            return None
        known = entries.live_entries(caller.workspace, KIND).values_list("name", flat=True)[:1000]
        raise BadRequest(f"There is no runtime {name!r}. {suggest(name, [*SANDBOXES.names(), *known])}") from None


def probe(spec: RuntimeSpec) -> Probe:
    try:
        if "start_timeout_sec" in SANDBOXES.find(spec.kind).settings:
            spec = spec.model_copy(update={"start_timeout_sec": min(spec.start_timeout_sec, _PROBE_SEC)})
        return Probe(ok=True, message=f"{runtime_named(spec.kind, spec).probe()}.")
    except (TrialError, EverdictError) as error:
        return Probe(ok=False, message=str(error))
