from contextlib import suppress

import httpx2 as httpx
from django.conf import settings

from everdict.core.process import holding, is_held, on_stop
from everdict.core.terminal import warn
from everdict.errors import BadRequest, Conflict
from everdict.schemas.base import parse
from everdict.schemas.runners import Machine
from everdict.schemas.runtimes import RuntimeSpec
from everdict.storage import database
from runners.failures import TrialError
from runners.runtimes.base import LocalRuntime, Runtime
from runners.runtimes.containers import DockerRuntime
from runners.sandboxes.local import HOST_OS
from scorecards.self_hosted.runner import SelfHostedRunner


def runner(url: str, token: str, max_concurrent: int, capabilities: list[str]) -> None:
    """Runs a server's trials on this machine."""
    database.make_ready()
    lock = settings.HOME_DIR / "runner.lock"
    lock.touch()
    if is_held(lock):
        raise Conflict("A runner with this token is already running here. Give it a higher --max-concurrent.")
    signals: list[int] = []
    on_stop(lambda number, _: signals.append(number))
    headers = {"Authorization": f"Bearer {token}"}
    with holding(lock), httpx.Client(base_url=url, headers=headers, timeout=httpx.Timeout(60, connect=10)) as http:
        runtimes = _runtimes()
        claimed = set(capabilities) - {"local", "docker"}
        machine = parse(Machine, {"os": HOST_OS, "capabilities": sorted({*claimed, *runtimes})}, "--capability")
        runner = SelfHostedRunner(http, machine, runtimes, max_concurrent, warn)
        runner.run(lambda: bool(signals))


def _runtimes() -> dict[str, Runtime]:
    runtimes: dict[str, Runtime] = (
        {"local": LocalRuntime("local", RuntimeSpec(kind="local"))} if settings.ALLOW_LOCAL_RUNTIME else {}
    )
    with suppress(TrialError):
        docker = DockerRuntime("docker", RuntimeSpec(kind="docker"))
        # This runner's home is its own installation, so these are what it left when it was killed.
        for sandbox_id in docker.engine.sandbox_ids():
            docker.engine.remove(sandbox_id)
        runtimes["docker"] = docker
    if not runtimes:
        raise BadRequest("This runner could run nothing: Docker does not answer, and the local runtime is off.")
    return runtimes
