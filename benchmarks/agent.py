"""A Python agent as it is: each case makes two model calls of 200 ms around one tool call, and every call is traced.

The agent and its model are the peers' own `sample_agent.py` and `mock_llm.py`, which lie beside the --peers program.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.measuring import Row, options, peer_rows, report, timed_run
from tests.support.processes import Shell


@contextmanager
def mock_model(folder: Path) -> Iterator[str]:
    with subprocess.Popen([sys.executable, folder / "mock_llm.py"], stdout=subprocess.PIPE) as process:
        assert process.stdout
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}/v1"
        finally:
            process.terminate()


def write_eval(shell: Shell, interpreter: str, model_url: str, cases: int) -> None:
    env = {"OPENAI_BASE_URL": model_url, "PYDANTIC_AI_NO_BANNER": "1", "DO_NOT_TRACK": "1"}
    document = {
        "dataset": {"file": "cases.csv", "fields": {"task": "answer", "expected": "answer"}},
        "harness": {"python": "sample_agent:answer", "interpreter": interpreter, "env": env},
        "graders": [{"id": "answer-match", "config": {"mode": "exact"}}],
        "concurrency": 64,
    }
    shell.write("eval.yaml", document)
    shell.write("cases.csv", "answer\n" + "".join(f"answer-{number}\n" for number in range(cases)))


def require_whole_traces(shell: Shell, cases: int) -> None:
    shell.run("export", "latest", "-o", "results.jsonl")
    with (shell.folder / "results.jsonl").open() as lines:
        traces = [json.loads(line)["trace"] for line in lines]
    steps = [[event["kind"] for event in trace if event["kind"] not in ("message", "log")] for trace in traces]
    if steps != [["llm_call", "tool_call", "tool_result", "llm_call"]] * cases:
        raise SystemExit("A stored trace lacks a call, or has one too many.")


@contextmanager
def watching_memory(folder: Path) -> Iterator[list[float]]:
    """Yields samples of the megabytes that everdict and its workers hold together, with shared pages counted once."""
    samples: list[float] = []
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.2):
            with suppress(psutil.Error):
                ours = [child for child in psutil.Process().children() if child.cwd() == str(folder)]
                family = [member for child in ours for member in (child, *child.children(recursive=True))]
                samples.append(sum(member.memory_full_info().pss for member in family) / 2**20)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()


def main() -> None:
    parser = options(__doc__, [1, 1000, 10_000])
    parser.add_argument("--interpreter", required=True, help="a Python that has pydantic-ai, such as a peer's")
    parser.add_argument("--against", nargs="*", default=["inspect", "pydantic-evals"], help="the peers to run")
    parser.add_argument("--memory", action="store_true", help="also add up all processes, in a run that is not timed")
    arguments = parser.parse_args()
    if not arguments.peers:
        parser.error("--peers is required")
    peers_folder = Path(arguments.peers).parent

    with tempfile.TemporaryDirectory() as folder, mock_model(peers_folder) as model_url:

        def new_shell(cases: int) -> Shell:
            """An untimed case first makes the data folder, as each peer's warm-up does."""
            shell = Shell(Path(tempfile.mkdtemp(dir=folder), "embedded"))
            shutil.copy(peers_folder / "sample_agent.py", shell.folder)
            write_eval(shell, arguments.interpreter, model_url, 1)
            shell.run("run", "eval.yaml")
            write_eval(shell, arguments.interpreter, model_url, cases)
            return shell

        def one_round(cases: int) -> Iterator[Row]:
            shell = new_shell(cases)
            yield timed_run(shell, "everdict", cases)
            require_whole_traces(shell, cases)
            for peer in arguments.against:
                yield from peer_rows(arguments.peers, peer, "agent", cases)

        for cases in arguments.cases:
            report(cases, arguments.rounds, partial(one_round, cases), "everdict")
            if arguments.memory:
                shell = new_shell(cases)
                with watching_memory(shell.folder) as samples:
                    shell.run("run", "eval.yaml")
                print(f"everdict and its workers together: {max(samples):.0f} MB at most")


if __name__ == "__main__":
    main()
