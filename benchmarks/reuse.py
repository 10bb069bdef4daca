"""What gates pay with and without reuse, through the command line, for a pydantic-ai agent with three tools.

    python -m benchmarks.reuse PYTHON [--cases 100] [--pulls 20] [--only gates|month]

PYTHON is an interpreter that has pydantic-ai. The model is a mock that takes 200 ms a call. It gets each case right
with that case's own chance, words its answers in several ways, and at times calls a tool that the case does not need.
"""

import argparse
import json
import random
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.gate import print_heading, print_row
from tests.support.mock_model import MockModel
from tests.support.processes import EVERDICT, Shell
from tests.support.provider import Turn, reply

_LATENCY_SEC = 0.2
_AGENT = '''
from pydantic_ai import Agent

# Revision {revision}.
def price(item: int) -> str:
    """Gives an item's price."""
    return f"It is {{item * 3 + 1}}.{price}"

def stock(item: int) -> str:
    """Says how many of an item are left."""
    return f"It is {{item * 5 + 2}}.{stock}"

def refund(item: int) -> str:
    """Says what is paid back for an item."""
    return f"It is {{item * 2 + 7 + {refund_error}}}.{refund}"

agent = Agent("openai-chat:gpt-4.1", instructions="You work in a shop.{prompt}", tools=[price, stock, refund])

async def answer(task):
    return (await agent.run(task)).output
'''
_RESULTS = {"price": (3, 1), "stock": (5, 2), "refund": (2, 7)}
_REFACTORING, _BROKEN, _PROMPT = "A refactoring", "A broken tool", "A new system prompt"
_SMALL_TOOL, _LARGE_TOOL = "A new wording in the rare tool", "A new wording in a common tool"
_MONTH = [_REFACTORING] * 12 + [_SMALL_TOOL] * 3 + [_LARGE_TOOL] + [_PROMPT] * 2 + [_BROKEN] * 2


class Source(NamedTuple):
    revision: int = 0
    prompt: str = ""
    price: str = ""
    stock: str = ""
    refund: str = ""
    refund_error: int = 0

    def after(self, change: str) -> "Source":
        edits = {
            _REFACTORING: {},
            _BROKEN: {"refund_error": 1},
            _PROMPT: {"prompt": f"{self.prompt} Be brief."},
            _SMALL_TOOL: {"refund": f"{self.refund} Thanks."},
            _LARGE_TOOL: {"stock": f"{self.stock} Thanks."},
        }
        return self._replace(revision=self.revision + 1, **edits[change])


def tool_of(item: int) -> str:
    """A tenth of the cases need `refund`."""
    if item % 10 == 0:
        return "refund"
    return "price" if item % 2 else "stock"


def noisy_model(cases: int):
    rng = random.Random(0)
    rates = [rng.choice([1, 1, 1, 0.95, 0.9, 0.7, 0.4]) for _ in range(cases)]

    def respond(request):
        time.sleep(_LATENCY_SEC)
        messages = request.body["messages"]
        item = int(re.search(r"\d+", next(one["content"] for one in messages if one["role"] == "user"))[0])
        called = [call["function"]["name"] for one in messages for call in one.get("tool_calls", ())]
        if tool_of(item) not in called:
            tool = "price" if not called and rng.random() < 0.1 else tool_of(item)
            return reply(request, Turn(calls=[(tool, {"item": item})], tokens=(1500, 30)))
        found = int(re.search(r"\d+", messages[-1]["content"])[0]) + (rng.random() >= rates[item])
        return reply(
            request, Turn(rng.choice(["{}", "It is {}.", "The answer is {}."]).format(found), tokens=(1600, 60))
        )

    return respond


class Measured(NamedTuple):
    passed: bool
    calls: int
    seconds: float


class Project:
    def __init__(self, folder: Path, python: str, model: MockModel, cases: int) -> None:
        self._shell, self._model = Shell(folder), model
        rows = [
            {
                "id": f"item-{item}",
                "task": f"What is the {tool_of(item)} of item {item}?",
                "expected": item * _RESULTS[tool_of(item)][0] + _RESULTS[tool_of(item)][1],
            }
            for item in range(cases)
        ]
        env = {"OPENAI_BASE_URL": f"{model.origin}/v1", "DO_NOT_TRACK": "1"}
        document = {
            "dataset": {"id": "shop", "cases": rows},
            "harness": {"id": "shop", "python": "agent:answer", "interpreter": python, "env": env},
            "graders": [{"id": "answer-match"}],
            "concurrency": 32,
            "gate": {"reuse": True},
        }
        self._shell.write("eval.yaml", document)

    def run(self, source: Source, *command: str) -> Measured:
        shell = self._shell
        shell.write("agent.py", _AGENT.format(**source._asdict()))
        self._model.requests.clear()
        started = time.perf_counter()
        done = subprocess.run(
            [EVERDICT, *command, "eval.yaml", "--json"], cwd=shell.folder, env=shell.env, capture_output=True, text=True
        )
        if done.returncode not in (0, 1) or json.loads(done.stdout)["status"] != "succeeded":
            raise SystemExit(done.stdout[-2000:] + done.stderr)
        return Measured(done.returncode == 0, len(self._model.requests), time.perf_counter() - started)


_MODES = {"With reuse": (), "With `--no-reuse`": ("--no-reuse",)}


def print_gates(project: Project) -> None:
    """It plays one pull request of each kind, and estimates a month from those."""
    merged, with_reuse, without = Source(), 0, 0
    baseline = project.run(merged, "baseline", "record")
    print(f"The baseline took {baseline.calls:,} calls and {baseline.seconds:.0f} s.")
    print_heading("Change", "In a month", *_MODES, "Calls of its promotion, with reuse")
    for change in (_REFACTORING, _BROKEN, _PROMPT, _SMALL_TOOL, _LARGE_TOOL):
        reusing, live = gates = [project.run(merged.after(change), "run", *flags) for flags in _MODES.values()]
        cells = [f"{'Passed' if one.passed else 'Blocked'}: {one.calls:,} calls, {one.seconds:.0f} s" for one in gates]
        times, promotion = _MONTH.count(change), 0
        if change != _BROKEN:
            merged = merged.after(change)
            promotion = project.run(merged, "baseline", "record").calls
            without += times * baseline.calls
        with_reuse += times * (reusing.calls + promotion)
        without += times * live.calls
        print_row([change, str(times), *cells, f"{promotion:,}"])
    print(f"Such a month takes {with_reuse:,} calls. It takes {without:,} if all are live, as the baseline's were.")


def play_month(project: Project, pulls: int, flags: tuple[str, ...]) -> list[str]:
    """Each pull request that passes is merged and promoted. The first baseline is left out of the counts."""
    merged, gates, promotions, wrong = Source(), 0, 0, 0
    project.run(merged, "baseline", "record")
    for change in random.Random(0).sample(_MONTH, pulls):
        gate = project.run(merged.after(change), "run", *flags)
        gates += gate.calls
        wrong += gate.passed == (change == _BROKEN)
        if gate.passed and change != _BROKEN:
            merged = merged.after(change)
            promotion = project.run(merged, "baseline", "record", *flags)
            promotions += promotion.calls
            wrong += not promotion.passed
    return [f"{count:,}" for count in (gates, promotions, gates + promotions, wrong)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", help="an interpreter that has pydantic-ai")
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--pulls", type=int, default=len(_MONTH), choices=range(1, len(_MONTH) + 1), metavar="N")
    parser.add_argument("--only", choices=["gates", "month"], help="print one table")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, MockModel(noisy_model(options.cases)) as model:
        if options.only != "month":
            print_gates(Project(Path(folder, "gates"), options.python, model, options.cases))
        if options.only != "gates":
            print_heading(
                f"{options.pulls} pull requests", "Calls of gates", "Of promotions", "In all", "Wrong decisions"
            )
            for number, (name, flags) in enumerate(_MODES.items()):
                project = Project(Path(folder, f"month-{number}"), options.python, model, options.cases)
                print_row([name, *play_month(project, options.pulls, flags)])


if __name__ == "__main__":
    main()
