import json

from openai import AsyncOpenAI, OpenAI
from ways import streams

TOOL = {"name": "lookup", "parameters": {"type": "object", "properties": {"query": {"type": "string"}}}}
client, async_client = OpenAI(), AsyncOpenAI()


def lookup(arguments):
    return f"found {json.loads(arguments)['query']}"


def answer(task, vars):
    messages = [{"role": "user", "content": task}]
    while True:
        request = {"model": "gpt-4.1", "messages": messages, "tools": [{"type": "function", "function": TOOL}]}
        if streams(vars):
            with client.chat.completions.stream(**request) as stream:
                message = stream.get_final_completion().choices[0].message
        else:
            message = client.chat.completions.create(**request).choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": lookup(call.function.arguments)})


async def answer_async(task, vars):
    items = [{"role": "user", "content": task}]
    while True:
        request = {"model": "gpt-4.1", "input": items, "tools": [{"type": "function"} | TOOL]}
        if streams(vars):
            response = [event async for event in await async_client.responses.create(**request, stream=True)][
                -1
            ].response
        else:
            response = await async_client.responses.create(**request)
        if response.output_text:
            return response.output_text
        for call in response.output:
            result = {"type": "function_call_output", "call_id": call.call_id, "output": lookup(call.arguments)}
            items += [call.model_dump(exclude_none=True), result]
