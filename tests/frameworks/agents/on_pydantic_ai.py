from pydantic_ai import Agent
from ways import api, streams


def lookup(query: str) -> str:
    """Look a query up."""
    return f"found {query}"


MODELS = ("openai-chat:gpt-4.1", "openai-responses:gpt-4.1", "anthropic:claude-sonnet-4-5")
agents = [Agent(model, tools=[lookup]) for model in MODELS]


def answer(task, vars):
    return agents[api(vars) % 3].run_sync(task).output


async def answer_async(task, vars):
    agent = agents[api(vars) % 3]
    if not streams(vars):
        return (await agent.run(task)).output
    async with agent.run_stream(task) as run:
        return await run.get_output()
