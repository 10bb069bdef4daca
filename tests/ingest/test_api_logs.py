"""Saved requests, replies and streams of model APIs."""

import json
import random

import pytest

from ingest.messages.turns import turns_in
from tests.ingest import kit
from tests.ingest.samples import MESSAGES

TASK = MESSAGES[0]["content"]
USAGE = {"input_tokens": 30, "output_tokens": 5}
PARIS = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Paris"}]}
SEARCH = {"type": "function_call", "call_id": "c1", "name": "search", "arguments": "{}"}
FOUND = {"type": "function_call_output", "call_id": "c1", "output": "Paris is."}
RESPONSE = {"id": "resp_2", "object": "response", "status": "completed", "output": [PARIS], "usage": USAGE}
ANTHROPIC = PARIS | {"content": [{"type": "text", "text": "Paris"}], "stop_reason": "end_turn", "usage": USAGE}


def completion(message, prompt=30, output=5):
    usage = {"prompt_tokens": prompt, "completion_tokens": output}
    return {"object": "chat.completion", "choices": [{"message": message}], "usage": usage}


def as_events(*events):
    return "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events)


CHAT = completion(MESSAGES[3])
ASKED = {"messages": MESSAGES[:1]}
LOGS = {
    "responses": {"request": {"model": "m", "input": TASK}, "response": RESPONSE},
    "response with its input": RESPONSE | {"input": MESSAGES[:1]},
    "anthropic": {"request": ASKED | {"system": "Be brief."}, "response": ANTHROPIC},
    "proxy": {"request": {"body": json.dumps(ASKED)}, "response": {"status_code": 200, "body": json.dumps(CHAT)}},
    "bodies": {"request_body": ASKED, "response_body": CHAT},
    "saved stream": {"request": ASKED, "response": as_events({"type": "response.completed", "response": RESPONSE})},
}
REPLIES = {
    "response": RESPONSE,
    "completion": CHAT,
    "message": ANTHROPIC,
    "openai batch": {"id": "b", "custom_id": "c", "response": {"status_code": 200, "body": CHAT}, "error": None},
    "anthropic batch": {"custom_id": "c", "result": {"type": "succeeded", "message": ANTHROPIC}},
}


@pytest.mark.parametrize("record", LOGS.values(), ids=LOGS)
def test_a_request_and_its_reply(record):
    trace = kit.one(record)
    assert kit.gist(trace) == ("Paris", [], 30, 5)
    assert trace.task == TASK
    assert trace.case_id is None


@pytest.mark.parametrize("record", REPLIES.values(), ids=REPLIES)
def test_each_reply_of_a_file_is_a_trace(record):
    assert [kit.gist(trace) for trace in kit.read(kit.lines(record, record))] == [("Paris", [], 30, 5)] * 2


@pytest.mark.parametrize(
    ("record", "code"),
    [
        ({"request": ASKED, "response": {"status_code": 429, "body": {}}}, "RATE_LIMITED"),
        ({"request": ASKED, "response": {"error": {"message": "Overloaded"}}}, "UPSTREAM_ERROR"),
        ({"request": ASKED, "response": {"error": {"code": "content_filter"}}}, "AGENT_EXITED"),
        ({"request": {"messages": MESSAGES}, "response": None}, "TRACE_COLLECT_FAILED"),
        ({"custom_id": "c", "result": {"type": "expired"}}, "UPSTREAM_ERROR"),
    ],
)
def test_a_request_with_no_reply_never_passes(record, code):
    assert kit.one(record).failure.code == code


def test_the_requests_of_an_agents_loop_are_one_attempt_even_when_interleaved():
    def loop(task):
        asked = [{"role": "user", "content": task}]
        yield {"request": {"messages": asked}, "response": completion(MESSAGES[1], 10, 2)}
        yield {"request": {"messages": asked + MESSAGES[1:3]}, "response": completion(MESSAGES[3], 20, 3)}

    traces = kit.read(kit.lines(*(record for pair in zip(loop("a"), loop("b"), strict=True) for record in pair)))
    assert {trace.task: kit.gist(trace) for trace in traces} == {"a": kit.GIST, "b": kit.GIST}
    assert len(traces) == 2


def test_responses_that_name_the_one_before_are_one_attempt():
    opening = {"request": {"input": TASK}, "response": RESPONSE | {"id": "resp_1", "output": [SEARCH]}}
    closing = {"request": {"input": [FOUND], "previous_response_id": "resp_1"}, "response": RESPONSE}
    trace = kit.one(kit.lines(opening, closing))
    assert kit.gist(trace) == ("Paris", ["search"], 60, 10)
    assert trace.unread is None


def test_repeated_requests_that_end_on_a_call_stay_apart():
    record = {"request": ASKED, "response": completion(MESSAGES[1])}
    assert len(kit.read(kit.lines(*[record] * 1002))) == 1002


def pieces(rng, text):
    cuts = sorted(rng.choices(range(len(text) + 1), k=3))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def chat_stream(rng, text, calls):
    deltas = [{"content": [{"type": "thinking", "thinking": "Rome?"}]}, *({"content": p} for p in pieces(rng, text))]
    indexes = rng.choice([range(len(calls)), [0] * len(calls), [None] * len(calls)])
    for number, (index, (name, args)) in enumerate(zip(indexes, calls, strict=True)):
        deltas.append({"tool_calls": [{"index": index, "id": f"c{number}", "function": {"name": name}}]})
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": p}}]} for p in pieces(rng, args)]
    yield from ({"choices": [{"delta": delta}]} for delta in deltas)
    yield {"choices": [{"delta": {}, "finish_reason": "stop"}]}


def anthropic_stream(rng, text, calls):
    yield {"type": "message_start", "message": {"role": "assistant", "content": []}}
    blocks = [({"type": "thinking"}, "thinking", "Rome?"), ({"type": "text", "text": ""}, "text", text)]
    blocks += [({"type": "tool_use", "name": name, "input": {}}, "partial_json", args) for name, args in calls]
    for index, (block, key, whole) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": {key: p}} for p in pieces(rng, whole))
    yield {"type": "message_delta", "delta": {"stop_reason": "stop"}}


def responses_stream(rng, text, calls):
    items = [{"type": "function_call", "name": name, "arguments": args} for name, args in calls]
    items.append({"type": "message", "role": "assistant", "content": text})
    yield {"type": "response.created", "response": {"status": "in_progress"}}
    yield from ({"type": "response.output_item.done", "item": item} for item in items)
    yield {"type": "response.completed", "response": {"status": "completed", "output": rng.choice([items, []])}}


@pytest.mark.parametrize("stream", [chat_stream, anthropic_stream, responses_stream])
@pytest.mark.parametrize("seed", range(10))
def test_a_stream_reads_as_the_whole_reply_however_it_is_split(stream, seed):
    rng = random.Random(seed)
    calls = [(rng.choice(["search", "book"]), {"n": number}) for number in range(rng.randint(0, 3))]
    events = list(stream(rng, "Paris, I think", [(name, json.dumps(args)) for name, args in calls]))
    turns = turns_in(events, "assistant")
    assert [(call.name, call.args) for turn in turns for call in turn.calls] == calls
    assert turns[-1].text == "Paris, I think"
    assert kit.one(kit.lines(*events)).failure is None
    assert kit.one(kit.lines(*events[: rng.randrange(1, len(events))])).failure.code == "UPSTREAM_ERROR"
