"""The real Docker engine and Kubernetes node of ../shared/testbed."""

import json
import shlex
import subprocess
from pathlib import Path

from everdict.schemas.runtimes import RuntimeSpec
from runners.sandboxes.base import Requirements
from runners.sandboxes.containers.sandbox import ContainerSandbox
from runners.sandboxes.local import LocalSandbox
from tests.support.services import until

PROGRAM = Path(__file__).parents[3] / "shared" / "testbed" / "testbed"
BUSYBOX, PYTHON = "testbed/busybox", "testbed/python"


def call(*command, stdin=None):
    done = subprocess.run([*map(str, command)], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def environment():
    """The variables that point at it, or None if it is not up."""
    if not PROGRAM.exists() or subprocess.run([PROGRAM, "status", "k8s"], capture_output=True).returncode:
        return None
    printed = call("bash", "-c", f'eval "$({shlex.quote(str(PROGRAM))} env)"; env -0')
    variables = dict(entry.split("=", 1) for entry in printed.split("\0") if entry)
    return {name: variables[name] for name in ("DOCKER_HOST", "DOCKER_CONFIG", "KUBECONFIG", "PATH")}


def sandbox_on(kind, sandbox_id, installation="tests", **needs):
    """With no database."""
    from runners.sandboxes.containers.cluster_job import Kubernetes
    from runners.sandboxes.containers.docker_container import Docker

    requirements = Requirements(**needs)
    if kind == "local":
        return LocalSandbox(sandbox_id, requirements)
    engine = {"docker": Docker, "k8s": Kubernetes}[kind](RuntimeSpec(kind=kind), installation)
    return ContainerSandbox(engine.container(sandbox_id, requirements), requirements)


def objects(kind, label):
    """What the engine's own tool finds with this label."""
    if kind == "docker":
        return call("docker", "ps", "--all", "--format={{.Names}}", f"--filter=label={label}").split()
    return call("kubectl", "get", "jobs,pods,secrets", "--output=name", f"--selector={label}").split()


def assert_gone(kind, *run_ids):
    for run_id in run_ids:
        until(lambda: not objects(kind, f"everdict.sandbox={run_id}"), 60, every=0.3)  # noqa: B023


def pod_of(run_id):
    [pod] = json.loads(call("kubectl", "get", "pods", "-ojson", f"--selector=everdict.sandbox={run_id}"))["items"]
    return pod


def _exec(kind, run_id, script):
    name = f"everdict-{run_id}"
    return [
        *(["docker", "exec", name] if kind == "docker" else ["kubectl", "exec", f"job/{name}", "--"]),
        "sh",
        "-c",
        script,
    ]


def inside(kind, run_id, script):
    return call(*_exec(kind, run_id, script))


def open_gate(kind, run_id):
    """The agent then ends, and this command may be stopped along with it, so its status says nothing."""
    subprocess.run(_exec(kind, run_id, "touch /tmp/go"), capture_output=True)
