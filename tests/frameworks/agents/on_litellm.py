import json

import litellm
from ways import api, streams

MODELS = ("openai/gpt-4.1", "anthropic/claude-sonnet-4-5")
TOOL = {"name": "lookup", "parameters": {"type": "object", "properties": {"query": {"type": "string"}}}}


def request(messages, vars):
    tools = [{"type": "function", "function": TOOL}]
    return {"model": MODELS[api(vars) % 2], "messages": messages, "tools": tools, "stream": streams(vars)}


def has_more(messages, reply):
    message = reply.choices[0].message
    messages.append(message.model_dump(exclude_none=True))
    for call in message.tool_calls or ():
        found = f"found {json.loads(call.function.arguments)['query']}"
        messages.append({"role": "tool", "tool_call_id": call.id, "content": found})
    return bool(message.tool_calls)


def answer(task, vars):
    messages = [{"role": "user", "content": task}]
    while True:
        reply = litellm.completion(**request(messages, vars))
        if not has_more(messages, litellm.stream_chunk_builder(list(reply)) if streams(vars) else reply):
            return messages[-1]["content"]


async def answer_async(task, vars):
    messages = [{"role": "user", "content": task}]
    while True:
        reply = await litellm.acompletion(**request(messages, vars))
        if streams(vars):
            reply = litellm.stream_chunk_builder([chunk async for chunk in reply])
        if not has_more(messages, reply):
            return messages[-1]["content"]
