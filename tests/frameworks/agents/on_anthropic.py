from anthropic import Anthropic, AsyncAnthropic, beta_async_tool
from ways import streams

REQUEST = {"model": "claude-sonnet-4-5", "max_tokens": 100}
client, async_client = Anthropic(), AsyncAnthropic()


@beta_async_tool
async def lookup(query: str) -> str:
    """Look a query up."""
    return f"found {query}"


def answer(task, vars):
    messages = [{"role": "user", "content": task}]
    while True:
        request = REQUEST | {"messages": messages, "tools": [lookup.to_dict()]}
        if streams(vars):
            with client.messages.stream(**request) as stream:
                [block] = stream.get_final_message().content
        else:
            [block] = client.messages.create(**request).content
        if block.type == "text":
            return block.text
        result = {"type": "tool_result", "tool_use_id": block.id, "content": f"found {block.input['query']}"}
        messages += [{"role": "assistant", "content": [block]}, {"role": "user", "content": [result]}]


async def answer_async(task, vars):
    messages = [{"role": "user", "content": task}]
    runner = async_client.beta.messages.tool_runner(**REQUEST, messages=messages, tools=[lookup], stream=streams(vars))
    return (await runner.until_done()).content[0].text
