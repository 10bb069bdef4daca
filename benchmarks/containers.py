"""The cost of a fresh container for each trial: one command writes a file, and another checks it.

It uses the engine and the cluster that DOCKER_HOST and KUBECONFIG name.
"""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.exec import measure
from benchmarks.measuring import Row, options, peer_rows, report
from everdict.core.ids import new_id
from tests.support.processes import Shell
from tests.support.services import until


def an_eval(image: str, runtime: str, concurrency: int) -> Row:
    network = {"network": {"mode": "none"}} if runtime == "docker" else {}
    return {
        "dataset": {"file": "cases.csv", "fields": {"task": "answer"}},
        "harness": {"command": "echo {{task}} > /tmp/out", "image": image} | network,
        "graders": [{"id": "tests-pass", "config": {"cmd": "grep -x {{task}} /tmp/out"}}],
        "runtime": runtime,
        "concurrency": concurrency,
    }


def kubectl(*arguments: str, stdin: str | None = None) -> str:
    return subprocess.run(["kubectl", *arguments], input=stdin, text=True, check=True, stdout=subprocess.PIPE).stdout


def bare_jobs(image: str, count: int) -> Row:
    """From creating no-op Jobs, all at once, until each is complete."""
    labels = {"benchmark": (name := f"bare-{new_id(16)}")}
    container = {"name": "main", "image": image, "imagePullPolicy": "IfNotPresent", "command": ["true"]}
    spec = {"template": {"metadata": {"labels": labels}, "spec": {"restartPolicy": "Never", "containers": [container]}}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "spec": spec}
    jobs = [job | {"metadata": {"name": f"{name}-{number}", "labels": labels}} for number in range(count)]
    selector = f"--selector=benchmark={name}"
    started = time.perf_counter()
    try:
        kubectl("create", "-f-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": jobs}))
        # `kubectl wait` takes a tenth of a second for each Job, even one that is complete.
        while kubectl("get", "jobs", selector, "-ojsonpath={.items[*].status.succeeded}").count("1") < count:
            if time.perf_counter() - started > 600:
                raise SystemExit("The bare Jobs did not complete.")
            time.sleep(0.25)
        return {"peer": "bare Jobs", "wall_s": time.perf_counter() - started, "max_rss_mb": None}
    finally:
        kubectl("delete", "jobs", selector, "--cascade=foreground")


def main() -> None:
    parser = options(__doc__, [40])
    parser.add_argument("--only", choices=["docker", "k8s"])
    parser.add_argument("--jobs", type=int, nargs="+", default=[20], help="like --cases, on Kubernetes, all at once")
    parser.add_argument("--image", default="testbed/python")
    arguments = parser.parse_args()

    def ours(runtime: str, cases: int, concurrency: int) -> Row:
        with tempfile.TemporaryDirectory() as folder:
            return measure(Shell(Path(folder)), "everdict", cases, an_eval(arguments.image, runtime, concurrency))

    def docker_round(cases: int) -> Iterator[Row]:
        yield ours("docker", cases, 8)
        for peer in ("floor", "harbor"):
            yield from peer_rows(arguments.peers, peer, "docker", cases)

    def cluster_round(count: int) -> Iterator[Row]:
        yield bare_jobs(arguments.image, count)
        yield ours("k8s", count, count)
        # Pods that are still ending would slow the next round.
        until(lambda: not kubectl("get", "pods", "-ojsonpath={.items[*].metadata.deletionTimestamp}"), 120, every=1)

    for cases in arguments.cases if arguments.only != "k8s" else ():
        report(cases, arguments.rounds, partial(docker_round, cases), "everdict")
    for count in arguments.jobs if arguments.only != "docker" else ():
        report(count, arguments.rounds, partial(cluster_round, count), "bare Jobs")


if __name__ == "__main__":
    main()
