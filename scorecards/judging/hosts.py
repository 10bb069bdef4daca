"""This module chooses where judges that run code or an agent get their sandboxes."""

from collections.abc import Iterator
from contextlib import contextmanager

from everdict.errors import BadRequest
from everdict.schemas.judges import SealedJudge
from everdict.schemas.runners import is_self_hosted
from everdict.schemas.runtimes import RuntimeSpec
from everdict.workspaces.access import Caller
from runners.runtimes.base import HTTP
from runners.runtimes.catalog import runtime_named
from runners.runtimes.store import choose_runtime
from runners.sandboxes.base import Requirements, Sandbox
from scorecards.models.scoring import JudgeHost


def choose_host(
    caller: Caller, judge: SealedJudge, runtime: str, runtime_spec: RuntimeSpec | None, image: str | None
) -> JudgeHost | None:
    """By default a judge runs where the cases did, in their image if it has none of its own."""
    if judge.spec.kind == "model":
        return None
    if judge.spec.runtime or (judge.image and runtime_spec is None):
        chosen = choose_runtime(caller, judge.spec.runtime or "docker")
    elif is_self_hosted(runtime):
        # Judges never go to a runner, which would then hold their keys.
        chosen = choose_runtime(caller, "docker" if image else "local")
    else:
        chosen = runtime_named("local" if runtime == HTTP else runtime, runtime_spec)
    host = JudgeHost(runtime=chosen.name, spec=chosen.spec, image=judge.image or (image if chosen.spec else None))
    if missing := next(chosen.lacks(Requirements(image=host.image)), None):
        raise BadRequest(f"The judge {judge.id!r} needs {missing}, which the runtime {chosen.name!r} cannot provide.")
    return host


@contextmanager
def hosted_sandbox(host: JudgeHost, sandbox_id: str, opened: list[Sandbox]) -> Iterator[Sandbox]:
    """`opened` lists it while it lives, so that another thread can interrupt it."""
    sandbox = runtime_named(host.runtime, host.spec).sandbox(sandbox_id, Requirements(image=host.image))
    opened.append(sandbox)
    try:
        sandbox.start()
        yield sandbox
    finally:
        opened.remove(sandbox)
        sandbox.stop()
