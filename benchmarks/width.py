"""Times each feature through each interface on awkward inputs, on SQLite.

python -m benchmarks.width [--inputs long heavy ...] [--all]

Each step runs in a fork of one warm process, so no figure includes start-up, and each has a peak memory of its own.
"""

import argparse
import contextlib
import io
import json
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import django
from django.db import connection
from django.db.backends.signals import connection_created

from everdict.client import connect
from tests.support.mock_model import MockModel, a_judge, failing

FORK = multiprocessing.get_context("fork")
Step = tuple[str, Callable[[], int]]
"""A name, and what to do. That returns how many bytes the user was sent."""


class Workload(NamedTuple):
    cases: int
    trials: int = 1
    judges: int = 0
    lines: int = 0
    """Of 100 bytes each, that the agent prints before its answer."""
    calls: int = 0
    """Tool calls in its trace, each of three events."""
    result_lines: int = 1


WORKLOADS = {
    "long": Workload(24, calls=1500),
    "longest": Workload(2, calls=38_000),
    "wordy": Workload(24, calls=50, result_lines=200),
    "heavy": Workload(200, lines=10_000),
    "trials": Workload(30, trials=100),
    "judges": Workload(60, judges=20),
}
VERSIONS = 3000
LINE = "The agent looked at the file, thought about what it had found there, and then it went on to look at\n"


class Figures(NamedTuple):
    wall: float
    cpu: float
    peak_mb: float
    queries: int
    sent: int

    @property
    def notable(self) -> bool:
        return self.cpu >= 0.25 or self.queries >= 100 or self.sent >= 500_000


def measured(act: Callable[[], int]) -> Figures:
    queries = []

    def count(execute: Callable[..., Any], *arguments: Any) -> Any:
        queries.append(None)
        return execute(*arguments)

    def watch(connection: Any, **_: Any) -> None:
        if count not in connection.execute_wrappers:
            connection.execute_wrappers.insert(0, count)

    connection_created.connect(watch)
    wall, cpu = time.perf_counter(), time.process_time()
    sent = act()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return Figures(time.perf_counter() - wall, time.process_time() - cpu, peak, len(queries), sent)


def in_a_fork(act: Callable[[], Any]) -> Any:
    connection.close()
    receiver, sender = FORK.Pipe(duplex=False)
    child = FORK.Process(target=lambda: sender.send(act()))
    child.start()
    sender.close()
    try:
        return receiver.recv()
    finally:
        child.join()


def command(line: str) -> int:
    """What it printed, and what it wrote to files called `out.*`."""
    from everdict.cli.main import main

    sys.argv = ["everdict", *line.split()]
    with open("out.txt", "w") as out, contextlib.redirect_stdout(out), contextlib.redirect_stderr(io.StringIO()) as err:
        try:
            main()
        except SystemExit as done:
            assert done.code in (0, 1), f"{line}: {err.getvalue()}"
    written = {path: path.stat().st_size for path in Path().glob("out.*")}
    for path in written:
        path.unlink()
    return sum(written.values())


@cache
def browser() -> Any:
    from django.contrib.auth.models import User
    from django.test import Client

    from everdict.workspaces.members import set_role

    user = User.objects.create_superuser("benchmark")
    set_role(workspace="default", username=user.username, role="admin")
    with connect(workers=False) as client:
        key = client.request("POST", "/keys", {"role": "admin"})["apiKey"]
    http = Client(headers={"Authorization": f"Bearer {key}"})
    http.force_login(user)
    return http


def get(path: str) -> int:
    reply = browser().get(path)
    assert reply.status_code == 200, f"{path}: {reply.status_code}"
    return sum(map(len, reply))


@cache
def toolbox() -> Any:
    from everdict.mcp.toolbox import Toolbox

    return Toolbox(browser().get("/openapi.json").json())


def tool(name: str, **arguments: Any) -> int:
    with connect(workers=False) as client:
        return len(toolbox().call(client, name, arguments))


def python(act: Callable[[Any], object]) -> int:
    with connect(workers=False) as client:
        act(client)
    return 0


def ask(path: str, **query: Any) -> Any:
    return in_a_fork(lambda: browser().get(path, query).json()["items"])


def write_eval(name: str, load: Workload, model: MockModel) -> None:
    """The baseline fails one case, and the candidate half of them."""
    for answer in ("yes", "nope"):
        events = [
            event
            for call in range(load.calls)
            for event in (
                {"t": call, "kind": "llm_call", "model": "small", "cost": {"inputTokens": 900, "outputTokens": 40}},
                {"t": call, "kind": "tool_call", "id": str(call), "name": "read", "args": {"path": f"src/{call}.py"}},
                {"t": call, "kind": "tool_result", "id": str(call), "output": LINE * load.result_lines},
            )
        ]
        trace = json.dumps([*events, {"kind": "message", "role": "assistant", "text": answer}])
        Path(answer).write_text(trace if events else LINE * load.lines + answer)
    cases = [
        {"id": f"c{n}", "task": "Is it so?", "expected": "yes", "vars": {"base": base, "cand": cand}}
        for n in range(load.cases)
        for base, cand in [("yes" if n else "nope", "yes" if n % 2 else "nope")]
    ]
    judges = [a_judge(model, f"judge{number}") for number in range(load.judges)]
    for side in ("base", "cand"):
        harness = {"id": name, "command": f"cat {{{{root}}}}/{{{{vars.{side}}}}}"}
        if load.calls:
            harness |= {"command": f"{harness['command']} > everdict-trace.json", "trace": {"kind": "file"}}
        document = {"dataset": {"id": name, "cases": cases}, "harness": harness, "trials": load.trials}
        Path(f"{side}.json").write_text(json.dumps(document | {"graders": [{"id": "answer-match"}], "judges": judges}))
    Path("judge.json").write_text(json.dumps(a_judge(model, "judge0")))
    labels = (f"c{n},{trial},{n % 3 > 0}" for n in range(load.cases) for trial in range(load.trials))
    Path("labels.csv").write_text("\n".join(["caseId,trial,label", *labels]))


def scorecard_steps(name: str, load: Workload, model: MockModel) -> Iterator[Step]:
    in_a_fork(partial(write_eval, name, load, model))
    yield "cli run", partial(command, "run base.json")
    yield "cli run --junit --markdown", partial(command, "run cand.json --junit out.xml --markdown out.md")
    cand, base = (card["id"] for card in ask("/scorecards", limit=2))
    run = ask("/runs", scorecardId=cand, limit=1)[0]["id"]

    def each(interface: str, act: Callable[[str], int], *lines: str, prefix: str = "") -> Iterator[Step]:
        for line in lines:
            filled = line.replace("BASE", base).replace("ID", cand).replace("RUN", run).replace("NAME", name)
            yield f"{interface} {line}", partial(act, prefix + filled)

    yield from each(
        "cli",
        command,
        *("show ID", "show ID --json", "list", "results ID", "results ID --json", "results ID --case c0"),
        *("diff BASE ID", "gate BASE ID --junit out.xml", "verify ID", "export ID", "export ID --format jsonl"),
        *("report ID --html out.html", "judge preview judge.json --run RUN", "judge try judge.json --run RUN"),
        *("score ID --eval judge.json", "label ID labels.csv", "judge calibrate ID --judge judge0"),
        *("trend NAME", "leaderboard NAME", "flakes NAME", "query", "retry BASE --class agent"),
    )
    yield "python scorecard", partial(python, lambda client: client.scorecard(cand))
    yield "python results", partial(python, lambda client: sum(1 for _ in client.results(cand)))
    yield from each(
        "rest",
        get,
        *("scorecards", "scorecards/ID", "scorecards/ID/results", "scorecards/ID/analysis", "scorecards/ID/labels"),
        *("runs?scorecardId=ID", "runs/RUN", "runs/RUN/logs"),
        prefix="/",
    )
    for called, arguments in {
        "list_scorecards": {},
        "get_scorecard": {"id": cand},
        "list_scorecard_results": {"id": cand, "outcome": "failed"},
        "get_run": {"id": run},
        "diff_scorecards": {"baseline": base, "candidate": cand},
    }.items():
        yield f"mcp {called}", partial(tool, called, **arguments)
    yield from each(
        "page",
        get,
        *("scorecards", "scorecards/ID", "scorecards/ID/calibration", "runs/RUN", "runs", "runs?scorecardId=ID"),
        *("scorecards/compare?baseline=BASE&candidate=ID", "judges/new?run=RUN", "pivot", "operations"),
        *("trend?dataset=NAME", "leaderboard?dataset=NAME", "flakes?dataset=NAME"),
        prefix="/dashboard/",
    )
    yield from each(
        "admin",
        get,
        *("scorecard/", "scorecard/ID/change/", "run/?scorecard__id__exact=ID", "run/RUN/change/", "step/", "gate/"),
        prefix="/admin/scorecards/",
    )


def registry_steps(versions: int) -> Iterator[Step]:
    def register(client: Any) -> None:
        for number in range(versions):
            client.request("POST", "/harnesses", {"id": "many", "version": f"1.{number}.0", "command": "echo yes"})

    dataset = {"id": "one", "cases": [{"id": "a", "task": "Is it so?", "expected": "yes"}]}
    document = {"dataset": dataset, "harness": {"id": "many"}, "graders": [{"id": "answer-match"}]}
    Path("many.json").write_text(json.dumps(document))
    yield f"python register {versions:,} versions", partial(python, register)
    yield "cli run", partial(command, "run many.json")
    yield "python every version", partial(python, lambda client: list(client.items("/harnesses/many")))
    yield "mcp list_harness_versions", partial(tool, "list_harness_versions", id="many")
    for path in ("harnesses", "harnesses/many/versions/latest", "harnesses/many/diff?base=1.0.0&candidate=latest"):
        yield f"rest {path}", partial(get, f"/{path}")
    for path in ("library/harnesses", "library/harnesses/many", "scorecards/new?harness=many", "harnesses/new"):
        yield f"page {path}", partial(get, f"/dashboard/{path}")
    yield "admin entry/", partial(get, "/admin/everdict/entry/")


def warm_up(model: MockModel) -> None:
    """Reads once in this process, so that its forks have every module, template and schema ready."""
    from everdict.core.process import settle_memory

    for name, act in scorecard_steps("warm", Workload(2, calls=1), model):
        starts_threads = name.startswith(("cli run", "cli score", "cli retry", "cli judge try"))
        in_a_fork(act) if starts_threads else act()
    settle_memory()


@contextlib.contextmanager
def installation(folder: str) -> Iterator[MockModel]:
    os.chdir(folder)
    for name in [name for name in os.environ if name.startswith("EVERDICT_")]:
        del os.environ[name]
    os.environ |= {"EVERDICT_HOME": f"{folder}/home", "DJANGO_SETTINGS_MODULE": "config.settings"}
    model = MockModel(failing("nope"))
    server = FORK.Process(target=model.serve_forever, daemon=True)
    server.start()
    try:
        django.setup()
        python(lambda client: client.request("GET", "/me"))
        toolbox()
        warm_up(model)
        yield model
    finally:
        server.kill()


def main() -> None:
    every = [*WORKLOADS, "registry"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", nargs="+", choices=every, default=every)
    parser.add_argument("--all", action="store_true", help="also list steps under 0.25 s, 100 queries and 500 KB")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, installation(folder) as model:
        print(f"{'input':9}{'step':54}{'wall s':>7}{'CPU s':>7}{'peak MB':>8}{'queries':>8}{'sent KB':>9}")
        for name in options.inputs:
            steps = registry_steps(VERSIONS) if name == "registry" else scorecard_steps(name, WORKLOADS[name], model)
            for step, act in steps:
                wall, cpu, peak, queries, sent = figures = in_a_fork(partial(measured, act))
                if options.all or figures.notable:
                    print(
                        f"{name:9}{step:54}{wall:7.2f}{cpu:7.2f}{peak:8.0f}{queries:8,}{sent / 1000:9,.0f}", flush=True
                    )
    print(f"load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
