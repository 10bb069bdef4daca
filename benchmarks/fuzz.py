"""Gives everdict's own parsers mutated input, and reports each crash and each input that takes over a second of CPU.

The inputs start as the strings in each parser's tests. A mutation cuts a piece out, splices one in, or repeats one to
the largest size, which is what shows a parser whose time grows faster than its input.
"""

import argparse
import ast
import json
import random
import signal
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from everdict.errors import BadRequest
from everdict.schemas.cases import EvalCase
from everdict.schemas.completions import Completion
from ingest.drafts import malformed
from ingest.messages.turns import turns_in, unstreamed
from judges.graders.answers import AnswerMatch
from judges.graders.base import CannotMeasure, GradeContext
from runners.commands.strict import may_expect_failure
from runners.commands.template import command_template
from runners.failures import TrialError
from runners.gateway.calls import Call, Reply, fault_of
from runners.gateway.steps import Steps
from runners.gateway.upstreams import Upstream
from runners.gateway.usage import UsageFilter
from runners.harnesses.service.replies import answer_in, model_call_in, read_stream, tool_calls_in
from runners.job import AgentRun, Job

TESTS = Path(__file__).parent.parent / "tests"
SLOW_SEC = 1
GIVE_UP_SEC = 10


class Parser(NamedTuple):
    make_input: Callable[[random.Random], Any]
    parse: Callable[[Any], None]


def strings_in(*patterns: str) -> list[str]:
    trees = [ast.parse(path.read_text()) for pattern in patterns for path in sorted(TESTS.glob(pattern))]
    constants = {node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    return sorted(value for value in constants if isinstance(value, str) and value)


def mutated(text: str, others: list[str], largest: int, rng: random.Random) -> str:
    for _ in range(rng.randrange(4)):
        start = rng.randint(0, len(text))
        end = min(len(text), start + rng.choice((0, 1, 2, 5, 20)))
        other = rng.choice(others)
        at = rng.randrange(len(other))
        piece = rng.choice(("", other, other[at : at + rng.randint(1, 6)], text[start:end]))
        if piece and rng.random() < 0.05:
            piece *= rng.choice((30, 1000, largest)) // len(piece)
        text = text[:start] + piece + text[end:]
    return text[:largest]


def answers() -> Parser:
    strings = strings_in("graders/test_*answer*.py")

    def make_input(rng: random.Random) -> list[Any]:
        reply, expected, task = (mutated(rng.choice(strings), strings, size, rng) for size in (2**21, 2000, 100_000))
        return [reply, expected, task, rng.choice(("final", "final", "final", "number", "exact", "contains"))]

    def parse(given: list[Any]) -> None:
        reply, expected, task, mode = given
        case = EvalCase.model_construct(id="c", task=task, expected=expected)
        grader = AnswerMatch(mode=mode)
        with suppress(BadRequest, CannotMeasure):
            grader.check(case)
            grader.grade(GradeContext(Job("run", 0, case, None, None, 1, None, {}), AgentRun([], reply)))

    return Parser(make_input, parse)


_CALL = {"index": 0, "id": "c", "function": {"name": "search", "arguments": '{"q": 1}'}}
_ITEM = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Paris"}]}
_STREAMS = [
    [
        {"id": "1", "model": "m", "choices": [{"index": 0, "delta": {"role": "assistant", "content": "Par"}}]},
        {"choices": [{"index": 0, "delta": {"content": [{"type": "text", "text": "is"}], "tool_calls": [_CALL]}}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
        {"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 2, "total_tokens": 5}},
    ],
    [
        {"type": "message_start", "message": {"model": "m", "usage": {"input_tokens": 3}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"text": "Paris"}},
        {"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use", "id": "c", "name": "search"}},
        {"type": "content_block_delta", "index": 1, "delta": {"partial_json": '{"q": 1}'}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}},
    ],
    [
        {"type": "response.created", "response": {"model": "m", "output": []}},
        {"type": "response.output_item.done", "item": _ITEM},
        {"type": "response.completed", "response": {"status": "completed", "usage": {"input_tokens": 3}}},
    ],
]
_ODD_VALUES = (None, True, -1, 1e300, 10**30, "", "text", [], [1], [[]], [{}], {}, {"type": []}, {"text": 1})


def with_odd_values(value: Any, rng: random.Random) -> Any:
    if rng.random() < 0.02:
        return rng.choice(_ODD_VALUES)
    if isinstance(value, dict):
        return {key: with_odd_values(inner, rng) for key, inner in value.items() if rng.random() > 0.01}
    if isinstance(value, list):
        return [with_odd_values(inner, rng) for inner in value]
    return value


def streams() -> Parser:
    strings = [*strings_in("*/test_streams.py"), "\r\n", "\r", "\n\n", "\ufeff", "\\ud800", "event: error\n"]
    completion, headers = Completion(mode="stream"), {"content-type": "text/event-stream"}
    upstream = Upstream("openai", "http://model/v1", "http://model", "/v1", is_official=False, keys={})

    def make_input(rng: random.Random) -> str:
        events = [f"data: {json.dumps(with_odd_values(event, rng))}\n\n" for event in rng.choice(_STREAMS)]
        text = "".join(events) + rng.choice(("", "data: [DONE]\n\n"))
        return mutated(text, strings + events, 2**18, rng) if rng.random() < 0.5 else text

    def parse(text: str) -> None:
        data = text.encode(errors="replace")
        pieces = [data[at : at + 1400] for at in range(0, len(data), 1400)]
        usage_filter = UsageFilter()
        for piece in pieces:
            usage_filter.passed(piece)
        call = Call(upstream, "POST", "/v1/chat/completions", [], b"{}", reply=Reply(200, [*headers.items()], data))
        call.fault = fault_of(call)
        Steps().add(call, zero=0)
        with suppress(BadRequest), malformed("A trace", "messages"):
            turns_in(unstreamed(text), "assistant")
        with suppress(TrialError):
            reply = read_stream(completion, headers, iter(pieces))
            reply.bad_ending()
            answer_in(reply, None)
            tool_calls_in(reply)
            model_call_in(reply, None, None)

    return Parser(make_input, parse)


def shell() -> Parser:
    strings = strings_in("commands/test_*.py")

    def make_input(rng: random.Random) -> list[Any]:
        return [mutated(rng.choice(strings), strings, 32_768, rng), rng.choice((None, "program", "tests", "report"))]

    def parse(given: list[Any]) -> None:
        text, strictness = given
        may_expect_failure(text)
        with suppress(BadRequest):
            command_template(text, "command", strictness).argv(str)

    return Parser(make_input, parse)


PARSERS = {"answers": answers, "streams": streams, "shell": shell}


def give_up(*_: object) -> None:
    raise TimeoutError(f"no result after {GIVE_UP_SEC} s")


def fuzz(parser: Parser, seconds: float, rng: random.Random, findings: Path) -> int:
    """Saves each slow input, and the first one of each crash. Returns how many it saved."""
    signal.signal(signal.SIGVTALRM, give_up)
    count, slowest, crashes, saved = 0, 0.0, set(), 0
    while time.process_time() < seconds:
        given, problem = parser.make_input(rng), None
        started = time.process_time()
        signal.setitimer(signal.ITIMER_VIRTUAL, GIVE_UP_SEC)
        try:
            parser.parse(given)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            crash = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
            problem = None if crash in crashes else crash
            crashes.add(crash)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        taken = time.process_time() - started
        count, slowest = count + 1, max(slowest, taken)
        if problem or taken > SLOW_SEC:
            saved += 1
            findings.mkdir(parents=True, exist_ok=True)
            (findings / f"{saved}.json").write_text(json.dumps(given))
            print(f"{saved}.json: {problem or 'slow'}, {taken:.2f} s", flush=True)
    print(f"{count:,} inputs, {len(crashes)} kinds of crash, and the slowest took {slowest:.2f} s")
    return saved


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("parser", choices=PARSERS)
    options.add_argument("findings", type=Path, help="a folder for the inputs that crash or are slow")
    options.add_argument("--seconds", type=float, default=600, help="of CPU")
    options.add_argument("--seed", type=int, default=0)
    arguments = options.parse_args()
    saved = fuzz(PARSERS[arguments.parser](), arguments.seconds, random.Random(arguments.seed), arguments.findings)
    raise SystemExit(1 if saved else 0)


if __name__ == "__main__":
    main()
