"""Three models by two system prompts on a mock chat endpoint: as one matrix, as six runs, and in promptfoo.

Each tool has 64 calls under way in all, so the floor is 6 x cases / 64 times the mock's latency. With a slow mock both
mostly wait, and a quick one shows their own cost.
"""

import argparse
import asyncio
import json
import os
import resource
import shlex
import sqlite3
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.measuring import Row, cost_of, options, report
from tests.support.processes import EVERDICT, Shell

MODELS = ["small", "medium", "large"]
PROMPTS = ["Repeat it.", "Say it again."]
VARIANTS = list(product(MODELS, PROMPTS))
CONCURRENCY = 64
_PROMPTFOO_OFF = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION", "DEBUG_LOG")


class EchoModel:
    """It is as little as a server can be, since it shares the machine. As a proxy, it refuses everything."""

    def __init__(self, latency_sec: float) -> None:
        self.calls: Counter[tuple[str, str]] = Counter()
        self.latency_sec = latency_sec
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=4 * CONCURRENCY))
        threading.Thread(target=loop.run_forever, daemon=True).start()
        self.origin = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while (head := await reader.readuntil(b"\r\n\r\n")).startswith(b"POST /v1/chat/completions "):
                length = int(head.lower().partition(b"content-length:")[2].split()[0])
                reply = await self._reply(json.loads(await reader.readexactly(length)))
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n")
                writer.write(b"content-length: %d\r\n\r\n%s" % (len(reply), reply))
            writer.write(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n")
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        writer.close()

    async def _reply(self, request: dict) -> bytes:
        system, user = (message["content"] for message in request["messages"])
        self.calls[request["model"], system] += 1
        await asyncio.sleep(self.latency_sec)
        choice = {"index": 0, "message": {"role": "assistant", "content": user}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}
        return json.dumps({"model": request["model"], "choices": [choice], "usage": usage}).encode()


def write_evals(shell: Shell, model: EchoModel) -> None:
    harness = {"id": "chat", "kind": "service", "url": f"{model.origin}/v1/chat/completions"}
    document = {
        "dataset": {"file": "cases.csv", "fields": {"task": "answer", "expected": "answer"}},
        "graders": [{"id": "answer-match", "config": {"mode": "exact"}}],
        "prices": {name: {"input": 1, "output": 4} for name in MODELS},
        "concurrency": CONCURRENCY,
        # With it, an exit code of 0 says that every trial was stored as a pass.
        "minPassRate": 1,
    }
    shell.write("matrix.yaml", document | {"harness": harness, "matrix": {"model": MODELS, "params.system": PROMPTS}})
    for number, (name, prompt) in enumerate(VARIANTS):
        shell.write(f"{number}.yaml", document | {"harness": harness | {"model": name, "params": {"system": prompt}}})
    chats = [[{"role": "system", "content": prompt}, {"role": "user", "content": "{{answer}}"}] for prompt in PROMPTS]
    config = {
        "prompts": [json.dumps(chat) for chat in chats],
        "providers": [f"openai:chat:{name}" for name in MODELS],
        "defaultTest": {"assert": [{"type": "equals", "value": "{{answer}}"}]},
        "tests": "file://cases.csv",
    }
    shell.write("promptfooconfig.yaml", config)


def timed_commands(shell: Shell, model: EchoModel, name: str, commands: list[list[str]], cases: int) -> Row:
    """A row counts only if the mock was asked each case once for each variant."""
    shell.write("cases.csv", "answer\n" + "".join(f"answer-{number}\n" for number in range(cases)))
    model.calls.clear()
    cpu_before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    costs = [cost_of(shell, command) for command in commands]
    if model.calls != dict.fromkeys(VARIANTS, cases):
        raise SystemExit(f"{name} made other calls than one for each case and variant: {model.calls}")
    if cases > 1:
        print(f"{name}: {sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_before:.1f} s of CPU", flush=True)
    return {"peer": name, "wall_s": sum(c.seconds for c in costs), "max_rss_mb": max(c.megabytes for c in costs)}


def promptfoo_row(measure: Callable[..., Row], shell: Shell, program: str, cases: int) -> Row:
    flags = ["--no-cache", "--no-table", "--no-progress-bar", "--no-share", "-j", str(CONCURRENCY)]
    command = [*shlex.split(program), "eval", *flags]
    measure("promptfoo", [command], 1)
    row = measure("promptfoo", [command], cases)
    with closing(sqlite3.connect(shell.folder / ".promptfoo/promptfoo.db")) as database:
        [passed] = database.execute("select count(*) from eval_results where success").fetchone()
    if passed != (cases + 1) * len(VARIANTS):
        raise SystemExit(f"promptfoo stored {passed} passes")
    return row


def one_round(model: EchoModel, arguments: argparse.Namespace, cases: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        shell = Shell(Path(folder))
        # Each tool's warm-up leaves its compiled code behind, as an install does.
        shell.env.pop("PYTHONDONTWRITEBYTECODE", None)
        write_evals(shell, model)
        measure = partial(timed_commands, shell, model)
        matrix = [[EVERDICT, "run", "matrix.yaml"]]
        measure("a warm-up", matrix, 1)
        yield measure("the matrix", matrix, cases)
        yield measure("six runs", [[EVERDICT, "run", f"{number}.yaml"] for number in range(len(VARIANTS))], cases)
        if arguments.promptfoo:
            shell.env = {f"PROMPTFOO_DISABLE_{name}": "1" for name in _PROMPTFOO_OFF}
            shell.env |= {"PATH": os.environ["PATH"], "HOME": folder, "NODE_COMPILE_CACHE": f"{folder}/node-cache"}
            shell.env |= {"HTTP_PROXY": model.origin, "HTTPS_PROXY": model.origin, "NO_PROXY": "127.0.0.1"}
            shell.env |= {"OPENAI_BASE_URL": f"{model.origin}/v1", "OPENAI_API_KEY": "mock", "LOG_LEVEL": "error"}
            yield promptfoo_row(measure, shell, arguments.promptfoo, cases)
    floor = len(VARIANTS) * cases / CONCURRENCY * model.latency_sec
    yield {"peer": "the floor", "wall_s": floor, "max_rss_mb": None}


def main() -> None:
    parser = options(__doc__, [500])
    parser.add_argument("--promptfoo", metavar="COMMAND", help="what starts promptfoo; --peers is not used here")
    parser.add_argument("--latency-ms", type=float, nargs="+", default=[200, 20])
    arguments = parser.parse_args()
    for latency_ms, cases in product(arguments.latency_ms, arguments.cases):
        print(f"\nThe mock takes {latency_ms:g} ms.")
        model = EchoModel(latency_ms / 1000)
        report(cases, arguments.rounds, partial(one_round, model, arguments, cases), "the matrix")


if __name__ == "__main__":
    main()
