"""Replies for MockModel in OpenAI's chat and Responses APIs and Anthropic's messages, streamed or not."""

import itertools
import json
import re
from typing import NamedTuple

from tests.support.mock_model import Raw

STREAM = {"content-type": "text/event-stream"}
_ids = itertools.count()


class Turn(NamedTuple):
    text: str = ""
    calls: tuple = ()
    """Each is a tool's name and its arguments."""
    tokens: tuple = (100, 10)


def looks_up(request):
    """For the task `wordN`, it calls `lookup` once, or twice if N is odd, and then answers with the task.

    Each call has 100 + N tokens of input, so that no trace can hold another trial's call unnoticed.
    """
    sent = json.dumps(request.body.get("messages") or request.body["input"])
    number = int(re.search(r"word(\d+)", sent)[1])
    # A request that goes on from an earlier reply holds only the newest result.
    done = max((int(turn) + 1 for turn in re.findall(r"found word\d+\.(\d)", sent)), default=0)
    tokens = (100 + number, 10)
    if done > number % 2:
        return reply(request, Turn(f"word{number}", tokens=tokens))
    return reply(request, Turn(calls=[("lookup", {"query": f"word{number}.{done}"})], tokens=tokens))


def steps_for(number):
    """This is what `steps_in` gives for a trial of `looks_up`."""
    call, steps = ("llm_call", 100 + number, 10), []
    for query in (f"word{number}.{turn}" for turn in range(number % 2 + 1)):
        steps += [call, ("tool_call", "lookup", {"query": query}), ("tool_result", f"found {query}")]
    return [*steps, call]


def steps_in(trace):
    readers = {
        "llm_call": lambda event: [event.get("cost", {}).get(side) for side in ("inputTokens", "outputTokens")],
        "tool_call": lambda event: [event["name"], event["args"]],
        "tool_result": lambda event: [event["output"]],
    }
    return [(event["kind"], *readers[event["kind"]](event)) for event in trace if event["kind"] in readers]


def saying(*fields, **named):
    return lambda request: reply(request, Turn(*fields, **named))


def refusal(status, kind="rate_limit_error", message="Slow down."):
    return Raw(status, {"type": "error", "error": {"type": kind, "message": message}}, {"retry-after-ms": "1"})


def reply(request, turn):
    path = request.path.partition("?")[0].rpartition("/")[2]
    whole, events = {"completions": _chat, "responses": _responses, "messages": _anthropic}[path](request.body, turn)
    if not request.body.get("stream"):
        return Raw(200, whole)
    return Raw(200, b"".join(map(_event, events)), STREAM)


def _event(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {event if event == '[DONE]' else json.dumps(event)}\n\n".encode()


def _halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def _chat(body, turn):
    head = {"id": f"chatcmpl-{next(_ids)}", "created": 1, "model": body["model"]}
    usage = {"prompt_tokens": turn.tokens[0], "completion_tokens": turn.tokens[1], "total_tokens": sum(turn.tokens)}
    calls = [
        {"id": f"call_{next(_ids)}", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for name, args in turn.calls
    ]
    message = {"role": "assistant", "content": turn.text or None} | ({"tool_calls": calls} if calls else {})
    stop = "tool_calls" if calls else "stop"
    choice = {"index": 0, "message": message, "finish_reason": stop}

    deltas = [{"role": "assistant"}, *({"content": half} for half in _halves(turn.text) if half)]
    for index, call in enumerate(calls):
        start, end = _halves(call["function"]["arguments"])
        deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": start}}]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": end}}]})
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    events.append(chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]})
    if body.get("stream_options", {}).get("include_usage"):
        events.append(chunk | {"choices": [], "usage": usage})
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, [*events, "[DONE]"]


def _responses(body, turn):
    items = [
        {"type": "function_call", "call_id": f"call_{next(_ids)}", "name": name, "arguments": json.dumps(args)}
        for name, args in turn.calls
    ]
    text = {"type": "output_text", "text": turn.text, "annotations": []}
    items += [{"type": "message", "role": "assistant", "content": [text]}] if turn.text else []
    items = [item | {"id": f"item_{next(_ids)}", "status": "completed"} for item in items]
    usage = {"input_tokens": turn.tokens[0], "output_tokens": turn.tokens[1], "total_tokens": sum(turn.tokens)}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    head = {"id": f"resp_{next(_ids)}", "object": "response", "created_at": 1, "model": body["model"]}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    whole = head | {"status": "completed", "output": items, "usage": usage}

    events = [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
    for index, item in enumerate(items):
        place = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            events.append({"type": "response.output_item.added", "item": item | {"content": []}} | place)
            place |= {"content_index": 0}
            events.append({"type": "response.content_part.added", "part": text | {"text": ""}} | place)
            events.append({"type": "response.output_text.delta", "delta": turn.text, "logprobs": []} | place)
        else:
            events.append({"type": "response.output_item.added", "item": item | {"arguments": ""}} | place)
            events.append({"type": "response.function_call_arguments.delta", "delta": item["arguments"]} | place)
        events.append({"type": "response.output_item.done", "item": item, "output_index": index})
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _anthropic(body, turn):
    blocks = [{"type": "text", "text": turn.text}] if turn.text else []
    blocks += [{"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": a} for name, a in turn.calls]
    head = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": body["model"]}
    usage = {"input_tokens": turn.tokens[0], "output_tokens": turn.tokens[1]}
    stop = {"stop_reason": "tool_use" if turn.calls else "end_turn", "stop_sequence": None}

    events = [{"type": "message_start", "message": head | {"content": [], "usage": usage | {"output_tokens": 1}}}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": half} for half in _halves(block["text"])]
        else:
            halves = _halves(json.dumps(block["input"]))
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": half} for half in halves]
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": turn.tokens[1]}})
    return head | stop | {"content": blocks, "usage": usage}, [*events, {"type": "message_stop"}]
