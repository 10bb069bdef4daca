from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from openai import AsyncOpenAI
from ways import api, streams


@function_tool
def lookup(query: str) -> str:
    """Look a query up."""
    return f"found {query}"


MODELS = ("gpt-4.1", OpenAIChatCompletionsModel("gpt-4.1", AsyncOpenAI()))
agents = [Agent(name="finder", model=model, tools=[lookup]) for model in MODELS]


def answer(task):
    return Runner.run_sync(agents[0], task).final_output


async def answer_async(task, vars):
    agent = agents[api(vars) % 2]
    if not streams(vars):
        return (await Runner.run(agent, task)).final_output
    run = Runner.run_streamed(agent, task)
    async for _ in run.stream_events():
        pass
    return run.final_output
